//! From a pass on the live cluster to a case that repeats it offline.

use std::{collections::BTreeMap, fs, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use windlass_core::{
    abi::{
        error::Error as PassFailure,
        guest::{HttpRequest, HttpResponse},
    },
    object::{Id, Key, pointer},
};

use super::{Case, Error, Report, at, record::ANY};
use crate::{
    documents::{to_yaml, to_yaml_stream},
    pass::FinishedPass,
    secrets::SecretValues,
    simulation::{Injected, Reply, Step, without_user},
};

/// Headers that say nothing about the answer.
const DULL_HEADERS: [&str; 3] = ["connection", "content-length", "date"];

/// Writes the case into `folder`, which must be empty or new, and runs it to record the expectation. `base` gives the
/// time and the limits, and `crds` those of the cluster that differ from the plugin's.
pub async fn save(pass: &FinishedPass, base: Step, crds: Vec<Value>, folder: &Path) -> Result<Report, Error> {
    fs::create_dir_all(folder).map_err(at(folder))?;
    if fs::read_dir(folder).map_err(at(folder))?.next().is_some() {
        return Err(at(folder)("this folder is not empty; name a new one for the case"));
    }
    let (secrets, dry_run, parent) = (pass.secrets(), &pass.dry_run, pass.parent_id());
    let others = dry_run.consulted.iter().filter(|(kind, object)| Id::new(kind, &object.key) != parent);
    // The host's own entries in managedFields stay: without them every child would look edited.
    let objects = [&pass.parent].into_iter().chain(others.map(|(_, object)| object));
    let mut objects: Vec<_> = objects.map(|object| object.value_with_fields()).collect();
    objects.iter_mut().for_each(|object| secrets.replace(object));
    objects.extend(crds);

    let mut failed_reads = Vec::new();
    for (kind, key, failure) in &dry_run.unreadable {
        let rule = injected(&kind.kind, key.as_ref(), if key.is_some() { "get" } else { "list" }, failure);
        failed_reads.extend(Some(rule).filter(|rule| !failed_reads.contains(rule)));
    }
    let mut failed_writes = Vec::new();
    for (id, verb, failure) in &dry_run.refused {
        let rule = injected(&id.kind, Some(&id.key), verb, failure);
        failed_writes.extend(Some(rule).filter(|rule| !failed_writes.contains(rule)));
    }
    let manifest = pass.spec.revision.manifest();
    let mut step = json!(Step {
        description: Some(format!("{parent} as plugin {} {} found it.", manifest.name, manifest.version)),
        only: Some(vec![parent.to_string()]),
        http: some_unless_empty(
            dry_run.calls.iter().map(|(request, answer)| reply(request, answer, &secrets)).collect()
        ),
        failed_reads: some_unless_empty(failed_reads),
        failed_writes: some_unless_empty(failed_writes),
        ..base
    });
    pointer::drop_nulls(&mut step);
    let mut settings = pass.spec.revision.settings.value().clone();
    secrets.replace(&mut step);
    secrets.replace(&mut settings);

    let files = [("objects", to_yaml_stream(&objects)), ("settings", to_yaml(&settings)), ("case", to_yaml(&step))];
    for (stem, content) in files {
        let path = folder.join(format!("{stem}.yaml"));
        fs::write(&path, content).map_err(at(&path))?;
    }
    Case { folder: folder.to_owned() }.run_and_edit(&pass.spec.revision.plugin, true, hide_credentials).await
}

fn holds_credentials(header: &str) -> bool {
    ["auth", "cookie", "token", "key", "secret"].iter().any(|word| header.to_lowercase().contains(word))
}

/// A request's credentials need not come from a Secret, or be spelt as they are there.
fn hide_credentials(record: &mut Value) {
    let passes = record.as_object_mut().into_iter().flat_map(|passes| passes.values_mut());
    for request in passes.filter_map(|pass| pass.get_mut("http")?.as_array_mut()).flatten() {
        if request["url"].as_str().is_some_and(|url| url.contains('?') || without_user(url) != url) {
            request["url"] = ANY.into();
        }
        let headers = request.get_mut("headers").and_then(Value::as_object_mut).into_iter().flatten();
        headers.filter(|(name, _)| holds_credentials(name)).for_each(|(_, value)| *value = ANY.into());
    }
}

fn some_unless_empty<T>(items: Vec<T>) -> Option<Vec<T>> {
    (!items.is_empty()).then_some(items)
}

fn injected(kind: &str, key: Option<&Key>, verb: &str, failure: &PassFailure) -> Injected {
    Injected {
        kind: kind.to_owned(),
        namespace: key.and_then(Key::namespace).map(str::to_owned),
        name: key.map(|key| key.name().to_owned()),
        verb: Some(verb.to_owned()),
        cause: failure.cause.clone(),
        message: failure.message.clone(),
    }
}

fn reply(request: &HttpRequest, answer: &Result<HttpResponse, PassFailure>, secrets: &SecretValues) -> Reply {
    let url = without_user(&request.url);
    let url = url.split_once('?').map_or(url.clone(), |(start, _)| format!("{start}?*"));
    let reply = Reply { method: Some(request.method.clone()), url, ..Reply::default() };
    let response = match answer {
        Ok(response) => response,
        Err(failure) => return Reply { error: Some(failure.clone()), ..reply },
    };
    let headers =
        response.headers.iter().filter(|(name, _)| !DULL_HEADERS.contains(&name.as_str()) && !holds_credentials(name));
    let text = str::from_utf8(&response.body).ok();
    // Bytes cannot be edited without knowing their format, so those that hold a Secret's value are left out.
    let (lossy, encoded) = (String::from_utf8_lossy(&response.body), BASE64_STANDARD.encode(&response.body));
    let harmless = secrets.mask_text(&lossy) == lossy;
    Reply {
        status: Some(response.status),
        headers: Some(headers.cloned().collect::<BTreeMap<_, _>>()).filter(|headers| !headers.is_empty()),
        body: text.filter(|text| !text.is_empty()).map(Value::from),
        body_base64: (text.is_none() && harmless).then_some(encoded),
        ..reply
    }
}
