//! The live cluster through plain requests, for a command that runs a few passes and ends. It needs no right to watch,
//! and looks beyond a parent's namespace only where the manifest does.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use windlass_cluster::{Api, CacheKey, Filter, Live, Schemas};
use windlass_core::{
    abi::{
        error::{Cause, Error},
        guest::{HttpRequest, HttpResponse},
    },
    crd::controller_plugin::Policy,
    journal::Signer,
    object::{
        Key, Kind, Object,
        selector::Selector,
        write::{ApiError, Write},
    },
    plugin::{manifest::Grant, rbac},
    status::schema::StatusSchema,
};

use crate::{
    client::{Answer, Found, Interest, Lookup, Outbound, Ownership, Reader, Wanted, Written},
    credentials::Credentials,
    http::Http,
    revision::ControllerSpec,
};

type Listing = Answer<Arc<Vec<Arc<Object>>>>;

/// Each list is asked for once, and shared by all passes.
pub struct Direct {
    api: Api,
    schemas: Schemas,
    http: Http,
    namespaces: Vec<String>,
    signer: Signer,
    lists: Mutex<HashMap<CacheKey, Arc<OnceCell<Listing>>>>,
}

impl Direct {
    /// Objects are read, and writes tried, as `api`. Schemas are read as `user`, since a plugin has no right to them.
    pub fn new(api: Api, user: Api, policy: &Policy, signer: Signer) -> Result<Self, Error> {
        Ok(Self {
            signer,
            api,
            schemas: Schemas::new(user, Arc::default()),
            http: Http::new(policy)?,
            namespaces: policy.namespaces.clone(),
            lists: Mutex::default(),
        })
    }

    async fn listed(&self, kind: &Kind, namespace: Option<String>, filter: Filter) -> Listing {
        let what = CacheKey { kind: kind.clone(), namespace, filter, full: !kind.holds_data() };
        let cell = self.lists.lock().entry(what.clone()).or_default().clone();
        let load = || async {
            let mut objects = Vec::new();
            let listed = self.api.list(&what, |object| objects.push(Arc::new(object))).await;
            listed.map(|_| Arc::new(objects)).map_err(|error| cannot_list(kind, error))
        };
        cell.get_or_init(load).await.clone()
    }
}

/// In the words of the host's caches, so that a status which quotes the failure does not seem to change.
fn cannot_list(kind: &Kind, error: ApiError) -> Error {
    error.about(format!("cannot list {kind}"))
}

pub(super) struct DirectReader {
    pub cluster: Arc<Direct>,
    pub spec: Arc<ControllerSpec>,
    pub parent: Key,
}

impl DirectReader {
    async fn one(&self, kind: &Kind, key: &Key) -> Answer<Option<Arc<Object>>> {
        match self.cluster.api.get(kind, key).await {
            Ok(live) => Ok(live.map(|live| live.object.into())),
            Err(error) if error.cause == Cause::NotInstalled => Err(cannot_list(kind, error)),
            Err(error) => Err(error.into()),
        }
    }

    async fn listed(&self, grants: &[&[Grant]], kind: &Kind, filter: Filter, owner: u64) -> Answer<Vec<Arc<Object>>> {
        let parents_in =
            self.parent.namespace().map_or_else(|| self.cluster.namespaces.clone(), |namespace| vec![namespace.into()]);
        let mut found = Vec::new();
        for grant in grants.concat().iter().filter(|grant| grant.resource == *kind) {
            let parent = &self.spec.controller().parent;
            let settings = &self.spec.revision.settings;
            for namespace in rbac::grant_namespaces(grant, parent, settings, &parents_in) {
                let objects = self.cluster.listed(kind, namespace, filter.clone()).await?;
                found.extend(objects.iter().filter(|object| object.owners.contains(&owner)).cloned());
            }
        }
        Ok(found)
    }
}

#[async_trait]
impl Reader for DirectReader {
    async fn get(&self, kind: &Kind, key: &Key, _: Lookup<'_>) -> Answer<Found> {
        Ok(self.one(kind, key).await?.into())
    }

    async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: &Selector,
        _: &Interest,
    ) -> Answer<Vec<Arc<Object>>> {
        let objects = self.cluster.listed(kind, namespace.map(str::to_owned), Filter::All).await?;
        Ok(objects.iter().filter(|object| object.matches(selector)).cloned().collect())
    }

    async fn owned(&self, kind: &Kind, owner: u64, ownership: Ownership, _: Wanted<'_>) -> Answer<Vec<Arc<Object>>> {
        let controller = self.spec.controller();
        match ownership {
            Ownership::Children => {
                self.listed(&[&controller.writes, &controller.retired], kind, Filter::Marked, owner).await
            }
            Ownership::Patches => self.listed(&[&controller.patches], kind, Filter::All, owner).await,
        }
    }

    async fn full(&self, kind: &Kind, object: Arc<Object>) -> Answer<Option<Arc<Object>>> {
        if object.full { Ok(Some(object)) } else { self.one(kind, &object.key).await }
    }

    async fn journal_signer(&self, _: bool) -> Answer<Signer> {
        Ok(self.cluster.signer.clone())
    }

    async fn replicas(&self, kind: &Kind, object: &Object) -> Result<i64, ApiError> {
        self.cluster.api.replicas(kind, object).await
    }

    async fn token(&self, account: &Key, audience: &str) -> Answer<String> {
        self.cluster.http.credentials.token(&self.cluster.api, account, audience).await
    }

    fn credentials(&self) -> Option<&Credentials> {
        Some(&self.cluster.http.credentials)
    }

    async fn status_schema(&self, kind: &Kind) -> Answer<Arc<StatusSchema>> {
        match self.cluster.schemas.status_of(kind).await {
            // Few users may read CRDs, and the dry run shapes the status anyway.
            Err(failure) if failure.cause == Cause::Forbidden => Ok(StatusSchema::open().into()),
            answer => answer,
        }
    }

    async fn fetch(&self, kind: &Kind, key: &Key, _: Option<&Object>) -> Answer<Option<Live>> {
        Ok(self.cluster.api.get(kind, key).await?)
    }

    async fn dry_run(&self, kind: &Kind, key: &Key, write: &Write) -> Written {
        Ok(self.cluster.api.write(kind, key, write, true).await?.map(Arc::new))
    }
}

#[async_trait]
impl Outbound for DirectReader {
    async fn http(&self, request: HttpRequest) -> Answer<HttpResponse> {
        self.cluster.http.send(request, None).await
    }
}
