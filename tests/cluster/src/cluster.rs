//! A control plane with what tests share of it.

use std::{
    collections::BTreeMap,
    env,
    path::PathBuf,
    sync::{Arc, LazyLock},
};

use parking_lot::{Condvar, Mutex};
use reqwest::{Certificate, blocking::Client};
use serde_json::Value;
use windlass_envtest::{Audit, Component, ControlPlane, Options, User};

use crate::{Api, Object, Plugin, api::Resource, audit::AuditLog, files::files_in, patience, read_yaml, repo};

const USERS_OF_EACH_SORT: usize = 2000;
/// Each takes a few hundred megabytes and several seconds of CPU.
const PRIVATE_PLANES: usize = 2;

pub(crate) struct Cluster {
    pub plane: ControlPlane,
    pub http: Client,
    pub resources: Mutex<Vec<Resource>>,
    pub audit: Mutex<AuditLog>,
    pub unused_administrators: Mutex<Vec<User>>,
    pub unused_guests: Mutex<Vec<User>>,
    _slot: Option<Slot>,
}

struct Slot;

static SLOTS_TAKEN: Mutex<usize> = Mutex::new(0);
static SLOT_FREED: Condvar = Condvar::new();

impl Slot {
    fn take() -> Self {
        let mut taken = SLOTS_TAKEN.lock();
        SLOT_FREED.wait_while(&mut taken, |taken| *taken >= PRIVATE_PLANES);
        *taken += 1;
        Self
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        *SLOTS_TAKEN.lock() -= 1;
        SLOT_FREED.notify_one();
    }
}

impl Cluster {
    pub fn shared() -> Arc<Self> {
        static SHARED: LazyLock<Arc<Cluster>> = LazyLock::new(|| Cluster::start(None, &all_crds()));
        SHARED.clone()
    }

    pub fn private(crds: &[Value]) -> Arc<Self> {
        Self::start(Some(Slot::take()), crds)
    }

    pub fn around(plane: ControlPlane) -> Self {
        let ca = Certificate::from_pem(plane.ca().as_bytes()).unwrap();
        Self {
            http: Client::builder().tls_certs_only([ca]).no_proxy().timeout(patience()).build().unwrap(),
            resources: Mutex::default(),
            audit: Mutex::new(AuditLog::new(plane.audit_log())),
            unused_administrators: Mutex::default(),
            unused_guests: Mutex::default(),
            plane,
            _slot: None,
        }
    }

    fn start(slot: Option<Slot>, crds: &[Value]) -> Arc<Self> {
        let numbers = || (0..USERS_OF_EACH_SORT).rev();
        let administrators: Vec<_> = numbers().map(|n| User::administrator(&format!("host-{n}")).unwrap()).collect();
        let guests: Vec<_> = numbers().map(|n| User::new(&format!("guest-{n}"), &[]).unwrap()).collect();
        let users = [administrators.as_slice(), &guests].concat();
        // The servers share few cores with the tests, and there is memory to spare.
        let environment = vec![("GOGC".into(), "400".into())];
        let plane = ControlPlane::start(Options { audit: Audit::Bodies, users, environment, ..Options::default() })
            .unwrap_or_else(|error| panic!("{error}"));
        let cluster = Arc::new(Self {
            unused_administrators: Mutex::new(administrators),
            unused_guests: Mutex::new(guests),
            _slot: slot,
            ..Self::around(plane)
        });
        if let Ok(wanted) = env::var("WINDLASS_TEST_KUBERNETES") {
            // A program that KUBEBUILDER_ASSETS lacks is taken from elsewhere.
            let about = Api::new(cluster.clone(), "default").request("GET", "/version", None).unwrap();
            let found = about["gitVersion"].as_str().unwrap();
            let remedy = "point KUBEBUILDER_ASSETS at that version";
            assert!(found.starts_with(&format!("v{wanted}.")), "the API server is {found}, and not {wanted}: {remedy}");
        }
        if !crds.is_empty() {
            // The garbage collector looks for new kinds when it starts, and then only every 30 s.
            cluster.plane.stop(Component::ControllerManager);
            Api::new(cluster.clone(), "default").install_crds(crds);
            cluster.plane.resume(Component::ControllerManager).unwrap();
        }
        cluster
    }
}

/// Ours, the built plugins' and the third-party ones. Those in `WINDLASS_REAL_CRDS` replace their stand-ins.
pub fn all_crds() -> Vec<Value> {
    static ALL: LazyLock<Vec<Value>> = LazyLock::new(read_crds);
    ALL.clone()
}

/// Each host lists all CRDs when it starts, and the API server then decodes them whole. Most of that is prose.
fn drop_descriptions(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|name, field| name != "description" || !field.is_string());
            fields.values_mut().for_each(drop_descriptions);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_descriptions),
        _ => {}
    }
}

fn read_crds() -> Vec<Value> {
    let plugins = files_in(&repo("target/plugins"), "wasm");
    let plugins = plugins.iter().map(|file| Plugin::built(file.file_stem().unwrap().to_str().unwrap()));
    let real = env::var_os("WINDLASS_REAL_CRDS").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    assert!(real.as_ref().is_none_or(|folder| repo(folder).is_dir()), "WINDLASS_REAL_CRDS is not a folder");
    let read = |folder: PathBuf| files_in(&repo(folder), "yaml").into_iter().flat_map(read_yaml);
    let mut real: Vec<_> = real.into_iter().flat_map(read).collect();
    real.iter_mut().for_each(drop_descriptions);
    let by_name: BTreeMap<_, _> = read("crds".into())
        .chain(read("tests/cluster/crds".into()))
        .chain(read("tests/plugins/gizmo/config/crd/bases".into()))
        .chain(real)
        .chain(plugins.flat_map(|plugin| plugin.manifest().items("/crds").to_vec()))
        .filter(|object| object["kind"] == "CustomResourceDefinition")
        .map(|crd| (crd.name().to_owned(), crd))
        .collect();
    by_name.into_values().collect()
}
