//! Reads and writes of objects, straight to the API server.

use serde_json::Value;
use windlass_core::{
    abi::error::{Cause, Error},
    object::{
        Key, Kind, Object,
        write::{ApiError, Write},
    },
};

use crate::{api::Api, rejection::unreadable, request::Call};

/// An object as the API server has it now.
#[derive(Clone, Debug)]
pub struct Live {
    pub object: Object,
    text: String,
}

impl Live {
    pub fn parse(text: String, kind: &Kind) -> Result<Self, ApiError> {
        Ok(Self { object: named_object(Object::parse(&text, kind, true))?, text })
    }

    fn named(self, key: &Key) -> Result<Self, ApiError> {
        if self.object.key != *key {
            return Err(unreadable(format!("it is about {}, and not {key}", self.object.key)));
        }
        Ok(self)
    }

    /// The entries of every field manager. Caches keep only the host's own.
    pub fn managed_fields(&self) -> Vec<Value> {
        let mut value: Value = serde_json::from_str(&self.text).unwrap_or_default();
        let entries = value.pointer_mut("/metadata/managedFields").map(Value::take);
        entries.and_then(|entries| serde_json::from_value(entries).ok()).unwrap_or_default()
    }
}

impl From<Object> for Live {
    fn from(object: Object) -> Self {
        Self { text: object.value_with_fields().to_string(), object }
    }
}

/// Any JSON object parses, so the name is what tells a Kubernetes object from a gateway's `{"status": "ok"}`.
pub(crate) fn named_object(parsed: serde_json::Result<Object>) -> Result<Object, ApiError> {
    let object = parsed.map_err(unreadable)?;
    if object.key.name().is_empty() {
        return Err(unreadable("it is not a Kubernetes object"));
    }
    Ok(object)
}

impl Api {
    pub(crate) async fn call_about(&self, kind: &Kind, key: Option<&Key>, call: Call) -> Result<String, ApiError> {
        match self.call(call).await {
            Ok(text) => Ok(text),
            Err(rejection) => Err(self.explain(rejection, kind, key).await),
        }
    }

    /// None if the object does not exist. A kind that is not installed is an error.
    pub async fn get(&self, kind: &Kind, key: &Key) -> Result<Option<Live>, ApiError> {
        match self.call_about(kind, Some(key), Call::get(kind, key)?).await {
            Ok(text) => Live::parse(text, kind)?.named(key).map(Some),
            Err(error) if error.is(404) && error.cause != Cause::NotInstalled => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The object after the write, or none once it has been seen gone.
    pub async fn write(
        &self,
        kind: &Kind,
        key: &Key,
        write: &Write,
        dry_run: bool,
    ) -> Result<Option<Object>, ApiError> {
        let text = self.call_about(kind, Some(key), Call::write(kind, key, write, dry_run)?).await?;
        match write {
            Write::Delete { .. } | Write::Evict { .. } if dry_run => Ok(None),
            Write::Delete { uid, .. } | Write::Evict { uid } => self.left_after_delete(kind, key, uid).await,
            // The answer is a Scale, and not the object.
            Write::Scale { replicas, .. } => match self.get(kind, key).await? {
                Some(live) if dry_run => {
                    let mut scaled = live.object.value_with_fields();
                    scaled["spec"]["replicas"] = (*replicas).into();
                    Ok(Some(Live::parse(scaled.to_string(), kind)?.object))
                }
                live => Ok(live.map(|live| live.object)),
            },
            // The server or a webhook may choose the name of a new object.
            Write::Post { .. } => Ok(Some(Live::parse(text, kind)?.object)),
            _ => Ok(Some(Live::parse(text, kind)?.named(key)?.object)),
        }
    }

    /// What the subresource `scale` shows. A CRD may keep that in any field, and a built-in kind keeps it in `spec.replicas`.
    pub async fn replicas(&self, kind: &Kind, object: &Object) -> Result<i64, ApiError> {
        let spec = if kind.is_custom() {
            let text = self.call_about(kind, Some(&object.key), Call::get_scale(kind, &object.key)?).await?;
            serde_json::from_str::<Value>(&text).map_err(unreadable)?["spec"].take()
        } else {
            object.field("spec")
        };
        Ok(spec["replicas"].as_i64().unwrap_or(0))
    }

    /// Some kinds answer a delete with the object whether or not it has gone, so only a read can tell.
    async fn left_after_delete(&self, kind: &Kind, key: &Key, uid: &str) -> Result<Option<Object>, ApiError> {
        match self.get(kind, key).await?.map(|live| live.object) {
            Some(object) if object.meta().uid != uid => Ok(None),
            Some(object) if !object.terminating => {
                let message = "the deletion was answered as a success, perhaps by a proxy, but it has not begun";
                Err(Error::new(Cause::Unavailable, message).into())
            }
            left => Ok(left),
        }
    }
}
