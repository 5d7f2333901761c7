//! From a pass on the live cluster to a case that repeats it offline.

use std::{fs, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use windlass_core::{
    abi::{
        error::Error as PassError,
        guest::{HttpRequest, HttpResponse},
    },
    object::{Id, Key, pointer},
};

use super::{
    case::{Case, Outcome, Report},
    folder::{Error, at},
    record::ANY,
};
use crate::{
    documents::{to_yaml, to_yaml_stream},
    pass::FinishedPass,
    secrets::StandIns,
    simulation::{Injected, Reply, ReplyError, Step, Validation, without_user},
};

/// The only headers that a case keeps by default, since any other may carry a credential.
const PUBLIC_HEADERS: [&str; 3] = ["accept", "content-type", "retry-after"];
/// Headers that say nothing about the answer.
const DULL_HEADERS: [&str; 3] = ["connection", "content-length", "date"];

pub struct SaveOptions {
    /// Gives the time and the limits.
    pub base: Step,
    /// Those of the cluster's CRDs that differ from the plugin's.
    pub crds: Vec<Value>,
    /// Whether HTTP bodies and headers are saved. The secrets that can be recognised in them are still replaced.
    pub http_bodies: bool,
}

pub struct Saved {
    pub report: Report,
    /// What failed in the live pass, with the stand-ins that the case has for secrets.
    pub live_failure: Option<String>,
}

/// Writes the case into `folder`, which must be empty or new, and runs it to record the expectation.
pub async fn save(pass: &FinishedPass, options: SaveOptions, folder: &Path) -> Result<Saved, Error> {
    fs::create_dir_all(folder).map_err(at(folder))?;
    if fs::read_dir(folder).map_err(at(folder))?.next().is_some() {
        return Err(at(folder)("this folder is not empty; name a new one for the case"));
    }
    let write = |name: &str, content: String| {
        let path = folder.join(name);
        fs::write(&path, content).map_err(at(&path))
    };
    let secrets = pass.secrets();
    let mut stand_ins = secrets.stand_ins();

    let parent = pass.parent_id();
    let others = pass.dry_run.consulted.iter().filter(|(kind, object)| Id::new(kind, &object.key) != parent);
    // The host's own entries in managedFields stay: without them every child would look edited.
    let objects = [&pass.parent].into_iter().chain(others.map(|(_, object)| object));
    let mut objects: Vec<_> = objects.map(|object| object.value_with_fields()).collect();
    stand_ins.replace_objects(&mut objects);
    objects.extend(options.crds);
    write("objects.yaml", to_yaml_stream(&objects))?;

    let mut settings = pass.spec.revision.settings.value().clone();
    stand_ins.replace(&mut settings);
    write("settings.yaml", to_yaml(&settings))?;

    let mut step = json!(step(pass, options.base, options.http_bodies, &mut stand_ins));
    pointer::drop_nulls(&mut step);
    write("case.yaml", to_yaml(&step))?;

    let case = Case { folder: folder.to_owned() };
    let edit = |record: &mut Value| hide_requests(record, options.http_bodies);
    let mut report = case.run_and_edit(&pass.spec.revision.plugin, true, &edit).await?;
    // What comes from a cluster is no typo of the user's.
    if let Outcome::Typos(_) = report.outcome {
        step["validate"] = json!(Validation::Warn);
        write("case.yaml", to_yaml(&step))?;
        report = case.run_and_edit(&pass.spec.revision.plugin, true, &edit).await?;
    }
    Ok(Saved { report, live_failure: pass.failure().map(|failure| stand_ins.replace_text(&failure)) })
}

fn step(pass: &FinishedPass, base: Step, http_bodies: bool, stand_ins: &mut StandIns) -> Step {
    let mut failed_reads = Vec::new();
    for (kind, key, error) in &pass.dry_run.unreadable {
        let verb = if key.is_some() { "get" } else { "list" };
        add_rule(&mut failed_reads, &kind.kind, key.as_ref(), verb, replaced(error, stand_ins));
    }
    let mut failed_writes = Vec::new();
    for (id, verb, error) in &pass.dry_run.refused {
        add_rule(&mut failed_writes, &id.kind, Some(&id.key), verb, replaced(error, stand_ins));
    }
    for rule in failed_reads.iter_mut().chain(&mut failed_writes) {
        rule.name = rule.name.as_deref().map(|name| stand_ins.replace_text(name));
    }
    let replies = pass.dry_run.calls.iter().map(|(request, answer)| reply(request, answer, http_bodies, stand_ins));
    let manifest = pass.spec.revision.manifest();
    Step {
        description: Some(format!("{} as plugin {} {} found it.", pass.parent_id(), manifest.name, manifest.version)),
        only: Some(vec![pass.parent_id().to_string()]),
        http: some_unless_empty(replies.collect()),
        failed_reads: some_unless_empty(failed_reads),
        failed_writes: some_unless_empty(failed_writes),
        ..base
    }
}

/// A plugin may make a credential of what is not secret by itself, as when it signs a request.
fn hide_requests(record: &mut Value, http_bodies: bool) {
    let passes = record.as_object_mut().into_iter().flat_map(|passes| passes.values_mut());
    for request in passes.filter_map(|pass| pass.get_mut("http")?.as_array_mut()).flatten() {
        if request["url"].as_str().is_some_and(|url| url.contains('?') || without_user(url) != url) {
            request["url"] = ANY.into();
        }
        for (name, value) in request.get_mut("headers").and_then(Value::as_object_mut).into_iter().flatten() {
            if !PUBLIC_HEADERS.contains(&name.as_str()) {
                *value = ANY.into();
            }
        }
        if !http_bodies && let Some(body) = request.get_mut("body") {
            *body = ANY.into();
        }
    }
}

fn some_unless_empty<T>(items: Vec<T>) -> Option<Vec<T>> {
    (!items.is_empty()).then_some(items)
}

fn replaced(error: &PassError, stand_ins: &mut StandIns) -> PassError {
    PassError::new(error.cause.clone(), stand_ins.replace_text(&error.message))
}

fn add_rule(rules: &mut Vec<Injected>, kind: &str, key: Option<&Key>, verb: &str, error: PassError) {
    let rule = Injected {
        kind: kind.to_owned(),
        namespace: key.and_then(Key::namespace).map(str::to_owned),
        name: key.map(|key| key.name().to_owned()),
        verb: Some(verb.to_owned()),
        cause: error.cause,
        message: error.message,
    };
    if !rules.contains(&rule) {
        rules.push(rule);
    }
}

fn reply(
    request: &HttpRequest,
    answer: &Result<HttpResponse, PassError>,
    with_body: bool,
    stand_ins: &mut StandIns,
) -> Reply {
    let url = without_user(&stand_ins.replace_text(&request.url));
    let url = url.split_once('?').map_or(url.clone(), |(start, _)| format!("{start}?*"));
    let mut reply = Reply { method: Some(request.method.clone()), url, ..Reply::default() };
    let response = match answer {
        Ok(response) => response,
        Err(error) => {
            let PassError { cause, message } = replaced(error, stand_ins);
            return Reply { error: Some(ReplyError { cause, message }), ..reply };
        }
    };
    reply.status = Some(response.status);
    for (name, value) in &response.headers {
        if PUBLIC_HEADERS.contains(&name.as_str()) || (with_body && !DULL_HEADERS.contains(&name.as_str())) {
            reply.headers.get_or_insert_default().insert(name.clone(), stand_ins.replace_text(value));
        }
    }
    if with_body && !response.body.is_empty() {
        match str::from_utf8(&response.body) {
            Ok(text) => reply.body = Some(stand_ins.replace_text(text).into()),
            Err(_) => {
                // Bytes cannot be edited without knowing their format, so those that hold a secret are left out.
                let encoded = BASE64_STANDARD.encode(&response.body);
                reply.body_base64 = (stand_ins.replace_text(&encoded) == encoded).then_some(encoded);
            }
        }
    }
    reply
}
