//! The key with which the host signs what it stores on a parent, so that the parent's author cannot forge it.

use serde_json::json;
use windlass_cluster::Api;
use windlass_core::{
    abi::error::Error,
    object::{Key, Kind, write::Write},
    text::random_key,
};

const NAME: &str = "windlass-signing-key";
const ANNOTATION: &str = "windlass.dev/key";

/// It is kept on a Lease in the host's namespace, because that is the one kind which every installed host may create there.
pub(crate) async fn load_or_create(api: &Api, namespace: &str) -> Result<String, Error> {
    let kind = Kind::new("coordination.k8s.io/v1", "Lease", "leases", true);
    let key = Key::new(namespace, NAME);
    let about = |error: Error| error.about(format!("cannot load the host's key from the Lease {key}"));
    let mut lease = api.get(&kind, &key).await.map_err(|error| about(error.into()))?.map(|live| live.object);
    if lease.is_none() {
        let metadata = json!({"name": NAME, "annotations": {ANNOTATION: random_key()}});
        let body = json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata});
        // If another shard has just created it, the pass fails and its retry reads that one.
        let created = api.write(&kind, &key, &Write::Post { body, manager: "windlass".into() }, false).await;
        lease = created.map_err(|error| about(Error::invalid(error.message)))?;
    }
    let stored = lease.and_then(|lease| lease.field("metadata")["annotations"][ANNOTATION].as_str().map(str::to_owned));
    stored.ok_or_else(|| about(Error::invalid("it holds no key; delete it")))
}
