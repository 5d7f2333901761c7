//! What a model must satisfy. The hook refuses a write for any of it, and a pass reports a spec that cannot work.

use k8s_openapi::api::core::v1::Namespace;
use windlass_sdk::prelude::*;

use crate::types::*;

const MANAGED: &str = "nebari.dev/managed";

/// Each field that keeps the model from working, with what is wrong.
pub fn problems(model: &PassthroughModel) -> Vec<(String, String)> {
    let PassthroughModelSpec { provider, access, models, .. } = &model.spec;
    let mut problems = Vec::new();
    let mut add = |field: &str, message: &str| problems.push((field.into(), message.into()));
    if !access.public && access.groups.is_empty() {
        add("spec.access", "must be public or name a group");
    }
    let hostname = &provider.hostname;
    if hostname.is_empty() {
        add("spec.provider.hostname", "must not be blank");
    } else if hostname.contains(|c: char| c == '/' || c == ':' || c.is_whitespace()) {
        add("spec.provider.hostname", &format!("{hostname:?} must have no slash, colon or white space"));
    }
    if provider.credential_secret_name.trim().is_empty() {
        add("spec.provider.credentialSecretName", "must not be blank");
    }
    if !models.catch_all && models.declared.is_empty() {
        add("spec.models", "must set catchAll or declare a model");
    }
    for (index, _) in models.declared.iter().enumerate().filter(|(_, id)| id.trim().is_empty()) {
        add(&format!("spec.models.declared[{index}]"), "must not be blank");
    }
    if model.name_any().len() > 63 {
        add("metadata.name", "is used as a label value, so it may have at most 63 characters");
    }
    problems
}

pub fn validate(model: &PassthroughModel, review: &Review<PassthroughModel>, cx: &Context<Settings>) -> Result {
    if let Some(problem) = tenancy_problem(&model.namespace().unwrap_or_default(), cx)? {
        review.refuse("metadata.namespace", problem);
    }
    for (field, message) in problems(model) {
        review.refuse(field, message);
    }
    let Switches { external, internal } = &model.spec.endpoints;
    if external.enabled == Some(false) && internal.enabled == Some(false) {
        review.refuse("spec.endpoints", "must leave at least one endpoint on");
    }
    // Live, because an LLMModel made a moment ago may not be in a cache yet.
    match cx.query_kind(&LLM_MODEL).live().metadata_only().get(&model.name_any()) {
        Ok(Some(_)) => review.refuse("metadata.name", "an LLMModel has this name, and the two would share a key store"),
        Err(error) if *error.cause() != Cause::NotInstalled => return Err(error),
        _ => {}
    }
    Ok(())
}

fn tenancy_problem(namespace: &str, cx: &Context<Settings>) -> Result<Option<String>> {
    let wanted = &cx.settings.operator_namespace;
    if wanted.is_empty() {
        return Ok(None);
    }
    if namespace != wanted {
        return Ok(Some(format!("must be {wanted}, the operator's namespace")));
    }
    let found = cx.query::<Namespace>().live().get(namespace)?;
    let is_managed = found.is_some_and(|found| found.labels().get(MANAGED).is_some_and(|value| value == "true"));
    Ok((!is_managed).then(|| format!("{namespace} lacks the label {MANAGED}=true")))
}
