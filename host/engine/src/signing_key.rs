//! The key with which the host signs what it stores on a parent, so that the parent's author cannot forge it.
//!
//! It is kept on a Lease, because that is the one kind which every installed host may create in its namespace.

use serde_json::json;
use windlass_cluster::Api;
use windlass_core::{
    abi::error::Error,
    object::{Key, Kind, Object, write::Write},
    text::random_key,
};

/// Where a host that has no namespace keeps the key. Every cluster has this one, and tenants cannot read it.
pub const DEFAULT_NAMESPACE: &str = "kube-system";
const NAME: &str = "windlass-signing-key";
const ANNOTATION: &str = "windlass.dev/key";

fn kind() -> Kind {
    Kind::new("coordination.k8s.io/v1", "Lease", "leases", true)
}

fn about(namespace: &str, error: impl Into<Error>) -> Error {
    error.into().about(format!("cannot load the host's key from the Lease {namespace}/{NAME}"))
}

fn key_in(lease: &Object, namespace: &str) -> Result<String, Error> {
    let stored = lease.field("metadata")["annotations"][ANNOTATION].as_str().map(str::to_owned);
    stored.ok_or_else(|| about(namespace, Error::invalid("it holds no key; delete it")))
}

pub async fn load(api: &Api, namespace: &str) -> Result<Option<String>, Error> {
    let lease = api.get(&kind(), &Key::new(namespace, NAME)).await.map_err(|error| about(namespace, error))?;
    lease.map(|lease| key_in(&lease.object, namespace)).transpose()
}

pub async fn load_or_create(api: &Api, namespace: &str) -> Result<String, Error> {
    if let Some(key) = load(api, namespace).await? {
        return Ok(key);
    }
    let kind = kind();
    let metadata = json!({"name": NAME, "annotations": {ANNOTATION: random_key()}});
    let body = json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata});
    let write = Write::Post { body, manager: "windlass".into() };
    match api.write(&kind, &Key::new(namespace, NAME), &write, false).await {
        // On a conflict, another pass or shard has just created it.
        Err(error) if !error.is(409) => Err(about(namespace, Error::invalid(error.message))),
        _ => load(api, namespace).await?.ok_or_else(|| about(namespace, Error::invalid("it was deleted at once"))),
    }
}
