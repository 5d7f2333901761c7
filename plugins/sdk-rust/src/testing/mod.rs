//! Runs controllers and hooks natively, for quick unit tests of their logic.
//!
//! A [`Cluster`] answers the controller's reads from objects in memory, and hands `status` the outcomes that the test
//! gives. It writes nothing, so assert on the plan. To see what the host does with a plan, use `windlass test`, which
//! runs the built plugin through the host's real pass.

mod admission;
mod journal;
mod reads;
mod selector;

use std::{collections::BTreeMap, rc::Rc};

use k8s_openapi::jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

pub use self::admission::{Admission, Reviewed};
use self::reads::{NAMESPACE, Store, View, id_of};
use crate::{
    child::{Child, Mode},
    controller::{Controller, Declaration, Finalized},
    error::{Cause, Error, Result},
    hooks::Hooks,
    http::{Request, Response},
    json::{encode, merge, text},
    kind::Kind,
    manifest::Entry,
    outcomes::{Outcome, State},
    pass::{Pass, Running},
    plan::Plan,
    report::{Condition, Event, Next, Report},
};

/// Objects to read, and outcomes to give.
#[derive(Default)]
pub struct Cluster {
    store: Store,
    settings: Option<Value>,
    states: BTreeMap<String, State>,
    failing_writes: BTreeMap<String, Cause>,
}

/// What one pass came to.
#[derive(Debug)]
#[non_exhaustive]
pub struct Passed {
    /// What `desire` returned.
    pub plan: Result<Plan>,
    /// The status body, or null if the report had none.
    pub status: Value,
    /// The report's conditions.
    pub conditions: Vec<Condition>,
    /// The report's Events.
    pub events: Vec<Event>,
    /// When the next pass would come.
    pub next: Next,
}

impl Passed {
    /// The object that the plan has under this key. Panics if there is none.
    #[track_caller]
    pub fn planned(&self, key: &str) -> &Value {
        let plan = self.plan.as_ref().expect("`desire` returns a plan");
        let keys = Vec::from_iter(plan.children().iter().map(Child::key));
        plan.child(key).unwrap_or_else(|| panic!("no child {key} among {keys:?}")).object()
    }

    /// The reported condition of this type. Panics if there is none.
    #[track_caller]
    pub fn condition(&self, type_: &str) -> &Condition {
        let found = self.conditions.iter().find(|condition| condition.type_ == type_);
        found.unwrap_or_else(|| panic!("no condition {type_} among {:?}", self.conditions))
    }
}

impl Cluster {
    /// An empty cluster, with no settings and the clock at the Unix epoch.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives the plugin these settings.
    pub fn settings(&mut self, settings: Value) -> &mut Self {
        self.settings = Some(settings);
        self
    }

    /// Sets the clock.
    pub fn time(&mut self, now: Timestamp) -> &mut Self {
        self.store.now = now;
        self
    }

    /// Adds an object, or merges these fields into the one that exists. The namespace defaults to `default`.
    #[track_caller]
    pub fn put(&mut self, object: impl Serialize) -> &mut Self {
        let object = encode(object).expect("the object is JSON");
        merge(self.store.objects.entry(id_of(&object, NAMESPACE)).or_default(), object.clone());
        self
    }

    /// As [`put`](Self::put), for an object that `cx.child` and `cx.children` are to find under this key.
    #[track_caller]
    pub fn put_child(&mut self, key: &str, object: impl Serialize) -> &mut Self {
        let object = encode(object).expect("the object is JSON");
        self.store.children.insert(key.into(), id_of(&object, NAMESPACE));
        self.put(object)
    }

    /// Removes the objects of this kind and name.
    pub fn remove(&mut self, kind: &str, name: &str) -> &mut Self {
        self.store.objects.retain(|id, _| id.0 != kind || id.2 != name);
        self
    }

    /// Makes every read of this kind fail.
    pub fn fail_reads(&mut self, kind: &str, cause: Cause) -> &mut Self {
        self.store.failing_reads.insert(kind.into(), cause);
        self
    }

    /// Gives the child with this key this outcome. Without one, a child is `Unchanged`. One that the plan keeps or deletes
    /// is `Kept` or `Deleted` if its object was [put](Self::put) here, and otherwise `Absent`.
    pub fn outcome(&mut self, key: &str, state: State) -> &mut Self {
        self.states.insert(key.into(), state);
        self
    }

    /// Gives every child of this kind that is not just kept the outcome `Failed`.
    pub fn fail_writes(&mut self, kind: &str, cause: Cause) -> &mut Self {
        self.failing_writes.insert(kind.into(), cause);
        self
    }

    /// Answers HTTP requests with this function. Without one, no origin is allowed.
    pub fn serve(&mut self, server: impl Fn(&Request) -> Result<Response> + 'static) -> &mut Self {
        self.store.server = Some(Box::new(server));
        self
    }

    /// The lines logged so far, each as its message followed by ` name=value` for every field.
    pub fn logs(&self) -> Vec<String> {
        self.store.logs.borrow().clone()
    }

    /// One pass: `desire`, and then `status` with the given outcomes. The parent's kind, namespace and UID are filled in if absent.
    ///
    /// # Panics
    /// If the parent or the settings cannot be decoded, or `status` fails. [`try_pass`](Self::try_pass) does not.
    #[track_caller]
    pub fn pass<C: Controller>(&mut self, parent: impl Serialize) -> Passed {
        self.try_pass::<C>(parent).expect("the controller reports a status")
    }

    /// As [`pass`](Self::pass), with the error that the host would put on the parent.
    pub fn try_pass<C: Controller>(&mut self, parent: impl Serialize) -> Result<Passed> {
        let entry = Declaration::<C>::read().entry;
        let view = self.view::<C>(&entry, parent)?;
        let mut pass = Pass::<C>::start(&view, view.parent.clone(), &view.settings)?;
        let plan = pass.desire();
        let outcomes: Result<Vec<Outcome>> = match &plan {
            Ok(plan) => plan.children.iter().map(|child| self.outcome_of(child, &entry, &view)).collect(),
            Err(error) => Err(error.clone()),
        };
        let failed = outcomes.as_ref().map_or(true, |outcomes| outcomes.iter().any(Outcome::has_failed));
        let Report { body, conditions, events, next, .. } = match outcomes {
            Ok(outcomes) => pass.status(None, outcomes)?,
            Err(error) => pass.status(Some(error), Vec::new())?,
        };
        let status = body.map_or(Ok(Value::Null), |body| crate::json::parse(body.as_bytes()))?;
        let next = next.unwrap_or(if failed { Next::Retry } else { Next::WhenChanged });
        Ok(Passed { plan, status, conditions, events, next })
    }

    /// Calls the function that the controller gave to [`Declaration::finalize`].
    pub fn finalize<C: Controller>(&mut self, parent: impl Serialize) -> Result<Finalized> {
        let view = self.view::<C>(&Declaration::<C>::read().entry, parent)?;
        Pass::<C>::start(&view, view.parent.clone(), &view.settings)?.finalize()
    }

    /// The hooks and conversions that a controller declares.
    pub fn hooks<C: Controller>(&self) -> Admission<'_> {
        Admission::new(self, Declaration::<C>::read().hooks.served)
    }

    /// The hooks and conversions of `plugin!(hooks = declare)`.
    pub fn hooks_of<S: DeserializeOwned + 'static>(&self, declare: fn(&mut Hooks<S>)) -> Admission<'_> {
        Admission::new(self, Hooks::read(declare).served)
    }

    fn view<C: Controller>(&self, entry: &Entry, given: impl Serialize) -> Result<View<'_>> {
        let kind = Kind::of::<C::Parent>();
        let metadata = json!({"namespace": kind.namespaced.then_some(NAMESPACE), "uid": "parent-uid", "generation": 1});
        let mut parent = encode(kind.object("parent", json!({"metadata": metadata})))?;
        merge(&mut parent, encode(given)?);
        let settings = self.settings.clone().unwrap_or(json!({}));
        let token_audiences = entry.token_audiences.clone();
        Ok(View { store: &self.store, reads: entry.reads.clone(), token_audiences, parent, settings })
    }

    /// Fails if the controller does not declare the child's kind.
    fn outcome_of(&self, child: &Child, entry: &Entry, view: &View) -> Result<Outcome> {
        let grants = match child.mode {
            Mode::Patch => entry.patches.iter().filter(|it| it.subresource == child.subresource).cloned().collect(),
            Mode::Evict => entry.evicts.clone(),
            Mode::Keep | Mode::Delete => [&entry.writes[..], &entry.retired].concat(),
            Mode::Apply | Mode::Create => entry.writes.clone(),
        };
        let wanted = child.object["metadata"]["namespace"].as_str();
        let namespace = view.namespace_for(&grants, text(&child.object["kind"]), wanted, false);
        let namespace = namespace.map_err(|error| error.about(format_args!("child {}", child.key)))?;
        let id = id_of(&child.object, namespace.as_deref().unwrap_or(NAMESPACE));
        let live = self.store.objects.get(&id).cloned();
        let (kind, namespace, name) = id;
        let state = match (self.states.get(&child.key), child.mode, self.failing_writes.get(&kind)) {
            (Some(given), _, _) => given.clone(),
            (None, Mode::Keep | Mode::Delete | Mode::Evict, _) if live.is_none() => State::Absent,
            (None, Mode::Keep, _) => State::Kept,
            (None, _, Some(cause)) => {
                State::Failed(Error::new(cause.clone(), format!("{kind} {namespace}/{name}: {cause}")))
            }
            (None, Mode::Delete | Mode::Evict, None) => State::Deleted,
            (None, _, None) => State::Unchanged,
        };
        let live = if state == State::Deleted { None } else { live };
        Ok(Outcome { key: child.key.clone(), kind, name, state, live: Rc::new(move |_| Ok(live.clone())) })
    }
}
