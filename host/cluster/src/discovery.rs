//! Asks the API server whether it serves a kind.
//!
//! The API server answers a request for an unknown API group with the same plain-text 404 as a gateway that has lost its
//! route. A kind therefore counts as not installed only when a discovery document leaves it out.

use serde::Deserialize;
use windlass_core::{
    abi::error::{Cause, Error},
    object::{Key, Kind, write::ApiError},
};

use crate::{
    api::Api,
    rejection::{Rejection, unreadable},
    request::Call,
};

#[derive(Deserialize)]
#[serde(tag = "kind")]
enum Document {
    #[serde(rename = "APIGroupList")]
    Groups { groups: Vec<Group> },
    #[serde(rename = "APIResourceList")]
    Resources { resources: Option<Vec<Resource>> },
}

#[derive(Deserialize)]
struct Group {
    versions: Option<Vec<Version>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    group_version: String,
}

#[derive(Deserialize)]
struct Resource {
    name: String,
    kind: String,
    namespaced: bool,
}

pub(crate) struct Served {
    pub has_status: bool,
}

pub(crate) fn group_path(kind: &Kind) -> String {
    format!("/{}/{}", if kind.group().is_empty() { "api" } else { "apis" }, kind.api_version)
}

fn not_installed() -> ApiError {
    ApiError { code: Some(404), cause: Cause::NotInstalled, message: "the kind is not installed; apply its CRD".into() }
}

impl Api {
    /// Fails with `NotInstalled` if the kind is not served at its version.
    pub(crate) async fn discover(&self, kind: &Kind) -> Result<Served, ApiError> {
        if !self.serves_api_version(kind).await? {
            return Err(not_installed());
        }
        let Document::Resources { resources } = self.document(&group_path(kind)).await? else {
            return Err(unreadable("it is not a list of resources"));
        };
        let resources = resources.unwrap_or_default();
        let found = resources.iter().find(|resource| resource.name == kind.plural).ok_or_else(not_installed)?;
        if found.kind != kind.kind || found.namespaced != kind.namespaced {
            let message =
                format!("the cluster's {} has another kind or scope; correct the plugin or the CRD", kind.resource());
            return Err(Error::invalid(message).into());
        }
        let status = format!("{}/status", kind.plural);
        Ok(Served { has_status: resources.iter().any(|resource| resource.name == status) })
    }

    async fn serves_api_version(&self, kind: &Kind) -> Result<bool, ApiError> {
        if kind.group().is_empty() {
            return Ok(kind.api_version == "v1");
        }
        let Document::Groups { groups } = self.document("/apis").await? else {
            return Err(unreadable("it is not a list of API groups"));
        };
        let mut versions = groups.iter().flat_map(|group| group.versions.iter().flatten());
        Ok(versions.any(|version| version.group_version == kind.api_version))
    }

    async fn document(&self, path: &str) -> Result<Document, ApiError> {
        let text = self.call(Call::get_path(path)?).await?;
        serde_json::from_str(&text).map_err(unreadable)
    }

    /// The error of a request about a kind, or about one object of it. It has the code 404 only if there is proof that
    /// the object or the kind does not exist.
    pub(crate) async fn explain(&self, rejection: Rejection, kind: &Kind, key: Option<&Key>) -> ApiError {
        let Some(details) = rejection.not_found else { return rejection.error };
        if key.is_some_and(|key| details.are_about(kind, key)) {
            return ApiError::new(404, rejection.error.message);
        }
        Box::pin(self.discover(kind)).await.err().unwrap_or(rejection.error)
    }
}
