//! A revision's identity, and whether it has what it needs.

use std::{collections::BTreeMap, sync::Arc};

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use windlass_cluster::Api;
use windlass_core::{
    abi::error::Cause,
    crd::controller_plugin::Spec,
    plugin::{
        rbac::{self, Permission},
        settings::Settings,
    },
    text::some_of,
};
use windlass_engine::{
    PluginRuntime, Revision,
    safeguards::{Safeguards, roles::namespace_is_deleted},
};
use windlass_sandbox::Plugin;

use crate::{context::Context, reason::Reason};

const REVIEWS_AT_ONCE: usize = 8;

pub(crate) fn with_settings(plugin: Plugin, settings: &Value) -> Result<Revision, Reason> {
    let settings =
        Settings::check(plugin.manifest(), settings.clone()).map_err(|error| Reason::new("InvalidSettings", error))?;
    Ok(Revision { plugin, settings })
}

impl Context {
    pub(crate) fn identity(&self, name: &str, spec: &Spec) -> Result<Api, Reason> {
        let user = spec.user(&self.namespace, name);
        if user == self.own_user {
            let message =
                format!("{user} is the host's own ServiceAccount; set serviceAccountName to one for this plugin alone");
            return Err(Reason::new("InvalidSpec", message));
        }
        self.host.api.impersonating(&user).map_err(|error| Reason::new("InvalidSpec", error))
    }

    /// Opens the caches of `revision` under `spec`.
    pub(crate) fn open(
        &self,
        name: &str,
        spec: &Spec,
        revision: Revision,
        safeguards: &Arc<Safeguards>,
    ) -> Result<PluginRuntime, Reason> {
        let policy = spec.policy().map_err(|error| Reason::new("InvalidSpec", error))?;
        PluginRuntime::prepare(&self.host, self.identity(name, spec)?, revision, policy, Some(safeguards.clone()))
            .map_err(|error| Reason::new("InvalidSpec", error))
    }
}

pub(crate) async fn check_rights(api: &Api, revision: &Revision, namespaces: &[String]) -> Result<(), Reason> {
    let needed = rbac::needed(revision.manifest(), &revision.settings, namespaces);
    let reviews =
        needed.into_iter().map(|right| async move { api.may(&right).await.map(|allowed| (!allowed).then_some(right)) });
    let answers: Result<Vec<Option<Permission>>, _> =
        stream::iter(reviews.collect::<Vec<_>>()).buffered(REVIEWS_AT_ONCE).try_collect().await;
    let user = api.impersonated().unwrap_or_default();
    let answers = answers
        .map_err(|error| Reason::new("CannotCheckRights", format!("cannot check the rights of {user}: {error}")))?;
    let mut verbs = BTreeMap::<Permission, Vec<&str>>::new();
    for right in answers.into_iter().flatten() {
        verbs.entry(Permission { verb: "", ..right.clone() }).or_default().push(right.verb);
    }
    for namespace in namespaces {
        let is_there = |on: &Permission| on.namespace.as_ref() == Some(namespace);
        if verbs.keys().any(is_there) && namespace_is_deleted(api, namespace).await {
            verbs.retain(|on, _| !is_there(on));
        }
    }
    if verbs.is_empty() {
        return Ok(());
    }
    let missing: Vec<_> = verbs.iter().map(|(on, verbs)| format!("{}{on}", verbs.join(", "))).collect();
    let message =
        format!("{user} may not: {}. Run `windlass install --apply` for this revision", some_of(&missing, 30));
    Err(Reason::new("MissingRights", message))
}

pub(crate) async fn check_kinds(runtime: &PluginRuntime) -> Result<(), Reason> {
    runtime.check_parent_kinds().await.map_err(|error| match error.cause {
        Cause::NotInstalled => Reason::new("CRDNotInstalled", error),
        Cause::Invalid => Reason::new("CRDUnusable", error),
        _ => Reason::new("CannotCheckCRDs", error),
    })
}
