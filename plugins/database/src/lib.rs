//! Runs a replicated database, with backups, an ordered upgrade and a failover.

mod members;
mod objects;
mod types;

use k8s_openapi::api::{
    apps::v1::StatefulSet,
    batch::v1::Job,
    core::v1::{Pod, Service},
    policy::v1::PodDisruptionBudget,
};
use windlass_sdk::prelude::*;

use crate::{
    members::Members,
    objects::{POD_NAME, ROLE, TOKEN, VERSION},
    types::{Database, DatabaseStatus, Settings},
};

#[derive(Default)]
struct Databases {
    primary: Option<String>,
    members: usize,
    /// Why the database is not as its spec says, as a reason and a message.
    waiting: Option<(&'static str, String)>,
    primary_is_down: bool,
}
plugin!(Databases);

impl Controller for Databases {
    type Parent = Database;
    type Settings = Settings;

    fn declare(it: &mut Declaration<Self>) {
        it.crd::<Database>();
        it.writes::<StatefulSet>();
        it.writes::<Service>();
        it.writes::<PodDisruptionBudget>();
        it.writes::<Job>();
        it.reads::<Pod>();
        it.patches::<Pod>();
        it.evicts();
    }

    fn desire(&mut self, db: &Database, cx: &Context<Settings>) -> Result<Plan> {
        let mut plan = Plan::new();
        let set = cx.child::<StatefulSet>("members")?;
        let version = self.version_to_run(db, set.as_ref(), cx, &mut plan)?;
        let members = Members::read(db, set.as_ref(), &version, cx)?;

        // The Service is the one record of who the primary is, so there is never a moment at which it has two.
        let selector = cx.child::<Service>("primary")?.and_then(|service| service.spec?.selector?.remove(POD_NAME));
        let former = selector.unwrap_or_else(|| format!("{}-0", db.name_any()));
        let primary = members.choose_primary(&former, cx);
        self.members = members.pods.len();
        self.primary_is_down = !members.is_ready(&primary);

        plan.apply("peers", objects::peers(db));
        plan.apply("budget", objects::budget(db));
        plan.apply("members", objects::members(db, &version, &cx.settings));
        plan.apply("primary", objects::primary(db, &primary));
        for name in members.names() {
            let role = if name == primary { "primary" } else { "replica" };
            let labels = json!({"metadata": {"labels": {ROLE: role}}});
            plan.patch(format!("role-{name}"), object::<Pod>(&name, labels)).after("primary");
        }
        // A former primary goes in a later pass, once it has been told of its new role.
        if let Some(pod) = members.next_to_upgrade(&primary).filter(|_| primary == former) {
            plan.evict("upgrade", pod).after("members").after("budget");
        }
        if let Some(token) = &db.spec.backup {
            plan.create("backup", objects::backup(db, "backup", token, &version, &cx.settings)).once(token);
        }
        self.waiting = self.waiting.take().or_else(|| members.waiting());
        self.primary = Some(primary);
        Ok(plan)
    }

    fn status(&mut self, _: &Database, _: &Context<Settings>, outcomes: &Outcomes) -> Result<Report> {
        let mut report = match &self.waiting {
            Some((reason, message)) => Report::new().condition_from("Ready", outcomes, false, reason, message),
            None => Report::new().condition_from("Ready", outcomes, true, "Running", "every member is ready"),
        };
        if outcomes.error().is_none() {
            report = report.body(DatabaseStatus { primary: self.primary.clone(), members: Some(self.members) });
        }
        // No event says that a primary has been down for long enough.
        Ok(if self.primary_is_down { report.next(Next::After(Duration::seconds(2))) } else { report })
    }
}

impl Databases {
    /// The members keep their version until a backup for this very upgrade has succeeded.
    fn version_to_run(
        &mut self,
        db: &Database,
        set: Option<&StatefulSet>,
        cx: &Context<Settings>,
        plan: &mut Plan,
    ) -> Result<String> {
        let wanted = &db.spec.version;
        let Some(running) = set.and_then(|set| set.annotations().get(VERSION)).filter(|it| *it != wanted) else {
            return Ok(wanted.clone());
        };
        // The generation makes any edit of the spec a way to try a failed backup again.
        let token = format!("generation-{}", db.metadata.generation.unwrap_or_default());
        plan.create("upgrade-backup", objects::backup(db, "upgrade", &token, running, &cx.settings)).once(&token);
        let job = cx.child::<Job>("upgrade-backup")?.filter(|job| job.annotations().get(TOKEN) == Some(&token));
        if job.and_then(|job| job.status?.succeeded).is_some_and(|count| count > 0) {
            return Ok(wanted.clone());
        }
        let job = format!("{}-upgrade", db.name_any());
        let message = format!("the upgrade waits for the Job {job}; if that failed or has gone, set a new spec.backup");
        self.waiting = Some(("BackingUp", message));
        Ok(running.clone())
    }
}
