//! The user's writes: the objects in the files, and a step's patches and deletions.

use std::sync::Arc;

use serde_json::{Value, json};
use windlass_core::{
    abi::admission::Operation,
    object::{Id, Kind, Object},
    webhook::{request::Request, versions::Versions},
};
use windlass_engine::{hooks::preview::Harm, preview::Change};

use super::{
    Simulation,
    admission::is_stored,
    step::Target,
    webhooks::{Review, Webhooks, hooked_kinds},
};

/// An object as an API server has decoded it, before any hook.
pub(super) struct Written {
    /// At the version that the cluster holds.
    kind: Kind,
    id: Id,
    /// At the version that the user wrote.
    object: Object,
    /// What its schema has against it.
    warnings: Vec<String>,
    is_converted: bool,
    is_hooked: bool,
}

impl Simulation {
    fn decode(&mut self, kind: &Kind, object: Value, skips_hooks: bool) -> Result<Written, String> {
        let id = self.admission.id_of(kind, &object)?;
        let given = self.admission.written_as(kind, &object);
        if let Some(other) = object["apiVersion"].as_str().filter(|other| *other != given.api_version) {
            self.warnings.push(format!("{id} is {other}, and is read as {} without conversion", given.api_version));
        }
        let mut warnings = Vec::new();
        let object = self.admission.admit(&given, object, &mut warnings)?;
        let is_hooked = !skips_hooks && !hooked_kinds(self.revision.manifest(), kind).is_empty();
        Ok(Written { kind: kind.clone(), id, object, warnings, is_converted: given != *kind, is_hooked })
    }

    /// Returns the object's typos. One that needs a hook or a conversion waits for the first step, whose settings and
    /// failures those must see.
    pub(super) fn insert(&mut self, kind: &Kind, object: Value) -> Result<Vec<String>, String> {
        let unknown = self.admission.unknown_fields(&self.admission.written_as(kind, &object), &object);
        let skips_hooks = is_stored(&object) || !object["metadata"]["deletionTimestamp"].is_null();
        let written = self.decode(kind, object, skips_hooks)?;
        let id = written.id.clone();
        let waiting = self.waiting.iter().find(|other| other.id == id).map(|other| other.object.json().clone());
        match waiting.or_else(|| Some(self.cluster.find(&id)?.json().clone())) {
            Some(earlier) if earlier == *written.object.json() => {}
            Some(_) => return Err(format!("{id} is given twice, with different content; remove one")),
            None if written.is_hooked || written.is_converted => self.waiting.push(written),
            None => {
                self.warnings.extend(written.warnings);
                self.cluster.insert(kind, written.object);
            }
        }
        Ok(unknown.iter().map(|field| format!("{id}: {field}")).collect())
    }

    /// Creates them in the order of the files, once all that a hook may read is there.
    pub(super) async fn create_waiting(&mut self, webhooks: &Webhooks) {
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.sort_by_key(|written| written.is_hooked);
        for written in waiting {
            let kind = written.kind.clone();
            if let Some(object) = self.review(webhooks, written, None).await {
                self.cluster.insert(&kind, object);
            }
        }
    }

    /// The object as it is to be stored, or none if it is refused.
    async fn review(&mut self, webhooks: &Webhooks, written: Written, before: Option<&Object>) -> Option<Object> {
        let Written { kind, id, object, mut warnings, is_converted, is_hooked } = written;
        let is_hooked = is_hooked && !self.skips_hooks;
        if !is_hooked && !is_converted {
            self.warnings.extend(warnings);
            return Some(object);
        }
        let operation = if before.is_some() { Operation::Update } else { Operation::Create };
        let mut review = Review { is_converted, ..Review::new(id, operation) };
        let request = Request::new(operation, object.value_with_fields(), before.map_or(Value::Null, Object::value));
        let answer = match is_hooked {
            true => webhooks.admit(&kind, request, &mut review).await,
            false => webhooks.convert(request.object, &kind).await,
        };
        // The schema is checked after the mutators, which may have mended the object.
        warnings.retain(|_| !review.is_mutated);
        let stored = answer.and_then(|value| {
            if !review.refusals.is_empty() {
                return Ok(None);
            }
            if self.admission.id_of(&kind, &value)? != review.id {
                return Err("a mutator changed its name or its namespace".into());
            }
            self.admission.admit(&kind, value, &mut warnings).map(Some)
        });
        review.error = stored.as_ref().err().cloned();
        let stored = stored.ok().flatten();
        if stored.is_some() && is_converted {
            self.at_other_versions.push((review.id.clone(), object.value()));
        }
        for warning in warnings {
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
        self.reviews.push(Review { stored: stored.clone().map(Arc::new), logs: webhooks.take_logs(), ..review });
        stored
    }

    fn locate(&self, object: &Value) -> Result<(Kind, Id), String> {
        let kind =
            self.admission.kind_of(object).ok_or_else(|| format!("the plugin uses no kind {}", object["kind"]))?;
        Ok((kind.clone(), self.admission.id_of(kind, object)?))
    }

    pub(super) async fn patch(&mut self, webhooks: &Webhooks, patch: &Value) -> Result<(), String> {
        let (kind, id) = self.locate(patch)?;
        let given = self.admission.written_as(&kind, patch);
        let unknown = self.admission.unknown_fields(&given, patch);
        self.typos.extend(unknown.iter().map(|field| format!("the patch for {id}: {field}")));
        let before = self.cluster.find(&id);
        let value = before.as_ref().map_or(Value::Null, |before| before.value_with_fields());
        let mut value = webhooks.convert(value, &given).await?;
        json_patch::merge(&mut value, patch);
        let written = self.decode(&kind, value, before.is_some() && only_sets_status(patch))?;
        let Some(mut after) = self.review(webhooks, written, before.as_deref()).await else { return Ok(()) };
        if let Some(before) = &before {
            let mut value = after.value_with_fields();
            value["metadata"]["resourceVersion"] = before.version.saturating_add(1).to_string().into();
            let changed = before.field("spec") != value["spec"];
            value["metadata"]["generation"] = json!(before.generation.map(|old| old.saturating_add(changed.into())));
            release_changed_fields(&mut value, &before.value());
            after = Object::from_value(&value, &kind).map_err(|error| format!("{id}: {error}"))?;
        }
        self.write(&[Change { kind, id, before, after: Some(after.into()) }]);
        Ok(())
    }

    pub(super) async fn delete(&mut self, webhooks: &Webhooks, target: &Target) -> Result<(), String> {
        let metadata = json!({"name": target.name, "namespace": target.namespace});
        let (kind, id) = self.locate(&json!({"kind": target.kind, "metadata": metadata}))?;
        let object = self.cluster.find(&id).ok_or_else(|| format!("{id} does not exist, so it cannot be deleted"))?;
        if !self.skips_hooks && !hooked_kinds(self.revision.manifest(), &kind).is_empty() {
            let mut review = Review::new(id, Operation::Delete);
            let request = Request::new(Operation::Delete, object.value(), Value::Null);
            review.error = webhooks.admit(&kind, request, &mut review).await.err();
            let is_refused = review.refusal().is_some();
            self.reviews.push(Review { logs: webhooks.take_logs(), ..review });
            if is_refused {
                return Ok(());
            }
        }
        self.remove(&kind, object);
        Ok(())
    }

    /// What the conversions would do to each object, both as it was written and as it is stored now.
    pub(crate) async fn round_trips(&mut self) -> Vec<(Id, Harm)> {
        let mut objects = std::mem::take(&mut self.at_other_versions);
        for crd in self.revision.manifest().converted_crds().map(Versions) {
            let kind = crd.kind(crd.storage());
            objects.extend(self.cluster.all_of(&kind).iter().map(|it| (Id::new(&kind, &it.key), it.value())));
        }
        let webhooks = self.webhooks(Some(0));
        let mut harms = Vec::new();
        for (id, object) in objects {
            harms.push((id, webhooks.round_trip(&object).await));
        }
        harms
    }
}

/// Such a write goes to the status subresource, which no hook sees.
fn only_sets_status(patch: &Value) -> bool {
    let has_only = |value: &Value, names: &[&str]| {
        value.as_object().is_some_and(|fields| fields.keys().all(|name| names.contains(&name.as_str())))
    };
    has_only(patch, &["apiVersion", "kind", "metadata", "status"])
        && has_only(&patch["metadata"], &["name", "namespace"])
}

/// An edit takes a field from its manager, which is how the host notices drift.
fn release_changed_fields(object: &mut Value, before: &Value) {
    fn release(fields: &mut Value, before: &Value, after: &Value) {
        let Value::Object(fields) = fields else { return };
        fields.retain(|member, inner| {
            let Some(name) = member.strip_prefix("f:") else { return true };
            release(inner, &before[name], &after[name]);
            before[name] == after[name] || (after[name].is_object() && *inner != json!({}))
        });
    }
    let after = object.clone();
    if let Some(Value::Array(entries)) = object.pointer_mut("/metadata/managedFields") {
        let sets = entries.iter_mut().filter_map(|entry| entry.get_mut("fieldsV1"));
        sets.for_each(|fields| release(fields, before, &after));
    }
}
