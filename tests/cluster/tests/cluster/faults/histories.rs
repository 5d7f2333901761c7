//! After any history, a child in the mode `apply` equals what a fresh create of the present plan would give.
//!
//! `HISTORY_SEEDS=FROM..TO` plays other seeds.

use fastrand::Rng;

use super::*;

const STEPS: usize = 30;
const FEATURES: u32 = 11;

#[test]
fn children_equal_a_fresh_create_after_a_random_history() {
    let seeds = std::env::var("HISTORY_SEEDS").unwrap_or("1..3".into());
    let (from, to) = seeds.split_once("..").expect("HISTORY_SEEDS is FROM..TO");
    let t = Test::shared();
    t.install_crds(&[gadget_crd(&t, &["v1"])]);
    let host =
        t.run(writing_gadgets(&t, narrowed("script", &[], &["Deployment", "StatefulSet", "Service", "Secret"], &[])));
    for seed in from.parse::<u64>().unwrap()..to.parse().unwrap() {
        let mut history =
            History { t: &t, host: &host, name: format!("seed{seed}"), features: 0, mode: "apply", log: vec![] };
        history.play(Rng::with_seed(seed));
    }
    // So many repairs in a row can make a child count as contested for a while.
    eventually("calm", || t.list("Script", "").iter().all(|parent| parent.condition(SCRIPT_RECONCILED).is_none()));
    host.settle();
    host.restart();
    assert_eq!(host.settle(), []);
}

struct History<'a> {
    t: &'a Test,
    host: &'a Host,
    name: String,
    /// One bit for each optional part of the plan.
    features: u32,
    mode: &'static str,
    log: Vec<String>,
}

/// Each bit adds or changes something in every child.
fn objects(t: &Test, name: &str, features: u32) -> Vec<Value> {
    let when = |bit: u32, value: Value| if features & 1 << bit != 0 { value } else { Value::Null };
    let either = |bit: u32, on: Value, off: Value| if features & 1 << bit != 0 { on } else { off };
    let variable = |name: &str| json!({"name": name, "value": "1"});
    let mut env = vec![variable("A"), when(0, variable("B")), variable("C")];
    env.retain(|item| !item.is_null());
    if features & 2 != 0 {
        env.reverse();
    }
    let container = json!({
        "name": "main", "image": either(2, "app:latest".into(), "app:1".into()), "env": env,
        "livenessProbe": when(3, either(4, json!({"tcpSocket": {"port": 80}}), json!({"httpGet": {"port": 80}}))),
        "resources": when(4, json!({"requests": {"cpu": "0.5"}})),
    });
    let volume = json!({"name": "data", "persistentVolumeClaim": when(6, json!({"claimName": "data"}))});
    let pod = json!({"containers": [container], "serviceAccountName": when(5, "own".into()), "volumes": when(7, json!([volume]))});
    let template = json!({"metadata": {"labels": {"app": "a"}}, "spec": pod});
    let workload =
        json!({"selector": {"matchLabels": {"app": "a"}}, "template": template, "replicas": when(8, 3.into())});
    let extended = |more: Value| {
        Value::Object(
            workload
                .as_object()
                .into_iter()
                .chain(more.as_object())
                .flatten()
                .map(|(k, v)| (k.clone(), v.clone()))
                .collect(),
        )
    };

    let mut ports = vec![
        json!({"name": "web", "port": either(2, 81.into(), 80.into())}),
        when(0, json!({"name": "dns", "port": 53})),
    ];
    ports.retain(|port| !port.is_null());
    let exposure =
        if features & 1 << 3 != 0 { ("type", json!("NodePort")) } else { ("clusterIP", when(10, "None".into())) };
    let all = [
        ("apps/v1", "Deployment", json!({"spec": extended(json!({"strategy": when(9, json!({"type": "Recreate"}))}))})),
        ("apps/v1", "StatefulSet", json!({"spec": extended(json!({
            "updateStrategy": when(9, json!({"type": "OnDelete"})), "serviceName": when(10, "other".into()),
        }))})),
        ("v1", "Service", json!({"spec": {"ports": ports, exposure.0: exposure.1, "selector": {"app": "a"}, "ipFamilyPolicy": when(7, "PreferDualStack".into()), "sessionAffinity": when(5, "ClientIP".into())}})),
        ("v1", "Secret", json!({"data": {"a": "MQ==", "b": when(0, "Mg==".into()), "c": when(5, "Mw==".into())}, "type": when(10, "example.com/other".into())})),
        (&*t.unique("gadgets.example.com/v1"), "Gadget", json!({"spec": {
            "always": 1, "flag": when(0, true.into()), "nested": when(3, json!({"x": 1, "y": when(4, 2.into())})), "list": when(5, json!([1, 2])),
        }})),
    ]
    .map(|(api_version, kind, fields)| object(api_version, kind, name, fields));
    let metadata = json!({"metadata": {"labels": {"tier": when(6, "front".into())}, "annotations": {"note": when(7, "x".into())}}});
    all.iter().map(|object| without_nulls(object.with(metadata.clone()))).collect()
}

fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(_, field)| !field.is_null())
            .map(|(name, field)| (name, without_nulls(field)))
            .collect(),
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

fn kind_of(object: &Value) -> String {
    format!("{}/{}", object.text("/apiVersion"), object.text("/kind"))
}

/// Without what the host, the API server and `addition` put there.
fn comparable(object: &Value) -> Value {
    let metadata = |name: &str, ours: &str| {
        let all = object["metadata"].get(name).cloned().unwrap_or(json!({}));
        all.with(json!({ours: null, "theirs": null}))
    };
    let mut rest = object.with(json!({"metadata": null, "status": null}));
    for part in ["spec", "data"] {
        if let Some(fields) = rest.get_mut(part).and_then(Value::as_object_mut) {
            fields.retain(|name, field| {
                name != "theirs" && name != "clusterIPs" && (name != "clusterIP" || field == "None")
            });
        }
    }
    for port in rest.pointer_mut("/spec/ports").and_then(Value::as_array_mut).into_iter().flatten() {
        port["nodePort"] = (!port["nodePort"].is_null()).into();
    }
    json!({"labels": metadata("labels", MARKED), "annotations": metadata("annotations", "windlass.dev/mark"), "rest": rest})
}

/// What another controller adds on purpose, with a pointer to it.
fn addition(kind: &str) -> (&'static str, Value) {
    match kind {
        "Secret" => ("/data/theirs", json!({"data": {"theirs": "MQ=="}})),
        "Gadget" => ("/spec/theirs", json!({"spec": {"theirs": 1}})),
        _ => ("/metadata/labels/theirs", json!({"metadata": {"labels": {"theirs": "1"}}})),
    }
}

impl History<'_> {
    fn play(&mut self, mut rng: Rng) {
        self.features = rng.u32(..1 << FEATURES);
        self.mode = if rng.bool() { "create" } else { "apply" };
        self.state();
        for step in 1..=STEPS {
            let choice = if step == STEPS { 0 } else { rng.u32(..10) };
            let before = if choice == 5 || choice == 6 { self.restore(&mut rng) } else { self.live() };
            match choice {
                0..=2 => self.edit_plan(&mut rng, "apply"),
                3 => self.edit_plan(&mut rng, "create"),
                4 => self.edit_plan(&mut rng, "keep"),
                5 => self.edit_plan(&mut rng, "apply"),
                6 => {}
                7 | 8 => self.interfere(&mut rng),
                _ => {
                    self.log.push("restart".into());
                    self.host.restart();
                }
            }
            self.state();
            if self.mode == "apply" {
                self.check(&before);
            }
        }
    }

    fn planned(&self) -> Vec<Value> {
        objects(self.t, &self.name, self.features)
    }

    fn live(&self) -> Vec<Value> {
        self.planned().iter().map(|object| self.t.get(&kind_of(object), &self.name)).collect()
    }

    /// Ends a pause too.
    fn state(&self) {
        let options =
            |object: &Value| json!({"key": object["kind"], "mode": self.mode, "replace": self.mode == "apply"});
        let children = Vec::from_iter(self.planned().into_iter().map(|it| child(it.clone()).with(options(&it))));
        self.t.apply(script(&self.name, children));
        self.t.patch("Script", &self.name, json!({"metadata": {"annotations": null}}));
        eventually(&format!("the plan to be in place after {:#?}", self.log), || {
            let parent = self.t.get("Script", &self.name);
            let ready = parent.condition("Ready").cloned().unwrap_or_default();
            let is_ready = ready["status"] == "True" && ready["observedGeneration"] == parent["metadata"]["generation"];
            if is_ready { Ok(()) } else { Err(ready.to_string()) }
        });
        self.host.settle();
    }

    fn edit_plan(&mut self, rng: &mut Rng, mode: &'static str) {
        self.features ^= rng.u32(..1 << FEATURES) & rng.u32(..1 << FEATURES);
        self.mode = mode;
        self.log.push(format!("{mode} {:011b}", self.features));
    }

    /// Creates every child again from a dump, as backup tools do, while the parent is paused.
    fn restore(&mut self, rng: &mut Rng) -> Vec<Value> {
        self.t.patch("Script", &self.name, json!({"metadata": {"annotations": {"windlass.dev/paused": "true"}}}));
        self.host.settle();
        let by_apply = rng.bool();
        self.log.push(format!("restore, by apply: {by_apply}"));
        let tool = self.t.as_manager("backup");
        for object in self.live() {
            self.t.delete(&kind_of(&object), &self.name);
            self.t.wait_gone(&kind_of(&object), &self.name);
            let mut dump = object.with(json!({"status": null}));
            dump["metadata"]
                .as_object_mut()
                .unwrap()
                .retain(|name, _| ["name", "labels", "annotations"].contains(&&**name));
            _ = if by_apply { tool.apply(dump) } else { tool.create(dump) };
        }
        self.host.settle();
        self.live()
    }

    fn interfere(&mut self, rng: &mut Rng) {
        let other = self.t.as_manager("other");
        let container = "/spec/template/spec/containers/0";
        let edit = match rng.u32(..3) {
            _ if self.mode != "apply" => json!([]),
            0 => json!([{"op": "replace", "path": format!("{container}/image"), "value": "app:edited"}]),
            1 => json!([{"op": "move", "from": format!("{container}/env/1"), "path": format!("{container}/env/0")}]),
            _ => json!([{"op": "remove", "path": format!("{container}/env/0")}]),
        };
        self.log.push(format!("others add their fields, and {edit}"));
        for object in self.planned() {
            other.patch(&kind_of(&object), &self.name, addition(object.text("/kind")).1);
            if object["apiVersion"] == "apps/v1" {
                other.patch(&kind_of(&object), &self.name, edit.clone());
            }
        }
    }

    fn check(&self, before: &[Value]) {
        for (planned, before) in self.planned().iter().zip(before) {
            let kind = kind_of(planned);
            let fresh = planned.with(json!({"metadata": {"name": "fresh"}}));
            let path = format!("{}?dryRun=All", self.t.path(&kind, ""));
            let fresh = comparable(&self.t.request("POST", &path, Some(("application/json", &fresh))).unwrap());
            let live = eventually(&format!("{kind} to be as if fresh after {:#?}", self.log), || {
                let live = self.t.get(&kind, &self.name);
                let [now, fresh] =
                    [comparable(&live), fresh.clone()].map(|it| snapshot::Snapshot([(kind.clone(), it)].into()));
                now.equals(&fresh).map(|()| live)
            });
            let (theirs, _) = addition(planned.text("/kind"));
            if live.uid() == before.uid() && before.pointer(theirs).is_some() {
                assert_eq!(live.pointer(theirs), before.pointer(theirs), "{kind} after {:#?}", self.log);
            }
        }
    }
}
