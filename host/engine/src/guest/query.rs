//! Checks a plugin's query against what its manifest lets it read.

use std::sync::Arc;

use windlass_core::{
    abi::{
        error::{Cause, Error},
        guest::{Json, Query},
    },
    object::{Key, Kind, Object, Packed, Projection, selector::Selector},
    plugin::{manifest::Grant, scope::PassScope},
    text::{cut, is_object_name},
};
use windlass_sandbox::Share;

use crate::{client::Answer, heavy};

pub(crate) struct Readable<'a> {
    pub grants: &'a [Grant],
    /// Where the manifest has them.
    pub list: &'static str,
    pub scope: PassScope<'a>,
}

impl<'a> Readable<'a> {
    fn resolve(&self, query: &Query) -> Answer<(&'a Kind, Option<String>)> {
        self.scope.resolve(self.grants.iter(), self.list, (&query.api_version, &query.kind), &query.namespaces)
    }

    pub fn one(&self, query: &Query, name: &str) -> Answer<(&'a Kind, Key)> {
        let (kind, namespace) = self.resolve(query)?;
        if !is_object_name(name) {
            return Err(Error::invalid(format!("{:?} is not the name of a {}", cut(name, 100), kind.kind)));
        }
        if query.labels.is_some() || (kind.namespaced && namespace.is_none()) {
            return Err(Error::invalid(format!("to get a {}, give one namespace and no selector", kind.kind)));
        }
        Ok((kind, Key::new(&namespace.unwrap_or_default(), name)))
    }

    pub fn many(&self, query: &Query) -> Answer<(&'a Kind, Option<String>, Selector)> {
        let (kind, namespace) = self.resolve(query)?;
        let selector = query.labels.as_deref().unwrap_or_default().parse::<Selector>();
        Ok((kind, namespace, selector.map_err(|error| Error::invalid(error.to_string()))?))
    }
}

pub(crate) fn fields(pointers: Option<&[String]>) -> Answer<Option<Arc<Projection>>> {
    pointers.map(|pointers| Projection::of(pointers).map(Arc::new)).transpose()
}

/// What the plugin is given of an object.
pub(crate) fn shown(object: &Object, metadata_only: bool, fields: Option<&Projection>) -> Json {
    let json = if metadata_only { object.metadata_json() } else { object.json().clone() };
    fields.map_or(json.clone(), |fields| fields.apply(&json).into())
}

pub(crate) async fn unpack_matching(
    candidates: Vec<Arc<Packed>>,
    selector: &Selector,
    share: &Share,
) -> Answer<Vec<Arc<Object>>> {
    let (mut found, mut bytes) = (Vec::new(), 0);
    for object in candidates.iter().map(|packed| packed.unpack()).filter(|object| object.matches(selector)) {
        bytes += object.size();
        share.borrow(bytes).await?;
        heavy::pause(bytes, object.size()).await;
        found.push(Arc::new(object));
    }
    Ok(found)
}

pub(crate) fn list_too_large(kind: &Kind) -> Error {
    let message = "the list is larger than the plugin's memory; select by label, or read only metadata";
    Error::new(Cause::TooLarge, message).about(kind)
}
