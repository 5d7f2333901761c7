//! One plugin that takes all that its default limits allow, beside the five real ones.

use std::{
    env,
    sync::mpsc::{Receiver, RecvTimeoutError, channel},
    thread,
    time::{Duration, Instant},
};

use super::*;
use crate::stated::broken;

const FIVE: [&str; 5] = ["kea-api", "passthrough-model", "stack", "terdut-server", "model-route"];
const MEMORY_LIMIT_MIB: usize = 512;
/// The default number of workers, so one abuse alone can take them all.
const WORKERS: usize = 16;
/// Nearly the most that a ConfigMap or a Secret can hold.
const LARGE: usize = 1_000_000;
/// So many large children nearly fill a plan.
const CHILDREN: usize = 31;
/// The share of a core that the host may use on average, which leaves room for the control plane and the edits.
const HOST_SHARE: f64 = 0.5;
const PAUSE_BETWEEN_EDITS: Duration = Duration::from_millis(100);

/// What a Probe does, and the condition that shows that the host has let it run to its end.
struct Abuse {
    name: &'static str,
    spec: Value,
    condition: &'static str,
    words: &'static str,
    /// How many parents do it when all abuses come at once.
    in_a_mix: usize,
}

fn abuses(hanging: &Stub, is_soak: bool) -> [Abuse; 5] {
    // The ordinary suite's host is not optimised, and needs seconds for each plan or list of the full size.
    let (children, lists) = if is_soak { (CHILDREN, 10) } else { (3, 2) };
    // Blocked by the broken child, since half a gigabyte of writes in each wave would fill etcd.
    let blocked = json!({"count": children, "size": LARGE, "after": ["broken"]});
    let plan = json!({"children": [broken("broken")], "generated": blocked});
    let list = json!({"reads": [{"kind": "Secret", "labels": "large", "repeat": lists, "required": true}]});
    let call = json!({"calls": [{"url": hanging.url(), "timeout": "3s", "required": true}]});
    [
        ("plan", plan, "Ready", "blocked", 4),
        ("hog", json!({"fail": "grow"}), PROBE_RECONCILED, "memory limit of 128Mi", 5),
        ("list", list, "Ready", "no child failed", 2),
        ("spin", json!({"fail": "spin"}), PROBE_RECONCILED, "CPU limit of 5s", 1),
        ("call", call, "Ready", "timed-out", 4),
    ]
    .map(|(name, spec, condition, words, in_a_mix)| Abuse { name, spec, condition, words, in_a_mix })
}

/// Starts all of these parents at once. Each goes as soon as it has had its pass, or it would be retried without end.
fn wave(api: &Api, number: usize, parents: &[&Abuse]) {
    let mut left = Vec::new();
    for (index, abuse) in parents.iter().enumerate() {
        let name = format!("{}-{number}-{index}", abuse.name);
        api.create(probe(&name, abuse.spec.with(json!({"noBody": true}))));
        left.push((name, abuse));
    }
    while !left.is_empty() {
        // Spinners share one core, so none of them reaches its limit until all nearly have.
        let done = eventually_within(patience() * 10, "another abusive parent to have had its pass", || {
            let stored = api.list("Probe", "");
            let has_ended = |(name, abuse): &(String, &&Abuse)| {
                let says = |r#type, words| {
                    let condition = stored.iter().find(|it| it.name() == name).and_then(|it| it.condition(r#type));
                    condition.is_some_and(|condition| condition.text("/message").contains(words))
                };
                // On a busy machine any of them may run out of time first.
                says(abuse.condition, abuse.words) || says(PROBE_RECONCILED, "time limit of 30s")
            };
            let statuses = stored.iter().map(|parent| format!("{}: {}\n", parent.name(), parent["status"]));
            left.iter().position(has_ended).ok_or_else(|| statuses.collect::<String>())
        });
        api.delete("Probe", &left.swap_remove(done).0);
    }
}

/// A mix of all abuses, and for a soak then each alone on every worker, again and again. Returns the number of waves.
fn abuse(api: &Api, host: &Host, soak: Option<Duration>, hanging: &Stub, has_failed: impl Fn() -> bool) -> usize {
    let abuses = abuses(hanging, soak.is_some());
    let mix = abuses.iter().flat_map(|abuse| vec![abuse; abuse.in_a_mix]).collect();
    let waves: Vec<Vec<_>> = [mix].into_iter().chain(abuses.iter().map(|abuse| vec![abuse; WORKERS])).collect();
    let cpu = || host.metric("process_cpu_seconds_total", &[]);
    let (started, cpu_before, mut number) = (Instant::now(), cpu(), 0);
    loop {
        wave(api, number, &waves[number % waves.len()]);
        number += 1;
        let Some(soak) = soak else { return number };
        // The one huge plan that is written, so that its children are cached and then compared in each round.
        if number % waves.len() == 1 {
            let spec = json!({"generated": {"count": CHILDREN, "size": LARGE}, "body": {"count": number}});
            api.apply(probe("written", spec));
            api.wait_condition("Probe", "written", "Ready", "True");
        }
        println!("{:5} s  wave {number}  peak {} MiB", started.elapsed().as_secs(), peak_mebibytes(host));
        let is_over = || started.elapsed() > soak || has_failed();
        eventually_within(patience() * 10, "the host's average CPU to come down", || {
            is_over() || cpu() - cpu_before < HOST_SHARE * started.elapsed().as_secs_f64()
        });
        if is_over() {
            return number;
        }
    }
}

/// Edits the sample parent of one of the five, and waits until that has had its effect.
fn edit(t: &Test, terdut: &Stub, plugin: &str, number: usize) {
    let follows = |(parent, name), spec: Value, (child, child_name), pointer, value: Value| {
        t.patch(parent, name, json!({"spec": spec}));
        t.wait_field(child, child_name, pointer, value);
    };
    let (image, path, port) = (format!("image:{number}"), format!("/edit-{number}"), 1024 + number % 60_000);
    match plugin {
        "kea-api" => {
            let pointer = "/spec/template/spec/containers/0/image";
            follows(("KeaAPI", "dhcp"), json!({"image": image}), ("Deployment", "dhcp"), pointer, image.into());
        }
        "passthrough-model" => {
            let (spec, pointer) = (json!({"provider": {"port": port}}), "/spec/endpoints/0/fqdn/port");
            follows(("PassthroughModel", "provider"), spec, ("Backend", "provider-backend"), pointer, port.into());
        }
        "stack" => {
            let spec = json!({"gateway": {"template": {"name": "litellm", "image": image}}});
            follows(("Stack", "lab"), spec, ("Component", "gateway-lab"), "/spec/template/image", image.into());
        }
        "model-route" => {
            let (spec, pointer) = (json!({"urlPrefix": path}), "/spec/http/0/match/0/uri/exact");
            follows(("ModelRoute", "wine"), spec, ("VirtualService", "wine"), pointer, path.into());
        }
        // It has no child: what it does is to call its server.
        _ => {
            t.patch("TerdutServer", "alerts", json!({"spec": {"endpoint": terdut.url() + &path}}));
            t.wait_condition("TerdutServer", "alerts", "Ready", "True");
            assert_eq!(terdut.requests().last().unwrap().path, path + "/api/version");
        }
    }
}

/// Edits the five in turn until the channel closes. Returns the number of edits, and the slowest with its plugin.
fn keep_editing(t: &Test, terdut: &Stub, ended: Receiver<()>) -> (usize, (Duration, &'static str)) {
    let (mut edits, mut slowest) = (0, (Duration::ZERO, ""));
    while edits < FIVE.len() || ended.recv_timeout(PAUSE_BETWEEN_EDITS) == Err(RecvTimeoutError::Timeout) {
        let (plugin, sent) = (FIVE[edits % FIVE.len()], Instant::now());
        edits += 1;
        edit(t, terdut, plugin, edits);
        slowest = slowest.max((sent.elapsed(), plugin));
    }
    (edits, slowest)
}

fn peak_mebibytes(host: &Host) -> usize {
    kibibytes(host.pid(), "VmHWM") / 1024
}

/// With `SOAK_MINUTES` it goes on for that long.
#[test]
fn an_abusive_plugin_fails_no_edit_of_the_others_and_keeps_the_host_within_its_memory() {
    let minutes = env::var("SOAK_MINUTES").ok().filter(|text| !text.is_empty());
    let soak = minutes.map(|text| secs(60 * text.parse::<u64>().expect("SOAK_MINUTES to be a whole number")));
    // Its large objects would slow the hosts of other tests.
    let t = Test::private();
    let abusive = t.new_namespace("abusive");
    for index in 0..if soak.is_some() { 20 } else { 2 } {
        let large = secret(&format!("large-{index}"), json!({"content": "x".repeat(LARGE)}));
        abusive.create(large.with(json!({"metadata": {"labels": {"large": ""}}})));
    }
    let terdut = Stub::start(|_| Answer::new(200, ""));
    let hanging = Stub::start(|_| {
        thread::sleep(secs(30));
        Answer::new(200, "")
    });

    let mut host = t.host().env("WINDLASS_MEMORY_LIMIT", &format!("{MEMORY_LIMIT_MIB}Mi"));
    host = host.namespaces(&[&t.namespace, &abusive.namespace]).allow_http(&terdut.url()).allow_http(&hanging.url());
    for name in FIVE {
        let file = repo(format!("plugins/{name}/settings.yaml"));
        let mut settings = if file.exists() { read_yaml(file).remove(0) } else { json!({}) };
        if name == "terdut-server" {
            settings["operatorNamespace"] = t.namespace.as_str().into();
        }
        host = host.plugin(name).settings(name, settings);
    }
    for mut object in FIVE.iter().flat_map(|name| read_yaml(format!("plugins/{name}/sample.yaml"))) {
        if object["kind"] == "TerdutServer" {
            object["spec"]["endpoint"] = terdut.url().into();
        }
        t.apply(object);
    }
    let host = host.plugin(narrowed("probe", &["Secret"], &["ConfigMap"], &[])).start();
    // So that no timed edit waits for a first pass.
    FIVE.iter().for_each(|plugin| edit(&t, &terdut, plugin, 0));

    let (waves, (edits, slowest)) = thread::scope(|scope| {
        let (abusing, ended) = channel();
        let editor = scope.spawn(|| keep_editing(&t, &terdut, ended));
        let waves = abuse(&abusive, &host, soak, &hanging, || editor.is_finished());
        drop(abusing);
        (waves, editor.join().expect("every edit to have its effect"))
    });

    let (peak, (time, plugin)) = (peak_mebibytes(&host), slowest);
    println!("{edits} edits beside {waves} waves of abuse; the slowest took {time:.1?}, in {plugin}; peak {peak} MiB");
    assert!(peak < MEMORY_LIMIT_MIB, "the host has held {peak} MiB, and its limit is {MEMORY_LIMIT_MIB} MiB");
}
