//! Merges a report into the stored status.

use serde_json::{Value, json};

use crate::{
    failure::{Cause, Failure},
    intent::parse_body,
    limits::{CONDITIONS, EVENTS},
    report::{Condition, Report},
    schema::StatusSchema,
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
    pub fn check(report: &Report, owns_status: bool) -> Result<Self, Failure> {
        if report.conditions.len() > CONDITIONS || report.events.len() > EVENTS {
            let message = format!("a report's limits are {CONDITIONS} conditions and {EVENTS} Events; report fewer");
            return Err(Failure::new(Cause::TooLarge, message));
        }
        if report.body.is_some() && !owns_status {
            return Err(Failure::invalid(
                "this controller does not own the status; report only conditions, or declare that it does",
            ));
        }
        let body = report.body.as_deref().map(parse_body).transpose().map_err(|why| why.about("the status body"))?;
        if body.as_ref().is_some_and(|body| body.get("conditions").is_some_and(|list| *list != json!([]))) {
            return Err(Failure::invalid("the status body has conditions; report each one as a condition instead"));
        }
        let (conditions, removed_conditions) = (report.conditions.clone(), report.removed_conditions.clone());
        Ok(Self { body, conditions, removed_conditions, observes: owns_status })
    }

    /// `stored` is null if there is no status yet, and so is the result if there still is nothing to say. `generation`
    /// is the one acted on, and `now` is in RFC 3339.
    pub fn merge(&self, stored: &Value, generation: Option<i64>, schema: &StatusSchema, now: &str) -> Merged {
        let mut conditions = stored["conditions"].as_array().cloned().unwrap_or_default();
        conditions.retain(|condition| !self.removed_conditions.iter().any(|removed| condition["type"] == *removed));
        for condition in &self.conditions {
            let mut new = json!(Condition { message: cut(&condition.message, MESSAGE_BYTES), ..condition.clone() });
            let position = conditions.iter().position(|old| old["type"] == new["type"]);
            if schema.keeps(&["conditions", "lastTransitionTime"]) {
                let unmoved = stored["conditions"].as_array().into_iter().flatten().find(|old| {
                    old["type"] == new["type"]
                        && old["status"] == new["status"]
                        && old["lastTransitionTime"].is_string()
                });
                new["lastTransitionTime"] = unmoved.map_or(now.into(), |old| old["lastTransitionTime"].clone());
            }
            if generation.is_some() && schema.keeps(&["conditions", "observedGeneration"]) {
                new["observedGeneration"] = generation.into();
            }
            match position {
                Some(position) => conditions[position] = new,
                None => conditions.push(new),
            }
        }

        let mut fields = self.body.as_ref().unwrap_or(stored).as_object().cloned().unwrap_or_default();
        fields.remove("conditions");
        if !conditions.is_empty() || stored["conditions"] == json!([]) {
            fields.insert("conditions".into(), conditions.into());
        }
        if self.body.is_none() && fields.is_empty() && stored.is_null() {
            return Merged { status: Value::Null, dropped: Vec::new() };
        }
        if self.observes && generation.is_some() && schema.keeps(&["observedGeneration"]) {
            fields.insert("observedGeneration".into(), generation.into());
        }
        let mut status = Value::Object(fields);
        let dropped = schema.shape(&mut status);
        if !schema.is_writable() || (stored.is_null() && status == json!({})) {
            status = stored.clone();
        }
        Merged { status, dropped }
    }
}

/// Whether a status shows that the current generation has not been acted on.
pub fn is_behind(status: &Value, generation: Option<i64>) -> bool {
    let conditions = status["conditions"].as_array().into_iter().flatten();
    let observed = conditions.chain([status]).filter_map(|part| part["observedGeneration"].as_i64()).max();
    status.is_null() || (observed.is_some() && observed < generation)
}
