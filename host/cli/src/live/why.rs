//! `windlass why`: everything about one pass, with Secrets masked.

use std::{collections::HashMap, fmt::Write, time::Duration};

use serde::Serialize;
use serde_json::Value;
use windlass_authoring::pass::FinishedPass;
use windlass_core::{
    abi::guest::{HttpRequest, Level},
    object::Object,
    plugin::manifest::Manifest,
    text::some_of,
};
use windlass_engine::preview::{Asked, Read};
use windlass_resident::rehearsal::{self, Rehearsal};

use super::{
    condition::explain,
    diff::{self, ObjectChange},
    rehearsed,
};
use crate::style::{BAD, BOLD, DIM, GOOD, NOTICE, Tree, printable};

/// A longer chain of `after` goes on at the top level.
const TREE_DEPTH: usize = 12;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    parent: String,
    plugin: String,
    version: String,
    controller: String,
    /// Where the plugin comes from, and as whom it ran.
    source: String,
    notes: Vec<String>,
    /// As stored on the parent.
    conditions: Vec<Value>,
    children: Vec<ChildState>,
    reads: Vec<Exchange>,
    http: Vec<Exchange>,
    /// As stored on the parent.
    journal: Vec<String>,
    /// What a real pass would do outside the cluster.
    outside: Vec<String>,
    writes: Vec<ObjectChange>,
    logs: Vec<Log>,
    errors: Vec<String>,
    next: String,
}

#[derive(Serialize)]
struct ChildState {
    key: String,
    object: String,
    state: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    /// What the child says of itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    health: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    after: Vec<String>,
}

#[derive(PartialEq, Serialize)]
struct Exchange {
    request: String,
    result: Ending,
    answer: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Ending {
    Answered,
    Missing,
    NotSent,
    Failed,
}

#[derive(Serialize)]
struct Log {
    level: Level,
    message: String,
}

impl Explanation {
    pub fn new(pass: &FinishedPass, source: String, mut notes: Vec<String>) -> Self {
        let secrets = pass.secrets();
        let dry_run = &pass.dry_run;
        let mask = |text: &str| secrets.mask_text(text);
        if pass.parent.meta().is_paused() {
            notes.push("the parent is paused, so no pass runs; remove its annotation windlass.dev/paused".into());
        } else if pass.parent.terminating {
            let finalizers = pass.parent.meta().finalizers.join(", ");
            notes.push(format!("the parent is being deleted, and waits for these finalizers: {finalizers}"));
        }
        if dry_run.inconclusive {
            notes.push("an HTTP request with side effects was not sent, so a real pass may go further".into());
        }
        let mut conditions = pass.parent.field("status")["conditions"].as_array().cloned().unwrap_or_default();
        conditions.iter_mut().for_each(|condition| secrets.mask(condition));
        let children = pass.children().into_iter().map(|child| ChildState {
            key: mask(&child.outcome.key),
            state: child.outcome.state.name(),
            message: child.message().map(mask),
            health: child.object.and_then(|object| health(&object.field("status"))).as_deref().map(mask),
            after: child.after.iter().map(|key| mask(key)).collect(),
            object: mask(&child.name),
        });
        let masked = |it: Exchange| Exchange { request: mask(&it.request), answer: mask(&it.answer), ..it };
        let mut reads = Vec::new();
        for read in dry_run.reads.iter().map(describe_read).map(masked) {
            if !reads.contains(&read) {
                reads.push(read);
            }
        }
        reads.extend(dry_run.tokens.iter().map(|(account, audience, refusal)| {
            let request = format!("token of ServiceAccount {account} for {audience}");
            masked(match refusal {
                Some(error) => Exchange { request, result: Ending::Failed, answer: error.message.clone() },
                None => Exchange { request, result: Ending::Answered, answer: "given".into() },
            })
        }));
        let http = dry_run.calls.iter().map(|(request, answer)| {
            let (result, answer) = match answer {
                _ if request.has_side_effects() => (Ending::NotSent, "not sent, since it has side effects".into()),
                Ok(response) => (Ending::Answered, format!("{}, {} bytes", response.status, response.body.len())),
                Err(failure) => (Ending::Failed, failure.message.clone()),
            };
            masked(Exchange { request: describe_request(request), result, answer })
        });
        let logs = dry_run.logs.iter().map(|line| {
            let fields = line.fields.iter().map(|(name, value)| format!(" {name}={value}"));
            Log { level: line.level, message: mask(&fields.fold(line.message.clone(), |text, field| text + &field)) }
        });
        let manifest = pass.spec.revision.manifest();
        Self {
            parent: pass.parent_id().to_string(),
            plugin: manifest.name.clone(),
            version: manifest.version.clone(),
            controller: pass.spec.controller().name.clone(),
            source,
            notes,
            conditions,
            children: children.collect(),
            reads,
            http: http.collect(),
            journal: pass.journal(&pass.parent).iter().map(|(key, state)| mask(&format!("{key}: {state}"))).collect(),
            outside: dry_run.outside.iter().map(|effect| mask(&effect.to_string())).collect(),
            writes: diff::changes(pass, &secrets),
            logs: logs.collect(),
            errors: pass.errors().iter().map(|error| mask(error)).collect(),
            next: pass.next().unwrap_or_else(|| "when something changes".to_owned()),
        }
    }

    /// A resident plugin has no plan, so its reads and its writes are all that there is to show.
    pub fn of_rehearsal(
        rehearsal: &Rehearsal,
        pass: &rehearsal::Pass,
        parent: &Object,
        manifest: &Manifest,
        source: String,
        notes: Vec<String>,
    ) -> Self {
        let secrets = rehearsed::secrets(rehearsal, pass);
        let describe = |rehearsal::Read { request, found }: &rehearsal::Read| {
            let (result, answer) = match found {
                Err(why) => (Ending::Failed, secrets.mask_text(why)),
                Ok(0) if request.starts_with("list") => (Ending::Missing, "none".into()),
                Ok(0) => (Ending::Missing, "not found".into()),
                Ok(1) if !request.starts_with("list") => (Ending::Answered, "found".into()),
                Ok(count) => (Ending::Answered, format!("{count} found")),
            };
            Exchange { request: secrets.mask_text(request), result, answer }
        };
        let mut conditions = parent.field("status")["conditions"].clone();
        secrets.mask(&mut conditions);
        let next = match (&pass.error, pass.requeue) {
            (Some(_), _) | (_, Some(Duration::ZERO)) => "after a backoff".into(),
            (_, Some(wait)) => format!("in {}, or at a change", humantime::format_duration(wait)),
            (None, None) => "when something that it watches changes".into(),
        };
        Self {
            journal: Vec::new(),
            outside: Vec::new(),
            parent: pass.subject().to_string(),
            plugin: manifest.name.clone(),
            version: manifest.version.clone(),
            controller: pass.controller.clone(),
            source,
            notes,
            conditions: serde_json::from_value(conditions).unwrap_or_default(),
            children: Vec::new(),
            reads: pass.reads.iter().map(describe).collect(),
            http: Vec::new(),
            writes: rehearsed::changes(pass, &secrets),
            logs: Vec::new(),
            errors: rehearsed::failure(pass, &secrets).into_iter().collect(),
            next,
        }
    }

    pub fn render(&self) -> String {
        let origin =
            format!("plugin {} {}, controller {}, {}", self.plugin, self.version, self.controller, self.source);
        let mut text = format!("{}{DIM}{}{DIM:#}\n", self.tree(), printable(&origin));
        let mut section = |title: &str, lines: Vec<String>| {
            if !lines.is_empty() {
                let _ = writeln!(text, "\n{BOLD}{title}{BOLD:#}\n  {}", lines.join("\n  "));
            }
        };
        section("Notes", self.notes.iter().map(|note| format!("{NOTICE}{}{NOTICE:#}", printable(note))).collect());
        let errors = self.errors.iter().flat_map(|error| error.lines());
        section("Errors", errors.map(|line| format!("{BAD}{}{BAD:#}", printable(line))).collect());
        section("Conditions", self.conditions.iter().map(|it| printable(&describe_condition(it))).collect());
        section("Journal", self.journal.iter().map(|entry| printable(entry)).collect());
        section("Reads", self.reads.iter().map(Exchange::render).collect());
        section("HTTP", self.http.iter().map(Exchange::render).collect());
        let log = |log: &Log| format!("{:5} {}", format!("{:?}", log.level).to_uppercase(), printable(&log.message));
        section("Logs", self.logs.iter().map(log).collect());
        let writes = if self.writes.is_empty() { "nothing".to_owned() } else { diff::render(&self.writes, "") };
        section("Would write now", writes.lines().map(str::to_owned).collect());
        section("Would do outside the cluster", self.outside.iter().map(|effect| printable(effect)).collect());
        section("Next pass", vec![self.next.clone()]);
        text
    }

    /// A child hangs below the first one that it waits for.
    fn tree(&self) -> Tree {
        let index: HashMap<_, _> = self.children.iter().enumerate().rev().map(|(at, child)| (&child.key, at)).collect();
        let above = |at: &usize| index.get(self.children[*at].after.first()?).copied();
        let mut below = HashMap::<_, Vec<_>>::new();
        for at in 0..self.children.len() {
            let too_deep = std::iter::successors(Some(at), above).nth(TREE_DEPTH).is_some();
            let parent = if too_deep { None } else { above(&at) };
            below.entry(parent).or_default().push(at);
        }
        Tree { label: format!("{BOLD}{}{BOLD:#}", printable(&self.parent)), branches: self.branches(None, &below) }
    }

    fn branches(&self, from: Option<usize>, below: &HashMap<Option<usize>, Vec<usize>>) -> Vec<Tree> {
        let branch = |&at: &usize| Tree { label: self.children[at].render(), branches: self.branches(Some(at), below) };
        below.get(&from).into_iter().flatten().map(branch).collect()
    }
}

impl ChildState {
    fn render(&self) -> String {
        let (style, state) = match self.state {
            "failed" => (BAD, "failed"),
            "unchanged" => (GOOD, "unchanged"),
            "created" => (NOTICE, "would be created"),
            "updated" => (NOTICE, "would be updated"),
            "deleted" => (NOTICE, "would be deleted"),
            "blocked" => (NOTICE, "blocked"),
            other => (DIM, other),
        };
        let message = self.message.as_ref().map(|message| format!(": {}", printable(message))).unwrap_or_default();
        let health = self.health.as_ref().map(|health| format!("  ({})", printable(health))).unwrap_or_default();
        format!("{}  {style}{state}{style:#}{message}{health}", printable(&self.object))
    }
}

impl Exchange {
    fn render(&self) -> String {
        let style = match self.result {
            Ending::Answered => DIM,
            Ending::Missing | Ending::NotSent => NOTICE,
            Ending::Failed => BAD,
        };
        format!("{}  {style}{}{style:#}", printable(&self.request), printable(&self.answer))
    }
}

fn describe_condition(condition: &Value) -> String {
    let text = |field| condition[field].as_str().unwrap_or_default();
    format!("{}={} {}", text("type"), text("status"), explain(condition)).trim_end().to_owned()
}

fn health(status: &Value) -> Option<String> {
    let is_summary = |condition: &&Value| matches!(condition["type"].as_str(), Some("Ready" | "Available"));
    match status["conditions"].as_array().into_iter().flatten().find(is_summary) {
        Some(condition) if condition["status"] == "True" => condition["type"].as_str().map(str::to_owned),
        Some(condition) => Some(describe_condition(condition)),
        None => status["phase"].as_str().map(str::to_owned),
    }
}

/// A URL's user and query often hold credentials, from wherever the plugin took them.
fn describe_request(request: &HttpRequest) -> String {
    let Ok(url) = url::Url::parse(&request.url) else { return format!("{} (not a URL)", request.method) };
    let query = if url.query().is_some() { "?..." } else { "" };
    format!("{} {}{}{query}", request.method, url.origin().ascii_serialization(), url.path())
}

fn describe_read(Read { kind, asked, answer }: &Read) -> Exchange {
    let request = match asked {
        Asked::Get(key) => format!("get {} {key}", kind.kind),
        Asked::List { namespace, selector } => {
            let place = namespace.as_ref().map(|namespace| format!(" in {namespace}")).unwrap_or_default();
            let labels = if selector.is_empty() { String::new() } else { format!(" with {selector}") };
            format!("list {}{place}{labels}", kind.kind)
        }
    };
    let (result, answer) = match (answer, asked) {
        (Err(failure), _) => (Ending::Failed, failure.message.clone()),
        (Ok(found), Asked::Get(_)) if found.is_empty() => (Ending::Missing, "not found".to_owned()),
        (Ok(found), _) if found.is_empty() => (Ending::Missing, "none".to_owned()),
        (Ok(_), Asked::Get(_)) => (Ending::Answered, "found".to_owned()),
        (Ok(found), _) => {
            let names: Vec<_> = found.iter().map(|object| object.key.name().to_owned()).collect();
            (Ending::Answered, some_of(&names, 8))
        }
    };
    Exchange { request, result, answer }
}
