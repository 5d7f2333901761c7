//! All controllers of one plugin, ready to run.

use std::sync::{Arc, atomic::Ordering};

use windlass_cluster::Api;
use windlass_core::{
    abi::error::Error,
    crd::controller_plugin::{ActiveController, Policy},
};

use super::{
    informers::{Duty, Informers, Setup},
    lineup::{Lineup, Split},
    parents::FinalizerCensus,
};
use crate::{
    host::Host,
    http::Http,
    revision::{ControllerSpec, Revision},
    safeguards::Safeguards,
};

/// A revision with its identity, its policy and its informers, ready to be previewed or run.
#[derive(Clone)]
pub struct PluginRuntime {
    pub revision: Revision,
    pub policy: Arc<Policy>,
    pub api: Api,
    pub controllers: Vec<Arc<Informers>>,
    setup: Setup,
    /// During a rollout. The next revision is missing if it does not load, and its parents then get no pass.
    stage: Option<(Arc<Split>, Option<Box<PluginRuntime>>)>,
}

impl PluginRuntime {
    /// Starts to fill the caches, and does not wait for them.
    pub fn prepare(
        host: &Arc<Host>,
        api: Api,
        revision: Revision,
        policy: Policy,
        safeguards: Option<Arc<Safeguards>>,
    ) -> Result<Self, Error> {
        let http = Arc::new(Http::new(&policy)?);
        if let Some(safeguards) = &safeguards {
            safeguards.gate.enter_scope(&policy.scope());
        }
        let setup = Setup {
            host: host.clone(),
            api,
            http,
            policy: policy.into(),
            duty: Duty::Reconcile,
            safeguards,
            withdrawn: None,
        };
        Ok(Self::open(setup, revision))
    }

    /// The same revision for another duty, in these namespaces.
    pub fn with_duty(&self, duty: Duty, namespaces: Vec<String>) -> Self {
        let policy = Arc::new(Policy { namespaces, ..Policy::clone(&self.policy) });
        let next = |next: &Self| next.with_duty(duty.clone(), policy.namespaces.clone()).into();
        let stage = self.stage.as_ref().map(|(split, runtime)| (split.clone(), runtime.as_deref().map(next)));
        Self { stage, ..Self::open(Setup { policy, duty, ..self.setup.clone() }, self.revision.clone()) }
    }

    /// Leaves the parents of `split` to `next`.
    pub fn beside(self, next: Option<Self>, split: Arc<Split>) -> Self {
        Self { stage: Some((split, next.map(Box::new))), ..self }
    }

    /// The same revision for parents that come back from `withdrawn`, which may have left children of other kinds.
    pub fn cleaning_up_after(&self, withdrawn: Option<Revision>) -> Self {
        Self::open(Setup { withdrawn, ..self.setup.clone() }, self.revision.clone())
    }

    pub fn next(&self) -> Option<&Self> {
        self.stage.as_ref()?.1.as_deref()
    }

    pub fn split(&self) -> Option<&Arc<Split>> {
        self.stage.as_ref().map(|(split, _)| split)
    }

    pub(super) fn lineups(&self) -> Vec<Lineup> {
        match self.split() {
            Some(split) => Lineup::pair(&self.controllers, self.next().map(|next| next.controllers.as_slice()), split),
            None => self.controllers.iter().map(Lineup::alone).collect(),
        }
    }

    /// Of the next revision too.
    fn all_controllers(&self) -> impl Iterator<Item = &Arc<Informers>> {
        self.controllers.iter().chain(self.next().into_iter().flat_map(|next| &next.controllers))
    }

    fn open(setup: Setup, revision: Revision) -> Self {
        let controllers = revision
            .controller_specs(&setup.policy.limits)
            .filter(|spec| spec.controller().runs_in(&setup.policy.namespaces))
            .map(|spec| Arc::new(Informers::open(setup.clone(), spec)))
            .collect();
        Self { revision, policy: setup.policy.clone(), api: setup.api.clone(), controllers, setup, stage: None }
    }

    pub fn safeguards(&self) -> Option<&Arc<Safeguards>> {
        self.setup.safeguards.as_ref()
    }

    pub fn counterpart(&self, spec: &ControllerSpec) -> Option<&Arc<Informers>> {
        self.controllers.iter().find(|informers| informers.spec.is_same_controller(spec))
    }

    pub async fn check_parent_kinds(&self) -> Result<(), Error> {
        for informers in &self.controllers {
            informers.check_parent_kind().await?;
        }
        Ok(())
    }

    /// The fields that the revision knows and that the live CRDs have ceased to serve.
    pub async fn hidden_fields(&self) -> Result<Vec<String>, Error> {
        let mut fields = Vec::new();
        for informers in &self.controllers {
            fields.extend(informers.hidden_fields(None).await?);
        }
        fields.sort();
        fields.dedup();
        Ok(fields)
    }

    /// Whether a write has been forbidden since this was last asked.
    pub fn take_denial(&self) -> bool {
        self.all_controllers().filter(|informers| informers.denied.swap(false, Ordering::Relaxed)).count() > 0
    }

    /// Tells the gate which parents exist, so that it can tell them from those that are created later.
    pub fn record_scope(&self) {
        let Some(safeguards) = self.safeguards().filter(|safeguards| !safeguards.gate.is_complete()) else { return };
        let unlisted: Vec<_> =
            self.controllers.iter().flat_map(|it| it.unlisted()).map(|(namespace, _)| namespace).collect();
        let parents = self.controllers.iter().flat_map(|informers| {
            let tracked = informers.all_parents().filter(|parent| informers.is_tracked(parent));
            tracked.map(|parent| (informers.spec.controller().name.as_str(), parent))
        });
        safeguards.gate.record_scope(self.policy.scope(), &unlisted, parents);
    }

    /// False if the caches show that no parent has one of these finalizers.
    pub fn may_be_held_by(&self, controller: &ActiveController) -> bool {
        let mut watchers = self.all_controllers().filter(|it| it.spec.controller().parent == controller.parent);
        watchers.any(|it| it.unlisted().next().is_some() || it.all_parents().any(|parent| controller.holds(&parent)))
    }

    pub fn finalizer_census(&self) -> FinalizerCensus {
        let mut census = FinalizerCensus::default();
        for informers in self.all_controllers() {
            informers.add_to_census(&mut census);
        }
        for (namespace, _) in &census.unlisted {
            census.listed.retain(|listed| Some(listed) != namespace.as_ref());
        }
        census
    }

    /// What the plugin cannot read or does not cover, in words.
    pub fn warnings(&self) -> Vec<String> {
        let errors = self.all_controllers().flat_map(|informers| informers.failures());
        let mut warnings: Vec<_> = errors.map(|error| error.message).collect();
        for informers in self.all_controllers() {
            let name = &informers.spec.controller().name;
            warnings.extend(informers.failure.lock().as_ref().map(|why| format!("controller {name} fails: {why}")));
        }
        for controller in &self.revision.manifest().controllers {
            if self.setup.duty == Duty::Reconcile && !controller.runs_in(&self.policy.namespaces) {
                let name = &controller.name;
                warnings.push(format!(
                    "controller {name} does not run: its parents are in no namespace, and namespaces are set"
                ));
            }
        }
        warnings.sort();
        warnings.dedup();
        warnings
    }
}
