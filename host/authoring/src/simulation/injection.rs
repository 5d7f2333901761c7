//! Gives a pass the HTTP replies and the failures that the steps of a case ask for.

use std::collections::{BTreeMap, HashMap};

use windlass_core::{
    abi::{
        error::{Cause, Error},
        guest::{HttpRequest, HttpResponse},
    },
    object::{Id, Key, write::ApiError},
};

use super::step::{Injected, Reply, Step, without_user};

#[derive(Default)]
pub(super) struct Injection {
    replies: Vec<Reply>,
    failed_reads: Vec<Injected>,
    failed_writes: Vec<Injected>,
    not_installed: Vec<String>,
    /// How often each reply has been the first to match in this pass.
    turns: HashMap<usize, usize>,
    /// The description of each rule of any step so far, and whether it has ever matched.
    matched: BTreeMap<String, bool>,
    /// Whether the last reply asks for a crash.
    pub crashes: bool,
}

impl Injection {
    /// A list that the step leaves out stays as it was.
    pub fn take_step(&mut self, step: &Step) {
        fn update<T: Clone>(list: &mut Vec<T>, new: &Option<Vec<T>>) {
            if let Some(new) = new {
                list.clone_from(new);
            }
        }
        update(&mut self.replies, &step.http);
        update(&mut self.failed_reads, &step.failed_reads);
        update(&mut self.failed_writes, &step.failed_writes);
        update(&mut self.not_installed, &step.not_installed);
        let replies = self.replies.iter().map(describe_reply);
        let reads = self.failed_reads.iter().map(|rule| describe("failedReads", rule));
        let writes = self.failed_writes.iter().map(|rule| describe("failedWrites", rule));
        for rule in replies.chain(reads).chain(writes) {
            self.matched.entry(rule).or_default();
        }
    }

    pub fn begin_pass(&mut self) {
        self.turns.clear();
    }

    pub fn unmatched_rules(&self) -> Vec<String> {
        let unmatched = self.matched.iter().filter(|(_, matched)| !**matched);
        unmatched.map(|(rule, _)| format!("{rule} matched no request")).collect()
    }

    pub fn answer(&mut self, request: &HttpRequest) -> Result<HttpResponse, Error> {
        let Some((index, first)) = self.replies.iter().enumerate().find(|(_, reply)| answers(reply, request)) else {
            let url = without_user(&request.url);
            let url = url.split('?').next().unwrap_or_default();
            let message =
                format!("{} {url}: nothing is sent offline; give a reply under `http` in case.yaml", request.method);
            return Err(Error::new(Cause::Unavailable, message));
        };
        self.matched.insert(describe_reply(first), true);
        let turn = *self.turns.entry(index).and_modify(|count| *count += 1).or_insert(1);
        let alike = |(_, reply): &(usize, &Reply)| reply.method == first.method && reply.url == first.url;
        let chosen = self.replies.iter().enumerate().filter(alike).take(turn).last().map_or(index, |(at, _)| at);
        let reply = &mut self.replies[chosen];
        self.crashes = reply.crash.take() == Some(true);
        if let Some(error) = &reply.error {
            return Err(Error::new(error.cause.clone(), &error.message));
        }
        Ok(HttpResponse {
            status: reply.status.unwrap_or(200),
            headers: reply.headers.iter().flatten().map(|(name, value)| (name.to_lowercase(), value.clone())).collect(),
            body: reply.body().unwrap_or_default(),
        })
    }

    /// The key is none for a list.
    pub fn read_error(&mut self, kind: &str, key: Option<&Key>) -> Option<Error> {
        let error = self.error(if key.is_some() { "get" } else { "list" }, kind, key)?;
        // The pass names the object of a failed get, but leaves it to the cluster to name the kind of a failed list.
        let is_unnamed = key.is_none() && !error.message.starts_with("cannot list");
        Some(if is_unnamed { error.about(format!("cannot list {kind}")) } else { error })
    }

    pub fn write_error(&mut self, id: &Id, verb: &str) -> Option<ApiError> {
        let error = self.error(verb, &id.kind, Some(&id.key))?;
        let code = match error.cause {
            Cause::Forbidden => Some(403),
            Cause::NotInstalled => Some(404),
            Cause::Conflict => Some(409),
            Cause::TooLarge => Some(413),
            Cause::Invalid => Some(422),
            // As a disruption budget answers.
            Cause::Unavailable if verb == "evict" => Some(429),
            _ => None,
        };
        Some(ApiError { code, ..error.into() })
    }

    fn error(&mut self, verb: &str, kind: &str, key: Option<&Key>) -> Option<Error> {
        if self.not_installed.iter().any(|missing| missing == kind) {
            return Some(Error::new(Cause::NotInstalled, "the kind is not installed; apply its CRD"));
        }
        let (field, rules) = match verb {
            "get" | "list" => ("failedReads", &self.failed_reads),
            _ => ("failedWrites", &self.failed_writes),
        };
        let fits = |wanted: &Option<String>, actual: Option<&str>| wanted.is_none() || wanted.as_deref() == actual;
        let rule = rules.iter().find(|rule| {
            rule.kind == kind
                && fits(&rule.verb, Some(verb))
                && fits(&rule.name, key.map(Key::name))
                && key.is_none_or(|key| fits(&rule.namespace, key.namespace()))
        })?;
        self.matched.insert(describe(field, rule), true);
        Some(Error::new(rule.cause.clone(), &rule.message))
    }
}

fn answers(reply: &Reply, request: &HttpRequest) -> bool {
    let wanted = without_user(&reply.url);
    let url = without_user(&request.url);
    reply.method.as_ref().is_none_or(|method| method.eq_ignore_ascii_case(&request.method))
        && wanted.strip_suffix('*').map_or(wanted == url, |start| url.starts_with(start))
}

fn describe_reply(reply: &Reply) -> String {
    format!("http: the reply to {} {}", reply.method.as_deref().unwrap_or("any method on"), without_user(&reply.url))
}

fn describe(field: &str, rule: &Injected) -> String {
    let selectors = [("verb", &rule.verb), ("namespace", &rule.namespace), ("name", &rule.name)];
    let given = selectors.iter().filter_map(|(name, value)| Some(format!(", {name}: {}", value.as_ref()?)));
    format!("{field}: the rule {{kind: {}{}}}", rule.kind, given.collect::<String>())
}
