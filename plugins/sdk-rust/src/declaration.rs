//! What a controller says about itself, from which the manifest is made.

use kube::CustomResourceExt;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Context, Controller, Finalized, Kind, Object, Result, crd};

type Finalize<C> = fn(&<C as Controller>::Parent, &Context<<C as Controller>::Settings>) -> Result<Finalized>;

/// A controller's name, CRDs and permissions. `windlass install` derives its RBAC from these.
pub struct Declaration<C: Controller> {
    pub(crate) entry: Entry,
    pub(crate) finalize: Option<Finalize<C>>,
}

/// One of the manifest's `controllers`, with its share of the manifest's top level.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub name: Option<&'static str>,
    pub parent: Option<Kind>,
    selector: Option<String>,
    pub owns_status: bool,
    pub reads: Vec<Grant>,
    pub writes: Vec<Grant>,
    pub patches: Vec<Grant>,
    retired: Vec<Grant>,
    finalizer: Option<String>,
    old_finalizers: Vec<String>,
    finalize: bool,
    event_source: Option<String>,
    /// Functions, because every pass reads the declaration and only a build needs the schemas.
    #[serde(skip)]
    pub crds: Vec<fn() -> Value>,
    #[serde(skip)]
    pub extra_rules: Vec<Rule>,
}

/// The permission to use one kind. By default it holds in the parent's namespace, or everywhere if the parent is
/// cluster-scoped.
#[derive(Clone, Debug, Serialize)]
pub struct Grant {
    pub(crate) resource: Kind,
    pub(crate) scope: Scope,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Scope {
    Parent,
    Setting(String),
    Any,
}

impl Grant {
    /// In every namespace.
    pub fn anywhere(&mut self) -> &mut Self {
        self.scope = Scope::Any;
        self
    }

    /// Only in the namespace that this top-level setting names, which also becomes the default for the kind.
    pub fn in_namespace_from(&mut self, setting: &str) -> &mut Self {
        self.scope = Scope::Setting(setting.into());
        self
    }
}

/// Rights that the plugin holds only in order to hand them on.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    api_groups: Vec<String>,
    resources: Vec<String>,
    verbs: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource_names: Option<Vec<String>>,
}

impl Rule {
    /// Only on the objects with these names.
    pub fn resource_names(&mut self, names: &[&str]) -> &mut Self {
        self.resource_names = Some(owned(names));
        self
    }
}

fn owned(texts: &[&str]) -> Vec<String> {
    texts.iter().map(ToString::to_string).collect()
}

fn grant(grants: &mut Vec<Grant>, resource: Kind) -> &mut Grant {
    grants.push_mut(Grant { resource, scope: Scope::Parent })
}

impl<C: Controller> Declaration<C> {
    pub(crate) fn read() -> Self {
        let entry = Entry { parent: Some(Kind::of::<C::Parent>()), ..Entry::default() };
        let mut declaration = Self { entry, finalize: None };
        C::declare(&mut declaration);
        declaration
    }

    /// Tells this controller from others in the plugin; the default is the plugin's name. It is stored on children
    /// as their owner, so do not change it once released.
    pub fn name(&mut self, name: &'static str) -> &mut Self {
        self.entry.name = Some(name);
        self
    }

    /// Ships the CRD of `K`. The parent's CRD gains `status.conditions` and `status.observedGeneration`, and makes
    /// this controller [own the status](Self::owns_status).
    pub fn crd<K: Object + CustomResourceExt>(&mut self) -> &mut Self {
        if Kind::of::<K>() == Kind::of::<C::Parent>() {
            self.entry.crds.push(|| crd::for_parent(crd::tidy(json!(K::crd()))));
            return self.owns_status();
        }
        self.entry.crds.push(|| crd::tidy(json!(K::crd())));
        self
    }

    /// Lets this controller write the body of the parent's status, and not only conditions.
    pub fn owns_status(&mut self) -> &mut Self {
        self.entry.owns_status = true;
        self
    }

    /// Covers only parents with these labels, in the syntax of `kubectl --selector`.
    pub fn selector(&mut self, labels: &str) -> &mut Self {
        self.entry.selector = Some(labels.into());
        self
    }

    /// Allows `get` and `list` of `K`.
    pub fn reads<K: Object>(&mut self) -> &mut Grant {
        self.reads_kind(Kind::of::<K>())
    }

    /// As [`reads`](Self::reads), for a kind without a Rust type.
    pub fn reads_kind(&mut self, kind: Kind) -> &mut Grant {
        grant(&mut self.entry.reads, kind)
    }

    /// Allows children of kind `K`.
    pub fn writes<K: Object>(&mut self) -> &mut Grant {
        self.writes_kind(Kind::of::<K>())
    }

    /// As [`writes`](Self::writes), for a kind without a Rust type.
    pub fn writes_kind(&mut self, kind: Kind) -> &mut Grant {
        grant(&mut self.entry.writes, kind)
    }

    /// Allows [patches](crate::Plan::patch) to others' objects of kind `K`.
    pub fn patches<K: Object>(&mut self) -> &mut Grant {
        self.patches_kind(Kind::of::<K>())
    }

    /// As [`patches`](Self::patches), for a kind without a Rust type.
    pub fn patches_kind(&mut self, kind: Kind) -> &mut Grant {
        grant(&mut self.entry.patches, kind)
    }

    /// An earlier version wrote children of kind `K`, which are still to be cleaned up.
    pub fn retired<K: Object>(&mut self) -> &mut Grant {
        self.retired_kind(Kind::of::<K>())
    }

    /// As [`retired`](Self::retired), for a kind without a Rust type.
    pub fn retired_kind(&mut self, kind: Kind) -> &mut Grant {
        grant(&mut self.entry.retired, kind)
    }

    /// Rights that the plugin must hold only because it grants them in a Role.
    pub fn extra_rule(&mut self, group: &str, resources: &[&str], verbs: &[&str]) -> &mut Rule {
        let (api_groups, resources, verbs) = (owned(&[group]), owned(resources), owned(verbs));
        self.entry.extra_rules.push_mut(Rule { api_groups, resources, verbs, resource_names: None })
    }

    /// Calls this function to clean up outside the cluster when a parent is deleted, before the children go. It may
    /// be called more than once.
    pub fn finalize(&mut self, finalize: Finalize<C>) -> &mut Self {
        self.finalize = Some(finalize);
        self.entry.finalize = true;
        self
    }

    /// Names the finalizer that the host adds when it needs one.
    pub fn finalizer(&mut self, name: &str) -> &mut Self {
        self.entry.finalizer = Some(name.into());
        self
    }

    /// A finalizer of an older operator or version, which the host removes once clean-up is done.
    pub fn old_finalizer(&mut self, name: &str) -> &mut Self {
        self.entry.old_finalizers.push(name.into());
        self
    }

    /// The `reportingController` of Events.
    pub fn event_source(&mut self, name: &str) -> &mut Self {
        self.entry.event_source = Some(name.into());
        self
    }
}
