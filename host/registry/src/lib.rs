//! Plugins as OCI artifacts: push, pull, verify and store.
