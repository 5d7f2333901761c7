//! `windlass run` and `windlass dev`: starting, reloading and stopping.

use std::{fs, path::Path, time::Duration};

use windlass_cluster_tests::*;

use crate::stated::*;

/// The plugin with a name changed wherever it occurs, to one of the same length.
fn renamed(plugin: &Plugin, old: &str, new: &str) -> Plugin {
    let mut bytes = plugin.bytes.to_vec();
    let starts = plugin.bytes.windows(old.len()).enumerate().filter(|(_, found)| *found == old.as_bytes());
    starts.for_each(|(start, _)| bytes[start..start + old.len()].copy_from_slice(new.as_bytes()));
    Plugin::from_bytes(&plugin.name, bytes)
}

/// Files that are no usable plugin, each with its cause and remedy.
fn bad_files() -> Vec<(Plugin, [&'static str; 2])> {
    let good = Plugin::built("script");
    let bytes = |bytes: &[u8]| Plugin::from_bytes("script", bytes);
    vec![
        (bytes(b"kind: Script"), ["not a WebAssembly component", "windlass build"]),
        (bytes(b""), ["not a WebAssembly component", "windlass build"]),
        (bytes(&good.bytes[..good.bytes.len() / 2]), ["not a WebAssembly component", "windlass build"]),
        (bytes(b"\0asm\x01\0\0\0"), ["core WebAssembly module", "windlass build --from"]),
        (bytes(b"\0asm\x0d\0\x01\0"), ["another world", "Windlass SDK"]),
        (renamed(&good, "prune-nothing", "prune-someday"), ["prune-someday", "upgrade Windlass"]),
        (renamed(&good, "reconciler@1.", "reconciler@2."), ["reconciler@2.", "upgrade Windlass"]),
        (good.with_section("windlass-manifest", None), ["no manifest", "windlass build"]),
        (good.with_section("windlass-manifest", Some(b"{")), ["not JSON", "rebuild"]),
        (
            good.with_manifest(|manifest| manifest["controlers"] = json!([])),
            ["unknown field `controlers`", "correct it"],
        ),
    ]
}

#[test]
fn a_bad_file_at_the_start_is_refused_with_cause_and_remedy() {
    let t = Test::shared();
    for (plugin, words) in bad_files() {
        assert_mentions(t.host().plugin(plugin).spawn().wait_exit().fails(&words), &["script.wasm"]);
    }
    t.windlass(&["run", "missing.wasm"]).fails(&["cannot read missing.wasm", "windlass build"]);
    t.host().plugin("script").plugin("script").spawn().wait_exit().fails(&["two of the files", "give only one"]);
}

#[test]
fn bad_settings_and_options_are_refused_with_cause_and_remedy() {
    let t = Test::shared();
    let host = || t.host().plugin("script");
    let unparsable = format!("script={}", temp_file("broken.yaml", "empty: [").display());
    for (host, words) in [
        (
            host().settings("script", json!({"empty": "perhaps"})),
            &["settings.yaml", "empty", "boolean", "windlass inspect"][..],
        ),
        (host().settings("script", json!({"emtpy": true})), &["emtpy", "windlass inspect"]),
        (host().settings("script", json!([1])), &["must be a map"]),
        (host().settings("scrip", json!({})), &["scrip,", "among those given: script"]),
        (host().args(&["--settings", &unparsable]), &["broken.yaml"]),
        (host().args(&["--settings", "script=missing.yaml"]), &["missing.yaml"]),
        (host().limit("memroy", "1Gi"), &["memroy", "memory"]),
        (host().limit("cpuTime", "lots"), &["cpuTime", "lots"]),
        (host().allow_http("127.0.0.1/path"), &["127.0.0.1/path", "https://"]),
        (host().namespaces(&["Not_One"]), &["Not_One", "--namespaces"]),
    ] {
        host.spawn().wait_exit().fails(words);
    }
}

#[test]
fn an_unreachable_cluster_is_reported_with_cause_and_remedy() {
    let t = Test::shared();
    let host = || t.host().plugin("script");
    for fault in [Fault::Drop, Fault::BlackHole] {
        let proxy = t.proxy();
        proxy.add(on("*", "*"), fault);
        let host = host().through(&proxy).args(&["--kube-api-timeout", "1s"]).spawn();
        host.wait_exit().fails(&[proxy.url().trim_start_matches("http://"), "check that the cluster is running"]);
    }
    host().user(&User::new("stranger", &[]).unwrap()).spawn().wait_exit().fails(&["Unauthorized", "credentials"]);
    host().args(&["--context", "elsewhere"]).spawn().wait_exit().fails(&["elsewhere", "get-contexts"]);
    host()
        .args(&["--kubeconfig", "missing"])
        .spawn()
        .wait_exit()
        .fails(&["cannot read the kubeconfig", "--kubeconfig"]);
}

#[test]
fn a_missing_crd_is_named_and_waited_for() {
    let t = Test::private_with(&[]);
    let host = t.host().plugin("script").spawn();
    host.wait_log(&["Script", "not installed", "--crds-only"]);

    let file = host.plugin_file("script");
    t.install_crds(&run(command("windlass").args(["install", "--crds-only"]).arg(file)).documents());
    t.plan("p", &[plain("a")], "a=created");
}

#[test]
fn a_bad_reload_keeps_the_old_plugin_and_a_good_one_takes_over() {
    let t = Test::shared();
    let host = t.host().plugin("script").settings("script", json!({})).start();
    t.plan("p", &[plain("a")], "a=created");
    host.settle();

    let refusals = || host.logged(&["plugin not loaded"]);
    let refused = |change: &dyn Fn(), words: &[&str]| {
        let before = refusals().len();
        change();
        assert_mentions(eventually_within(patience() * 3, "a refusal", || refusals().get(before).cloned()), words);
    };
    for (plugin, words) in bad_files() {
        refused(&|| host.replace_plugin(&plugin), &words);
    }
    refused(&|| fs::remove_file(host.plugin_file("script")).unwrap(), &["cannot read"]);
    host.reload(&Plugin::built("script"));
    refused(&|| host.replace_settings("script", json!({"empty": 1})), &["empty", "boolean"]);
    host.assert_quiet(Duration::ZERO);
    t.delete("ConfigMap", "a");
    t.wait_for("ConfigMap", "a");

    host.reload_settings("script", json!({"empty": true}));
    t.wait_gone("ConfigMap", "a");
}

#[test]
fn sigterm_lets_a_pass_finish() {
    let t = Test::shared();
    let proxy = t.proxy();
    let host = t.host().plugin("script").through(&proxy).start();
    let held = proxy.add(on("write", "configmaps").once(), Fault::Hold);
    t.create(script("p", [plain("a"), map("b", json!({"after": ["a"]}))]));
    held.wait_hit();

    host.signal(Signal::TERM);
    host.wait_log(&["shutting down"]);
    held.release();
    host.wait_exit().succeeds();
    assert_eq!(states(&t.get("Script", "p")), "a=created b=created");
}

/// The processes whose working directory is in this folder, as that of each server is.
fn processes_in(folder: &Path) -> usize {
    let places = fs::read_dir("/proc").unwrap().filter_map(|entry| fs::read_link(entry.ok()?.path().join("cwd")).ok());
    places.filter(|place| place.starts_with(folder)).count()
}

#[test]
fn dev_runs_on_a_control_plane_that_goes_however_it_ends() {
    for signal in [Signal::INT, Signal::KILL] {
        let folder = temp_dir();
        let dev =
            Process::spawn(command("windlass").arg("dev").arg(Plugin::built("script").file()).env("TMPDIR", &folder));
        let line = dev.wait_log(&["export KUBECONFIG="]);
        assert_eq!(dev.stdout().trim_end(), line, "the standard output is fit for eval");
        assert_eq!(processes_in(&folder), 3);

        if signal == Signal::INT {
            let kubectl = |arguments: &[&str]| {
                run(command("kubectl").env("KUBECONFIG", line.split_once('=').unwrap().1).args(arguments))
            };
            let parent = temp_file("parent.json", script("p", [plain("a")]).to_string());
            kubectl(&["create", "-f", parent.to_str().unwrap()]).succeeds();
            eventually("the child", || kubectl(&["get", "configmap/a"]).status.success());
            kubectl(&["delete", "script/p"]).succeeds();
            eventually("garbage collection", || kubectl(&["get", "configmap/a"]).stderr.contains("NotFound"));
        }
        dev.signal(signal);
        assert_eq!(dev.wait().status.success(), signal == Signal::INT);
        eventually_eq(
            "processes and files to go",
            || (processes_in(&folder), fs::read_dir(&folder).unwrap().count()),
            (0, 0),
        );
    }
}

#[test]
fn dev_without_the_servers_says_where_to_get_them() {
    let mut dev = command("windlass");
    dev.arg("dev").arg(Plugin::built("script").file()).current_dir(temp_dir());
    run(dev.env("PATH", "").env_remove("KUBEBUILDER_ASSETS")).fails(&["etcd was not found", "KUBEBUILDER_ASSETS"]);
}
