//! Runs a controller natively against a cluster in memory, for quick unit tests of its logic.
//!
//! The cluster keeps objects, enforces the declared kinds and acts on a plan's modes, `adopt`, `after` and pruning. It
//! validates and defaults nothing. `windlass test` runs the built plugin through the host's real pass.

mod reads;
mod writes;

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
};

use k8s_openapi::jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use self::reads::View;
use crate::{
    Cause, Condition, Controller, Declaration, Error, Event, Finalized, Kind, Lifetime, Next, Plan, Report, Result,
    controller::{Pass, Running},
    http::{Request, Response},
    json::{encode, text},
};

/// The namespace of objects that name none.
const NAMESPACE: &str = "default";

/// Kind, namespace and name. A cluster-scoped object is filed under [`NAMESPACE`].
type Id = (String, String, String);
type Server = Box<dyn Fn(&Request) -> Result<Response>>;

fn id_of(object: &Value, namespace: &str) -> Id {
    let metadata = &object["metadata"];
    let namespace = metadata["namespace"].as_str().unwrap_or(namespace);
    (text(&object["kind"]).into(), namespace.into(), text(&metadata["name"]).into())
}

#[derive(Clone)]
struct Stored {
    object: Value,
    owner: Option<Owner>,
}

#[derive(Clone)]
struct Owner {
    parent: Id,
    key: String,
    lifetime: Lifetime,
}

/// A cluster in memory.
#[derive(Default)]
pub struct Cluster {
    objects: RefCell<BTreeMap<Id, Stored>>,
    settings: Option<Value>,
    failing_reads: BTreeMap<String, Cause>,
    failing_writes: BTreeMap<String, Cause>,
    server: Option<Server>,
    now: Timestamp,
    random: Cell<u8>,
    logs: RefCell<Vec<String>>,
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
        self.now = now;
        self
    }

    /// Adds an object, or merges these fields into the one that exists. The namespace defaults to `default`.
    #[track_caller]
    pub fn put(&mut self, object: impl Serialize) -> &mut Self {
        let object = encode(object).expect("the object is JSON");
        let empty = Stored { object: Value::Null, owner: None };
        let stored = self.objects.get_mut().entry(id_of(&object, NAMESPACE)).or_insert(empty);
        crate::json::merge(&mut stored.object, object);
        self
    }

    /// Removes the objects of this kind and name.
    pub fn remove(&mut self, kind: &str, name: &str) -> &mut Self {
        self.objects.get_mut().retain(|id, _| id.0 != kind || id.2 != name);
        self
    }

    /// Makes every read of this kind fail.
    pub fn fail_reads(&mut self, kind: &str, cause: Cause) -> &mut Self {
        self.failing_reads.insert(kind.into(), cause);
        self
    }

    /// Makes every write of this kind fail.
    pub fn fail_writes(&mut self, kind: &str, cause: Cause) -> &mut Self {
        self.failing_writes.insert(kind.into(), cause);
        self
    }

    /// Answers HTTP requests with this function. Without one, no origin is allowed.
    pub fn serve(&mut self, server: impl Fn(&Request) -> Result<Response> + 'static) -> &mut Self {
        self.server = Some(Box::new(server));
        self
    }

    /// The object of this kind and name, in whichever namespace.
    pub fn get(&self, kind: &str, name: &str) -> Option<Value> {
        let objects = self.objects.borrow();
        objects.iter().find(|(id, _)| id.0 == kind && id.2 == name).map(|(_, stored)| stored.object.clone())
    }

    /// The lines logged so far, each as its message followed by ` name=value` for every field.
    pub fn logs(&self) -> Vec<String> {
        self.logs.borrow().clone()
    }

    /// One pass: `desire`, the writes and `status`. The parent's kind, namespace and UID are filled in if absent.
    ///
    /// # Panics
    /// If the parent or the settings cannot be decoded, or `status` fails. [`try_pass`](Self::try_pass) does not.
    #[track_caller]
    pub fn pass<C: Controller>(&mut self, parent: impl Serialize) -> Passed {
        self.try_pass::<C>(parent).expect("the controller reports a status")
    }

    /// As [`pass`](Self::pass), with the error that the host would put on the parent.
    pub fn try_pass<C: Controller>(&mut self, parent: impl Serialize) -> Result<Passed> {
        let (view, parent, settings) = self.prepare::<C>(parent)?;
        let mut pass = Pass::<C>::start(&view, parent, &settings)?;
        let plan = pass.desire();
        let written = plan.as_ref().map_err(Error::clone).and_then(|plan| view.write(plan));
        let failed = written.as_ref().map_or(true, |outcomes| outcomes.iter().any(writes::failed));
        let report = match written {
            Ok(outcomes) => pass.status(None, outcomes)?,
            Err(error) => pass.status(Some(error), Vec::new())?,
        };
        let Report { body, conditions, events, next, .. } = report;
        let status = body.map_or(Ok(Value::Null), |body| crate::json::parse(body.as_bytes()))?;
        let next = next.unwrap_or(if failed { Next::Retry } else { Next::WhenChanged });
        Ok(Passed { plan, status, conditions, events, next })
    }

    /// Calls the function that the controller gave to [`Declaration::finalize`].
    pub fn finalize<C: Controller>(&mut self, parent: impl Serialize) -> Result<Finalized> {
        let (view, parent, settings) = self.prepare::<C>(parent)?;
        Pass::<C>::start(&view, parent, &settings)?.finalize()
    }

    fn prepare<C: Controller>(&self, given: impl Serialize) -> Result<(View<'_>, Value, Value)> {
        let kind = Kind::of::<C::Parent>();
        let metadata = json!({"namespace": kind.namespaced.then_some(NAMESPACE), "uid": "parent-uid", "generation": 1});
        let mut parent = encode(kind.object("parent", json!({"metadata": metadata})))?;
        crate::json::merge(&mut parent, encode(given)?);
        let settings = self.settings.clone().unwrap_or(json!({}));
        let entry = Declaration::<C>::read().entry;
        Ok((View { cluster: self, entry, parent: parent.clone(), settings: settings.clone() }, parent, settings))
    }
}
