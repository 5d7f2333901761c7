//! A CRD, and the conversions between its versions.

use std::marker::PhantomData;

use kube::CustomResourceExt;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    crd::tidy,
    error::{Cause, Error, Result},
    json::decode_own,
    kind::{Kind, Object},
};

type Convert = fn(Value) -> Result<Value>;
/// A function, because every pass reads the declaration and only a build needs the schemas.
type Definition = fn() -> Value;

pub struct Crd {
    stored: Kind,
    definition: Definition,
    others: Vec<Version>,
}

struct Version {
    kind: Kind,
    definition: Definition,
    to_stored: Convert,
    from_stored: Convert,
}

/// The versions of a kind that is stored as `K`.
pub struct Versions<'a, K> {
    crd: &'a mut Crd,
    stored: PhantomData<K>,
}

impl<'a, K> Versions<'a, K> {
    pub(crate) fn new(crd: &'a mut Crd) -> Self {
        Self { crd, stored: PhantomData }
    }

    /// Adds the version `V`, which converts to and from `K` by `From` or `TryFrom`. Two such versions convert through `K`.
    ///
    /// A conversion must lose nothing, so keep in an annotation what a version has no field for. It need not copy the
    /// metadata or the conditions: labels and annotations stay as they were if it leaves them `None`, and the host
    /// carries over the rest.
    pub fn version<V>(&mut self) -> &mut Self
    where
        V: Object + CustomResourceExt + Serialize + DeserializeOwned + TryFrom<K, Error: Into<Error>>,
        K: Serialize + DeserializeOwned + TryFrom<V, Error: Into<Error>>,
    {
        self.crd.others.push(Version {
            kind: Kind::of::<V>(),
            definition: definition::<V>,
            to_stored: convert::<V, K>,
            from_stored: convert::<K, V>,
        });
        self
    }
}

fn definition<K: CustomResourceExt>() -> Value {
    tidy(json!(K::crd()))
}

fn convert<A: DeserializeOwned, B: Serialize + TryFrom<A, Error: Into<Error>>>(object: Value) -> Result<Value> {
    let metadata = object["metadata"].clone();
    // Nulls stay, since in free-form data they are values. The host removes those of fields that are not set.
    let converted = serde_json::to_value(B::try_from(decode_own(object)?).map_err(Into::into)?);
    let mut converted =
        converted.map_err(|error| Error::new(Cause::Invalid, format!("cannot be written as JSON: {error}")))?;
    // Whatever is unset is kept, so that `B::new(name, spec)` loses no label.
    for (name, field) in metadata.as_object().into_iter().flatten() {
        let stated = &mut converted["metadata"][name];
        if stated.is_null() || *stated == "" {
            *stated = field.clone();
        }
    }
    Ok(converted)
}

impl Crd {
    pub fn of<K: Object + CustomResourceExt>() -> Self {
        Self { stored: Kind::of::<K>(), definition: definition::<K>, others: Vec::new() }
    }

    pub fn has_versions(&self) -> bool {
        !self.others.is_empty()
    }

    /// One CustomResourceDefinition with all versions.
    pub fn merged(&self) -> Value {
        let mut crd = (self.definition)();
        let identity =
            |crd: &Value| json!([crd["metadata"]["name"], crd["spec"]["names"]["kind"], crd["spec"]["scope"]]);
        for other in &self.others {
            let mut theirs = (other.definition)();
            let (expected, found) = (identity(&crd), identity(&theirs));
            assert!(
                expected == found,
                "the versions of a kind need one name, kind and scope: {expected} is not {found}"
            );
            let mut version = theirs["spec"]["versions"][0].take();
            version["storage"] = false.into();
            crd["spec"]["versions"][0]["storage"] = true.into();
            let versions = crd["spec"]["versions"].as_array_mut().expect("a CRD has versions");
            let name = &version["name"];
            assert!(versions.iter().all(|it| it["name"] != *name), "two types have the version {name} of {expected}");
            versions.push(version);
        }
        crd
    }

    fn other(&self, api_version: &str) -> Option<&Version> {
        self.others.iter().find(|other| other.kind.api_version == api_version)
    }

    pub fn converts(&self, object: &Value, api_version: &str) -> bool {
        let has = |api_version: &str| self.stored.api_version == api_version || self.other(api_version).is_some();
        object["kind"] == self.stored.name() && object["apiVersion"].as_str().is_some_and(has) && has(api_version)
    }

    pub fn convert(&self, mut object: Value, api_version: &str) -> Result<Value> {
        if let Some(from) = object["apiVersion"].as_str().and_then(|from| self.other(from)) {
            object = (from.to_stored)(object)?;
        }
        match self.other(api_version) {
            Some(to) => (to.from_stored)(object),
            None => Ok(object),
        }
    }
}
