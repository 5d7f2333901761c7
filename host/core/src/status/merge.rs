//! Merges a report into the stored status.

use serde_json::{Value, json};

use crate::{
    abi::{
        error::{Cause, Error},
        report::{Condition, Report},
    },
    children::body::parse_body,
    object::pointer,
    plugin::limits::{CONDITIONS, EVENTS},
    status::schema::StatusSchema,
    text::cut,
};

/// The limit of Kubernetes' standard condition.
const MESSAGE_BYTES: usize = 32_768;

/// A checked change to a status.
#[derive(Clone, Debug, Default)]
pub struct Update {
    pub body: Option<Value>,
    pub conditions: Vec<Condition>,
    pub removed_conditions: Vec<String>,
    /// Whether to set the top-level `observedGeneration`, which only the owner of the status does.
    pub observes: bool,
}

#[derive(Debug, PartialEq)]
pub struct Merged {
    pub status: Value,
    /// Reported fields that the schema has no place for.
    pub dropped: Vec<String>,
}

impl Update {
    pub fn check(report: &Report, owns_status: bool) -> Result<Self, Error> {
        if report.conditions.len() > CONDITIONS || report.events.len() > EVENTS {
            let message = format!("a report's limits are {CONDITIONS} conditions and {EVENTS} Events; report fewer");
            return Err(Error::new(Cause::TooLarge, message));
        }
        if report.body.is_some() && !owns_status {
            return Err(Error::invalid(
                "this controller does not own the status; report only conditions, or declare that it does",
            ));
        }
        let body = report.body.as_deref().map(parse_body).transpose().map_err(|why| why.about("the status body"))?;
        if body.as_ref().is_some_and(|body| body.get("conditions").is_some_and(|list| *list != json!([]))) {
            return Err(Error::invalid("the status body has conditions; report each one as a condition instead"));
        }
        let (conditions, removed_conditions) = (report.conditions.clone(), report.removed_conditions.clone());
        Ok(Self { body, conditions, removed_conditions, observes: owns_status })
    }

    /// `stored` is null if there is no status yet, and so is the result if there still is nothing to say. `generation`
    /// is the one acted on, and `now` is in RFC 3339.
    pub fn merge(&self, stored: &Value, generation: Option<i64>, schema: &StatusSchema, now: &str) -> Merged {
        // Only what we report is shaped: the schema may be older than a field that another controller has stored.
        let mut dropped = Vec::new();
        let mut shaped = |mut part: Value| {
            dropped.extend(schema.shape(&mut part));
            part
        };
        let stored_conditions = stored["conditions"].as_array().map_or(&[][..], Vec::as_slice);
        let mut conditions = stored_conditions.to_vec();
        conditions.retain(|condition| !self.removed_conditions.iter().any(|removed| condition["type"] == *removed));
        for condition in &self.conditions {
            let new = stamped(condition, stored_conditions, generation, schema, now);
            let Some(new) = shaped(json!({"conditions": [new]})).pointer_mut("/conditions/0").map(Value::take) else {
                continue;
            };
            match conditions.iter_mut().find(|old| old["type"] == new["type"]) {
                Some(old) => *old = new,
                None => conditions.push(new),
            }
        }
        let mut body = self.body.clone();
        if let Some(body) = &mut body {
            pointer::remove(body, "/conditions");
        }
        let mut fields = body.map(shaped).as_ref().unwrap_or(stored).as_object().cloned().unwrap_or_default();
        fields.remove("conditions");
        if !conditions.is_empty() || stored["conditions"] == json!([]) {
            fields.insert("conditions".into(), conditions.into());
        }
        let has_status = self.body.is_some() || !fields.is_empty() || !stored.is_null();
        if has_status && self.observes && generation.is_some() && schema.keeps(&["observedGeneration"]) {
            fields.insert("observedGeneration".into(), generation.into());
        }
        dropped.sort();
        dropped.dedup();
        let stays = !schema.is_writable() || (stored.is_null() && fields.is_empty());
        Merged { status: if stays { stored.clone() } else { fields.into() }, dropped }
    }
}

fn stamped(
    condition: &Condition,
    stored: &[Value],
    generation: Option<i64>,
    schema: &StatusSchema,
    now: &str,
) -> Value {
    let mut new = json!(Condition { message: cut(&condition.message, MESSAGE_BYTES), ..condition.clone() });
    if schema.keeps(&["conditions", "lastTransitionTime"]) {
        let unmoved = stored.iter().find(|old| old["type"] == new["type"] && old["status"] == new["status"]);
        new["lastTransitionTime"] = unmoved.and_then(|old| old["lastTransitionTime"].as_str()).unwrap_or(now).into();
    }
    if generation.is_some() && schema.keeps(&["conditions", "observedGeneration"]) {
        new["observedGeneration"] = generation.into();
    }
    new
}

/// Whether a status shows that the current generation has not been acted on.
pub fn is_behind(status: &Value, generation: Option<i64>) -> bool {
    let conditions = status["conditions"].as_array().into_iter().flatten();
    let observed = conditions.chain([status]).filter_map(|part| part["observedGeneration"].as_i64()).max();
    status.is_null() || (observed.is_some() && observed < generation)
}
