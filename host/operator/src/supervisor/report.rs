//! What a supervisor says of its plugin in the status.

use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;
use windlass_core::{crd::controller_plugin::Active, object::write::ApiError, text::some_of};

use super::Supervisor;
use crate::{
    checks::check_rights,
    instance::Instance,
    reason::Reason,
    status::{State, Wanted},
    webhooks,
};

const RIGHTS_MISSING_AGAIN: Duration = Duration::from_secs(10);
const RIGHTS_AGAIN: Duration = Duration::from_secs(600);

impl Supervisor {
    pub(super) async fn review_rights(&mut self, stop: &CancellationToken) {
        let Some(runtime) = self.instance.as_ref().map(Instance::runtime) else { return };
        let due = self.rights.as_ref().is_none_or(|(found, at)| {
            at.elapsed() > RIGHTS_AGAIN
                || (at.elapsed() > RIGHTS_MISSING_AGAIN && (runtime.take_denial() || found.is_err()))
        });
        let review = check_rights(&runtime.api, &runtime.revision, &runtime.policy.namespaces);
        if due && let Some(found) = self.unless_outdated(stop, review).await {
            self.rights = Some((found, Instant::now()));
        }
    }

    pub(super) fn state(&self, wanted: Wanted) -> State {
        let runs = match (&self.instance, &self.load_error, &wanted) {
            (Some(instance), ..) => self.health(instance),
            (None, Some((reason, _)), _)
            | (None, None, Wanted::Unusable(reason) | Wanted::Held { why: reason, .. }) => Err(reason.clone()),
            (None, None, _) => Err(Reason::new("Loading", "no revision runs yet")),
        };
        let webhooks = self.resource.status.webhooks.clone();
        let rollout = self.resource.status.rollout.clone().map(|rollout| self.with_tracking(rollout));
        let previous = self.resource.status.previous.clone();
        State { runs, wanted, active: self.recorded(), previous, rollout, tracking: self.tracking(), webhooks }
    }

    /// The warnings about the running revision, or why it does not work at all.
    pub(super) fn health(&self, instance: &Instance) -> Result<Vec<String>, Reason> {
        if let Some(reason) = instance.problem() {
            return Err(reason);
        }
        if !self.hidden_fields.is_empty() {
            let message = format!(
                "its passes are stopped, because the cluster's CRD hides fields that the running revision knows: {}. \
                 Restore the CRD, or let the revision run that the CRD belongs to",
                some_of(&self.hidden_fields, 10)
            );
            return Err(Reason::new("FieldsHidden", message));
        }
        let rights = self.rights.as_ref().and_then(|(found, _)| found.clone().err());
        Ok(rights
            .map(|reason| reason.message)
            .into_iter()
            .chain(instance.warnings())
            .chain(self.target_error().map(|it| it.message))
            .collect())
    }

    pub(super) fn recorded(&self) -> Option<(String, Active)> {
        self.resource.status.last_good().map(|(digest, active)| (digest.to_owned(), active.clone()))
    }

    pub(super) async fn report_stopped(&mut self, why: Reason, wanted: Wanted) -> Result<(), ApiError> {
        self.set_status(State { runs: Err(why), ..self.state(wanted) }).await
    }

    pub(super) async fn set_status(&mut self, mut state: State) -> Result<(), ApiError> {
        webhooks::describe(&self.context, &self.resource, &mut state);
        self.resource = self.context.publish(&self.resource, &state).await?;
        self.published = self.resource.status.tracking.clone();
        Ok(())
    }
}
