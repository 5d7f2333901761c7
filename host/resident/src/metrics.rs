//! A program's metrics, as part of the host's. The host writes the text, so no program can spoil a scrape.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Write,
    sync::atomic::Ordering::SeqCst,
};

use serde::Deserialize;
use windlass_core::plugin::limits::MIB;

use crate::resident::Shared;

/// Of one program's answer.
const METRICS_BYTES: usize = 8 * MIB;
/// The host counts these itself.
const HOSTS_OWN: [&str; 6] =
    ["windlass_", "leader_election_", "rest_client_", "controller_runtime_webhook_", "certwatcher_", "process_"];

#[derive(Deserialize)]
pub(crate) struct Family {
    name: String,
    #[serde(rename = "type")]
    type_: String,
    help: String,
    /// Each is the suffix of the name, the value, and then names and values of labels in turn.
    samples: Option<Vec<Vec<String>>>,
}

pub(crate) fn families(shared: &Shared) -> Vec<Family> {
    let state = shared.state.borrow();
    let answer = Some(&state.metrics[..]).filter(|answer| answer.len() <= METRICS_BYTES).unwrap_or_default();
    let mut all: Vec<Family> = serde_json::from_slice(answer).unwrap_or_default();
    all.retain(|family| !HOSTS_OWN.iter().any(|prefix| family.name.starts_with(prefix)));
    let mut add = |name: &str, type_: &str, help: &str, samples| {
        all.push(Family { name: name.into(), type_: type_.into(), help: help.into(), samples: Some(samples) });
    };
    let one = |value: u64| vec![vec![String::new(), value.to_string()]];
    // The counter starts at zero, so that a rate is there before the first failure.
    let mut failures = state.failures.clone();
    failures.entry("Panic").or_default();
    let by_reason =
        failures.iter().map(|(reason, n)| vec![String::new(), n.to_string(), "reason".into(), reason.to_string()]);
    let memory = state.instance.as_ref().map_or(0, |instance| instance.ledger.used() as u64);
    add(
        "windlass_program_restarts_total",
        "counter",
        "Restarts of a resident plugin after a failure",
        by_reason.collect(),
    );
    add("windlass_program_memory_bytes", "gauge", "What counts against a resident plugin's memory limit", one(memory));
    add("windlass_writes_sent_total", "counter", "Writes sent to the API server", one(shared.counts.sent.load(SeqCst)));
    add(
        "windlass_writes_skipped_total",
        "counter",
        "Writes that would change nothing",
        one(shared.counts.skipped.load(SeqCst)),
    );
    all
}

fn is_name(name: &str) -> bool {
    let fits = |c: char| c.is_ascii_alphanumeric() || c == '_';
    !name.is_empty()
        && !name.starts_with(|c: char| c.is_ascii_digit())
        && !name.starts_with("__")
        && name.chars().all(fits)
}

fn escaped(text: &str) -> String {
    text.replace('\\', r"\\").replace('\n', r"\n")
}

fn line(family: &str, plugin: &str, sample: &[String]) -> Option<String> {
    let [suffix, value, labels @ ..] = sample else { return None };
    let value = match value.parse::<f64>().ok()? {
        f64::INFINITY => "+Inf".into(),
        f64::NEG_INFINITY => "-Inf".into(),
        value => value.to_string(),
    };
    let mut line = format!("{family}{suffix}{{plugin=\"{plugin}\"");
    let mut seen = BTreeSet::new();
    for [name, value] in labels.as_chunks().0 {
        let name = if name == "plugin" { "exported_plugin" } else { name };
        (is_name(name) && seen.insert(name)).then_some(())?;
        write!(line, ",{name}=\"{}\"", escaped(value).replace('"', "\\\"")).ok()?;
    }
    matches!(suffix.as_str(), "" | "_bucket" | "_sum" | "_count").then(|| format!("{line}}} {value}\n"))
}

/// A family stands once in a scrape, so samples join the host's family of the same name. One of another type is left out.
pub(crate) fn merge<'a>(own: String, plugins: impl Iterator<Item = (&'a str, Vec<Family>)>) -> String {
    let mut added = BTreeMap::<String, (String, String, String)>::new();
    for (plugin, families) in plugins {
        for Family { name, type_, help, samples } in families {
            if is_name(&name) && ["counter", "gauge", "untyped", "summary", "histogram"].contains(&type_.as_str()) {
                let (known, _, lines) = added.entry(name.clone()).or_insert((type_.clone(), help, String::new()));
                let samples = samples.iter().flatten().filter(|_| *known == type_);
                lines.extend(samples.filter_map(|sample| line(&name, plugin, sample)));
            }
        }
    }
    if added.is_empty() {
        return own;
    }
    let mut text = String::with_capacity(own.len());
    for line in own.split_inclusive('\n') {
        text += line;
        if let Some((name, own_type)) = line.strip_prefix("# TYPE ").and_then(|it| it.trim_end().split_once(' ')) {
            text.extend(added.remove(name).filter(|(type_, ..)| type_ == own_type).map(|(.., lines)| lines));
        }
    }
    for (name, (type_, help, lines)) in added {
        _ = write!(text, "# HELP {name} {}\n# TYPE {name} {type_}\n{lines}", escaped(&help));
    }
    text
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_programs_text_stays_within_its_own_labels() {
        let family = |name, type_, samples| json!({"name": name, "type": type_, "help": "a\nb 1", "samples": samples});
        let families = json!([
            family("shared_total", "counter", json!([["", "2", "plugin", "x\"} 9\n"]])),
            family("clash", "counter", json!([["", "1"]])),
            family("new", "gauge", json!([["", "+Inf"], ["", "1 2"], ["", "1", "a b", "c"], ["{", "1"]])),
            family("bad name", "gauge", json!([["", "1"]])),
        ]);
        let own = "# TYPE shared_total counter\nshared_total 1\n# TYPE clash gauge\nclash 1\n";
        let merged = merge(own.into(), [("p", serde_json::from_value(families).unwrap())].into_iter());
        let expected = "# TYPE shared_total counter\nshared_total{plugin=\"p\",exported_plugin=\"x\\\"} 9\\n\"} 2\n\
            shared_total 1\n# TYPE clash gauge\nclash 1\n# HELP new a\\nb 1\n# TYPE new gauge\nnew{plugin=\"p\"} +Inf\n";
        assert_eq!(merged, expected);
    }
}
