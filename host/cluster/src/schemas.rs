//! The status schemas of parent kinds: from the CRD, or for a built-in kind from the server's OpenAPI document.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use windlass_core::{
    abi::error::{Cause, Error},
    object::{Key, Kind, write::ApiError},
    status::schema::StatusSchema,
};

use crate::{
    api::Api,
    cache::{CacheKey, Filter},
    caches::Caches,
    discovery::group_path,
    informer::Informer,
    rejection::unreadable,
    request::Call,
};

/// Deeper parts of a built-in status are taken to keep everything.
const REFERENCE_DEPTH: usize = 6;

pub fn crd_kind() -> Kind {
    Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", false)
}

/// The epoch of the caches, and the resourceVersion of a CRD within that epoch.
type CrdVersion = (u64, u64);
/// A schema, with the version of the CRD that it came from.
type Known = Arc<tokio::sync::Mutex<Option<(Option<CrdVersion>, Arc<StatusSchema>)>>>;

pub struct Schemas {
    api: Api,
    caches: Arc<Caches>,
    crds: OnceLock<Arc<Informer>>,
    known: Mutex<HashMap<Kind, Known>>,
    /// What a 404 for the kind means under that version of its CRD. None means that the kind is absent.
    meanings_of_404: Mutex<HashMap<Kind, (CrdVersion, Option<Error>)>>,
}

impl Schemas {
    pub fn new(api: Api, caches: Arc<Caches>) -> Self {
        Self { api, caches, crds: OnceLock::new(), known: Mutex::default(), meanings_of_404: Mutex::default() }
    }

    /// The metadata of all CRDs, by which a change of schema is noticed.
    pub fn crds(&self) -> &Arc<Informer> {
        let key = || CacheKey { kind: crd_kind(), namespace: None, filter: Filter::All, full: false };
        self.crds.get_or_init(|| self.caches.informer(&key(), &self.api))
    }

    /// Fails with `NotInstalled` if the kind is not served at its version.
    pub async fn status_of(&self, kind: &Kind) -> Result<Arc<StatusSchema>, Error> {
        let key = Key::new("", &kind.resource());
        let crd_version = self.crds().get(&key).await.ok().flatten().map(|crd| (self.caches.epoch(), crd.version));
        let known = self.known.lock().entry(kind.clone()).or_default().clone();
        let mut known = known.lock().await;
        if let Some((_, schema)) = known.as_ref().filter(|(version, _)| *version == crd_version) {
            return Ok(schema.clone());
        }
        let schema = self.load(kind, &key).await.map_err(|error| error.about(kind))?;
        Ok(known.insert((crd_version, schema.into())).1.clone())
    }

    /// While a kind has a CRD it may have objects, so a 404 must not pass for absence.
    pub async fn qualify(&self, kind: &Kind, error: Error) -> Error {
        if error.cause != Cause::NotInstalled {
            return error;
        }
        let key = Key::new("", &kind.resource());
        let Some(crd) = self.crds().get(&key).await.ok().flatten().filter(|crd| !crd.terminating) else {
            return error;
        };
        let crd_version = (self.caches.epoch(), crd.version);
        let known = self.meanings_of_404.lock().get(kind).filter(|(version, _)| *version == crd_version).cloned();
        let meaning = match known {
            Some((_, meaning)) => meaning,
            None => match self.api.get(&crd_kind(), &key).await {
                Ok(Some(live)) => meaning_of_404(kind, &live.object.value()),
                Ok(None) => return error,
                Err(unread) => return unread.about(kind),
            },
        };
        self.meanings_of_404.lock().insert(kind.clone(), (crd_version, meaning.clone()));
        meaning.unwrap_or(error)
    }

    async fn load(&self, kind: &Kind, crd_key: &Key) -> Result<StatusSchema, ApiError> {
        let not_installed = |why: &str| ApiError::from(Error::new(Cause::NotInstalled, why));
        let served = self.api.discover(kind).await?;
        match self.api.get(&crd_kind(), crd_key).await {
            Ok(Some(crd)) => StatusSchema::from_crd(&crd.object.value(), kind.version())
                .ok_or_else(|| not_installed("its CRD does not serve this version; apply the plugin's CRD")),
            Err(error) if !error.is(403) => Err(error),
            _ if !served.has_status => Ok(StatusSchema::UNWRITABLE),
            _ => self.published(kind).await,
        }
    }

    async fn published(&self, kind: &Kind) -> Result<StatusSchema, ApiError> {
        #[derive(Deserialize)]
        struct Document<'a> {
            #[serde(borrow)]
            components: Components<'a>,
        }
        #[derive(Deserialize)]
        struct Components<'a> {
            #[serde(borrow)]
            schemas: HashMap<String, &'a RawValue>,
        }
        let text = self.api.call(Call::get_path(&format!("/openapi/v3{}", group_path(kind)))?).await?;
        let schemas = serde_json::from_str::<Document>(&text).map_err(unreadable)?.components.schemas;
        let parse = |name: &str| schemas.get(name).and_then(|raw| serde_json::from_str::<Value>(raw.get()).ok());
        let wanted = json!({"group": kind.group(), "version": kind.version(), "kind": kind.kind});
        let describes = |schema: &Value| {
            schema["x-kubernetes-group-version-kind"].as_array().is_some_and(|all| all.contains(&wanted))
        };
        let suffix = format!(".{}", kind.kind);
        let root = schemas.keys().filter(|name| name.ends_with(&suffix)).filter_map(|name| parse(name)).find(describes);
        let root = root.ok_or_else(|| Error::new(Cause::Unavailable, "its schema has not been published yet"))?;
        Ok(root["properties"]
            .get("status")
            .map_or_else(StatusSchema::open, |status| StatusSchema::new(inline(status, &parse, REFERENCE_DEPTH))))
    }
}

/// None for a CRD that has never been established, and so has no objects.
fn meaning_of_404(kind: &Kind, crd: &Value) -> Option<Error> {
    let name = kind.resource();
    let version = &kind.api_version;
    if StatusSchema::from_crd(crd, kind.version()).is_none() {
        let message = format!("the CRD {name} does not serve {version}; upgrade the plugin, or serve that version");
        return Some(Error::new(Cause::Other("version-not-served".into()), message));
    }
    let mut conditions = crd["status"]["conditions"].as_array().into_iter().flatten();
    let established = conditions.any(|condition| condition["type"] == "Established" && condition["status"] == "True");
    let message = format!("the CRD {name} has only just begun to serve {version}; if this lasts, check its scope");
    established.then(|| Error::new(Cause::Unavailable, message))
}

/// Only the shape is kept: the defaults in these documents are Go's zero values, which the server does not apply.
fn inline(schema: &Value, lookup: &impl Fn(&str) -> Option<Value>, depth: usize) -> Value {
    let open = || json!({"x-kubernetes-preserve-unknown-fields": true});
    if let Some(reference) = schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str()) {
        if depth == 0 {
            return open();
        }
        let target = reference.rsplit('/').next().and_then(lookup);
        return target.map_or_else(open, |target| inline(&target, lookup, depth - 1));
    }
    if let Some(items) = schema.get("items") {
        return json!({"items": inline(items, lookup, depth)});
    }
    match schema["properties"].as_object() {
        Some(properties) if schema["x-kubernetes-preserve-unknown-fields"] != true => {
            let inlined = properties.iter().map(|(name, property)| (name.clone(), inline(property, lookup, depth)));
            json!({"properties": Value::Object(inlined.collect())})
        }
        _ => open(),
    }
}
