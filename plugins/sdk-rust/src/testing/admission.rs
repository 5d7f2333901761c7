//! Calls hooks and conversions as an API server would.

use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Cluster,
    reads::{NAMESPACE, View},
    selector::selects,
};
use crate::{
    error::{Cause, Result},
    hook::Hook,
    hooks::Served,
    json::{encode, merge, text},
    kind::Kind,
    review::{Operation, Refusal, Verdict, Write},
};

/// A plugin's hooks, which read from a [`Cluster`]. Nothing is stored.
///
/// An object that names no kind is of the first hook's, and its name and namespace are filled in if absent.
pub struct Admission<'a> {
    cluster: &'a Cluster,
    served: Served,
    user: String,
    groups: Vec<String>,
}

/// What the hooks made of one write.
#[derive(Debug)]
#[non_exhaustive]
pub struct Reviewed {
    /// The object, at the hooks' version. If a mutator changed it, it has only the fields that the mutator's type knows.
    pub object: Value,
    /// The reasons of the first hook that refused. None means that the write is admitted.
    pub refusals: Vec<Refusal>,
    /// What the user would be shown.
    pub warnings: Vec<String>,
}

impl Reviewed {
    /// Whether nothing refused the write.
    pub fn is_admitted(&self) -> bool {
        self.refusals.is_empty()
    }

    /// The field of each refusal.
    pub fn refused_fields(&self) -> Vec<&str> {
        self.refusals.iter().map(|refusal| refusal.field.as_str()).collect()
    }
}

impl<'a> Admission<'a> {
    pub(super) fn new(cluster: &'a Cluster, mut served: Served) -> Self {
        served.hooks.sort_by_key(|hook| hook.type_);
        Self { cluster, served, user: "windlass".into(), groups: Vec::new() }
    }

    /// Makes the writes as this user.
    #[must_use]
    pub fn by(self, user: &str, groups: &[&str]) -> Self {
        Self { user: user.into(), groups: groups.iter().map(ToString::to_string).collect(), ..self }
    }

    /// Runs the mutators and then the validators on a new object. A hook that fails refuses it, unless it
    /// [ignores failures](Hook::ignore_failures).
    ///
    /// # Panics
    /// If no hook is on the object's kind, or the object cannot be converted to that hook's version.
    #[track_caller]
    pub fn create(&self, object: impl Serialize) -> Reviewed {
        self.review(Operation::Create, self.complete(object), None)
    }

    /// As [`create`](Self::create), for an update.
    #[track_caller]
    pub fn update(&self, old: impl Serialize, new: impl Serialize) -> Reviewed {
        self.review(Operation::Update, self.complete(new), Some(self.complete(old)))
    }

    /// As [`create`](Self::create), for a deletion.
    #[track_caller]
    pub fn delete(&self, object: impl Serialize) -> Reviewed {
        self.review(Operation::Delete, self.complete(object), None)
    }

    /// The object at another version, such as `example.com/v2`.
    pub fn convert(&self, object: impl Serialize, api_version: &str) -> Result<Value> {
        self.served.convert(json!(object), api_version)
    }

    #[track_caller]
    fn complete(&self, given: impl Serialize) -> Value {
        let given = encode(given).expect("the object is JSON");
        let mut kinds = self.served.hooks.iter().map(|hook| &hook.resource);
        let kind: Option<&Kind> = kinds.find(|kind| given.get("kind").is_none_or(|given| given == kind.name()));
        let kind = kind.unwrap_or_else(|| panic!("no hook is on the kind {}", given["kind"]));
        let metadata = json!({"namespace": kind.namespaced.then_some(NAMESPACE)});
        let mut object = encode(kind.object("object", json!({"metadata": metadata}))).expect("it is JSON");
        merge(&mut object, given);
        if object["apiVersion"] == *kind.api_version {
            return object;
        }
        self.served.convert(object, &kind.api_version).expect("the object converts to the hook's version")
    }

    fn review(&self, operation: Operation, object: Value, old: Option<Value>) -> Reviewed {
        let mut reviewed = Reviewed { object, refusals: Vec::new(), warnings: Vec::new() };
        for hook in &self.served.hooks {
            let selector = hook.selector.as_deref().unwrap_or_default();
            let is_selected = |object: &Value| selects(selector, &object["metadata"]["labels"]);
            let applies = hook.resource.name() == text(&reviewed.object["kind"])
                && hook.operations.contains(&operation)
                && old.iter().chain([&reviewed.object]).any(is_selected);
            if applies && reviewed.is_admitted() {
                let verdict = self.ask(hook, operation, &reviewed.object, old.as_ref());
                reviewed.refusals = verdict.refusals;
                reviewed.warnings.extend(verdict.warnings);
                if let Some((_, after)) = verdict.change {
                    reviewed.object = after;
                }
            }
        }
        reviewed
    }

    fn ask(&self, hook: &Hook, operation: Operation, object: &Value, old: Option<&Value>) -> Verdict {
        let settings = self.cluster.settings.clone().unwrap_or(json!({}));
        let view = View {
            token_audiences: Vec::new(),
            store: &self.cluster.store,
            reads: hook.reads.clone(),
            parent: object.clone(),
            settings,
        };
        let write = Write {
            operation,
            object: object.clone(),
            old_object: old.map(Value::to_string),
            user: self.user.clone(),
            groups: self.groups.clone(),
            dry_run: false,
        };
        (hook.call)(&view, write, &view.settings).unwrap_or_else(|error| {
            let message = error.message().to_owned();
            match hook.failure_policy.is_some() && *error.cause() != Cause::Invalid {
                true => Verdict { warnings: vec![message], ..Verdict::default() },
                false => Verdict { refusals: vec![Refusal { field: String::new(), message }], ..Verdict::default() },
            }
        })
    }
}
