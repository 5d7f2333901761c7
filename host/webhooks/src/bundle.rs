//! A `caBundle`, and writing one.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use windlass_cluster::Api;
use windlass_core::{
    object::{
        Key, Kind,
        diff::merge_patch,
        write::{ApiError, Write},
    },
    webhook::configuration::clients_of,
};

use crate::MANAGER;

const ATTEMPTS: usize = 8;

/// Certificates in DER.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Bundle(BTreeSet<Vec<u8>>);

impl FromIterator<Vec<u8>> for Bundle {
    fn from_iter<I: IntoIterator<Item = Vec<u8>>>(certificates: I) -> Self {
        Self(certificates.into_iter().collect())
    }
}

impl Bundle {
    /// From PEM in base64. A placeholder gives an empty bundle.
    pub fn parse(field: &Value) -> Self {
        let text = BASE64_STANDARD.decode(field.as_str().unwrap_or_default()).unwrap_or_default();
        let blocks = pem::parse_many(text).unwrap_or_default().into_iter();
        blocks.filter(|block| block.tag() == "CERTIFICATE").map(pem::Pem::into_contents).collect()
    }

    pub fn encode(&self) -> Value {
        let blocks = Vec::from_iter(self.0.iter().map(|der| pem::Pem::new("CERTIFICATE", der.clone())));
        BASE64_STANDARD.encode(pem::encode_many(&blocks)).into()
    }

    pub fn certificates(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().map(Vec::as_slice)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, other: &Self) -> bool {
        self.0.is_superset(&other.0)
    }

    pub fn with(&self, other: &Self) -> Self {
        Self(&self.0 | &other.0)
    }
}

/// The configuration or CRD with the wanted bundle in each client that leads to the hooks of this name.
pub(crate) fn with_bundles(object: &Value, name: &str, wanted: impl Fn(&Bundle) -> Bundle) -> Value {
    let mut changed = object.clone();
    for at in clients_of(object, name) {
        let Some(client) = changed.pointer_mut(&at) else { continue };
        let present = Bundle::parse(&client["caBundle"]);
        let wanted = wanted(&present);
        if wanted != present {
            client["caBundle"] = wanted.encode();
        }
    }
    changed
}

/// Changes an object, unless someone else has meanwhile.
pub(crate) async fn edit(api: &Api, kind: &Kind, key: &Key, before: &Value, after: &Value) -> Result<(), ApiError> {
    if before != after {
        let mut body = merge_patch(before, after);
        body["metadata"] = json!({"resourceVersion": before["metadata"]["resourceVersion"]});
        api.write(kind, key, &Write::Merge { body, manager: MANAGER.into() }, false).await?;
    }
    // The API server updates a CRD's status after a change of its spec.
    again_if_stale(|| disown(api, kind, key)).await
}

pub(crate) async fn again_if_stale<F: Future<Output = Result<(), ApiError>>>(
    attempt: impl Fn() -> F,
) -> Result<(), ApiError> {
    for _ in 1..ATTEMPTS {
        match attempt().await {
            Err(error) if error.is(409) => {}
            result => return result,
        }
    }
    attempt().await
}

/// While the host owns a bundle, an apply that drops the webhook would leave that bundle behind, and be refused.
async fn disown(api: &Api, kind: &Kind, key: &Key) -> Result<(), ApiError> {
    let Some(live) = api.get(kind, key).await?.filter(|live| live.object.has_manager(MANAGER)) else { return Ok(()) };
    let mut entries = live.managed_fields();
    entries.retain(|entry| entry["manager"] != MANAGER);
    // The API server takes an empty list for no change.
    let entries = if entries.is_empty() { vec![json!({})] } else { entries };
    let body = json!({"metadata": {"resourceVersion": live.object.meta().resource_version, "managedFields": entries}});
    api.write(kind, key, &Write::Merge { body, manager: MANAGER.into() }, false).await.map(drop)
}
