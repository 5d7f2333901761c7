//! All that decides how a resident plugin runs.

use std::sync::Arc;

use windlass_cluster::Api;
use windlass_core::{crd::controller_plugin::Policy, plugin::resident::Process};
use windlass_engine::{Host, PluginRuntime, Revision};

#[derive(Clone)]
pub struct Launch {
    pub host: Arc<Host>,
    /// Of the ControllerPlugin, or else of the plugin.
    pub name: String,
    pub api: Api,
    pub revision: Revision,
    pub policy: Arc<Policy>,
}

/// Why a resident plugin does not work.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// For a condition or a metric.
    pub reason: &'static str,
    pub message: String,
}

impl Launch {
    /// None unless it is a resident plugin.
    pub fn of(host: &Arc<Host>, name: &str, api: &Api, revision: &Revision, policy: &Arc<Policy>) -> Option<Self> {
        revision.manifest().resident.as_ref()?;
        Some(Self {
            host: host.clone(),
            name: name.into(),
            api: api.clone(),
            revision: revision.clone(),
            policy: policy.clone(),
        })
    }

    pub fn of_runtime(host: &Arc<Host>, name: &str, runtime: &PluginRuntime) -> Option<Self> {
        Self::of(host, name, &runtime.api, &runtime.revision, &runtime.policy)
    }

    pub(crate) fn process(&self) -> Process {
        let resident = self.revision.manifest().resident.as_ref().expect("a launch is of a resident plugin");
        resident.process(self.revision.settings.value())
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self.name == other.name
            && self.api.impersonated() == other.api.impersonated()
            && self.revision.plugin.digest() == other.revision.plugin.digest()
            && self.revision.settings == other.revision.settings
            && self.policy == other.policy
    }
}

impl Problem {
    pub(crate) fn new(reason: &'static str, message: impl ToString) -> Self {
        Self { reason, message: message.to_string() }
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Problem {}
