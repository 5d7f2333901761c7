//! Write Kubernetes controllers as Windlass plugins.
