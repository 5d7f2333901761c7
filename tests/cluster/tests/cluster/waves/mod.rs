//! Staged rollouts, and the commands that steer them.

mod approvals;
mod choices;
mod progress;
mod undoing;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use parking_lot::Mutex;
use windlass_cluster_tests::*;

const PLUGIN: &str = "kea-api";

/// KeaAPIs `p0`, `p1` and so on, settled on the image `old`, and a stand-in for the Deployment controller.
struct Fleet {
    op: Operator,
    t: Api,
    /// A Deployment is unavailable while its name or its image is in here.
    broken: Arc<Mutex<BTreeSet<String>>>,
    ended: Arc<AtomicBool>,
    controller: Option<JoinHandle<()>>,
}

fn image_of(deployment: &Value) -> &str {
    deployment.text("/spec/template/spec/containers/0/image")
}

fn kea(name: &str) -> Value {
    json!({"apiVersion": "kea.unkin.net/v1alpha1", "kind": "KeaAPI", "metadata": {"name": name}, "spec": {"replicas": 1}})
}

/// The old Pods of a broken image stay, as they do in a rolling update, so the parent's `Ready` shows nothing.
fn report_on(t: &Api, deployment: &Value, broken: &BTreeSet<String>) {
    let wanted = deployment["spec"]["replicas"].as_i64().unwrap();
    let (all, available) = match (broken.contains(image_of(deployment)), broken.contains(deployment.name())) {
        (_, true) => (wanted, 0),
        (true, _) => (wanted * 2, wanted),
        _ => (wanted, wanted),
    };
    let status = json!({
        "observedGeneration": deployment["metadata"]["generation"], "replicas": all, "updatedReplicas": wanted,
        "readyReplicas": available, "availableReplicas": available,
    });
    let differs = |(field, value): (&String, &Value)| deployment["status"][field].as_i64().unwrap_or(0) != *value;
    if status.as_object().unwrap().iter().any(differs) {
        let path = t.path("Deployment", &format!("{}/status", deployment.name()));
        // It may have been deleted since it was listed.
        _ = t.request("PATCH", &path, Some(("application/merge-patch+json", &json!({"status": status}))));
    }
}

impl Fleet {
    fn start(t: &Test, parents: usize) -> Self {
        Self::under(t, t.operator(), parents)
    }

    fn under(t: &Test, op: Operator, parents: usize) -> Self {
        let settings = temp_file("settings.yaml", "defaultImage: old");
        op.install_with(PLUGIN, &["--settings", settings.to_str().unwrap()]);
        let broken = Arc::new(Mutex::new(BTreeSet::from(["bad".to_owned()])));
        let ended = Arc::<AtomicBool>::default();
        let controller = thread::spawn({
            let (t, broken, ended) = (Api::clone(t), broken.clone(), ended.clone());
            move || {
                while !ended.load(SeqCst) {
                    let broken = broken.lock().clone();
                    t.list("Deployment", "").iter().for_each(|deployment| report_on(&t, deployment, &broken));
                    thread::sleep(Duration::from_millis(300));
                }
            }
        });
        let fleet = Self { op, t: Api::clone(t), broken, ended, controller: Some(controller) };
        let names = Vec::from_iter((0..parents).map(|index| format!("p{index}")));
        names.iter().for_each(|name| drop(t.create(kea(name))));
        names.iter().for_each(|name| drop(t.wait_condition("KeaAPI", name, "Ready", "True")));
        fleet
    }

    fn set_image(&self, image: &str, rollout: Value) {
        self.op.edit(PLUGIN, json!({"settings": {"defaultImage": image}, "rollout": rollout}));
    }

    /// The parents whose Deployment has this image.
    fn on(&self, image: &str) -> Vec<String> {
        let deployments = self.t.list("Deployment", "");
        Vec::from_iter(deployments.iter().filter(|it| image_of(it) == image).map(|it| it.name().to_owned()))
    }

    fn set_broken(&self, name: &str, is_broken: bool) {
        if is_broken {
            self.broken.lock().insert(name.into());
        } else {
            self.broken.lock().remove(name);
        }
    }

    fn rollout(&self, arguments: &[&str]) -> Output {
        rollout(&self.op, PLUGIN, arguments)
    }

    #[track_caller]
    fn wait_stopped(&self) -> Value {
        self.op.wait_behind(PLUGIN, &["RolloutStopped"])
    }

    /// Waits for the present spec, as `windlass rollout status` does, but within the tests' patience.
    #[track_caller]
    fn wait_rolled_out(&self) {
        let timeout = format!("--timeout={}s", patience().as_secs() * 3);
        assert_mentions(self.rollout(&["status", &timeout]).succeeds(), &["successfully rolled out"]);
    }

    /// How many parents the new revision had after each wave that these hosts began.
    fn waves(hosts: &[&Host]) -> Vec<u64> {
        let statuses =
            hosts.iter().flat_map(|host| host.writes()).filter(|it| it.resource == "controllerplugins/status");
        let mut waves = BTreeSet::new();
        for write in statuses.filter(Call::succeeded) {
            let text = write.body.to_string();
            let updated = text.split_once("\"updated\":").filter(|_| !text.contains("\"returning\":true"));
            waves.extend(updated.and_then(|(_, rest)| rest.split([',', '}']).next()?.parse::<u64>().ok()));
        }
        Vec::from_iter(waves)
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        self.ended.store(true, SeqCst);
        _ = self.controller.take().map(JoinHandle::join);
    }
}

/// A stop keeps the message that it had at the deadline, so the deadline is shortened only once the cause shows.
#[track_caller]
fn stop_once_it_waits_for(op: &Operator, name: &str, cause: &str) {
    let says_it = |plugin: &Value| plugin.condition("UpToDate").is_some_and(|it| it.text("/message").contains(cause));
    eventually_within(patience() * 3, &format!("the rollout to wait for {cause}"), || says_it(&op.plugin(name)));
    op.edit(name, json!({"rollout": {"progressDeadline": "3s"}}));
    op.wait_behind(name, &["RolloutStopped", cause]);
}

fn rollout(op: &Operator, name: &str, arguments: &[&str]) -> Output {
    op.windlass(&[&["rollout", arguments[0], name, "--operator-namespace", &op.namespace], &arguments[1..]].concat())
}

#[track_caller]
fn assert_exit(output: Output, code: i32, words: &[&str]) {
    let text = output.stdout + &output.stderr;
    assert_eq!(output.status.code(), Some(code), "{text}");
    assert_mentions(text, words);
}

/// The command fails with these words and leaves the spec as it is.
#[track_caller]
fn assert_refused(op: &Operator, name: &str, arguments: &[&str], words: &[&str]) {
    let before = op.plugin(name)["metadata"]["generation"].clone();
    assert_exit(rollout(op, name, arguments), 2, words);
    assert_eq!(op.plugin(name)["metadata"]["generation"], before);
}

/// For each Deployment, the images that these hosts wrote to it, in order and without repeats.
fn images_written(hosts: &[&Host]) -> BTreeMap<String, Vec<String>> {
    let mut writes = Vec::from_iter(hosts.iter().flat_map(|host| host.writes()));
    writes.retain(|write| write.resource == "deployments" && write.succeeded());
    writes.sort_by(|a, b| a.received.cmp(&b.received));
    let mut images = BTreeMap::<String, Vec<String>>::new();
    for write in writes {
        images.entry(write.name.clone()).or_default().push(image_of(&write.body).into());
    }
    images.values_mut().for_each(Vec::dedup);
    images
}
