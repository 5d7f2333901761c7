//! How commands find the cluster, and as whom they act there. See `docs/clusters.md`.

mod answers;
mod choice;
mod credentials;
mod forms;

use std::{
    fs,
    path::{Path, PathBuf},
};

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

/// A file of `certificates/`. They are made for these tests and guard nothing. `admin-v1` is X.509 version 1, which
/// neither rcgen nor a recent OpenSSL can issue.
fn certificate(file: &str) -> PathBuf {
    repo("tests/cluster/tests/cluster/connecting/certificates").join(file)
}

/// A kubeconfig's user with one of these certificates.
fn identity(name: &str) -> Value {
    json!({"token": null, "client-certificate": certificate(&format!("{name}.crt")), "client-key": certificate(&format!("{name}.key"))})
}

/// A credential plugin that prints the token in a file, and counts its runs.
struct Login(PathBuf);

impl Login {
    fn new(token: &str) -> Self {
        Self(temp_file("token", token))
    }

    fn token_file(&self) -> PathBuf {
        self.0.clone()
    }

    fn exec(&self) -> Value {
        let script = r#"echo >> "$0.runs"; printf '{"status": {"token": "%s"}}' "$(cat "$0")""#;
        json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script, self.0]})
    }

    fn runs(&self) -> usize {
        fs::read(self.0.with_extension("runs")).map_or(0, |lines| lines.len())
    }
}
