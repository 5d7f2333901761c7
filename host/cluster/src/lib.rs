//! Requests, watches and shared caches of the Kubernetes API.
