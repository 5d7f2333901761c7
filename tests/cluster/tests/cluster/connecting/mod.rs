//! How commands find the cluster, and as whom they act there. See `docs/clusters.md`.

mod choice;

use std::path::{Path, PathBuf};

use windlass_cluster_tests::*;

/// The administrator's kubeconfig, with merge patches for its cluster and its user.
fn kubeconfig(t: &Test, cluster: Value, user: Value) -> Value {
    let mut config = read_yaml(t.kubeconfig()).remove(0);
    config["clusters"][0]["cluster"] = config["clusters"][0]["cluster"].with(cluster);
    config["users"][0]["user"] = config["users"][0]["user"].with(user);
    config
}

fn saved(config: &Value) -> PathBuf {
    temp_file("kubeconfig", config.to_string())
}

fn list_of(files: &[&Path]) -> String {
    std::env::join_paths(files).unwrap().into_string().unwrap()
}
