//! An empty cluster for one run.

use std::{ops::Deref, panic::resume_unwind, thread};

use serde_json::{Value, json};
use windlass_cluster_tests::{CONTROLLER_PLUGIN, Call, Component, Object, Test, read_yaml};
use windlass_envtest::{Audit, ControlPlane, Options};

use crate::{shelf::Published, usage};

pub const HOST_NAMESPACE: &str = "windlass-system";
const CREATORS: usize = 8;
/// An API server with nothing to do still uses a few percent of a core.
const QUIET_SHARE: f64 = 0.15;

/// It dereferences to the administrator's client for the host's namespace.
pub struct Rig {
    test: Test,
    /// How many KeaAPIs it has been given.
    pub parents: usize,
}

impl Deref for Rig {
    type Target = Test;
    fn deref(&self) -> &Test {
        &self.test
    }
}

impl Rig {
    /// With no controller manager.
    pub fn start() -> Self {
        Self::with_flags(Vec::new())
    }

    /// With a controller manager that also runs these controllers.
    pub fn with_controllers(controllers: &str) -> Self {
        Self::with_flags(vec![format!("--controllers={controllers}")])
    }

    /// With the accounts and rights of both operators, so that authorising a request costs the same on every side.
    fn with_flags(controller_manager_flags: Vec<String>) -> Self {
        let is_managed = !controller_manager_flags.is_empty();
        let options = Options { audit: Audit::Metadata, controller_manager_flags, ..Options::default() };
        let plane = ControlPlane::start(options).unwrap_or_else(|error| panic!("{error}"));
        if !is_managed {
            plane.stop(Component::ControllerManager);
        }
        let rig = Self { test: Test::on_plane(plane, HOST_NAMESPACE), parents: 0 };
        rig.create(namespace(HOST_NAMESPACE));
        let is_identity = |object: &Value| object["kind"] == "ServiceAccount" || object.text("/kind").contains("Role");
        rig.apply_all(read_yaml("deploy/kustomize/windlass.yaml").into_iter().filter(is_identity));
        rig.apply_all(read_yaml("tests/bench/baseline/config/rbac/role.yaml"));
        rig.install_crds(&read_yaml("crds/controllerplugins.yaml"));
        rig
    }

    pub fn install<'a>(&self, plugins: impl IntoIterator<Item = &'a Published>) {
        let objects = plugins.into_iter().flat_map(|plugin| plugin.objects.clone());
        let (crds, rest): (Vec<_>, Vec<_>) = objects.partition(|object| object["kind"] == "CustomResourceDefinition");
        self.install_crds(&crds);
        self.apply_all(rest);
    }

    /// Creates `object(0)` up to `object(count - 1)`, several at once, and returns what was stored in that order.
    pub fn create_each(&self, count: usize, object: impl Fn(usize) -> Value + Sync) -> Vec<Value> {
        let numbers = Vec::from_iter(0..count);
        let create = |share: &[usize]| Vec::from_iter(share.iter().map(|number| self.create(object(*number))));
        thread::scope(|scope| {
            let shares = numbers.chunks(count.div_ceil(CREATORS));
            let creators: Vec<_> = shares.map(|share| scope.spawn(|| create(share))).collect();
            creators.into_iter().flat_map(|creator| creator.join().unwrap_or_else(|why| resume_unwind(why))).collect()
        })
    }

    pub fn wait_plugins_running(&self) {
        for name in self.names(CONTROLLER_PLUGIN, "") {
            self.wait_condition_saying(CONTROLLER_PLUGIN, &name, "Ready", "True", &["Running"]);
        }
    }

    fn servers(&self) -> [u32; 2] {
        [Component::Etcd, Component::ApiServer].map(|component| self.plane().pid(component).unwrap())
    }

    pub fn cpu_seconds(&self) -> f64 {
        usage::cpu_seconds(&self.servers())
    }

    pub fn wait_quiet(&self) {
        usage::wait_quiet("the control plane", &self.servers(), QUIET_SHARE);
    }

    /// All that a ServiceAccount of the host's namespace has sent, under any name. This reads the audit log, which
    /// is too costly to do while a clock runs.
    pub fn requests_by(&self, account: &str) -> Vec<Call> {
        self.calls_by(&format!("system:serviceaccount:{HOST_NAMESPACE}:{account}"))
    }
}

pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

pub fn count_writes(requests: &[Call]) -> f64 {
    requests.iter().filter(|request| request.is_write()).count() as f64
}
