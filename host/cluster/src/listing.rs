//! Lists, straight from the API server. Each object is parsed as it arrives.

use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use http_body_util::BodyExt;
use kube::api::ListParams;
use serde::Deserialize;
use windlass_core::{
    object::{Kind, Object, selector::Selector, write::ApiError},
    plugin::limits::MIB,
};

use crate::{
    api::Api,
    cache::{CacheKey, Filter, name_selector},
    objects::named_object,
    rejection::unreadable,
    request::Call,
    splitter::Splitter,
    transport::AnswerBody,
};

const PAGE: u32 = 500;
/// Far above what etcd can be set to store.
const ITEM_BYTES: usize = 64 * MIB;
const SHORT_LIST_BYTES: usize = 4 * MIB;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    api_version: String,
    metadata: PageMetadata,
    /// The items have been cut out. It may be null, but an answer without it is not a list.
    #[serde(rename = "items", deserialize_with = "Option::deserialize")]
    _items: Option<[(); 0]>,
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

struct Page<'a> {
    api: &'a Api,
    what: &'a CacheKey,
    body: AnswerBody,
    unread: Bytes,
    splitter: Splitter,
    /// Only waiting for the server uses it up.
    time_left: Duration,
}

impl<'a> Page<'a> {
    async fn open(api: &'a Api, what: &'a CacheKey, params: ListParams) -> Result<Self, ApiError> {
        let body = match api.begin(Call::list(what, params)?).await {
            Ok(body) => body,
            Err(rejection) => return Err(api.explain(rejection, &what.kind, None).await),
        };
        Ok(Self { api, what, body, unread: Bytes::new(), splitter: Splitter::default(), time_left: api.timeout() })
    }

    async fn next(&mut self) -> Result<Option<Object>, ApiError> {
        loop {
            let (used, item) = self.splitter.take(&self.unread);
            self.unread.advance(used);
            if let Some(item) = item {
                return named_object(self.what.parse(str::from_utf8(&item).map_err(unreadable)?)).map(Some);
            }
            if self.splitter.held() > ITEM_BYTES {
                return Err(unreadable(format!("a part of it is larger than {} MiB", ITEM_BYTES / MIB)));
            }
            let began = Instant::now();
            let frame = tokio::time::timeout(self.time_left, self.body.frame()).await.map_err(|_| self.api.silent())?;
            self.time_left = self.time_left.saturating_sub(began.elapsed());
            let Some(frame) = frame else { return Ok(None) };
            self.unread = frame.map_err(|error| self.api.unreachable(&*error))?.into_data().unwrap_or_default();
        }
    }

    /// Skips the items that are left.
    async fn end(mut self) -> Result<PageMetadata, ApiError> {
        while self.next().await?.is_some() {}
        let envelope: Envelope = serde_json::from_slice(&self.splitter.envelope).map_err(unreadable)?;
        if envelope.api_version != self.what.kind.api_version && envelope.api_version != "meta.k8s.io/v1" {
            return Err(unreadable(format!("it is not a list of {}", self.what.kind)));
        }
        Ok(envelope.metadata)
    }
}

/// A consistent list, which is read only as far as its objects are asked for.
pub struct Listing<'a> {
    api: &'a Api,
    what: &'a CacheKey,
    page: Option<Page<'a>>,
    /// Of the next page, if there is one.
    params: Option<ListParams>,
    version: String,
}

impl Listing<'_> {
    pub async fn next(&mut self) -> Result<Option<Object>, ApiError> {
        while let Some(params) = &self.params {
            let mut page = match self.page.take() {
                Some(page) => page,
                None => Page::open(self.api, self.what, params.clone()).await?,
            };
            if let Some(object) = page.next().await? {
                self.page = Some(page);
                return Ok(Some(object));
            }
            let PageMetadata { resource_version, next } = page.end().await?;
            self.version = resource_version;
            self.params = (!next.is_empty()).then(|| params.clone().continue_token(&next));
        }
        Ok(None)
    }
}

impl Api {
    /// `labels` holds for a filter that has no labels of its own.
    pub fn listing<'a>(&'a self, what: &'a CacheKey, labels: &Selector) -> Listing<'a> {
        let mut params = ListParams::default().limit(PAGE);
        params.label_selector = (!labels.is_empty()).then(|| labels.to_string());
        Listing { api: self, what, page: None, params: Some(params), version: String::new() }
    }

    /// Hands over each object of a consistent list, and returns the list's resourceVersion.
    pub async fn list(&self, what: &CacheKey, mut each: impl FnMut(Object)) -> Result<String, ApiError> {
        let mut listing = self.listing(what, &Selector::default());
        while let Some(object) = listing.next().await? {
            each(object);
        }
        Ok(listing.version)
    }

    /// One page of a list, and the token of the next if there is one. The first page's token is empty.
    pub async fn list_page(
        &self,
        what: &CacheKey,
        size: u32,
        token: &str,
    ) -> Result<(Vec<Object>, Option<String>), ApiError> {
        let mut page = Page::open(self, what, ListParams::default().limit(size).continue_token(token)).await?;
        let mut objects = Vec::new();
        while let Some(object) = page.next().await? {
            objects.push(object);
        }
        Ok((objects, Some(page.end().await?.next).filter(|next| !next.is_empty())))
    }

    /// The objects and the list's resourceVersion, or none if they do not fit in one small page.
    pub(crate) async fn short_list(
        &self,
        what: &CacheKey,
        name: Option<&str>,
    ) -> Result<Option<(Vec<Object>, String)>, ApiError> {
        let mut params = ListParams::default().limit(PAGE);
        params.field_selector = name.map(name_selector);
        let mut page = Page::open(self, what, params).await?;
        let (mut objects, mut bytes) = (Vec::new(), 0);
        while let Some(object) = page.next().await? {
            bytes += object.size();
            if bytes > SHORT_LIST_BYTES {
                return Ok(None);
            }
            objects.push(object);
        }
        let metadata = page.end().await?;
        Ok(metadata.next.is_empty().then_some((objects, metadata.resource_version)))
    }

    pub async fn has_any(&self, kind: &Kind) -> Result<bool, ApiError> {
        let all = CacheKey { kind: kind.clone(), namespace: None, filter: Filter::All, full: false };
        let (found, next) = self.list_page(&all, 1, "").await?;
        Ok(!found.is_empty() || next.is_some())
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
        let page = Page::open(self, &any, ListParams::default().limit(1)).await?;
        Ok(page.end().await?.resource_version.parse().unwrap_or(0))
    }
}
