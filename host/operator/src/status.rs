//! Writes a ControllerPlugin's status, Events and metrics.

use std::sync::Arc;

use serde_json::json;
use windlass_core::{
    abi::report::{Condition, ConditionStatus, Event, EventType},
    crd::{
        controller_plugin::{self, Active, Spec, Status, WebhookStatus},
        preview::Preview,
        rollout_status::{Recorded, RolloutStatus},
        tracking::Tracking,
    },
    object::{
        Key, Object,
        write::{ApiError, Write},
    },
    status::{
        event::{self, Occasion},
        merge::Update,
        schema::StatusSchema,
    },
};
use windlass_engine::RolloutProgress;

use crate::{context::Context, gauges, reason::Reason, resource::Resource};

const MANAGER: &str = "windlass";
const UNVERIFIED: &str = "it was accepted before spec.verify changed, and the present signers have not verified it; \
    set spec.suspend to stop it";

/// What has become of the revision that the spec asks for.
#[derive(Clone, Debug)]
pub(crate) enum Wanted {
    Active,
    Loading,
    Suspended,
    Unusable(Reason),
    /// `pending` is none for parents that are held under a revision which runs.
    Held {
        approval: String,
        preview: Box<Preview>,
        why: Reason,
        pending: Option<Box<Recorded>>,
    },
    /// It does not have every parent, and that needs nobody's attention.
    Behind(Reason),
    Stopped(Reason),
}

impl Wanted {
    /// Says which revision a hold is on.
    pub fn about(mut self, revision: Recorded) -> Self {
        if let Self::Held { pending, .. } = &mut self {
            *pending = Some(revision.into());
        }
        self
    }
}

pub(crate) struct State {
    /// What the running revision lacks, or why none runs.
    pub runs: Result<Vec<String>, Reason>,
    pub wanted: Wanted,
    /// With its digest.
    pub active: Option<(String, Active)>,
    pub previous: Option<Recorded>,
    pub rollout: Option<RolloutStatus>,
    pub tracking: Option<Tracking>,
    pub webhooks: Option<WebhookStatus>,
}

impl State {
    pub fn is_stalled(&self) -> bool {
        matches!(self.wanted, Wanted::Unusable(_) | Wanted::Held { .. } | Wanted::Stopped(_))
    }

    /// Keys are checked only when a revision is loaded, so a revision that they never verified may keep running.
    fn is_unverified(&self, spec: Option<&Spec>) -> bool {
        let trusts = |(spec, (_, active)): (&Spec, &(String, Active))| spec.trusts_all_of(&active.spec);
        let stays =
            self.is_stalled() || matches!(self.wanted, Wanted::Behind(Reason { name: "Undone" | "Paused", .. }));
        stays && !spec.zip(self.active.as_ref()).is_none_or(trusts)
    }

    /// Ready, UpToDate and Stalled.
    fn conditions(&self, spec: Option<&Spec>) -> [Condition; 3] {
        let condition = |type_: &str, holds: bool, Reason { name, message }: Reason| Condition {
            type_: type_.into(),
            status: if holds { ConditionStatus::True } else { ConditionStatus::False },
            reason: name.into(),
            message,
        };
        let described = self
            .active
            .as_ref()
            .map(|(_, it)| format!("{} {} from {} (revision {})", it.plugin, it.version, it.reference, it.revision));
        let described = described.unwrap_or_default();
        let ready = match &self.runs {
            Ok(warnings) if self.is_unverified(spec) => {
                let warnings = [&[UNVERIFIED.to_owned()], warnings.as_slice()].concat();
                Reason::new("Unverified", format!("running {described}, but: {}", warnings.join("; ")))
            }
            Ok(warnings) if warnings.is_empty() => Reason::new("Running", format!("running {described}")),
            Ok(warnings) => Reason::new("Degraded", format!("running {described}, but: {}", warnings.join("; "))),
            Err(reason) => reason.clone(),
        };
        let wanted = match &self.wanted {
            Wanted::Active => Reason::new("UpToDate", format!("the wanted revision is {described}")),
            Wanted::Loading => Reason::new("Loading", "the wanted revision is being pulled, compiled and previewed"),
            Wanted::Suspended => Reason::new("Suspended", "spec.suspend is true"),
            Wanted::Unusable(why) | Wanted::Held { why, .. } | Wanted::Behind(why) | Wanted::Stopped(why) => {
                why.clone()
            }
        };
        [
            condition("Ready", self.runs.is_ok(), ready),
            condition("UpToDate", matches!(self.wanted, Wanted::Active), wanted.clone()),
            condition("Stalled", self.is_stalled(), wanted),
        ]
    }

    fn body(&self) -> Status {
        let (active_digest, active) = self.active.clone().unzip();
        let (pending_revision, preview, pending) = match &self.wanted {
            Wanted::Held { approval, preview, pending, .. } => {
                (Some(approval.clone()), Some(Preview::clone(preview)), pending.as_deref().cloned())
            }
            _ => (None, None, None),
        };
        Status {
            active_digest,
            active,
            pending_revision,
            pending,
            preview,
            rollout: self.rollout.clone(),
            previous: self.previous.clone(),
            tracking: self.tracking.clone(),
            webhooks: self.webhooks.clone(),
            ..Status::default()
        }
    }
}

impl Context {
    /// Returns the resource as it then is. A new reason to be stalled also gives an Event.
    pub(crate) async fn publish(&self, resource: &Arc<Resource>, state: &State) -> Result<Arc<Resource>, ApiError> {
        let progress = state.rollout.as_ref().filter(|_| !resource.is_suspended()).map(|rollout| RolloutProgress {
            total: rollout.parents as usize,
            updated: rollout.updated as usize,
            is_stopped: matches!(state.wanted, Wanted::Stopped(_)),
            is_paused: matches!(&state.wanted, Wanted::Behind(Reason { name: "Paused", .. })),
        });
        self.host.set_rollout(resource.name(), progress);
        let conditions = state.conditions(resource.spec.as_ref().ok());
        self.host.set_plugin_state(resource.name(), gauges::health(resource, state, &conditions));
        let update = Update {
            body: Some(json!(state.body())),
            conditions: conditions.to_vec(),
            observes: true,
            ..Update::default()
        };
        let kind = controller_plugin::kind();
        let object = &resource.object;
        let stored = object.field("status");
        let now = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
        let status = update.merge(&stored, object.generation, &StatusSchema::open(), &now).status;
        if status == stored {
            return Ok(resource.clone());
        }
        let write =
            Write::Status { status, resource_version: object.meta().resource_version.clone(), manager: MANAGER.into() };
        let Some(written) = self.host.api.write(&kind, &object.key, &write, false).await? else {
            return Ok(resource.clone());
        };
        let written = self.observe(written);
        let [.., stalled] = conditions;
        let reported_before = resource.status.condition("Stalled")["message"] == stalled.message;
        if state.is_stalled() && !reported_before {
            let (line, result) = match state.wanted {
                Wanted::Stopped(_) => ("rollout stopped", "failed"),
                Wanted::Held { .. } => ("plugin not loaded", "held"),
                _ => ("plugin not loaded", "failed"),
            };
            tracing::warn!(reason = stalled.reason, error = stalled.message, "{line}");
            self.host.count_reload(resource.name(), result);
            self.record(&written.object, EventType::Warning, &stalled.reason, stalled.message).await;
        }
        Ok(written)
    }

    pub(crate) fn observe(&self, written: Object) -> Arc<Resource> {
        let written = Arc::new(written);
        self.host.caches().observe(&controller_plugin::kind(), &written);
        Resource::new(written).into()
    }

    pub(crate) async fn record(&self, about: &Object, type_: EventType, reason: &str, note: String) {
        let occasion = Occasion {
            kind: &controller_plugin::kind(),
            parent: about,
            source: "windlass.dev/host",
            time: jiff::Timestamp::now(),
        };
        let body = occasion.event(&Event { type_, reason: reason.into(), action: "Reload".into(), note });
        let key = Key::new(&self.namespace, body["metadata"]["name"].as_str().unwrap_or_default());
        if let Err(error) =
            self.host.api.write(&event::kind(), &key, &Write::Post { body, manager: MANAGER.into() }, false).await
            && !error.is(409)
        {
            tracing::warn!(reason, error = %error, "cannot record an Event");
        }
    }
}
