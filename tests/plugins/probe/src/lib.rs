//! Several controllers in one plugin, for everything that a Script cannot state. `types.rs` lists the fields.

mod steps;
mod types;

use std::mem::take;

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, LimitRange, Secret, Service, ServiceAccount},
    rbac::v1::ClusterRole,
};
use windlass_sdk::prelude::*;

use crate::{
    steps::Answers,
    types::{ClusterProbe, Probe, Settings},
};

/// Tests install and remove its CRD themselves.
const WIDGET: Kind = Kind::namespaced("optional.test.windlass.dev/v1", "Widget", "widgets");

plugin!(Probes, ClusterProbes, Services, Second);

fn declare_kinds<C: Controller>(it: &mut Declaration<C>) {
    let built_in = [Kind::of::<ConfigMap>(), Kind::of::<Secret>(), Kind::of::<Deployment>(), Kind::of::<ClusterRole>()];
    for kind in built_in.into_iter().chain([WIDGET]) {
        it.reads_kind(kind.clone());
        it.writes_kind(kind);
    }
    it.patches::<ConfigMap>();
    it.reads::<Service>().anywhere();
    it.reads::<ServiceAccount>().in_namespace_from("sharedNamespace");
    it.writes::<ServiceAccount>().in_namespace_from("sharedNamespace");
    it.retired::<LimitRange>();
}

#[derive(Default)]
struct Probes(Answers);

impl Controller for Probes {
    type Parent = Probe;
    type Settings = Settings;

    fn declare(it: &mut Declaration<Self>) {
        declare_kinds(it.crd::<Probe>().old_finalizer("test.windlass.dev/old"));
    }

    fn desire(&mut self, probe: &Probe, cx: &Context<Settings>) -> Result<Plan> {
        probe.spec.steps.desire(&probe.name_any(), cx, &mut self.0)
    }

    fn status(&mut self, probe: &Probe, cx: &Context<Settings>, outcomes: &Outcomes) -> Result<Report> {
        probe.spec.steps.status(&probe.metadata, probe.status.as_ref(), cx, outcomes, take(&mut self.0))
    }
}

#[derive(Default)]
struct ClusterProbes(Answers);

impl Controller for ClusterProbes {
    type Parent = ClusterProbe;
    type Settings = Settings;

    fn declare(it: &mut Declaration<Self>) {
        declare_kinds(it.name("cluster").crd::<ClusterProbe>());
    }

    fn desire(&mut self, probe: &ClusterProbe, cx: &Context<Settings>) -> Result<Plan> {
        probe.spec.steps.desire(&probe.name_any(), cx, &mut self.0)
    }

    fn status(&mut self, probe: &ClusterProbe, cx: &Context<Settings>, outcomes: &Outcomes) -> Result<Report> {
        probe.spec.steps.status(&probe.metadata, probe.status.as_ref(), cx, outcomes, take(&mut self.0))
    }
}

/// Gives each labelled Service a ConfigMap NAME-ports and a condition `Probed`. With the label's value `unowned` the
/// ConfigMap has no owner reference.
#[derive(Default)]
struct Services;

const PROBED: &str = "test.windlass.dev/probed";

impl Controller for Services {
    type Parent = Service;
    type Settings = ();

    fn declare(it: &mut Declaration<Self>) {
        it.name("service").selector(PROBED).writes::<ConfigMap>();
    }

    fn desire(&mut self, service: &Service, _: &Context) -> Result<Plan> {
        let ports = service.spec.iter().flat_map(|spec| spec.ports.iter().flatten());
        let ports: Vec<_> = ports.map(|port| port.port.to_string()).collect();
        let name = format!("{}-ports", service.name_any());
        let mut plan = Plan::new();
        let child = plan.apply("ports", object::<ConfigMap>(&name, json!({"data": {"ports": ports.join(",")}})));
        if service.labels().get(PROBED).is_some_and(|value| value == "unowned") {
            child.decline_owner_reference();
        }
        Ok(plan)
    }

    fn status(&mut self, _: &Service, _: &Context, outcomes: &Outcomes) -> Result<Report> {
        Ok(match outcomes.problem() {
            Some(problem) => Report::new().condition("Probed", false, "Failed", problem),
            None => Report::new().condition("Probed", true, "Probed", "the ports are listed"),
        })
    }
}

/// Writes only a condition on each labelled Probe: `spec.second`, or else `Second`.
#[derive(Default)]
struct Second;

impl Controller for Second {
    type Parent = Probe;
    type Settings = ();

    fn declare(it: &mut Declaration<Self>) {
        it.name("second").selector("test.windlass.dev/second");
    }

    fn status(&mut self, probe: &Probe, _: &Context, _: &Outcomes) -> Result<Report> {
        Ok(match &probe.spec.second {
            Some(condition) => condition.add_to(Report::new()),
            None => Report::new().condition("Second", true, "Seen", "the second controller ran"),
        })
    }
}
