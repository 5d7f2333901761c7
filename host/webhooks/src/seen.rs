//! A webhook configuration or a CRD, as its watch last showed it.

use serde_json::Value;
use windlass_cluster::Informer;
use windlass_core::{
    abi::error::Error,
    object::{Key, Kind},
    webhook::configuration::{Client, clients_of},
};

use crate::MANAGER;

#[derive(Clone, Default, PartialEq)]
pub(crate) enum Known {
    #[default]
    Nothing,
    Absent,
    /// A CRD has no schemas here.
    Present(Value),
}

#[derive(Clone)]
pub(crate) struct Seen {
    pub kind: Kind,
    pub key: Key,
    /// It outlasts the right to look, since the object still affects the API server then.
    pub known: Known,
    /// Why it cannot be read now.
    pub error: Option<Error>,
    /// The host is still among its field managers.
    pub is_owned: bool,
}

impl Seen {
    pub async fn through(informer: &Informer, key: Key, earlier: &[Self]) -> Self {
        let kind = informer.cache().key.kind.clone();
        let known = earlier.iter().find(|it| it.kind == kind && it.key == key).map(|it| it.known.clone());
        let mut seen = Self { kind, key, known: known.unwrap_or_default(), error: None, is_owned: false };
        if informer.availability().is_some() {
            match informer.get(&seen.key).await {
                Ok(Some(object)) => {
                    seen.is_owned = object.has_manager(MANAGER);
                    seen.known = Known::Present(without_schemas(object.value()));
                }
                Ok(None) => seen.known = Known::Absent,
                Err(error) => seen.error = Some(error),
            }
        }
        seen
    }

    pub fn has_answered(&self) -> bool {
        self.error.is_some() || !matches!(self.known, Known::Nothing)
    }

    pub fn object(&self) -> Option<&Value> {
        let Known::Present(object) = &self.known else { return None };
        Some(object)
    }

    /// Those that lead to the hooks of this name.
    pub fn clients<'a>(&'a self, name: &str) -> Vec<Client<'a>> {
        let Some(object) = self.object() else { return Vec::new() };
        clients_of(object, name).iter().filter_map(|at| object.pointer(at)).map(Client).collect()
    }
}

fn without_schemas(mut object: Value) -> Value {
    for version in object.pointer_mut("/spec/versions").and_then(Value::as_array_mut).into_iter().flatten() {
        version["schema"].take();
    }
    object
}
