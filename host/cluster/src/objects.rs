//! Reads and writes of objects, straight to the API server.

use kube::api::ListParams;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use windlass_core::{
    abi::error::{Cause, Error},
    object::{
        Key, Kind, Object,
        write::{ApiError, Write},
    },
};

use crate::{
    api::Api,
    cache::{CacheKey, Filter, name_selector},
    rejection::unreadable,
    request::Call,
};

const PAGE: u32 = 500;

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

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<'a> {
    api_version: String,
    metadata: PageMetadata,
    /// It may be null, but an answer without it is not a list.
    #[serde(borrow, deserialize_with = "Option::deserialize")]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageMetadata {
    /// An API that cannot be watched may give none.
    #[serde(default)]
    resource_version: String,
    #[serde(default, rename = "continue")]
    next: String,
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

    /// Hands over each object of a consistent list, page by page, and returns the list's resourceVersion.
    pub async fn list(&self, what: &CacheKey, mut each: impl FnMut(Object)) -> Result<String, ApiError> {
        let mut next = String::new();
        loop {
            let page = self.page(what, ListParams::default().limit(PAGE).continue_token(&next), &mut each).await?;
            next = page.next;
            if next.is_empty() {
                return Ok(page.resource_version);
            }
        }
    }

    /// One page of a list, and the token of the next if there is one. The first page's token is empty.
    pub async fn list_page(&self, what: &CacheKey, token: &str) -> Result<(Vec<Object>, Option<String>), ApiError> {
        let mut objects = Vec::new();
        let params = ListParams::default().limit(PAGE).continue_token(token);
        let page = self.page(what, params, &mut |object| objects.push(object)).await?;
        Ok((objects, Some(page.next).filter(|next| !next.is_empty())))
    }

    /// The objects and the list's resourceVersion, or none if they do not fit in one page.
    pub(crate) async fn short_list(
        &self,
        what: &CacheKey,
        name: Option<&str>,
    ) -> Result<Option<(Vec<Object>, String)>, ApiError> {
        let mut params = ListParams::default().limit(PAGE);
        params.field_selector = name.map(name_selector);
        let mut objects = Vec::new();
        let page = self.page(what, params, &mut |object| objects.push(object)).await?;
        Ok(page.next.is_empty().then_some((objects, page.resource_version)))
    }

    pub async fn has_any(&self, kind: &Kind) -> Result<bool, ApiError> {
        let all = CacheKey { kind: kind.clone(), namespace: None, filter: Filter::All, full: false };
        let mut found = false;
        let page = self.page(&all, ListParams::default().limit(1), &mut |_| found = true).await?;
        Ok(found || !page.next.is_empty())
    }

    /// The resourceVersion that a list would have now, or 0 if it is not a number.
    pub(crate) async fn current_version(&self, what: &CacheKey) -> Result<u64, ApiError> {
        // With a label selector, the server would search the collection for a match.
        let filter = if what.filter.label_selector().is_some() && what.filter.field_selector().is_none() {
            Filter::All
        } else {
            what.filter.clone()
        };
        let any = CacheKey { filter, full: false, ..what.clone() };
        let page = self.page(&any, ListParams::default().limit(1), &mut drop).await?;
        Ok(page.resource_version.parse().unwrap_or(0))
    }

    async fn page(
        &self,
        what: &CacheKey,
        params: ListParams,
        each: &mut impl FnMut(Object),
    ) -> Result<PageMetadata, ApiError> {
        let text = self.call_about(&what.kind, None, Call::list(what, params)?).await?;
        let page: Page = serde_json::from_str(&text).map_err(unreadable)?;
        if page.api_version != what.kind.api_version && page.api_version != "meta.k8s.io/v1" {
            return Err(unreadable(format!("it is not a list of {}", what.kind)));
        }
        for item in page.items.unwrap_or_default() {
            each(named_object(what.parse(item.get()))?);
        }
        Ok(page.metadata)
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
