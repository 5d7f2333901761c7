//! Upgrades, settings, pauses, scopes, CRD changes and reinstalls in an order that a seed chooses. Nothing may be
//! deleted that was not approved, and nothing may be left behind in the end.

use std::{collections::BTreeSet, env, time::Instant};

use super::*;

const STEPS: usize = 24;
const PARENTS: usize = 4;

#[derive(Clone, Copy, Debug)]
enum Step {
    Upgrade,
    DropKind,
    Settings,
    Pause,
    Relabel,
    Selector,
    Namespaces,
    Crd,
    Reinstall,
    Restart,
    Approve,
}

struct Run {
    t: Test,
    namespaces: [Api; 2],
    op: Operator,
    own: OwnKind,
    random: fastrand::Rng,
    is_hidden: bool,
    /// The children whose deletion a preview showed and a step approved, and that have not been deleted since.
    approved: BTreeSet<String>,
    deletions_seen: usize,
}

impl Run {
    fn start(seed: u64) -> Self {
        let t = Test::shared();
        let namespaces = ["a", "b"].map(|name| t.new_namespace(name));
        let own = OwnKind::install(&t, &format!("Shuffle{seed}"));
        let op = t.operator_with(quick_to_finalize);
        op.install_with(
            &own.plugin,
            &["--namespaces", &format!("{},{}", namespaces[0].namespace, namespaces[1].namespace)],
        );
        let random = fastrand::Rng::with_seed(seed);
        let run =
            Self { t, namespaces, op, own, random, is_hidden: false, approved: BTreeSet::new(), deletions_seen: 0 };
        for (index, (api, name)) in run.parents().enumerate() {
            let object = if index == 0 { secret(&name, json!({})) } else { config_map(&name, json!({})) };
            api.create(run.own.parent(script(&name, [child(object).with(json!({"ownerReference": false}))])));
            api.wait_condition(&run.own.kind, &name, "Ready", "True");
        }
        run
    }

    fn parents(&self) -> impl Iterator<Item = (&Api, String)> {
        (0..PARENTS).map(|index| (&self.namespaces[index % 2], format!("p{index}")))
    }

    fn show_children(&mut self) {
        self.t.apply(self.own.crd.clone());
        self.namespaces[0].wait_field(&self.own.kind, "p0", "/spec/children/0/key", "p0");
        self.is_hidden = false;
    }

    /// A write to a parent while the CRD hides a field erases the field, whoever sends it.
    fn edit_a_parent(&mut self, metadata: Value) {
        self.show_children();
        let index = self.random.usize(..PARENTS);
        let (api, name) = self.parents().nth(index).unwrap();
        api.patch(&self.own.kind, &name, json!({"metadata": metadata}));
    }

    fn take(&mut self, step: Step) {
        let on = self.random.bool();
        let when_on = |value: Value| if on { value } else { Value::Null };
        match step {
            Step::Upgrade => _ = self.op.upgrade(&self.own.plugin.versioned(&self.random.u16(..).to_string())),
            Step::DropKind => _ = self.op.upgrade(&without_kind(&self.own.plugin, "Secret")),
            Step::Settings => {
                let is_empty = self.op.plugin("script")["spec"]["settings"]["empty"] == true;
                self.op.edit("script", json!({"settings": {"empty": !is_empty}}));
            }
            Step::Pause => self.edit_a_parent(json!({"annotations": {"windlass.dev/paused": when_on(json!("true"))}})),
            Step::Relabel => self.edit_a_parent(json!({"labels": {"tier": when_on(json!("web"))}})),
            Step::Selector => {
                _ = self.op.edit("script", json!({"selector": when_on(json!({"matchLabels": {"tier": "web"}}))}))
            }
            Step::Namespaces => self.cover(if on { 1 } else { 2 }),
            Step::Crd if self.is_hidden => self.show_children(),
            Step::Crd => {
                // A pass under way could still write to its parent, and so erase the field.
                self.op.host.settle();
                self.own.hide_children(&self.namespaces[0], "p0");
                self.is_hidden = true;
            }
            Step::Reinstall => self.reinstall(),
            Step::Restart => self.op.host.restart(),
            Step::Approve => self.approve_deletions(),
        }
        self.op.wait_until(CONTROLLER_PLUGIN, "script", |plugin| {
            let answer = plugin.condition("UpToDate").unwrap_or(&Value::Null);
            answer["observedGeneration"] == plugin["metadata"]["generation"] && answer["reason"] != "Loading"
        });
        self.assert_only_approved_deletions();
    }

    fn cover(&self, count: usize) {
        let names: Vec<_> = self.namespaces[..count].iter().map(|api| &api.namespace).collect();
        self.op.edit("script", json!({"namespaces": names}));
    }

    fn reinstall(&mut self) {
        self.show_children();
        let old = self.op.plugin("script");
        self.op.delete(CONTROLLER_PLUGIN, "script");
        self.op.wait_gone(CONTROLLER_PLUGIN, "script");
        self.op
            .create(old.with(json!({"metadata": null, "status": null})).with(json!({"metadata": {"name": "script"}})));
    }

    fn approve_deletions(&mut self) {
        let status = &self.op.plugin("script")["status"];
        if status["pendingRevision"].is_string() && status["preview"]["stranded"]["count"] == 0 {
            let shown =
                status.items("/preview/deletions/examples").iter().filter_map(|it| it.as_str()?.split_once('/'));
            self.approved.extend(shown.map(|(_, name)| name.to_owned()));
            self.op.edit("script", json!({"rollout": {"approve": status["pendingRevision"]}}));
        }
    }

    fn assert_only_approved_deletions(&mut self) {
        let mut deletions = self.op.host.writes();
        deletions.retain(|call| {
            call.verb == "delete" && call.succeeded() && ["secrets", "configmaps"].contains(&&*call.resource)
        });
        for call in &deletions[self.deletions_seen..] {
            assert!(self.approved.remove(&call.name), "nobody approved {call:?}");
        }
        self.deletions_seen = deletions.len();
    }

    /// Brings every parent back under a harmless revision, narrows the scope, and deletes the parents.
    fn assert_nothing_is_stranded(mut self) {
        self.show_children();
        let image = self.op.registry.image("script:latest");
        let digest = self.op.registry.push(&self.own.plugin, "script:latest");
        self.op.edit("script", json!({"image": image, "settings": null, "selector": null}));
        self.cover(2);
        for (api, name) in self.parents() {
            api.patch(&self.own.kind, &name, json!({"metadata": {"annotations": {"windlass.dev/paused": null}}}));
        }
        self.op.wait_running("script", &digest);
        let children = |api: &Api| ["ConfigMap", "Secret"].map(|kind| api.names(kind, "windlass.dev/plugin")).concat();
        eventually_eq("every child", || self.namespaces.iter().flat_map(children).count(), PARENTS);
        for (api, name) in self.parents() {
            api.wait_until(&self.own.kind, &name, |parent| !parent.finalizers().is_empty());
        }
        self.take(Step::Selector);
        self.take(Step::Namespaces);
        for (api, name) in self.parents() {
            api.delete(&self.own.kind, &name);
        }
        for (api, name) in self.parents() {
            api.wait_gone(&self.own.kind, &name);
        }
        assert_eq!(self.namespaces.iter().flat_map(children).collect::<Vec<_>>(), [""; 0]);
    }
}

/// `SOAK_SEED` plays that seed in place of the usual one.
#[test]
fn no_sequence_of_changes_deletes_without_approval_or_strands_anything() {
    use Step::*;
    let seed = env::var("SOAK_SEED").ok().and_then(|seed| seed.parse().ok()).unwrap_or(1);
    let started = Instant::now();
    let mut run = Run::start(seed);
    let mut steps =
        [Upgrade, DropKind, Settings, Pause, Relabel, Selector, Namespaces, Crd, Reinstall, Restart, Approve, Settings]
            .repeat(STEPS / 12);
    run.random.shuffle(&mut steps);
    for step in steps {
        println!("seed {seed}, after {:.0?}: {step:?}", started.elapsed());
        run.take(step);
    }
    run.assert_nothing_is_stranded();
}
