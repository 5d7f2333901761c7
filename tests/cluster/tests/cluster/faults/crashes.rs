//! The host is killed after every k-th write of a create, a change and a deletion, for each plugin in `plugins/`.
//!
//! Each k has a parent of its own. The proxy loses the answer to that parent's k-th write and drops its later
//! ones, so that a single kill leaves every parent as its own crash would.

use std::collections::BTreeMap;

use super::{snapshot::Snapshot, *};

#[test]
fn kea_api_recovers_from_a_crash_at_any_write() {
    let change = json!({"replicas": 3, "image": "kea-api:2", "service": {"port": 9090}});
    Sweep::new("kea-api", "dhcp", change).run(json!({"requeueShort": "1h"}));
}

#[test]
fn passthrough_model_recovers_from_a_crash_at_any_write() {
    let change = json!({"provider": {"hostname": "other.example"}, "endpoints": {"internal": {"enabled": false}}});
    let settings = read_yaml("plugins/passthrough-model/settings.yaml").remove(0);
    Sweep::new("passthrough-model", "provider", change).run(settings);
}

#[test]
fn stack_recovers_from_a_crash_at_any_write() {
    let mut sweep = Sweep::new("stack", "lab", json!({"observability": null, "graphStore": {}, "sharedVolumes": []}));
    let volume = sweep.t.unique("models");
    sweep.sample[0]["metadata"]["name"] = volume.as_str().into();
    sweep.parent["spec"]["sharedVolumes"] = json!([volume]);
    sweep.run(json!({}));
}

#[test]
fn terdut_server_recovers_from_a_crash_at_any_write() {
    let server = Stub::start(|_| Answer::new(200, ""));
    let mut sweep = Sweep::new("terdut-server", "alerts", json!({"credentialsSecretRef": {"key": "missing"}}));
    sweep.parent["spec"]["endpoint"] = server.url().into();
    sweep.origin = Some(server.url());
    let settings = json!({"operatorNamespace": sweep.t.namespace});
    sweep.run(settings);
}

#[test]
fn model_route_recovers_from_a_crash_at_any_write() {
    let change = json!({"modelDeployments": [{"mdName": "wine-canary", "weight": 100}]});
    Sweep::new("model-route", "wine", change).run(json!({"edgeHost": "https://edge.example"}));
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Create,
    Change,
    Delete,
}

/// One parent's story.
#[derive(Clone, Copy, Debug)]
struct Case {
    step: Step,
    /// After how many writes of that step the host dies. None for an undisturbed run.
    crash: Option<usize>,
    deleted_before_restart: bool,
}

impl Case {
    fn undisturbed(step: Step) -> Self {
        Self { step, crash: None, deleted_before_restart: false }
    }

    /// Of the parent. The name of each child has it too, and no other case's does.
    fn name(&self) -> String {
        let crash = self.crash.map_or("none".into(), |k| k.to_string());
        let ending = if self.deleted_before_restart { "gone" } else { "kept" };
        format!("{:?}{crash}{ending}", self.step).to_lowercase()
    }

    fn writes(&self) -> When {
        let name = self.name();
        on("write", "*").matching(move |request| {
            request.name.contains(&name) || String::from_utf8_lossy(&request.http.body).contains(&name)
        })
    }

    fn state(&self, objects: &[Value]) -> Snapshot {
        let name = self.name();
        let own = objects.iter().filter(|object| object.name().contains(&name)).map(without_chance);
        Snapshot::of(&own.collect::<Vec<_>>(), &[(&name, "PARENT")])
    }

    fn is_as_undisturbed(&self, objects: &[Value]) -> Result<(), String> {
        let step = if self.deleted_before_restart { Step::Delete } else { self.step };
        let (state, mut expected) = (self.state(objects), Self::undisturbed(step).state(objects));
        if self.deleted_before_restart && self.step == Step::Create {
            // What outlasts the parent may not have been made yet.
            expected.0.retain(|name, _| state.0.contains_key(name));
        }
        state.equals(&expected).map_err(|difference| format!("{self:?}: {difference}"))
    }
}

/// Without the addresses that the API server picks and the tokens that a plugin draws.
fn without_chance(object: &Value) -> Value {
    let mut object = object.clone();
    for pointer in ["/spec/clusterIP", "/spec/clusterIPs", "/data/token"] {
        object.pointer_mut(pointer).into_iter().for_each(|value| *value = "chosen".into());
    }
    object
}

struct Sweep {
    t: Test,
    plugin: Plugin,
    /// The plugin's sample without its parent.
    sample: Vec<Value>,
    parent: Value,
    /// A merge patch of the parent's spec.
    change: Value,
    origin: Option<String>,
}

impl Sweep {
    fn new(plugin: &str, parent: &str, change: Value) -> Self {
        let mut sample = read_yaml(format!("plugins/{plugin}/sample.yaml"));
        let parent = sample.remove(sample.iter().position(|object| object.name() == parent).unwrap());
        Self { t: Test::shared(), plugin: plugin.into(), sample, parent, change, origin: None }
    }

    fn run(self, settings: Value) {
        let (t, proxy) = (&self.t, self.t.proxy());
        t.apply_all(self.sample.iter().cloned());
        let host = t.host().plugin(&self.plugin).settings(&self.plugin.name, settings).through(&proxy);
        let host = self.origin.iter().fold(host, |host, origin| host.allow_http(origin)).start();

        let undisturbed = [Step::Create, Step::Change, Step::Delete].map(Case::undisturbed);
        self.prepare(&host, &undisturbed);
        undisturbed.iter().for_each(|case| self.take_step(case));
        let writes = self.wait_done(&host, &undisturbed);
        let mut cases = Vec::new();
        for case in undisturbed {
            let count = writes.iter().filter(|write| write.succeeded() && write.name.contains(&case.name())).count();
            assert!(count > 0 || case.step == Step::Delete, "{case:?} wrote nothing");
            for (k, deleted_before_restart) in (0..=count).flat_map(|k| [(k, false), (k, true)]) {
                if case.step != Step::Delete || !deleted_before_restart {
                    cases.push(Case { crash: Some(k), deleted_before_restart, ..case });
                }
            }
        }

        self.prepare(&host, &cases);
        let last_writes: Vec<_> = cases.iter().map(|case| cut_off(&proxy, case)).collect();
        cases.iter().for_each(|case| self.take_step(case));
        eventually("each parent's last write", || {
            host.settle();
            let mut waiting =
                cases.iter().zip(&last_writes).filter(|(_, rule)| rule.as_ref().is_some_and(is_unanswered));
            let objects = std::cell::LazyCell::new(|| self.objects());
            // A run may need fewer writes than the undisturbed one did.
            waiting.try_for_each(|(case, _)| case.state(&objects).equals(&Case::undisturbed(case.step).state(&objects)))
        });
        host.kill();
        proxy.calm();
        host.take_writes();

        let secrets = self.secrets(&cases);
        for case in cases.iter().filter(|case| case.deleted_before_restart) {
            t.delete(self.kind(), &case.name());
        }
        host.restart();
        self.wait_as_undisturbed(&host, &cases);
        let now = self.secrets(&cases);
        secrets.iter().for_each(|(name, before)| assert_eq!(now.get(name), Some(before), "the Secret {name} was lost"));
        assert_every_delete_names_a_uid(&host.writes());
    }

    fn kind(&self) -> &str {
        self.parent.text("/kind")
    }

    fn create(&self, case: &Case) {
        self.t.create(self.parent.with(json!({"metadata": {"name": case.name()}})));
    }

    /// Settles the parents that are to be changed or deleted.
    fn prepare(&self, host: &Host, cases: &[Case]) {
        let existing = cases.iter().filter(|case| case.step != Step::Create);
        existing.clone().for_each(|case| self.create(case));
        existing.for_each(|case| self.wait_seen(case));
        settle(host);
    }

    fn take_step(&self, case: &Case) {
        match case.step {
            Step::Create => self.create(case),
            Step::Change => _ = self.t.patch(self.kind(), &case.name(), json!({"spec": self.change})),
            Step::Delete => self.t.delete(self.kind(), &case.name()),
        }
    }

    fn wait_seen(&self, case: &Case) {
        self.t.wait_until(self.kind(), &case.name(), |parent| {
            parent["status"]["conditions"][0]["observedGeneration"] == parent["metadata"]["generation"]
        });
    }

    fn wait_done(&self, host: &Host, cases: &[Case]) -> Vec<Call> {
        for case in cases {
            if case.step == Step::Delete { self.t.wait_gone(self.kind(), &case.name()) } else { self.wait_seen(case) }
        }
        settle(host)
    }

    fn wait_as_undisturbed(&self, host: &Host, cases: &[Case]) {
        eventually("the state of an undisturbed run", || {
            settle(host);
            let objects = self.objects();
            let left = Case::undisturbed(Step::Delete).state(&objects).0;
            if let Some(name) = left.iter().find_map(|(name, object)| (!outlasts_parent(object)).then_some(name)) {
                return Err(format!("{name} has outlasted its parent"));
            }
            cases.iter().try_for_each(|case| case.is_as_undisturbed(&objects))
        });
    }

    /// Of the parent's kind and of each that the plugin writes.
    fn objects(&self) -> Vec<Value> {
        let controller = &self.plugin.manifest()["controllers"][0];
        let kinds = controller.items("/writes").iter().map(|grant| &grant["resource"]).chain([&controller["parent"]]);
        kinds
            .flat_map(|kind| self.t.list(&format!("{}/{}", kind.text("/apiVersion"), kind.text("/kind")), ""))
            .collect()
    }

    /// The UID and data of the Secrets of the parents that stay.
    fn secrets(&self, cases: &[Case]) -> BTreeMap<String, Value> {
        let staying = cases.iter().filter(|case| case.step != Step::Delete && !case.deleted_before_restart);
        let mut secrets = self.t.list("Secret", "");
        secrets.retain(|secret| staying.clone().any(|case| secret.name().contains(&case.name())));
        secrets.iter().map(|secret| (secret.name().into(), json!([secret.uid(), secret["data"]]))).collect()
    }
}

fn settle(host: &Host) -> Vec<Call> {
    let busy = || host.metric("workqueue_depth", &[]) + host.metric("controller_runtime_active_workers", &[]);
    eventually_eq("the host to be idle", busy, 0.0);
    host.settle()
}

fn outlasts_parent(object: &Value) -> bool {
    object["metadata"]["annotations"]["windlass.dev/mark"]["lifetime"] == "forever"
}

/// Returns the rule that loses the answer to the last write, if there is to be any.
fn cut_off(proxy: &Proxy, case: &Case) -> Option<Rule> {
    let earlier = case.crash?.checked_sub(1);
    let last = earlier.map(|earlier| proxy.add(case.writes().skip(earlier).once(), Fault::LoseReply));
    // It does not count the write that the other rule takes.
    proxy.add(case.writes().skip(earlier.unwrap_or(0)), Fault::Drop);
    last
}

fn is_unanswered(rule: &Rule) -> bool {
    rule.answers().is_empty()
}
