//! One test's share of a cluster.

use std::{env, ops::Deref, sync::Arc, thread};

use serde_json::{Value, json};
use windlass_envtest::{ControlPlane, User};

use crate::{
    Api, Host, HostBuilder, Object, Plugin, Proxy, all_crds, cluster::Cluster, eventually, files::next_number,
};

/// A namespace of its own, with the administrator's [`Api`] for it.
pub struct Test {
    api: Api,
    private: bool,
}

impl Deref for Test {
    type Target = Api;
    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Drop for Test {
    /// Later hosts that watch all namespaces would have to list these children, of which some tests make hundreds.
    fn drop(&mut self) {
        if !self.private && !thread::panicking() {
            let path = format!("/api/v1/namespaces/{}/configmaps?labelSelector=windlass.dev/plugin", self.namespace);
            let _ = self.request("DELETE", &path, None);
        }
    }
}

impl Test {
    /// On the control plane that all tests share, which has [`all_crds`].
    pub fn shared() -> Self {
        Self::on(Cluster::shared(), false)
    }

    /// On a control plane of its own, with [`all_crds`]. Few run at once, so never hold two.
    pub fn private() -> Self {
        Self::private_with(&all_crds())
    }

    /// As [`Self::private`] with only these CRDs, which starts sooner.
    pub fn private_with(crds: &[Value]) -> Self {
        Self::on(Cluster::private(crds), true)
    }

    /// On a control plane that the caller has started. It adds nothing, not even the namespace, and has no spare users.
    pub fn on_plane(plane: ControlPlane, namespace: &str) -> Self {
        Self { api: Api::new(Cluster::around(plane).into(), namespace), private: true }
    }

    fn on(cluster: Arc<Cluster>, private: bool) -> Self {
        let thread = thread::current();
        let topic = thread.name().unwrap_or("test").split("::").next().unwrap().replace('_', "-").to_lowercase();
        let api = Api::new(cluster, &format!("{topic:.20}-{}", next_number()));
        create_namespace(&api);
        Self { api, private }
    }

    /// A name that no other test uses, for a cluster-scoped object.
    pub fn unique(&self, name: &str) -> String {
        format!("{}-{name}", self.namespace)
    }

    /// Creates one more namespace, called `self.unique(name)`.
    pub fn new_namespace(&self, name: &str) -> Api {
        let api = self.within(&self.unique(name));
        create_namespace(&api);
        api
    }

    /// The servers, to stop and restart them.
    #[track_caller]
    pub fn plane(&self) -> &ControlPlane {
        assert!(self.private, "other tests use this control plane; start with Test::private()");
        &self.cluster.plane
    }

    /// A new user who may do anything.
    pub fn administrator(&self) -> User {
        self.cluster.unused_administrators.lock().pop().expect("an unused administrator")
    }

    /// A new user with no rights.
    pub fn guest(&self) -> User {
        self.cluster.unused_guests.lock().pop().expect("an unused guest")
    }

    /// A ServiceAccount of this namespace, created if need be, as a user with a token.
    pub fn service_account(&self, name: &str) -> User {
        self.apply(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}}));
        let request = json!({"spec": {"expirationSeconds": 86400}});
        let path = self.path("ServiceAccount", &format!("{name}/token"));
        let answer = self.request("POST", &path, Some(("application/json", &request))).unwrap();
        let mut user = User::new(&format!("system:serviceaccount:{}:{name}", self.namespace), &[]).unwrap();
        user.token = answer.text("/status/token").into();
        user
    }

    /// Starts `windlass run` with one plugin, for this namespace, and waits until it is ready.
    #[track_caller]
    pub fn run(&self, plugin: impl Into<Plugin>) -> Host {
        self.host().plugin(plugin).start()
    }

    /// `windlass run` for this namespace, to be given plugins and options.
    pub fn host(&self) -> HostBuilder {
        HostBuilder::run(self.api.clone(), self.administrator())
    }

    /// `windlass serve --namespace` this one.
    pub fn serve(&self) -> HostBuilder {
        HostBuilder::serve(self.api.clone(), self.administrator())
    }

    /// A fault proxy in front of the API server, for [`HostBuilder::through`].
    pub fn proxy(&self) -> Proxy {
        Proxy::start(&self.cluster.plane)
    }
}

fn create_namespace(api: &Api) {
    api.create(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": api.namespace}}));
    api.wait_for("ServiceAccount", "default");
}

/// `usual` in `make test`, and `large` in `make test-large`, which runs the tests whose names have `large_numbers`.
pub fn sized<T>(usual: T, large: T) -> T {
    if env::var_os("WINDLASS_TEST_LARGE").is_some() { large } else { usual }
}

/// An RBAC rule. Each argument is a list with spaces between; the core group is written `core`.
pub fn rule(groups: &str, resources: &str, verbs: &str) -> Value {
    let groups: Vec<_> = groups.split(' ').map(|group| if group == "core" { "" } else { group }).collect();
    json!({"apiGroups": groups, "resources": Vec::from_iter(resources.split(' ')), "verbs": Vec::from_iter(verbs.split(' '))})
}

impl Api {
    /// Gives a user these rules in this namespace, or everywhere after `within("")`, and waits until they hold.
    /// Returns the name of the role and of its binding.
    #[track_caller]
    pub fn grant(&self, user: &str, rules: &[Value]) -> String {
        const GROUP: &str = "rbac.authorization.k8s.io";
        let name = format!("grant-{}", next_number());
        let role = if self.namespace.is_empty() { "ClusterRole" } else { "Role" };
        let object = json!({"apiVersion": format!("{GROUP}/v1"), "metadata": {"name": name}});
        self.create(object.with(json!({"kind": role, "rules": rules})));
        self.create(object.with(json!({
            "kind": format!("{role}Binding"),
            "roleRef": {"apiGroup": GROUP, "kind": role, "name": name},
            "subjects": [{"apiGroup": GROUP, "kind": "User", "name": user}],
        })));
        for rule in rules {
            let (resource, subresource) =
                rule.text("/resources/0").split_once('/').unwrap_or((rule.text("/resources/0"), ""));
            let attributes = json!({
                "namespace": self.namespace, "group": rule.text("/apiGroups/0"), "resource": resource,
                "subresource": subresource, "verb": rule.text("/verbs/0"), "name": rule.text("/resourceNames/0"),
            });
            let review = json!({
                "apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview",
                "spec": {"user": user, "resourceAttributes": attributes},
            });
            eventually(&format!("{user} to hold {rule}"), || self.create(review.clone())["status"]["allowed"] == true);
        }
        name
    }
}
