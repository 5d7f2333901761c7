//! What one seed does, and what must hold during and after it.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use fastrand::Rng;

use super::{
    model::{FOREVER, OPTIONAL, Parent, STORED},
    *,
};
use crate::faults::snapshot::Snapshot;

const STEPS: usize = 40;
const PARENTS: usize = 3;
const KINDS: [&str; 4] = ["Probe", "ConfigMap", "Secret", "Deployment"];
const RESOURCES: [&str; 6] = ["*", "probes", "probes/status", "configmaps", "secrets", "deployments"];

pub struct Round<'a> {
    rig: &'a Rig,
    rng: Rng,
    /// Begins the name of each of this round's objects.
    prefix: String,
    /// Those that exist or are to be made again.
    parents: BTreeMap<String, Parent>,
    sources: BTreeMap<String, Value>,
    /// What is not the host's, as it was made.
    bystanders: Vec<Value>,
    /// Children that the test's finalizer holds.
    held: Vec<(&'static str, String)>,
    /// Each stored Secret's UID and value, by its name and the UID of the parent for whose life it must last.
    stored: BTreeMap<(String, String), (String, String)>,
    history: Vec<String>,
}

impl Drop for Round<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("the steps were:\n{}", self.history.join("\n"));
        }
    }
}

impl<'a> Round<'a> {
    pub fn new(rig: &'a Rig, seed: u64) -> Self {
        let (parents, sources, bystanders, held, stored, history) = Default::default();
        let (rng, prefix) = (Rng::with_seed(seed), format!("seed{seed}"));
        Self { rig, rng, prefix, parents, sources, bystanders, held, stored, history }
    }

    pub fn play(mut self, fresh: &Api) {
        let Rig { t, host, .. } = self.rig;
        self.bystanders.push(self.furnish(t));
        (0..PARENTS).for_each(|index| _ = self.edit_parent(self.parent_name(index)));
        for _ in 0..STEPS {
            let step = self.step();
            self.history.push(format!("{} {step}", jiff::Timestamp::now()));
            thread::sleep(Duration::from_millis([0, 0, 20, 100, 300, 600][self.rng.usize(..6)]));
            self.check_invariants();
        }
        self.calm();

        self.furnish(fresh);
        fresh.apply_all(self.sources.values().cloned());
        fresh.apply_all(self.parents.values().map(|parent| parent.object(&self.prefix)));
        let mut writes = Vec::new();
        eventually("the state of a fresh install, and quiet", || {
            host.wait_idle(secs(1));
            self.check_invariants();
            self.is_as_planned(fresh)?;
            self.snapshot(t).equals(&self.snapshot(fresh))?;
            writes.extend(host.take_writes());
            host.wait_idle(secs(2));
            let late = host.take_writes();
            writes.extend(late.iter().cloned());
            if late.is_empty() { self.snapshot(t).equals(&self.snapshot(fresh)) } else { Err(format!("{late:?}")) }
        });
        [fresh, t].into_iter().for_each(|api| self.delete_parents(api));
        self.check_invariants();
        writes.extend(host.take_writes());
        assert_every_delete_names_a_uid(&writes);
        [fresh, t].into_iter().for_each(|api| self.sweep_up(api));
    }

    fn named(&self, end: &str) -> String {
        format!("{}-{end}", self.prefix)
    }

    fn parent_name(&self, index: usize) -> String {
        self.named(&format!("p{index}"))
    }

    /// Makes the object that parents patch, and returns the one that they covet.
    fn furnish(&self, api: &Api) -> Value {
        api.create(config_map(&self.named("patched"), json!({"own": "kept"})));
        api.create(config_map(&self.named("bystander"), json!({"own": "kept"})))
    }

    /// Draws the same numbers whatever it finds in the cluster, so that a seed always gives the same steps.
    fn step(&mut self) -> String {
        let Rig { t, host, proxy, may_restart } = self.rig;
        let (index, (kind, end)) = (self.rng.usize(..PARENTS), OPTIONAL[self.rng.usize(..OPTIONAL.len())]);
        let (parent, number) = (self.parent_name(index), self.rng.usize(..1000));
        let name = format!("{parent}-{end}");
        let is_taken = self.bystanders.iter().any(|bystander| bystander.name() == name);
        let delete = |kind, name: &str| t.request("DELETE", &t.path(kind, name), None).is_ok();
        match self.rng.u8(..100) {
            0..22 => self.edit_parent(parent),
            22..29 => {
                self.parents.remove(&parent);
                let policy =
                    json!({"propagationPolicy": if number.is_multiple_of(3) { "Foreground" } else { "Background" }});
                let done = t.request("DELETE", &t.path("Probe", &parent), Some(("application/json", &policy))).is_ok();
                format!("delete {parent} with {policy}: {done}")
            }
            29..36 => self.edit_source(number),
            36..58 if is_taken => "nothing".into(),
            36..43 => format!("delete {name}: {}", delete(kind, &name)),
            43..50 => {
                let edit = match kind {
                    "Deployment" => json!({"spec": deployment(&name, "app:edited")["spec"]}),
                    _ => json!({"data": {"value": "ZWRpdGVk"}}),
                };
                format!("edit {name}: {}", t.try_patch(kind, &name, &edit).is_ok())
            }
            50..53 => {
                self.held.push((kind, name.clone()));
                let hold = json!({"metadata": {"finalizers": ["example.com/hold"]}});
                format!("hold {name}: {}", t.try_patch(kind, &name, &hold).is_ok())
            }
            53..58 => {
                let stranger = match kind {
                    "Deployment" => deployment(&name, "stranger"),
                    "Secret" => secret(&name, json!({"value": "stranger"})),
                    _ => config_map(&name, json!({"value": "stranger"})),
                };
                delete(kind, &name);
                self.add_bystander(&format!("put a stranger in place of {name}"), Some(stranger))
            }
            58..62 => {
                let new = json!({"name": self.named(&format!("copy{number}")), "resourceVersion": null, "uid": null});
                let loose = json!({"ownerReferences": null, "finalizers": null, "managedFields": null});
                let copy =
                    t.find(kind, &name).map(|it| it.with(json!({"metadata": new})).with(json!({"metadata": loose})));
                self.add_bystander(&format!("copy {name} with its mark"), copy)
            }
            62..66 => {
                host.replace_plugin(&plugin().versioned(&format!("{}.{number}", self.prefix)));
                "reload the plugin".into()
            }
            66..68 => {
                host.replace_settings("probe", json!({"sharedNamespace": format!("shared-{number}")}));
                "reload the settings".into()
            }
            68..72 if *may_restart => {
                host.respawn();
                if number % 2 == 0 {
                    proxy.calm();
                    host.wait_ready();
                }
                "kill and start the host".into()
            }
            68..78 => {
                let how =
                    [Interruption::Cut, Interruption::Expire, Interruption::Expire, Interruption::Silence][number % 4];
                let resource = RESOURCES[self.rng.usize(..RESOURCES.len())];
                format!("{how:?} {} watches of {resource}", proxy.interrupt(on("watch", resource), how))
            }
            78..95 => self.add_fault(),
            _ => {
                proxy.calm();
                "calm".into()
            }
        }
    }

    fn edit_parent(&mut self, name: String) -> String {
        let parent = Parent::random(name.clone(), &mut self.rng);
        let step = format!("apply {parent:?}: {}", self.rig.t.try_apply(&parent.object(&self.prefix)).is_ok());
        self.parents.insert(name, parent);
        step
    }

    fn edit_source(&mut self, number: usize) -> String {
        let name = self.named(&format!("source{}", number % 2));
        if number.is_multiple_of(3) && self.sources.remove(&name).is_some() {
            self.rig.t.delete("ConfigMap", &name);
            return format!("delete {name}");
        }
        let source = config_map(&name, json!({"value": number.to_string()}));
        let source = source.with(json!({"metadata": {"labels": {"source": self.prefix}}}));
        self.rig.t.apply(source.clone());
        self.sources.insert(name.clone(), source);
        format!("apply {name}")
    }

    fn add_bystander(&mut self, step: &str, object: Option<Value>) -> String {
        let made = object.and_then(|object| self.rig.t.try_create(&object).ok());
        self.bystanders.extend(made.clone());
        format!("{step}: {}", made.is_some())
    }

    fn add_fault(&mut self) -> String {
        let (resource, times) = (RESOURCES[self.rng.usize(..RESOURCES.len())], self.rng.usize(1..6));
        let any = ["write", "get", "list watch", "get list watch write"][self.rng.usize(..4)];
        let faults = [
            ("delay", any, Fault::Delay(Duration::from_millis(300))),
            ("drop", any, Fault::Drop),
            ("black-hole", any, Fault::BlackHole),
            ("stall the reply to", "get list write", Fault::StallReply),
            ("lose the reply to", "write", Fault::LoseReply),
            ("lose the reply to", "write", Fault::LoseReply),
            ("answer 409 to", "write", Fault::Status(409)),
            ("answer 410 to", "watch", Fault::Status(410)),
            ("answer 429 to", any, Fault::Status(429)),
            ("answer 500 to", any, Fault::Status(500)),
            ("delay the events of", "watch", Fault::DelayEvents(secs(1))),
            ("hold the events of", "watch", Fault::HoldEvents),
        ];
        let (words, verbs, fault) = self.rng.choice(faults).unwrap();
        let step = format!("{words} {verbs} of {resource}, {times} times");
        let times = if matches!(fault, Fault::DelayEvents(_)) { usize::MAX } else { times };
        // A host that cannot reach the cluster when it starts says so and ends, which is no fault.
        let when = on(verbs, resource).matching(|request| !request.resource.is_empty());
        self.rig.proxy.add(when.times(times), fault);
        step
    }

    fn objects(&self, api: &Api, kinds: &[&str]) -> Vec<Value> {
        let all = kinds.iter().flat_map(|kind| api.list(kind, ""));
        all.filter(|object| object.name().starts_with(&self.prefix)).collect()
    }

    fn check_invariants(&mut self) {
        // Parents come last, so one that is alive has been so since before the others were listed.
        let objects = self.objects(&self.rig.t, &["ConfigMap", "Secret", "Deployment", "Probe"]);
        let find = |name: &str| objects.iter().find(|object| object.name() == name);
        for bystander in &self.bystanders {
            assert_eq!(find(bystander.name()), Some(bystander), "an object that is not the host's was touched");
        }
        assert_eq!(find(&self.named("patched")).map(|patched| patched.text("/data/own")), Some("kept"));
        for (parent, end) in (0..PARENTS).flat_map(|index| STORED.map(|end| (index, end))) {
            let (parent, name) = (self.parent_name(parent), format!("{}-{end}", self.parent_name(parent)));
            let alive = find(&parent).filter(|parent| !parent.is_terminating()).map(Value::uid);
            let Some(life) = (if end == FOREVER { Some("") } else { alive }) else { continue };
            let secret = find(&name).filter(|secret| secret.text("/metadata/ownerReferences/0/uid") == life);
            let now = secret.map(|secret| (secret.uid().to_owned(), secret.text("/data/value").to_owned()));
            let key = (name, life.to_owned());
            if let Some(before) = self.stored.get(&key) {
                assert_eq!(now.as_ref(), Some(before), "the Secret {} was lost", key.0);
            }
            self.stored.extend(now.map(|now| (key, now)));
        }
    }

    /// Ends the faults and removes the obstacles. A parent that needs no cure is not written, so the host has to
    /// notice by itself.
    fn calm(&mut self) {
        let Rig { t, host, proxy, .. } = self.rig;
        proxy.calm();
        host.wait_ready();
        for (kind, name) in self.held.drain(..) {
            _ = t.try_patch(kind, &name, &json!({"metadata": {"finalizers": null}}));
        }
        let in_the_way = |bystander: &mut Value| OPTIONAL.iter().any(|(_, end)| bystander.name().ends_with(end));
        for stranger in self.bystanders.extract_if(.., in_the_way) {
            t.delete(stranger.text("/kind"), stranger.name());
        }
        for parent in self.parents.values_mut() {
            parent.cure();
            let object = parent.object(&self.prefix);
            eventually(&format!("the earlier {} to go", parent.name), || {
                t.try_apply(&object).is_ok_and(|applied| !applied.is_terminating())
            });
        }
    }

    /// Checks the fresh install against the model, so that two equally wrong states do not pass.
    fn is_as_planned(&self, fresh: &Api) -> Result<(), String> {
        let sources = Vec::from_iter(self.sources.keys().cloned());
        let planned: BTreeSet<_> = self.parents.values().flat_map(|parent| parent.children(&sources)).collect();
        let found: BTreeSet<_> = KINDS.iter().flat_map(|kind| fresh.names(kind, MARKED)).collect();
        let ready = |parent: &Value| parent.condition("Ready").is_some_and(|ready| ready["status"] == "True");
        let done = found == planned && fresh.list("Probe", "").iter().all(ready);
        if done { Ok(()) } else { Err(format!("the fresh install has {found:?} and should have {planned:?}")) }
    }

    fn snapshot(&self, api: &Api) -> Snapshot {
        let mut objects = self.objects(api, &KINDS);
        objects.retain(|object| {
            let owner = object.name().strip_suffix(&format!("-{FOREVER}"));
            !object.name().contains("-copy") && owner.is_none_or(|owner| self.parents.contains_key(owner))
        });
        for secret in objects.iter_mut().filter(|object| STORED.iter().any(|end| object.name().ends_with(end))) {
            secret["data"]["value"] = (!secret.text("/data/value").is_empty()).into();
        }
        Snapshot::of(&objects, &[(&api.namespace, "NAMESPACE")])
    }

    fn delete_parents(&self, api: &Api) {
        self.parents.keys().for_each(|name| api.delete("Probe", name));
        let remains = |object: &Value| object.name().starts_with(&self.named("p")) && !object.name().ends_with(FOREVER);
        let left =
            || self.objects(api, &KINDS).iter().filter(|it| remains(it)).map(|it| it.name().to_owned()).collect();
        eventually_eq::<Vec<_>, _>("the parents and their children to go", left, [self.named("patched")]);
        assert_eq!(api.get("ConfigMap", &self.named("patched"))["data"], json!({"own": "kept"}));
    }

    fn sweep_up(&self, api: &Api) {
        self.objects(api, &KINDS).iter().for_each(|object| api.delete(object.text("/kind"), object.name()));
    }
}
