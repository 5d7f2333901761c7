//! Joins the sandbox and the cluster: passes, queues and reloads.
