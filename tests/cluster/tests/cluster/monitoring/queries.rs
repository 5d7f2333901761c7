//! Every query of the alerts and of the dashboard, against a Prometheus that scrapes real hosts.

use std::{collections::BTreeSet, fs};

use super::{promql::uses, *};

const ALERTS: &str = "deploy/helm/windlass/files/alerts.yaml";
const DASHBOARD: &str = "deploy/helm/windlass/files/dashboard.json";

/// Gives every metric a series on the leader or on the standby, which it returns.
fn scenario(t: &Test, op: &Operator) -> Host {
    op.install(crate::go::plain());
    op.install(crate::webhooks::guard());
    let digest = op.install("script");
    op.edit("script", json!({"settings": {"empty": true}}));
    op.wait_swapped("script", &digest);
    t.create(script("web", [child(deployment("web", "web"))]));
    t.wait_condition("Script", "web", "Ready", "True");
    op.edit("script", json!({"settings": null, "rollout": {"progressDeadline": "1h"}}));
    op.wait_behind("script", &["RollingOut"]);
    t.create(failing("failing"));
    eventually("a hook to be called", || {
        t.apply(config_map("hooked", json!({"at": jiff::Timestamp::now().to_string()})));
        op.host.metric("controller_runtime_webhook_requests_total", &[]) > 0.0
    });
    op.another_host().args(&["--leader-elect"]).spawn()
}

struct Query {
    /// The alert or the panel.
    source: String,
    text: String,
    /// The labels that its legend or its annotations show.
    shown: Vec<String>,
    is_alert: bool,
}

/// The names that follow `opening`.
fn names_after(opening: &str, text: &str) -> Vec<String> {
    let name = |rest: &str| rest.chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
    text.split(opening).skip(1).map(name).collect()
}

fn rules() -> Vec<Value> {
    read_yaml(ALERTS)[0].items("/groups").iter().flat_map(|group| group.items("/rules")).cloned().collect()
}

fn dashboard() -> Value {
    serde_json::from_str(&fs::read_to_string(repo(DASHBOARD)).unwrap()).unwrap()
}

fn panels(parent: &Value) -> Vec<&Value> {
    parent.items("/panels").iter().flat_map(|panel| [panel].into_iter().chain(panels(panel))).collect()
}

/// As Grafana sends it when it has just opened the dashboard.
fn expand(query: &str, dashboard: &Value) -> String {
    let variables = dashboard.items("/templating/list").iter().filter(|variable| variable["type"] == "query");
    let set = |query: String, it: &Value| query.replace(&format!("${}", it.text("/name")), it.text("/allValue"));
    let expanded = variables.fold(query.replace("$__rate_interval", "5m"), set);
    assert!(!expanded.contains('$'), "{query} has a variable that the dashboard lacks");
    expanded
}

fn queries() -> Vec<Query> {
    let mut all = Vec::new();
    for rule in rules() {
        let shown = names_after("$labels.", &rule["annotations"].to_string());
        all.push(Query { source: rule.text("/alert").into(), text: rule.text("/expr").into(), shown, is_alert: true });
    }
    let dashboard = dashboard();
    let mut add = |source: &str, query: &str, shown| {
        all.push(Query { source: source.into(), text: expand(query, &dashboard), shown, is_alert: false });
    };
    for panel in panels(&dashboard) {
        for target in panel.items("/targets") {
            add(panel.text("/title"), target.text("/expr"), names_after("{{", target.text("/legendFormat")));
        }
    }
    for variable in dashboard.items("/templating/list").iter().filter(|variable| variable["type"] == "query") {
        let arguments = variable.text("/query").strip_prefix("label_values(").and_then(|it| it.strip_suffix(')'));
        let (selector, label) = arguments.unwrap().rsplit_once(", ").unwrap();
        add(variable.text("/name"), &format!("count by ({label}) ({selector})"), Vec::new());
    }
    all
}

struct Prometheus {
    url: String,
    client: reqwest::blocking::Client,
    _process: Process,
}

impl Prometheus {
    /// With the labels that the chart's ServiceMonitor gives each Pod.
    fn scraping(hosts: &[(&str, &Host)]) -> Self {
        let target = |(pod, host): &(&str, &Host)| json!({"targets": [host.metrics_url().replace("http://", "")], "labels": {"namespace": "ops", "pod": pod}});
        let targets = Vec::from_iter(hosts.iter().map(target));
        let job = json!({"job_name": "windlass", "scrape_interval": "2s", "static_configs": targets});
        let config = temp_file("prometheus.yaml", json!({"scrape_configs": [job]}).to_string());
        let address = format!("127.0.0.1:{}", free_port().unwrap());
        let process = Process::spawn(
            command("prometheus")
                .arg(format!("--config.file={}", config.display()))
                .arg(format!("--storage.tsdb.path={}", temp_dir().display()))
                .arg(format!("--web.listen-address={address}")),
        );
        process.wait_log(&["Server is ready"]);
        let client = reqwest::blocking::Client::builder().tls_certs_only([]).no_proxy().build().unwrap();
        Self { url: format!("http://{address}/api/v1/query"), client, _process: process }
    }

    /// The labels of each series of the result.
    fn ask(&self, query: &str) -> Result<Vec<Value>, String> {
        let answer: Value = self.client.get(&self.url).query(&[("query", query)]).send().unwrap().json().unwrap();
        match answer["error"].as_str() {
            Some(error) => Err(error.into()),
            None => Ok(answer.items("/data/result").iter().map(|series| series["metric"].clone()).collect()),
        }
    }

    /// Each metric of the query must have every label that the query selects it by or groups by.
    fn check(&self, query: &Query) -> Result<(), String> {
        let uses = uses(&query.text);
        if let Some(label) = query.shown.iter().find(|label| !uses.grouping.contains(*label)) {
            return Err(format!("it shows the label {label}, which its query does not keep"));
        }
        for selector in &uses.selectors {
            let metric = &selector.metric;
            let series = self.ask(metric)?;
            if series.is_empty() {
                return Err(format!("no host has the metric {metric}"));
            }
            let grouping = uses.grouping.iter().map(|label| (label.clone(), None));
            for (label, value) in selector.labels.iter().cloned().chain(grouping) {
                let fits = |found: &str| value.as_deref().is_none_or(|value| value == found);
                if !series.iter().any(|labels| labels[&label].as_str().is_some_and(fits)) {
                    return Err(format!("{metric} has no label {label} {}", value.unwrap_or_default()));
                }
            }
        }
        let is_empty = self.ask(&query.text)?.is_empty();
        if is_empty && !query.is_alert { Err("it draws nothing".into()) } else { Ok(()) }
    }
}

#[test]
fn each_metric_and_label_of_a_query_is_in_a_real_scrape_and_each_panel_draws_something() {
    let t = Test::shared();
    let op = t.operator_with(|host| host.args(&["--leader-elect"]));
    let standby = scenario(&t, &op);
    let prometheus = Prometheus::scraping(&[("leader", &op.host), ("standby", &standby)]);
    let queries = queries();
    eventually("every query to fit the metrics", || {
        let fault = |query: &Query| Some(format!("{}: {}", query.source, prometheus.check(query).err()?));
        let faults = Vec::from_iter(queries.iter().filter_map(fault));
        if faults.is_empty() { Ok(()) } else { Err(faults.join("\n")) }
    });

    for (text, shown, words) in [
        ("windlass_troubled_parent", None, "no host has"),
        ("sum by (plugin) (windlass_troubled_parents)", None, "no label plugin"),
        ("windlass_troubled_parents{reason=~\".*\"}", None, "no label reason"),
        ("windlass_troubled_parents{state=\"failed\"}", None, "no label state failed"),
        ("sum(windlass_troubled_parents)", Some("state"), "does not keep"),
        ("windlass_troubled_parents / windlass_plugin_ready", None, "draws nothing"),
    ] {
        let shown = Vec::from_iter(shown.map(String::from));
        let mistaken = Query { source: String::new(), text: text.into(), shown, is_alert: false };
        eventually(&format!("{text} to be refused with {words:?}"), || match prometheus.check(&mistaken) {
            Err(fault) if fault.contains(words) => Ok(()),
            other => Err(format!("{other:?}")),
        });
    }

    let manual = fs::read_to_string(repo("docs/observability.md")).unwrap();
    for name in names_after("# TYPE windlass_", &(op.host.metrics() + &standby.metrics())) {
        assert!(manual.contains(&format!("`windlass_{name}`")), "docs/observability.md lacks windlass_{name}");
    }
}

#[test]
fn promtool_parses_every_query() {
    let check = |queries: Vec<String>| {
        let rule = |(index, query)| json!({"record": format!("query{index}"), "expr": query});
        let rules = Vec::from_iter(queries.into_iter().enumerate().map(rule));
        let file = temp_file("rules.yaml", json!({"groups": [{"name": "all", "rules": rules}]}).to_string());
        run(command("promtool").args(["check", "rules"]).arg(file))
    };
    let all = Vec::from_iter(queries().into_iter().map(|query| query.text));
    let count = format!("{} rules found", all.len());
    assert_mentions(check(all).succeeds(), &[&count]);
    check(vec!["rate(up)".into()]).fails(&["range vector"]);
}

#[test]
fn every_query_keeps_to_the_hosts_job_and_every_panel_to_the_chosen_source() {
    // The chart narrows the rules to its namespace by this matcher, and other controllers have metrics of these names.
    let ours = ("job".to_owned(), Some("windlass".to_owned()));
    for query in queries() {
        let selectors = uses(&query.text).selectors;
        assert!(!selectors.is_empty() && selectors.iter().all(|it| it.labels.contains(&ours)), "{}", query.source);
    }
    let dashboard = dashboard();
    assert_eq!(dashboard["templating"]["list"][0]["name"], "datasource");
    let panels = panels(&dashboard);
    assert_eq!(BTreeSet::from_iter(panels.iter().map(|panel| panel["id"].as_u64().unwrap())).len(), panels.len());
    for panel in panels.into_iter().filter(|panel| panel["type"] != "row") {
        assert_eq!(panel["datasource"]["uid"], "${datasource}", "{}", panel["title"]);
        assert!(!panel.items("/targets").is_empty(), "{}", panel["title"]);
    }
}

#[test]
fn every_alert_names_a_command_and_is_in_the_manual_and_in_a_rule_test() {
    let [manual, tests] =
        ["docs/observability.md", "tests/deploy/alerts.yaml"].map(|file| fs::read_to_string(repo(file)).unwrap());
    for rule in rules() {
        let name = rule.text("/alert");
        let mut spans = rule.text("/annotations/description").split('`').skip(1).step_by(2);
        assert!(spans.any(|span| span.starts_with("windlass ") || span.starts_with("kubectl ")), "{name} names none");
        let row = format!("| `{name}` | {} |", rule.text("/labels/severity"));
        assert!(manual.contains(&row), "the manual lacks {row}");
        assert!(tests.contains(&format!("alertname=\"{name}\"")), "no rule test fires {name}");
    }
}
