//! Keeps a plugin's Role and RoleBinding in a namespace for as long as a parent there has the plugin's finalizer.
//!
//! Deleting a namespace deletes its Roles together with its parents, which would leave the plugin without the right to
//! clean up. RBAC honours a Role until it has gone, so a finalizer on it keeps that right.

use std::{
    collections::{BTreeSet, HashMap},
    time::{Duration, Instant},
};

use tokio::sync::Mutex;
use windlass_cluster::Api;
use windlass_core::{
    crd::controller_plugin::FINALIZER,
    object::{Key, Kind, write::ApiError},
};

use crate::finalizers::edit_finalizers;

/// How soon a Role that was deleted on its own, to revoke the rights, is let go.
const CHECK_INTERVAL: Duration = Duration::from_secs(10);
/// For roles that do not include the right to patch themselves.
const FORBIDDEN_INTERVAL: Duration = Duration::from_secs(60);
/// Covers the time between protecting the roles and the cache showing the parent's finalizer.
const LINGER: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, PartialEq)]
enum Protection {
    Off,
    /// The roles outlast a deletion only if their namespace is being deleted.
    WithNamespace,
    /// For a namespace that has left the scope, whose roles a GitOps tool prunes.
    Always,
}

struct Namespace {
    wanted: Protection,
    is_protected: bool,
    needed_at: Option<Instant>,
    check_at: Instant,
}

pub struct RoleGuard {
    /// The name of the Roles and RoleBindings.
    name: String,
    namespaces: Mutex<HashMap<String, Namespace>>,
}

fn namespace_kind() -> Kind {
    Kind::new("v1", "Namespace", "namespaces", false)
}

/// False if that cannot be told. A namespace that has gone has no objects, though listing them is forbidden.
pub async fn namespace_is_gone(api: &Api, namespace: &str) -> bool {
    matches!(api.get(&namespace_kind(), &Key::new("", namespace)).await, Ok(None))
}

/// As `namespace_is_gone`, and also while it is being deleted, when its Roles go and no new one can be made.
pub async fn namespace_is_deleted(api: &Api, namespace: &str) -> bool {
    let live = api.get(&namespace_kind(), &Key::new("", namespace)).await;
    live.is_ok_and(|live| live.is_none_or(|live| live.object.terminating))
}

/// Returns whether a Role or RoleBinding has the finalizer afterwards.
async fn set_protection(api: &Api, name: &str, namespace: &str, protection: Protection) -> Result<bool, ApiError> {
    let mut is_protected = false;
    for (kind, plural) in [("Role", "roles"), ("RoleBinding", "rolebindings")] {
        let kind = Kind::new("rbac.authorization.k8s.io/v1", kind, plural, true);
        let Some(live) = api.get(&kind, &Key::new(namespace, name)).await? else { continue };
        let keep = match protection {
            Protection::WithNamespace if live.object.terminating => {
                api.get(&namespace_kind(), &Key::new("", namespace)).await?.is_some_and(|it| it.object.terminating)
            }
            protection => protection != Protection::Off,
        };
        let written = edit_finalizers(api, &kind, live.object, |object, names| {
            if !keep {
                names.retain(|name| name != FINALIZER);
            } else if !object.terminating && !names.iter().any(|name| name == FINALIZER) {
                names.push(FINALIZER.into());
            }
        });
        is_protected |= written.await?.is_some() && keep;
    }
    Ok(is_protected)
}

pub async fn unprotect(api: &Api, name: &str, namespace: &str) -> Result<(), ApiError> {
    set_protection(api, name, namespace, Protection::Off).await.map(drop)
}

impl RoleGuard {
    pub fn new(name: String) -> Self {
        Self { name, namespaces: Mutex::default() }
    }

    /// Call it before a parent in this namespace gets a finalizer.
    pub(crate) async fn protect(&self, api: &Api, namespace: &str) {
        self.update(api, namespace, Protection::WithNamespace).await;
    }

    /// `needed` are the namespaces in which a parent has a finalizer, and `current` those of the spec. `known` are the
    /// namespaces whose parents have been listed.
    pub async fn sync(&self, api: &Api, known: &BTreeSet<String>, current: &[String], needed: &BTreeSet<String>) {
        for namespace in known {
            let protection = match (needed.contains(namespace), current.contains(namespace)) {
                (false, _) => Protection::Off,
                (true, true) => Protection::WithNamespace,
                (true, false) => Protection::Always,
            };
            self.update(api, namespace, protection).await;
        }
    }

    pub async fn is_protecting(&self, namespace: &str) -> bool {
        self.namespaces.lock().await.get(namespace).is_some_and(|it| it.is_protected)
    }

    /// Lets the roles in these namespaces go. Roles that the plugin may not patch fail only if they are known to be protected.
    pub async fn release(&self, api: &Api, namespaces: &[String]) -> Result<(), ApiError> {
        for namespace in namespaces {
            match unprotect(api, &self.name, namespace).await {
                Err(error) if !error.is(403) || self.is_protecting(namespace).await => return Err(error),
                _ => _ = self.namespaces.lock().await.remove(namespace),
            }
        }
        Ok(())
    }

    async fn update(&self, api: &Api, namespace: &str, wanted: Protection) {
        let mut namespaces = self.namespaces.lock().await;
        let now = Instant::now();
        let unknown = || Namespace { wanted, is_protected: false, needed_at: None, check_at: now };
        let known = namespaces.entry(namespace.to_owned()).or_insert_with(unknown);
        if wanted != Protection::Off {
            known.needed_at = Some(now);
        } else if known.needed_at.is_some_and(|at| at.elapsed() < LINGER) {
            return;
        }
        if known.wanted == wanted && now < known.check_at {
            return;
        }
        let result = set_protection(api, &self.name, namespace, wanted).await;
        known.wanted = wanted;
        known.check_at = match &result {
            Ok(_) if wanted == Protection::Off => now + Duration::from_secs(24 * 3600),
            Ok(_) => now + CHECK_INTERVAL,
            Err(error) if error.is(403) => now + FORBIDDEN_INTERVAL,
            Err(_) => now,
        };
        match result {
            Ok(is_protected) => known.is_protected = is_protected,
            Err(error) => tracing::debug!(%error, namespace, "cannot update the finalizer of the plugin's roles"),
        }
    }
}
