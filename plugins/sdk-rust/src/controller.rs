//! The trait that authors implement, and what a controller declares about itself.

use kube::{CustomResourceExt, Resource};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    context::Context,
    error::Result,
    hook::{Hook, Mutator, Validator},
    hooks::Hooks,
    kind::{Kind, Object},
    manifest::{Entry, Grant, Rule},
    no_parent::NoParent,
    outcomes::Outcomes,
    plan::Plan,
    report::Report,
    versions::Versions,
};

/// A controller for one kind of parent.
///
/// Each pass makes a new value with `Default`, and calls `desire` and then `status` on it. Its fields carry what the
/// first learned to the second; nothing survives to the next pass.
pub trait Controller: Default + 'static {
    /// The kind that is reconciled: a custom resource, a built-in one, or [`NoParent`].
    type Parent: Object + DeserializeOwned;
    /// The plugin's settings, or `()` for none. The host checks them against this type's schema before it runs the
    /// plugin, and refuses unknown ones.
    type Settings: DeserializeOwned + JsonSchema + 'static;

    /// The CRDs, the hooks, and the kinds that are read and written. The host refuses everything else.
    fn declare(it: &mut Declaration<Self>);

    /// What should exist. After an error no child is written or deleted. Never called once the parent is being
    /// deleted. The default is no children.
    fn desire(&mut self, _parent: &Self::Parent, _cx: &Context<Self::Settings>) -> Result<Plan> {
        Ok(Plan::new())
    }

    /// What the status is, once the host has acted: after failed writes and an error from `desire` too. For a
    /// controller that [owns the status](Declaration::owns_status), the default is a `Ready` condition that says what
    /// went wrong, if anything did. Any other controller writes no status by default, and its failures become Events.
    fn status(&mut self, _parent: &Self::Parent, cx: &Context<Self::Settings>, outcomes: &Outcomes) -> Result<Report> {
        if !cx.owns_status {
            return Ok(Report::new());
        }
        Ok(Report::new().condition_from("Ready", outcomes, true, "Reconciled", "everything is as planned"))
    }
}

/// The answer of a function given to [`Declaration::finalize`].
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "there is one for each pass, and authors should not have to box it")]
pub enum Finalized {
    /// The children and then the parent may go.
    Done,
    /// The report's conditions and Events are written, and it says when to ask again: by default, with backoff.
    NotYet(Report),
}

type Finalize<C> = fn(&<C as Controller>::Parent, &Context<<C as Controller>::Settings>) -> Result<Finalized>;

/// A controller's name, CRDs and permissions, from which `windlass install` derives its RBAC, and the options that
/// all of its children share.
pub struct Declaration<C: Controller> {
    pub(crate) entry: Entry,
    pub(crate) hooks: Hooks<C::Settings>,
    pub(crate) finalize: Option<Finalize<C>>,
    pub(crate) child_labels: Option<fn(&C::Parent) -> Value>,
    pub(crate) failure_reason: &'static str,
}

impl<C: Controller> Declaration<C> {
    pub(crate) fn read() -> Self {
        let parent = Some(Kind::of::<C::Parent>()).filter(|kind| *kind != Kind::of::<NoParent>());
        let entry = Entry { parent, ..Entry::default() };
        let hooks = Hooks::read(|_| {});
        let mut declaration =
            Self { entry, hooks, finalize: None, child_labels: None, failure_reason: "ReconcileFailed" };
        C::declare(&mut declaration);
        declaration
    }

    /// Tells this controller from others in the plugin; the default is the plugin's name. It is stored on children
    /// as their owner, so do not change it once released.
    pub fn name(&mut self, name: &'static str) -> &mut Self {
        self.entry.name = Some(name);
        self
    }

    /// Ships the CRD of `K`. The parent's CRD makes this controller [own the status](Self::owns_status), and
    /// `windlass build` adds `status.conditions` and `status.observedGeneration` to it. Ship only the plugin's own
    /// kinds: installing a partial CRD of another project's kind would prune its objects.
    pub fn crd<K: Object + CustomResourceExt>(&mut self) -> &mut Self {
        self.crd_stored_as::<K>();
        self
    }

    /// As [`crd`](Self::crd), for a kind that is stored as `K` and has [other versions](Versions::version).
    pub fn crd_stored_as<K: Object + CustomResourceExt>(&mut self) -> Versions<'_, K> {
        self.entry.owns_status |= K::crd_name() == format!("{}.{}", C::Parent::plural(&()), C::Parent::group(&()));
        self.hooks.crd_stored_as()
    }

    /// Asks this function whether a write of a `K` is admitted. `K` need not be the parent.
    pub fn validate<K: Object + DeserializeOwned>(&mut self, validator: Validator<K, C::Settings>) -> &mut Hook {
        self.hooks.validate(validator)
    }

    /// As [`validate`](Self::validate), with a struct of only the fields that matter, or with `Value`.
    pub fn validate_kind<T>(&mut self, kind: Kind, validator: Validator<T, C::Settings>) -> &mut Hook
    where
        T: DeserializeOwned + 'static,
    {
        self.hooks.validate_kind(kind, validator)
    }

    /// Lets this function change a `K` before it is validated and stored. `K` need not be the parent.
    pub fn mutate<K: Object + Serialize + DeserializeOwned>(&mut self, mutator: Mutator<K, C::Settings>) -> &mut Hook {
        self.hooks.mutate(mutator)
    }

    /// As [`mutate`](Self::mutate), with a struct of only the fields that matter, or with `Value`.
    pub fn mutate_kind<T>(&mut self, kind: Kind, mutator: Mutator<T, C::Settings>) -> &mut Hook
    where
        T: Serialize + DeserializeOwned + 'static,
    {
        self.hooks.mutate_kind(kind, mutator)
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

    /// Covers only parents with this annotation, written `example.com/name` or `example.com/name=value`.
    pub fn annotation(&mut self, annotation: &str) -> &mut Self {
        self.entry.annotation = Some(annotation.into());
        self
    }

    /// Allows `get` and `list` of `K`.
    pub fn reads<K: Object>(&mut self) -> &mut Grant {
        self.reads_kind(Kind::of::<K>())
    }

    /// As [`reads`](Self::reads), for a kind without a Rust type.
    pub fn reads_kind(&mut self, kind: Kind) -> &mut Grant {
        self.entry.reads.push_mut(Grant::new(kind))
    }

    /// Allows children of kind `K`.
    pub fn writes<K: Object>(&mut self) -> &mut Grant {
        self.writes_kind(Kind::of::<K>())
    }

    /// As [`writes`](Self::writes), for a kind without a Rust type.
    pub fn writes_kind(&mut self, kind: Kind) -> &mut Grant {
        self.entry.writes.push_mut(Grant::new(kind))
    }

    /// Allows [patches](crate::Plan::patch) to others' objects of kind `K`.
    pub fn patches<K: Object>(&mut self) -> &mut Grant {
        self.patches_kind(Kind::of::<K>())
    }

    /// As [`patches`](Self::patches), for a kind without a Rust type.
    pub fn patches_kind(&mut self, kind: Kind) -> &mut Grant {
        self.entry.patches.push_mut(Grant::new(kind))
    }

    /// Allows [evictions](crate::Plan::evict) of the parent's Pods.
    pub fn evicts(&mut self) -> &mut Grant {
        self.entry.evicts.push_mut(Grant::new(Kind::namespaced("v1", "Pod", "pods")))
    }

    /// An earlier version wrote children of kind `K`, which are still to be cleaned up.
    pub fn retired<K: Object>(&mut self) -> &mut Grant {
        self.retired_kind(Kind::of::<K>())
    }

    /// As [`retired`](Self::retired), for a kind without a Rust type.
    pub fn retired_kind(&mut self, kind: Kind) -> &mut Grant {
        self.entry.retired.push_mut(Grant::new(kind))
    }

    /// Allows [tokens](Context::token) for this audience, which must not be the API server's.
    pub fn token_audience(&mut self, audience: &str) -> &mut Self {
        self.entry.token_audiences.push(audience.into());
        self
    }

    /// Gives every child that is applied or created the labels, a map, that this function returns for its parent. A
    /// label that the child states itself wins.
    pub fn child_labels(&mut self, labels: fn(&C::Parent) -> Value) -> &mut Self {
        self.child_labels = Some(labels);
        self
    }

    /// [`Child::take_fields_from`](crate::Child::take_fields_from) for every applied child.
    pub fn take_fields_from(&mut self, manager: &str) -> &mut Self {
        self.entry.take_fields_from.push(manager.into());
        self
    }

    /// The reason that [`Report::condition_from`] gives for a failure. The default is `ReconcileFailed`.
    pub fn failure_reason(&mut self, reason: &'static str) -> &mut Self {
        self.failure_reason = reason;
        self
    }

    /// Permissions that the plugin must hold only because it grants them in a Role.
    pub fn extra_rule(&mut self, group: &str, resources: &[&str], verbs: &[&str]) -> &mut Rule {
        self.entry.extra_rules.push_mut(Rule::new(group, resources, verbs))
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
