//! What `expected.yaml` holds of a pass or a write: everything that the plugin decides, and none of the host's bookkeeping.

use serde_json::{Map, Value, json};
use windlass_core::{
    abi::{
        guest::HttpRequest,
        plan::{Lifetime, Mode},
        report::State,
    },
    object::pointer,
};

use crate::{
    pass::{Child, FinishedPass, mark_of, stated, unmark},
    simulation::Review,
};

/// In an expectation, stands for whatever value is there.
pub(super) const ANY: &str = "<any>";

pub(super) fn of_pass(pass: &FinishedPass) -> Value {
    let parent = pass.parent_after();
    let gone = parent.terminating && parent.meta().finalizers.is_empty();
    let mut status = if gone { Value::Null } else { parent.field("status") };
    if let Some(Value::Array(conditions)) = status.get_mut("conditions") {
        conditions.iter_mut().for_each(|condition| pointer::remove(condition, "/lastTransitionTime"));
    }
    let children = pass.children();
    let children = children.iter().map(|child| (child.name.clone(), of_child(pass, child)));
    let event = |event: &Value| json!({"type": event["type"], "reason": event["reason"], "note": event["note"]});
    // A trap's later lines are a backtrace, which differs from build to build.
    let errors: Vec<_> = pass.errors().iter().map(|error| first_line(error)).collect();
    let mut record = json!({
        "children": children.collect::<Map<_, _>>(),
        "crashed": pass.dry_run.crashed.then_some(true),
        "errors": errors,
        "events": pass.dry_run.events.iter().map(event).collect::<Vec<_>>(),
        "finalizers": parent.meta().finalizers,
        "gone": gone.then_some(true),
        "http": pass.dry_run.calls.iter().map(|(request, _)| of_request(request)).collect::<Vec<_>>(),
        "journal": pass.journal(parent).into_iter().map(|(key, state)| (key, state.into())).collect::<Map<_, _>>(),
        "next": pass.next(),
        "status": status,
    });
    if pass.dry_run.result.trap().is_some() {
        for list in ["/status/conditions", "/events"] {
            let entries = record.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
            for text in entries.filter_map(Value::as_object_mut).flat_map(Map::values_mut) {
                *text = text.as_str().map_or(text.clone(), |text| first_line(text).into());
            }
        }
    }
    without_empty(record)
}

/// None if the write is admitted as it is, with nothing said.
pub(super) fn of_review(review: &Review) -> Option<Value> {
    let changed = review.stored.as_deref().filter(|_| review.is_mutated || review.is_converted).map(|object| {
        let mut value = stated(object);
        unmark(&mut value);
        pointer::remove(&mut value, "/status/conditions");
        value
    });
    let record = without_empty(json!({
        "error": review.error.as_deref().map(first_line),
        "object": changed,
        "refused": review.refusals,
        "warnings": Vec::from_iter(review.warnings.iter().map(|warning| first_line(warning))),
    }));
    (record != json!({})).then_some(record)
}

pub(super) fn first_line(text: &str) -> String {
    text.lines().next().unwrap_or_default().to_owned()
}

fn of_child(pass: &FinishedPass, child: &Child) -> Value {
    let mut record = json!({"state": child.outcome.state.name(), "message": child.message()});
    if let (State::Created | State::Updated, Some(object)) = (&child.outcome.state, child.object) {
        let mut value = stated(object);
        unmark(&mut value);
        if !child.writes_status {
            pointer::remove(&mut value, "/status");
        }
        let meta = object.meta();
        let parent = pass.parent.meta().uid.clone();
        let others = meta.owner_references.iter().filter(|reference| reference.uid != parent);
        value["metadata"]["ownerReferences"] = json!(others.collect::<Vec<_>>());
        value["metadata"] = without_empty(value["metadata"].take());
        record["object"] = value;
        record["ownerReference"] = meta.refers_to(&parent).into();
        record["lifetime"] = json!(mark_of(object).map(|mark| mark.lifetime).filter(|it| *it != Lifetime::Managed));
    }
    without_empty(record)
}

fn of_request(request: &HttpRequest) -> Value {
    let headers = request.headers.iter().map(|(name, value)| (name.to_lowercase(), value.as_str().into()));
    let text = || String::from_utf8_lossy(&request.body).into();
    let body =
        (!request.body.is_empty()).then(|| serde_json::from_slice::<Value>(&request.body).unwrap_or_else(|_| text()));
    without_empty(
        json!({"method": request.method, "url": request.url, "headers": headers.collect::<Map<_, _>>(), "body": body}),
    )
}

fn without_empty(mut value: Value) -> Value {
    if let Value::Object(fields) = &mut value {
        fields.retain(|_, field| !field.is_null() && *field != json!([]) && *field != json!({}));
    }
    value
}

/// The part of a plan that must follow from the pass's inputs alone. What is written only once may be random.
pub(super) fn of_plan(pass: &FinishedPass) -> Value {
    let children = pass.desired_children().into_iter().map(|desired| {
        let options = &desired.options;
        let mut object = if options.mode == Mode::Create { Value::Null } else { Value::clone(&desired.enforced()) };
        unmark(&mut object);
        json!({
            "key": options.key,
            "id": desired.id().to_string(),
            "mode": options.mode,
            "lifetime": desired.mark.lifetime,
            "after": options.after,
            "requires": options.requires,
            "initial": options.initial,
            "once": options.once,
            "object": object,
        })
    });
    json!({"plan": children.collect::<Vec<_>>()})
}

/// Puts the wildcard wherever two runs of one case differ, as a generated password does.
pub(super) fn blur(record: &mut Value, other: &Value) {
    pair_up(record, other, &|value, other| value != other);
}

/// Puts the wildcard wherever the expectation has it.
pub(super) fn keep_wildcards(record: &mut Value, expected: &Value) {
    pair_up(record, expected, &|_, expected| expected == ANY);
}

fn pair_up(value: &mut Value, other: &Value, is_wild: &impl Fn(&Value, &Value) -> bool) {
    match (value, other) {
        (Value::Object(fields), Value::Object(others)) => {
            let pairs = fields.iter_mut().filter_map(|(name, field)| Some((field, others.get(name)?)));
            pairs.for_each(|(field, other)| pair_up(field, other, is_wild));
        }
        (Value::Array(items), Value::Array(others)) => {
            items.iter_mut().zip(others).for_each(|(item, other)| pair_up(item, other, is_wild));
        }
        (value, other) if is_wild(value, other) => *value = ANY.into(),
        _ => {}
    }
}
