//! Declaring hooks and the versions of a kind.

use std::marker::PhantomData;

use kube::CustomResourceExt;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    error::{Cause, Error, Result},
    hook::{Hook, Mutator, Validator},
    json::text,
    kind::{Kind, Object},
    versions::{Crd, Versions},
};

/// What the API server may ask of a plugin, without the type of the settings.
#[derive(Default)]
pub struct Served {
    pub hooks: Vec<Hook>,
    pub crds: Vec<Crd>,
}

impl Served {
    pub fn extend(&mut self, other: Self) {
        self.hooks.extend(other.hooks);
        self.crds.extend(other.crds);
    }

    pub fn convert(&self, object: Value, api_version: &str) -> Result<Value> {
        let Some(crd) = self.crds.iter().find(|crd| crd.converts(&object, api_version)) else {
            let (kind, from) = (text(&object["kind"]), text(&object["apiVersion"]));
            let message = format!("the plugin declares no conversion of {kind} from {from} to {api_version}");
            return Err(Error::new(Cause::Invalid, message));
        };
        crd.convert(object, api_version)
    }
}

/// The hooks of a plugin that has no controller to declare them. `S` is the plugin's settings.
///
/// ```
/// use k8s_openapi::api::core::v1::Service;
/// use windlass_sdk::{prelude::*, testing::Cluster};
///
/// plugin!(name = "no-node-ports", hooks = declare);
///
/// fn declare(it: &mut Hooks) {
///     it.validate(check);
/// }
///
/// fn check(service: &Service, review: &Review<Service>, _: &Context) -> Result {
///     if service.spec.as_ref().is_some_and(|spec| spec.type_.as_deref() == Some("NodePort")) {
///         review.refuse("spec.type", "use a Gateway");
///     }
///     Ok(())
/// }
///
/// let reviewed = Cluster::new().hooks_of(declare).create(json!({"spec": {"type": "NodePort"}}));
/// assert_eq!(reviewed.refused_fields(), ["spec.type"]);
/// ```
pub struct Hooks<S = ()> {
    pub(crate) served: Served,
    settings: PhantomData<S>,
}

impl<S: DeserializeOwned + 'static> Hooks<S> {
    pub(crate) fn read(declare: fn(&mut Self)) -> Self {
        let mut hooks = Self { served: Served::default(), settings: PhantomData };
        declare(&mut hooks);
        hooks
    }

    /// Asks this function whether a write of a `K` is admitted.
    pub fn validate<K: Object + DeserializeOwned>(&mut self, validator: Validator<K, S>) -> &mut Hook {
        self.validate_kind(Kind::of::<K>(), validator)
    }

    /// As [`validate`](Self::validate), with a struct of only the fields that matter, or with `Value`.
    pub fn validate_kind<T>(&mut self, kind: Kind, validator: Validator<T, S>) -> &mut Hook
    where
        T: DeserializeOwned + 'static,
    {
        self.served.hooks.push_mut(Hook::validator(kind, validator))
    }

    /// Lets this function change a `K` before it is validated and stored.
    pub fn mutate<K: Object + Serialize + DeserializeOwned>(&mut self, mutator: Mutator<K, S>) -> &mut Hook {
        self.mutate_kind(Kind::of::<K>(), mutator)
    }

    /// As [`mutate`](Self::mutate), with a struct of only the fields that matter, or with `Value`.
    pub fn mutate_kind<T>(&mut self, kind: Kind, mutator: Mutator<T, S>) -> &mut Hook
    where
        T: Serialize + DeserializeOwned + 'static,
    {
        self.served.hooks.push_mut(Hook::mutator(kind, mutator))
    }

    /// Ships the CRD of `K`.
    pub fn crd<K: Object + CustomResourceExt>(&mut self) -> &mut Self {
        self.crd_stored_as::<K>();
        self
    }

    /// Ships a CRD whose objects are stored as `K`, and to which [other versions](Versions::version) can be added.
    pub fn crd_stored_as<K: Object + CustomResourceExt>(&mut self) -> Versions<'_, K> {
        Versions::new(self.served.crds.push_mut(Crd::of::<K>()))
    }
}
