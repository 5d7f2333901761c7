//! Puts the plugin's report, and what the host has to add, on the parent.

use serde_json::Value;
use windlass_core::{
    abi::{
        error::Cause,
        report::{Condition, ConditionStatus, Event, EventType},
    },
    object::{
        quick_hash,
        write::{ApiError, Write},
    },
    status::{merge::Update, schema::StatusSchema},
};

use super::{Pass, ReconcileResult, Trouble, parent::ATTEMPTS};
use crate::world::Answer;

impl Trouble {
    fn event(&self) -> Event {
        Event {
            type_: EventType::Warning,
            reason: self.reason.into(),
            action: "Reconcile".into(),
            note: self.message.clone(),
        }
    }
}

impl Pass {
    /// `fight` is said like a trouble, but is no reason to retry.
    pub(super) async fn publish(
        &self,
        result: &mut ReconcileResult,
        fight: Option<Trouble>,
        as_condition: bool,
    ) -> Answer<()> {
        // The cause may be only that a cache is slow to load, which is not the parent's news.
        if self.world.is_warming_up() && (result.failure().is_some() || self.seen.lock().has_doubt()) {
            return Err(self.parent.supersede());
        }
        if let Some(trouble) = &mut result.trouble {
            trouble.message = self.redact(&trouble.message);
        }
        let schema = self.world.status_schema(self.parent_kind()).await?;
        let owns_status = self.controller().owns_status;
        let (update, mut events) =
            match result.report.as_ref().map(|report| (Update::check(report, owns_status), report)) {
                Some((Ok(update), report)) => (update, report.events.clone()),
                Some((Err(failure), _)) => {
                    result.trouble = Some(Trouble::new("ReportRefused", failure));
                    Default::default()
                }
                None => Default::default(),
            };

        let trouble = result.trouble.clone().or(fight);
        let with_host = |update: Update, trouble| {
            if as_condition { self.with_host_condition(update, trouble, &schema) } else { update }
        };
        let result = match self.write_status(&with_host(update.clone(), trouble.as_ref()), &schema).await {
            Ok(dropped) if dropped.is_empty() => Ok(()),
            Ok(dropped) => {
                let note = format!(
                    "the schema of {} has no {}; add it to the CRD or stop reporting it",
                    self.parent_kind().kind,
                    dropped.join(", ")
                );
                events.push(Trouble::new("StatusFieldDropped", note).event());
                Ok(())
            }
            // With no report the write held only the host's condition, which a schema may refuse; the Event remains.
            Err(error) if error.cause == Cause::Invalid && result.report.is_none() => Ok(()),
            Err(error) if error.cause == Cause::Invalid => {
                let rejected = Trouble::new(
                    "StatusRejected",
                    self.redact(&format!("the API server rejected the status: {error}")),
                );
                let said = Some(trouble.as_ref().unwrap_or(&rejected));
                for smaller in [Update { body: None, ..update }, Update::default()] {
                    if self.write_status(&with_host(smaller, said), &schema).await.is_ok() {
                        break;
                    }
                }
                events.push(rejected.event());
                result.trouble.get_or_insert(rejected);
                Ok(())
            }
            Err(error) => {
                // The plugin may report its Events again for as long as the status does not show them.
                events.clear();
                let failure = self.redacted(error.about("cannot write the status"));
                events.extend(
                    (failure.cause == Cause::Forbidden).then(|| Trouble::new("StatusNotWritten", &failure).event()),
                );
                Err(failure)
            }
        };
        if !self.parent.is_superseded() {
            events.extend(trouble.map(|trouble| trouble.event()));
            self.record_new(events).await;
        }
        result
    }

    fn with_host_condition(&self, mut update: Update, trouble: Option<&Trouble>, schema: &StatusSchema) -> Update {
        let type_ = self.controller().host_condition(&self.owner.plugin);
        match trouble.filter(|_| schema.keeps(&["conditions", "type"])) {
            Some(Trouble { reason, message }) => {
                update.conditions.push(Condition {
                    type_,
                    status: ConditionStatus::False,
                    reason: reason.to_string(),
                    message: message.clone(),
                });
            }
            None => update.removed_conditions.push(type_),
        }
        update
    }

    /// Returns the fields that the schema drops.
    async fn write_status(&self, update: &Update, schema: &StatusSchema) -> Result<Vec<String>, ApiError> {
        let seen = &self.parent.object;
        let now = self.now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
        let print = |wanted: &Value, stored: &Value| quick_hash((wanted.to_string(), stored.to_string()));
        for _ in 0..ATTEMPTS {
            let parent = self.parent.latest();
            let stored = parent.field("status");
            let merged = update.merge(&stored, seen.generation, schema, &now);
            if merged.status == stored || self.memory.lock().accepted_status == print(&merged.status, &stored) {
                return Ok(merged.dropped);
            }
            let (resource_version, manager) = (parent.meta().resource_version.clone(), self.owner.manager());
            let write = Write::Status { status: merged.status.clone(), resource_version, manager };
            match self.world.write(self.parent_kind(), &seen.key, &write).await {
                Ok(written) => {
                    if let Some(written) = written {
                        let stored = written.field("status");
                        if stored != merged.status {
                            self.memory.lock().accepted_status = print(&merged.status, &stored);
                        }
                        self.parent.set_latest(written);
                    }
                    return Ok(merged.dropped);
                }
                // The status names the generation that it is about, so it is true of a newer one too.
                Err(error) if error.is_stale() => self.refresh_parent().await?,
                Err(error) => return Err(error),
            };
        }
        Err(self.parent.supersede().into())
    }
}
