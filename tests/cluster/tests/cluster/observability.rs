//! Metrics, logs and traces, as the tools that read them see them.

use std::{collections::BTreeSet, fs::File};

use windlass_cluster_tests::*;

fn reconcile(t: &Test, name: &str) {
    t.create(script(name, [child(config_map(name, json!({})))]));
    t.wait_condition("Script", name, "Ready", "True");
}

#[test]
fn promtool_accepts_the_scrape_and_the_manual_names_each_metric() {
    let t = Test::shared();
    let op = t.operator_with(|host| host.args(&["--leader-elect"]));
    op.install("script");
    reconcile(&t, "web");
    op.wait_running("script", &op.upgrade(&Plugin::built("script").versioned("2.0.0")));
    eventually("a pass to be counted", || op.host.metric("controller_runtime_reconcile_total", &["success"]) > 0.0);

    let classic = op.host.metrics();
    run(command("promtool").args(["check", "metrics"]).stdin(File::open(temp_file("metrics", &classic)).unwrap()))
        .succeeds();
    assert_mentions(
        &classic,
        &["windlass_plugin_ready{controllerplugin=\"script\"} 1", "windlass_plugin_stalled{controllerplugin="],
    );
    let value = |name| op.host.metric(name, &[]);
    let now = jiff::Timestamp::now().as_second() as f64;
    assert!((now - 3600.0..now + 2.0).contains(&value("process_start_time_seconds")));
    assert!((1e6..1e10).contains(&value("process_resident_memory_bytes")));
    assert!(value("process_virtual_memory_bytes") > value("process_resident_memory_bytes"));
    assert!((3.0..value("process_max_fds")).contains(&value("process_open_fds")));
    assert!((2.0..1000.0).contains(&value("process_threads")) && value("process_cpu_seconds_total") > 0.0);
    let manual = std::fs::read_to_string(repo("docs/observability.md")).unwrap();
    for name in classic.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        assert!(manual.contains(&format!("`{name}`")), "docs/observability.md lacks {name}");
    }

    op.edit("script", json!({"suspend": true}));
    eventually("a suspended plugin to leave the alerts", || !op.host.metrics().contains("windlass_plugin_ready{"));
}

#[test]
fn every_line_is_json_and_those_of_a_pass_name_it() {
    let t = Test::shared();
    let host = t.host().plugin("script").args(&["--log-level", "warn"]).start();
    t.create(script("web", json!([])).with(json!({"spec": {"fail": "error"}})));
    let lines = eventually("two passes to be logged", || {
        let lines = host.logged(&["pass_id"]).into_iter().filter_map(|line| serde_json::from_str::<Value>(&line).ok());
        let lines: Vec<_> = lines.collect();
        (lines.iter().map(|line| line.text("/pass_id")).collect::<BTreeSet<_>>().len() > 1).then_some(lines)
    });
    for line in lines {
        let fields = ["/plugin", "/controller", "/namespace", "/name"].map(|field| line.text(field));
        assert_eq!(fields, ["script", "script", &t.namespace, "web"]);
    }
    host.stop();
    for line in host.log().lines() {
        let line: Value = serde_json::from_str(line).expect(line);
        line.text("/time").parse::<jiff::Timestamp>().unwrap();
        assert!(["warn", "error"].contains(&line.text("/level")) && !line.text("/message").is_empty(), "{line}");
    }
}

#[test]
fn a_span_for_each_pass_reaches_the_collector_by_the_time_the_host_exits() {
    let t = Test::shared();
    let collector = Stub::start(|_| Answer::new(200, ""));
    let host = t
        .host()
        .plugin("script")
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url())
        .env("OTEL_EXPORTER_OTLP_HEADERS", "x-tenant=platform")
        .env("OTEL_BSP_SCHEDULE_DELAY", "3600000")
        .start();
    reconcile(&t, "first-parent");
    reconcile(&t, "second-parent");
    host.settle();
    let passes = host.metric("controller_runtime_reconcile_total", &[]) as usize;
    host.stop();

    let mut sent = String::new();
    for request in collector.requests() {
        assert_eq!((request.path.as_str(), request.header("x-tenant")), ("/v1/traces", Some("platform")));
        assert_eq!(request.header("content-type"), Some("application/x-protobuf"));
        sent += &String::from_utf8_lossy(&request.body);
    }
    assert_mentions(&sent, &["service.name", "windlass", "pass_id", &t.namespace, "first-parent", "second-parent"]);
    // A span's name is field 5 of its message, and these four bytes long.
    assert_eq!(sent.matches("\x2a\x04pass").count(), passes);
}

#[test]
fn a_collector_that_refuses_spans_is_reported_and_stops_no_pass() {
    let t = Test::shared();
    let collector = Stub::start(|_| Answer::new(404, ""));
    let host = t.host().plugin("script").env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url()).start();
    reconcile(&t, "one");
    host.wait_log(&["spans are dropped"]);
    reconcile(&t, "two");
    host.stop();
}

#[test]
fn a_bad_setting_for_logs_traces_or_ports_stops_the_start() {
    let t = Test::shared();
    let start = |host: HostBuilder| host.plugin("script").spawn().wait_exit();
    start(t.host().args(&["--log-level", "loud"])).fails(&["--log-level", "loud"]);
    start(t.host().args(&["--metrics-bind-address", "8080"])).fails(&["--metrics-bind-address", "HOST:PORT"]);
    let collector = Stub::start(|_| Answer::new(200, ""));
    let host = t.host().env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url());
    start(host.env("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")).fails(&["http/protobuf"]);
}
