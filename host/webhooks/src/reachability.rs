//! Whether the API server's requests reach a revision's hooks, and whether those can answer all that it asks.

use std::time::SystemTime;

use serde_json::Value;
use windlass_cluster::crd_kind;
use windlass_core::{
    object::Kind,
    plugin::manifest::{HookType, Manifest},
    webhook::{configuration, versions::Versions},
};

use crate::{
    bundle::Bundle,
    endpoint::Endpoint,
    seen::{Known, Seen},
};

const APPLY: &str = "apply what `windlass install` prints for this revision";

#[derive(Clone, Debug, PartialEq)]
pub enum Problem {
    /// A person has to act.
    Lasting(String),
    /// It usually ends within seconds.
    Passing(String),
}

impl Problem {
    pub fn message(self) -> String {
        let (Self::Lasting(message) | Self::Passing(message)) = self;
        message
    }
}

fn find<'a>(all: &'a [Seen], kind: &Kind, name: &str) -> Result<&'a Seen, Problem> {
    match all.iter().find(|seen| seen.kind == *kind && seen.key.name() == name && seen.has_answered()) {
        Some(Seen { error: Some(error), .. }) => Err(Problem::Lasting(format!("{error}; {APPLY}"))),
        Some(seen) => Ok(seen),
        None => Err(Problem::Passing(format!("the {} {name} has not been read yet", kind.kind))),
    }
}

impl Endpoint {
    /// Why the API server would ask for a conversion that this revision lacks, if it would.
    pub fn missing_conversion(&self, manifest: &Manifest) -> Option<Problem> {
        let seen = self.seen.borrow().clone();
        let is_unknown = |seen: &Seen| seen.kind == crd_kind() && seen.known == Known::Nothing;
        if seen.is_empty() || seen.iter().any(is_unknown) {
            return Some(Problem::Passing("its CRDs and webhook configurations have not been read yet".into()));
        }
        self.converted_crds().iter().map(Versions).find_map(|live| {
            let own = manifest.converted_crds().map(Versions).find(|own| own.crd_name() == live.crd_name());
            let needed = live.in_use();
            (needed.len() > 1 && !needed.iter().all(|version| own.is_some_and(|own| own.has(version)))).then(|| {
                Problem::Lasting(format!(
                    "the CRD {} serves or stores {}, and this revision cannot convert between them all; once the \
                     objects have been migrated, {APPLY}",
                    live.crd_name(),
                    needed.join(" and ")
                ))
            })
        })
    }

    /// None if the API server can call each hook of this revision. `namespaces` are those that it covers.
    pub fn problem(&self, manifest: &Manifest, namespaces: &[String]) -> Option<Problem> {
        self.check(manifest, namespaces).err()
    }

    fn check(&self, manifest: &Manifest, namespaces: &[String]) -> Result<(), Problem> {
        self.webhooks.listen().map_err(Problem::Lasting)?;
        if let Some(error) = &self.webhooks.tls.read().error {
            return Err(Problem::Lasting(error.clone()));
        }
        let all = self.seen.borrow().clone();
        for type_ in HookType::ALL {
            let missing = |live: &Value| configuration::missing_webhooks(live, &self.name, manifest, type_, namespaces);
            if missing(&Value::Null).is_empty() {
                continue;
            }
            let seen = find(&all, &configuration::kind(type_), &self.name)?;
            if let Some(hook) = missing(seen.object().unwrap_or(&Value::Null)).first() {
                let (kind, name) = (&seen.kind.kind, &self.name);
                return Err(Problem::Lasting(format!("no {kind} {name} sends the hook {hook} its writes; {APPLY}")));
            }
            self.check_trust(seen)?;
        }
        for own in manifest.converted_crds().map(Versions) {
            let name = own.crd_name();
            let seen = find(&all, &crd_kind(), name)?;
            let Some(live) = seen.object().map(Versions) else { continue };
            if !live.has(own.storage()) {
                return Err(Problem::Lasting(format!("the CRD {name} has no version {}; {APPLY}", own.storage())));
            }
            if live.in_use().len() > 1 && live.0["spec"]["conversion"]["strategy"] != "Webhook" {
                return Err(Problem::Lasting(format!("the CRD {name} has no conversion webhook; {APPLY}")));
            }
            self.check_trust(seen)?;
        }
        Ok(())
    }

    fn check_trust(&self, seen: &Seen) -> Result<(), Problem> {
        if let Some(error) = self.write_error.lock().clone() {
            return Err(Problem::Lasting(error));
        }
        let tls = self.webhooks.tls.read();
        let Some(serving) = &tls.serving else {
            return Err(Problem::Passing("the webhooks have no certificate yet".into()));
        };
        if serving.has_expired_by(SystemTime::now()) {
            return Err(Problem::Passing("the webhooks' certificate has expired; renew it".into()));
        }
        for client in seen.clients(&self.name) {
            if let Some(host) = client.host().filter(|host| !serving.covers(host)) {
                return Err(Problem::Passing(format!("the webhooks' certificate does not cover {host}")));
            }
            if !Bundle::parse(&client.0["caBundle"]).contains(&serving.authorities) {
                return Err(Problem::Passing(format!("the {} {} lacks the host's CA", seen.kind.kind, seen.key)));
            }
        }
        Ok(())
    }
}
