//! A plugin with a cluster in memory, filled from files. `render` and `test` run on it.

mod admission;
mod built_in;
mod cluster;
mod injection;
mod step;
mod webhooks;
mod writes;

use std::{
    collections::{BTreeSet, HashSet},
    path::PathBuf,
    sync::Arc,
    time::{Duration, SystemTime},
};

use serde_json::Value;
use windlass_core::{
    object::{Id, Kind, Object},
    plugin::{
        limits::Limits,
        parents::{stand_in, stand_in_kind},
        settings::Settings,
    },
    webhook::versions::Versions,
};
use windlass_engine::{
    ControllerSpec, Revision,
    preview::{Change, Options, dry_run_offline},
};
use windlass_sandbox::Environment;

pub(crate) use self::step::{Injected, Reply, ReplyError, without_user};
use self::{
    admission::{Admission, DEFAULT_TIME},
    cluster::Cluster,
    webhooks::Webhooks,
    writes::Written,
};
pub use self::{
    step::{Step, Validation},
    webhooks::Review,
};
use crate::{documents, pass::FinishedPass};

/// How many generations of parents that are children of parents one round follows.
const GENERATIONS: usize = 10;

pub struct Simulation {
    revision: Revision,
    limits: Limits,
    admission: Admission,
    cluster: Arc<Cluster>,
    time: jiff::Timestamp,
    /// The only parents that get a pass.
    only: Option<Vec<String>>,
    skips_hooks: bool,
    /// The objects from the files that the first step creates.
    waiting: Vec<Written>,
    /// What was written at another version than the cluster holds, since the last round trips.
    at_other_versions: Vec<(Id, Value)>,
    /// Of the latest step's writes.
    pub reviews: Vec<Review>,
    /// What a cluster would have done differently, or refused.
    pub warnings: Vec<String>,
    /// The unknown fields and kinds in the files, the patches and the plans so far.
    pub typos: BTreeSet<String>,
}

impl Simulation {
    /// Objects without a namespace are put in `namespace`.
    pub fn load(revision: Revision, files: &[PathBuf], namespace: &str) -> Result<Self, documents::Error> {
        let mut given = Vec::new();
        for file in files {
            given.push((file, documents::read_objects(file)?));
        }
        let is_crd = |object: &Value| object["kind"] == "CustomResourceDefinition";
        let objects = given.iter().flat_map(|(_, objects)| objects).map(|(_, object)| object);
        let admission =
            Admission::new(revision.manifest(), objects.filter(|it| is_crd(it)).cloned().collect(), namespace);
        let mut simulation = Self {
            revision,
            limits: Limits::default(),
            cluster: Arc::new(Cluster::new(admission.crds.clone())),
            admission,
            time: DEFAULT_TIME.parse().unwrap_or_default(),
            only: None,
            skips_hooks: false,
            waiting: Vec::new(),
            at_other_versions: Vec::new(),
            reviews: Vec::new(),
            warnings: Vec::new(),
            typos: BTreeSet::new(),
        };
        let mut unused = BTreeSet::new();
        for (file, objects) in given {
            let count = objects.len();
            for (number, (line, object)) in (1..).zip(objects) {
                // The items of a list share the list's line.
                let place = if count > 1 { format!("object {number}: ") } else { String::new() };
                let error = |cause| documents::Error::new(file, Some(line), format!("{place}{cause}"));
                let [api_version, name] =
                    ["apiVersion", "kind"].map(|field| object[field].as_str().unwrap_or_default());
                let typos = match simulation.admission.kind_of(&object).cloned() {
                    Some(kind) => simulation.insert(&kind, object).map_err(error)?,
                    None if is_crd(&object) => continue,
                    None => match simulation.admission.resembled_kind(&object) {
                        Some(kind) => {
                            vec![format!(
                                "{api_version} {name} is unknown; the plugin uses {} {}",
                                kind.api_version, kind.kind
                            )]
                        }
                        None => {
                            unused.insert(format!("{api_version} {name}"));
                            continue;
                        }
                    },
                };
                simulation.typos.extend(typos.into_iter().map(|typo| error(typo).to_string()));
            }
        }
        let manifest = simulation.revision.manifest();
        if manifest.controllers.iter().any(|controller| !controller.has_parent()) {
            simulation.cluster.insert(&stand_in_kind(), stand_in(&manifest.name));
        }
        if !unused.is_empty() {
            let kinds = Vec::from_iter(unused).join(", ");
            simulation.warnings.push(format!("the plugin does not use, and so ignores: {kinds}"));
        }
        Ok(simulation)
    }

    /// Brings about what the step describes. It runs hooks but no pass, and does not look at `then`.
    pub async fn take_step(&mut self, step: &Step, seed: Option<u64>) -> Result<(), String> {
        step.check(&self.admission.kinds)?;
        self.cluster.injection.lock().take_step(step);
        self.time = step.time.unwrap_or(self.time);
        self.skips_hooks = step.skip_hooks.unwrap_or(self.skips_hooks);
        if let Some(settings) = &step.settings {
            let checked = Settings::check(self.revision.manifest(), settings.clone());
            self.revision.settings = checked.map_err(|error| error.to_string())?;
        }
        for (name, value) in step.limits.iter().flatten() {
            self.limits.set(name, &value.as_str().map_or_else(|| value.to_string(), str::to_owned))?;
        }
        self.reviews.clear();
        let webhooks = self.webhooks(seed);
        self.create_waiting(&webhooks).await;
        for patch in step.patch.iter().flatten() {
            self.patch(&webhooks, patch).await?;
        }
        if let Some(only) = &step.only {
            self.only = Some(only.clone());
            let parents: Vec<_> = self.parents().iter().map(|(_, id)| id.to_string()).collect();
            if only.is_empty() || only.iter().any(|name| !parents.contains(name)) {
                return Err(format!("only: each of {only:?} must be an existing parent, as `Kind namespace/name`"));
            }
        }
        for target in step.delete.iter().flatten() {
            self.delete(&webhooks, target).await?;
        }
        Ok(())
    }

    fn webhooks(&self, random_seed: Option<u64>) -> Webhooks {
        let environment = Environment { now: Some(self.time.into()), random_seed };
        Webhooks::new(&self.revision, &self.limits, &self.cluster, environment)
    }

    /// The objects of the kinds that the plugin converts. With no controller and no hook, they are all that it does.
    pub fn convertible(&self) -> Vec<Arc<Object>> {
        let crds = self.revision.manifest().converted_crds().map(Versions);
        crds.flat_map(|crd| self.cluster.all_of(&crd.kind(crd.storage()))).collect()
    }

    /// The HTTP replies and injected failures that no pass has met so far.
    pub fn unmatched_rules(&self) -> Vec<String> {
        self.cluster.injection.lock().unmatched_rules()
    }

    /// What to say if no object got a pass or met a hook.
    pub fn lack_of_parents(&self) -> String {
        let manifest = self.revision.manifest();
        let kinds = manifest.controllers.iter().map(|controller| {
            let labelled = match controller.selector.is_empty() {
                true => String::new(),
                false => format!(" with the labels {}", controller.selector),
            };
            let annotated = controller.annotation.as_ref().map(|it| format!(" with the annotation {it}"));
            let Kind { api_version, kind, .. } = &controller.parent;
            format!("{api_version} {kind}{labelled}{}", annotated.unwrap_or_default())
        });
        let mut kinds = Vec::from_iter(kinds);
        let converted = manifest.converted_crds().map(Versions).map(|crd| crd.kind(crd.storage()));
        for kind in manifest.hooks.iter().map(|hook| hook.resource.clone()).chain(converted) {
            let named = format!("{} {}", kind.api_version, kind.kind);
            if !kinds.contains(&named) {
                kinds.push(named);
            }
        }
        let role = if manifest.controllers.is_empty() { "a new one for the hooks of" } else { "a parent for" };
        format!("none of the objects is {role} plugin {}; it needs {}", manifest.name, kinds.join(" or "))
    }

    /// Each parent with each controller that has a say in it, in a stable order.
    fn parents(&self) -> Vec<(Arc<ControllerSpec>, Id)> {
        let mut parents = Vec::new();
        for spec in self.revision.controller_specs(&self.limits).map(Arc::new) {
            let kind = &spec.controller().parent;
            let ids = self.cluster.all_of(kind).into_iter().map(|parent| Id::new(kind, &parent.key));
            let wanted = ids.filter(|id| self.only.as_ref().is_none_or(|only| only.contains(&id.to_string())));
            parents.extend(wanted.map(|id| (spec.clone(), id)));
        }
        parents
    }

    pub(crate) fn begin_round(&self) -> Round {
        Round { due: Vec::new(), begun: HashSet::new(), generations: 0 }
    }

    /// One pass for each parent, each seeing the writes of those before it.
    pub async fn run_round(&mut self, seed: Option<u64>) -> Vec<FinishedPass> {
        let mut round = self.begin_round();
        let mut passes = Vec::new();
        while let Some((spec, parent)) = round.next(self) {
            let pass = self.dry_run(spec, parent, seed, Duration::ZERO).await;
            self.absorb(&pass);
            if pass.is_relevant() {
                passes.push(pass);
            }
        }
        passes
    }

    /// A pass whose writes are not kept, at `later` after the step's time. Without a seed its random values are real.
    pub(crate) async fn dry_run(
        &self,
        spec: Arc<ControllerSpec>,
        parent: Arc<Object>,
        seed: Option<u64>,
        later: Duration,
    ) -> FinishedPass {
        // Two parents must not be given the same random values.
        let own = |seed| {
            parent.key.to_string().bytes().fold(seed, |seed: u64, byte| seed.wrapping_mul(257) ^ u64::from(byte))
        };
        let environment = Environment { now: Some(SystemTime::from(self.time) + later), random_seed: seed.map(own) };
        let options = Options { environment, ignore_pause: false };
        self.cluster.injection.lock().begin_pass();
        let dry_run = dry_run_offline(self.cluster.clone(), spec.clone(), parent.clone(), &options).await;
        FinishedPass { spec, parent, dry_run }
    }

    pub(crate) fn absorb(&mut self, pass: &FinishedPass) {
        for child in pass.desired_children() {
            let unknown = self.admission.unknown_fields(&child.kind, &child.body());
            self.typos
                .extend(unknown.iter().map(|field| format!("the plan for {}: {}: {field}", pass.title(), child.id())));
        }
        self.write(&pass.dry_run.changes);
    }

    /// Also does the garbage collector's work.
    fn write(&self, changes: &[Change]) {
        self.cluster.absorb(changes);
        let gone = changes.iter().filter(|change| self.cluster.find(&change.id).is_none());
        for uid in gone.filter_map(|change| Some(change.before.as_ref()?.meta().uid.clone())) {
            for kind in &self.admission.kinds {
                let only_owner = |object: &Arc<Object>| matches!(&object.meta().owner_references[..], [reference] if reference.uid == uid);
                self.cluster.all_of(kind).into_iter().filter(only_owner).for_each(|object| self.remove(kind, object));
            }
        }
    }

    /// An object with finalizers stays, terminating.
    fn remove(&self, kind: &Kind, object: Arc<Object>) {
        let mut value = object.value_with_fields();
        value["metadata"]["deletionTimestamp"] = self.time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string().into();
        let after = Object::from_value(&value, kind).ok().map(Arc::new);
        self.write(&[Change { kind: kind.clone(), id: Id::new(kind, &object.key), before: Some(object), after }]);
    }
}

/// Hands out each parent once, including those that passes create on the way.
pub(crate) struct Round {
    due: Vec<(Arc<ControllerSpec>, Id)>,
    begun: HashSet<(String, Id)>,
    generations: usize,
}

impl Round {
    pub fn next(&mut self, simulation: &Simulation) -> Option<(Arc<ControllerSpec>, Arc<Object>)> {
        loop {
            if self.due.is_empty() && self.generations < GENERATIONS {
                self.generations += 1;
                self.due = simulation.parents();
                self.due.retain(|(spec, id)| self.begun.insert((spec.controller().name.clone(), id.clone())));
                self.due.reverse();
            }
            let (spec, id) = self.due.pop()?;
            if let Some(parent) = simulation.cluster.find(&id) {
                return Some((spec, parent));
            }
        }
    }
}
