//! `windlass why` on a real API server, and the cases that it saves.

use super::*;

/// Saves a case, asserts that it passes as saved, and returns its files' text and what `render` says of it.
#[track_caller]
fn save(api: &Api, arguments: &[&str], plugin: &str) -> (String, Output) {
    let folder = temp_dir().join("case");
    let output = api.windlass(&[&["why", "--save", &path(&folder)], arguments].concat());
    assert_hides(&output.stderr, &["ends differently"]);
    output.succeeds();
    windlass(&["test", &path(&folder), "--plugin", plugin]).succeeds();
    let [objects, settings, case, expected] =
        ["objects", "settings", "case", "expected"].map(|name| path(folder.join(format!("{name}.yaml"))));
    let rendered = windlass(&["render", plugin, &objects, "--settings", &settings, "--case", &case]);
    ([objects, settings, case, expected].map(|file| fs::read_to_string(file).unwrap()).concat(), rendered)
}

#[test]
fn it_shows_children_reads_calls_logs_and_writes_and_changes_nothing() {
    let (t, stub) = (Test::shared(), Stub::start(|_| Answer::new(200, "fine")));
    t.create(config_map("taken", json!({})));
    t.create(secret("token", json!({"key": "very-secret-value"})));
    let waiting = child(config_map("waiting", json!({}))).with(json!({"after": ["taken"]}));
    t.create(probe("p", json!({
        "logs": [{"message": "looking around", "fields": {"at": "things"}}],
        "reads": [{"kind": "Secret", "name": "token", "childPrefix": "copy"}, {"kind": "ConfigMap", "name": "missing"}],
        "calls": [{"url": format!("{}/look?key=hidden", stub.url())}, {"url": format!("{}/change", stub.url()), "method": "POST"}],
        "children": [child(config_map("taken", json!({}))), waiting],
        "noBody": true,
    })));
    let (user, plugin, ns) = (t.administrator(), built("probe"), &t.namespace);
    let why = |more: &[&str]| t.as_user(&user).windlass(&[&["why", "probes/p", "--plugin", &plugin], more].concat());
    assert_mentions(why(&[]).succeeds(), &["not permitted", "--allow-http"]);
    assert!(stub.requests().is_empty());

    let text = why(&["--allow-http", &stub.url()]).succeeds();
    assert_mentions(
        &text,
        &[
            &format!("─ ConfigMap {ns}/taken  failed: conflict"),
            &format!("  └─ ConfigMap {ns}/waiting  blocked"),
            &format!("get Secret {ns}/token  found"),
            &format!("get ConfigMap {ns}/missing  not found"),
            &format!("create ConfigMap {ns}/copy-token"),
            "/look?...  200, 4 bytes",
            "/change  not sent",
            "looking around at=things",
        ],
    );
    assert_hides(&text, &["very-secret", "dmVyeS1zZWNyZXQ", "key=hidden"]);
    assert_eq!(stub.requests().iter().map(|request| request.method.clone()).collect::<Vec<_>>(), ["GET"]);
    let data = why(&["-o", "json"]).documents().remove(0);
    assert_eq!(data["passes"][0]["reads"][1]["result"], "missing");
    assert_eq!(t.writes_by(&user.name), []);
}

#[test]
fn kinds_are_named_as_for_kubectl() {
    let (t, plugin) = (Test::shared(), built("probe"));
    let metadata = json!({"name": "web", "labels": {"test.windlass.dev/probed": "yes"}});
    t.create(json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"ports": [{"port": 80}]}}));
    t.create(probe("p", json!({})));
    let why = |names: &[&str]| {
        t.within("default").windlass(&[&["why", "--plugin", &plugin, "-n", &t.namespace], names].concat())
    };
    for names in [&["svc/web"][..], &["Service", "web"], &["services.v1./web"]] {
        assert_mentions(why(names).succeeds(), &["web-ports  would be created"]);
    }
    why(&["probe.test.windlass.dev/p"]).succeeds();
    why(&["probe.elsewhere/p"]).fails(&["no kind", "api-resources"]);
    why(&["probe/absent"]).fails(&["does not exist"]);
    why(&["probe"]).fails(&["KIND/NAME"]);
}

#[test]
fn a_saved_case_reproduces_a_refused_write_and_holds_no_secret() {
    let (t, plugin) = (Test::shared(), built("probe"));
    let stub = Stub::start(|_| Answer::new(200, "you sent very-secret-value"));
    let source = secret("token", json!({"key": "very-secret-value"}));
    t.kubectl(&["apply", "-f", &file_of(&source)]).succeeds();
    let host = t.host().plugin("probe").allow_http(&stub.url()).start();
    let invalid = deployment("web", "web:1").with(json!({"spec": {"replicas": -1}}));
    t.create(probe(
        "p",
        json!({
            "reads": [{"kind": "Secret", "name": "token", "childPrefix": "copy"}],
            "calls": [{"url": stub.url(), "required": true}],
            "children": [child(invalid), child(config_map("fine", json!({})))],
        }),
    ));
    let live = t.wait_condition_saying("Probe", "p", "Ready", "False", &["spec.replicas"]);
    host.stop();

    let arguments = ["probe/p", "--plugin", &plugin, "--allow-http", &stub.url(), "--save-http-bodies"];
    let (files, rendered) = save(&t, &arguments, &plugin);
    assert_hides(&files, &["very-secret", "dmVyeS1zZWNyZXQ"]);
    assert_mentions(&files, &["you sent replaced-1", "state: unchanged"]);
    let offline = parse_yaml(&rendered.stdout).pop().unwrap();
    assert_eq!(offline.condition("Ready"), Some(&live));
    rendered.fails(&["spec.replicas"]);
}

#[test]
fn saved_requests_hold_no_credentials_and_get_their_replies_in_turn() {
    let (t, plugin, count) = (Test::shared(), built("probe"), std::sync::atomic::AtomicU16::new(200));
    let stub = Stub::start(move |_| {
        Answer::new(count.fetch_add(1, std::sync::atomic::Ordering::Relaxed), "").header("set-cookie", "hunter2")
    });
    let url = stub.url().replace("://", "://me:hunter2@") + "/?key=hunter2";
    let call = json!({"url": url, "headers": {"Authorization": "Bearer hunter2"}});
    t.create(probe("p", json!({"calls": [call, call], "noBody": true})));
    let folder = temp_dir();
    t.windlass(&["why", "probe/p", "--plugin", &plugin, "--allow-http", &stub.url(), "--save", &path(&folder)])
        .succeeds();
    for name in ["case.yaml", "expected.yaml", "objects.yaml"] {
        assert_hides(&fs::read_to_string(folder.join(name)).unwrap(), &["hunter2"]);
    }
    windlass(&["test", &path(&folder), "--plugin", &plugin]).succeeds();
    let (objects, case) = (file_of(&probe("p", json!({"calls": [call, call]}))), path(folder.join("case.yaml")));
    let parent = windlass(&["render", &plugin, &objects, "--case", &case, "-n", &t.namespace]).documents().remove(0);
    assert_eq!(parent.items("/status/calls").iter().map(|call| &call["status"]).collect::<Vec<_>>(), [200, 201]);
}

#[test]
fn http_bodies_are_saved_only_on_request_and_then_without_their_tokens() {
    let (t, plugin) = (Test::shared(), built("probe"));
    let login = json!({"auth": {"client_token": "hvs.vault-token"}, "note": "private-note"});
    let stub = Stub::start(move |_| Answer::json(200, login.clone()).header("x-lease", "private-lease"));
    let call = json!({"url": stub.url(), "method": "POST", "sideEffectFree": true, "body": "sent-body",
                      "headers": {"x-tenant": "sent-header"}});
    t.create(probe("p", json!({"calls": [call]})));
    let arguments = ["probe/p", "--plugin", &plugin, "--allow-http", &stub.url()];
    assert_hides(&t.windlass(&[&["why"], &arguments[..]].concat()).succeeds(), &["vault-token"]);

    let files = save(&t, &arguments, &plugin).0;
    assert_hides(&files, &["vault-token", "private-"]);
    assert_mentions(&files, &["body: <any>", "x-tenant: <any>"]);
    let files = save(&t, &[&arguments[..], &["--save-http-bodies"]].concat(), &plugin).0;
    assert_hides(&files, &["vault-token"]);
    assert_mentions(&files, &["private-note", "private-lease"]);
}

#[test]
fn no_part_of_a_secret_url_is_shown_or_saved() {
    let (t, plugin, stub) = (Test::shared(), built("probe"), Stub::start(|_| Answer::new(204, "")));
    let url = format!("{}/hooks/42/private-path-1?wait=true", stub.url());
    t.create(secret("hook", json!({"url": url})));
    let calls = json!([{"url": url.replace("wait=true", "text=hi")}, {"url": url, "method": "POST"}]);
    t.create(probe("p", json!({"reads": [{"kind": "Secret", "name": "hook"}], "calls": calls})));
    for allowed in [&[][..], &["--allow-http", &stub.url()]] {
        let arguments = [&["probe/p", "--plugin", &plugin], allowed].concat();
        assert_hides(&t.windlass(&[&["why"], &arguments[..]].concat()).succeeds(), &["private-path"]);
        assert_hides(&save(&t, &arguments, &plugin).0, &["private-path"]);
    }
}

#[test]
fn a_saved_case_reproduces_a_conflict_a_trap_and_a_missing_namespace() {
    let (t, plugin) = (Test::shared(), built("script"));
    t.create(config_map("taken", json!({})));
    t.create(script("conflict", [child(config_map("taken", json!({})))]));
    t.create(script("trap", json!([])).with(json!({"spec": {"fail": "trap"}})));
    t.create(script("lost", [child(config_map("c", json!({})).with(json!({"metadata": {"namespace": "nowhere"}})))]));
    for (name, word) in [("conflict", "not owned"), ("trap", "trap"), ("lost", "\"nowhere\" not found")] {
        save(&t, &[&format!("script/{name}"), "--plugin", &plugin], &plugin).1.fails(&[word]);
    }
    let occupied = path(temp_file("notes", "mine").parent().unwrap());
    t.windlass(&["why", "script/trap", "--plugin", &plugin, "--save", &occupied]).fails(&["not empty"]);
}

#[test]
fn a_user_with_rights_in_one_namespace_can_ask_and_save_a_failed_read() {
    let (t, plugin) = (Test::shared(), built("probe"));
    let user = t.guest();
    t.grant(&user.name, &[rule("test.windlass.dev", "probes probes/status", "get patch")]);
    t.create(probe("p", json!({"reads": [{"kind": "Secret", "name": "token", "required": true}]})));
    let (files, rendered) = save(&t.as_user(&user), &["probe/p", "--plugin", &plugin], &plugin);
    assert_mentions(files, &["failedReads"]);
    rendered.fails(&["secrets \"token\" is forbidden"]);
}

#[test]
fn it_runs_the_installed_plugin_with_that_plugins_rights() {
    let t = Test::shared();
    let op = t.operator();
    op.install("script");
    t.create(script("s", [child(config_map("c", json!({})))]));
    t.wait_condition("Script", "s", "Ready", "True");
    let text = t.windlass(&["why", "script/s"]).succeeds();
    assert_mentions(
        text,
        &["from ControllerPlugin", &op.account("script"), "/c  unchanged", "Would write now\n  nothing"],
    );
    t.windlass(&["why", "cm/c"]).fails(&["is a child", "windlass why script/s"]);

    let cluster = t.within("");
    let mut role = cluster.get("ClusterRole", &op.role("script"));
    for rule in role["rules"].as_array_mut().unwrap().iter_mut().filter(|rule| rule["apiGroups"] == json!([""])) {
        rule["verbs"] = json!(["get", "list", "watch"]);
    }
    cluster.patch("ClusterRole", &op.role("script"), json!({"rules": role["rules"]}));
    let can_patch = ["auth", "can-i", "patch", "configmaps", "--as", &op.account("script")];
    eventually("the right to go", || t.kubectl(&can_patch).stdout.trim() == "no");
    t.patch("Script", "s", script("s", [child(config_map("c", json!({"a": "b"})))]));
    eventually("why to show the missing right", || {
        t.windlass(&["why", "script/s"]).succeeds().contains("cannot patch")
    });
    save(&t, &["script/s"], &built("script")).1.fails(&["forbidden", &op.account("script")]);
}
