//! Little memory, CPU or address space, and few requests.

use std::thread;

use super::*;

#[test]
fn large_unrelated_secrets_cost_no_memory() {
    const MOST_GROWTH_IN_KIB: usize = 20 << 10;
    let t = Test::shared();
    let proxy = t.proxy();
    let host = t.host().plugin(narrowed("probe", &["Secret"], &["Secret", "ConfigMap"], &[])).through(&proxy).start();
    let read = json!({"kind": "Secret", "name": "read", "childPrefix": "copy"});
    t.create(probe("p", json!({"reads": [read], "random": {"kind": "Secret", "mode": "create"}})));
    let peak_after_start_and_relist = |value: &str| {
        host.restart();
        let lists = proxy.add(on("list", "secrets"), Fault::Record);
        eventually("a watch", || proxy.interrupt(on("watch", "secrets"), Interruption::Expire) > 0);
        lists.wait_hit();
        lists.release();
        let read = t.apply(secret("read", json!({"k": value})));
        t.wait_field("ConfigMap", "copy-read", "/data", read["data"].clone());
        kibibytes(host.pid(), "VmHWM")
    };

    let without = peak_after_start_and_relist("first");
    // In base64 they are twice what is allowed, so holding them even once would show.
    let large = secret("", json!({"k": "x".repeat(900 << 10)}));
    (0..35).for_each(|index| _ = t.create(large.with(json!({"metadata": {"name": format!("large-{index}")}}))));
    let with = peak_after_start_and_relist("second");
    // Each later host that watches Secrets everywhere would have the API server go through them.
    (0..35).for_each(|index| t.delete("Secret", &format!("large-{index}")));
    assert!(with < without + MOST_GROWTH_IN_KIB, "the peak grew from {without} KiB to {with} KiB");
}

#[test]
fn an_edit_goes_ahead_of_a_thousand_settled_parents_which_cost_no_request() {
    const PARENTS: usize = 1000;
    let t = Test::shared();
    // The sleep costs no CPU and makes the passes at the start last 10 s, far longer than an edit takes.
    let spec = json!({"sleep": "80ms", "noBody": true});
    let settling = t.host().plugin(map_probe()).limit("workers", "64").start();
    thread::scope(|scope| {
        for first in 0..4 {
            let (t, spec) = (&t, &spec);
            scope.spawn(move || {
                (first..PARENTS).step_by(4).for_each(|n| _ = t.create(probe(&format!("p{n}"), spec.clone())))
            });
        }
    });
    eventually_within(patience() * 3, "a pass for each", || passes(&settling) >= PARENTS);
    eventually_eq("a status for each", || settling.writes().iter().filter(|write| write.succeeded()).count(), PARENTS);
    settling.stop();

    let host = t.host().plugin(map_probe()).limit("workers", "32").args(&["--kube-api-qps", "10"]).start();
    eventually("the first passes", || passes(&host) > 0);
    // The last in the order of the list.
    t.patch("Probe", "p999", json!({"spec": {"children": [plain("a")]}}));
    eventually("the edit to land", || t.exists("ConfigMap", "a"));
    assert!(passes(&host) < PARENTS * 9 / 10, "the edit waited for the others");

    eventually_within(patience() * 3, "a pass for each", || passes(&host) >= PARENTS);
    assert_eq!(summaries(&host.settle()), ["patch configmaps a", "patch probes/status p999"]);
    let reads: Vec<_> = host.calls().into_iter().filter(|call| call.verb == "get" && !call.name.is_empty()).collect();
    assert!(reads.len() < 10, "{reads:?}");
}

#[test]
fn on_one_cpu_runaway_plugins_stop_at_their_limits_and_starve_nothing() {
    let t = Test::shared();
    let allowed = process_status(std::process::id(), "Cpus_allowed_list");
    let cpu = allowed.split([',', '-']).next_back().unwrap();
    let op = t.operator_with(|host| host.args(&["--leader-elect"]).wrapped_in(&["taskset", "--cpu-list", cpu]));
    let limits = json!({"cpuTime": "300ms", "timeout": "8s", "memory": "16Mi"});
    for plugin in [map_script(), Plugin::built("hello").spinning_at_start()] {
        let digest = op.install(&plugin);
        op.edit(&plugin.name, json!({"limits": limits}));
        op.wait_running(&plugin.name, &digest);
    }
    op.install(map_probe());
    let lease = op.get("Lease", "windlass");

    let runaways = [("spin", "CpuLimit"), ("sleep", "Timeout"), ("grow", "MemoryLimit")];
    t.apply_all(runaways.map(|(fail, _)| script(fail, json!([])).with(json!({"spec": {"fail": fail}}))));
    t.apply_all(read_yaml("plugins/hello/sample.yaml"));
    t.state(probe("healthy", json!({"children": [plain("a")]})));
    assert_eq!(t.maps(), ["a"]);
    assert_eq!([op.host.probe("/healthz"), op.host.probe("/readyz")], [Some(200); 2]);
    t.wait_event("world", &["Warning", "CpuLimit"]);
    for (name, reason) in runaways {
        t.wait_condition_saying("Script", name, SCRIPT_RECONCILED, "False", &[reason]);
    }

    let renewed = op.wait_until("Lease", "windlass", |now| now["spec"]["renewTime"] != lease["spec"]["renewTime"]);
    assert_eq!(renewed["spec"]["holderIdentity"], lease["spec"]["holderIdentity"]);
    assert!(op.host.is_running());
}

#[test]
fn the_host_works_in_sixteen_gibibytes_of_address_space() {
    let t = Test::shared();
    let _host = t.host().plugin(map_probe()).wrapped_in(&["prlimit", &format!("--as={}", 16_u64 << 30)]).start();
    // Enough at once to give every worker an instance.
    let names: Vec<_> = (0..16).map(|index| format!("p{index}")).collect();
    t.apply_all(names.iter().map(|name| probe(name, json!({"sleep": "1s", "children": [plain(name)]}))));
    for name in &names {
        t.wait_condition("Probe", name, "Ready", "True");
        assert!(t.exists("ConfigMap", name) && t.events(name).is_empty());
    }
}
