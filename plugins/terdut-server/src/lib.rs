//! Checks that a terdut server has a credential and answers. It has no children.

#[cfg(test)]
mod tests;
mod types;

use k8s_openapi::api::core::v1::Secret;
use windlass_sdk::prelude::*;

use crate::types::{SecretKey, Settings, TerdutServer, TerdutServerStatus};

const NO_REFERENCE: &str = "spec.credentialsSecretRef is required: create an instance-scoped service account on the \
    server (POST /api/service-accounts) and refer to a Secret that holds its key";

#[derive(Default)]
struct Terdut;
plugin!(Terdut);

impl Controller for Terdut {
    type Parent = TerdutServer;
    type Settings = Settings;

    fn declare(it: &mut Declaration<Self>) {
        it.crd::<TerdutServer>().event_source("terdutserver-controller");
        it.reads::<Secret>().in_namespace_from("operatorNamespace");
    }

    fn status(&mut self, server: &TerdutServer, cx: &Context<Settings>, _: &Outcomes) -> Result<Report> {
        let checked = check(server, cx);
        let resync = Next::After(cx.settings.resync_interval);
        let wait = Next::After(cx.settings.wait_interval);
        let (status, reason, message, next) = match &checked {
            Ok(_) => (ConditionStatus::True, "Adopted", "the credential is accepted and the server answers", resync),
            Err(error) => match error.refusal() {
                Some(reason) => (ConditionStatus::False, reason, error.message(), wait),
                None => (ConditionStatus::Unknown, "CredentialsSecretUnreadable", error.message(), Next::Retry),
            },
        };
        let accepted = checked.as_ref().ok().copied();
        let source = accepted.map(|SecretKey { name, key }| format!("the credential is key {key} of Secret {name}"));
        Ok(Report::new()
            .body(TerdutServerStatus { credentials_secret_ref: accepted.cloned() })
            .condition("Bootstrapped", status, reason, source.as_deref().unwrap_or(message))
            .condition("Ready", status, reason, message)
            .with_event()
            .next(next))
    }
}

/// The accepted reference. Any error but a refusal means that the Secret could not be read.
fn check<'a>(server: &'a TerdutServer, cx: &Context<Settings>) -> Result<&'a SecretKey> {
    let Some(reference @ SecretKey { name, key }) = &server.spec.credentials_secret_ref else {
        return Err(Error::refuse("CredentialsSecretRefRequired", NO_REFERENCE));
    };
    let Some(secret) = cx.get::<Secret>(name)? else {
        let message = format!("there is no Secret {name} in namespace {}", cx.settings.operator_namespace);
        return Err(Error::refuse("CredentialsSecretNotFound", message));
    };
    if secret.data.unwrap_or_default().get(key).is_none_or(|value| value.0.is_empty()) {
        return Err(Error::refuse(
            "CredentialsSecretInvalid",
            format!("key {key} of Secret {name} is missing or empty"),
        ));
    }
    let url = format!("{}/api/version", server.spec.endpoint.trim_end_matches('/'));
    let cause = match cx.send(http::Request::get(&url).timeout(cx.settings.probe_timeout)) {
        Ok(response) if response.is_success() => return Ok(reference),
        Ok(response) => format!("HTTP status {}", response.status),
        Err(error) if *error.cause() == Cause::NotDeclared => format!("not permitted ({error})"),
        Err(error) if *error.cause() == Cause::TimedOut => format!("timeout after {}", cx.settings.probe_timeout),
        Err(error) => error.to_string(),
    };
    Err(Error::refuse("ServerUnreachable", format!("GET {url}: {cause}")))
}
