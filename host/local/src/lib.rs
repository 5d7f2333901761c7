//! A throwaway Kubernetes control plane on loopback.
