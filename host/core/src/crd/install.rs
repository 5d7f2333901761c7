//! The objects that `windlass install` prints: all that a plugin needs to run, and no right beyond that.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::{
    crd::{
        controller_plugin::{self, FINALIZER, SHARD_LABEL, Spec},
        definition,
    },
    plugin::{
        manifest::{HookType, Manifest, PolicyRule},
        rbac::{self, Permission},
        resident::{Rights, spell_out_removals},
        settings::{BadSettings, Settings},
    },
    text::{cut, is_dns_label, is_dns_subdomain},
    webhook::configuration::{CONVERTED_BY, Target, WEBHOOK_URL},
};

const RBAC: &str = "rbac.authorization.k8s.io";
const ARGO_OPTIONS: &str = "argocd.argoproj.io/sync-options";

/// How a plugin is to run.
#[derive(Clone, Debug)]
pub struct Installation {
    /// Of the ControllerPlugin and its ServiceAccount.
    pub name: String,
    /// The host's.
    pub namespace: String,
    pub shard: Option<String>,
    /// Where the API server reaches the host, if not by its Service.
    pub webhook_url: Option<String>,
    /// Its settings are printed as given, so that a later version's defaults still apply. Its ServiceAccount is `name`.
    pub spec: Spec,
}

#[derive(Debug, thiserror::Error)]
pub enum BadInstallation {
    #[error("{value:?} cannot be the name of {what}; use lower-case letters, digits and inner hyphens")]
    Name { what: &'static str, value: String },
    #[error("the ServiceAccount {0:?} belongs to others, who would gain the plugin's rights; choose another --name")]
    SharedAccount(String),
    #[error(
        "the plugin would get rights in {0}, which is the host's namespace and holds its keys; give the plugin one of \
         its own with the setting `namespace`"
    )]
    HostNamespace(String),
    #[error("{0}")]
    Spec(String),
    #[error("{0:?} is not a poll interval; write it in ms, s, m or h, such as 5m")]
    PollInterval(String),
    #[error(transparent)]
    Settings(#[from] BadSettings),
}

/// The plugin's CRDs, marked so that no GitOps tool deletes them, and every object of their kinds with them.
pub fn crds(manifest: &Manifest, target: &Target) -> Vec<Value> {
    let mut crds: Vec<_> = manifest.crds.iter().cloned().map(protected).collect();
    for crd in crds.iter_mut().filter(|crd| manifest.conversions.iter().any(|name| crd["metadata"]["name"] == *name)) {
        crd["spec"]["conversion"] = target.conversion();
        crd["metadata"]["annotations"][CONVERTED_BY] = target.configuration_name().into();
    }
    crds
}

fn protected(mut crd: Value) -> Value {
    // The server owns these, so a GitOps tool would report a difference for ever.
    crd.as_object_mut().map(|crd| crd.remove("status"));
    crd["metadata"].as_object_mut().map(|metadata| metadata.remove("creationTimestamp"));
    let mut annotations = crd["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
    annotations.insert(ARGO_OPTIONS.into(), json!("Prune=false,Delete=false,ServerSideApply=true"));
    annotations.insert("kustomize.toolkit.fluxcd.io/prune".into(), json!("disabled"));
    annotations.insert("helm.sh/resource-policy".into(), json!("keep"));
    crd["metadata"]["annotations"] = annotations.into();
    crd
}

/// Everything, in the order in which to apply it.
pub fn objects(manifest: &Manifest, installation: &Installation) -> Result<Vec<Value>, BadInstallation> {
    installation.check()?;
    let settings = Settings::check(manifest, installation.spec.settings.clone())?;
    let Installation { name, namespace, spec: Spec { namespaces, .. }, .. } = installation;
    let target = installation.target();
    let mut objects = crds(manifest, &target);
    objects.push(json!({
        "apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata(name, Some(namespace)),
        "automountServiceAccountToken": false,
    }));
    let role = rbac::role_name(namespace, name);
    if let Some(resident) = &manifest.resident {
        objects.extend(resident_grants(installation, &role, resident.rights(manifest, &settings, namespaces))?);
    } else {
        let rules = rules_by_namespace(rbac::needed(manifest, &settings, namespaces));
        for (place, rules) in &rules {
            objects.extend(grant(installation, &role, place.as_deref(), rules));
        }
        if rules.keys().any(Option::is_some) {
            let rules = release_rules(&role, !namespaces.is_empty());
            objects.extend(grant(installation, &format!("{role}:release"), None, &rules));
        }
    }
    for place in extra_namespaces(manifest, &settings, namespaces) {
        let [mut extra, binding] =
            grant(installation, &format!("{role}:extra"), place.as_deref(), &manifest.extra_rules);
        extra["metadata"]["annotations"] = json!({
            "kubernetes.io/description": "Extra rules that the plugin asks for, to grant them in Roles. Review them."
        });
        objects.extend([extra, binding]);
    }
    let mut controller_plugin = installation.controller_plugin();
    if let Some(settings) = controller_plugin.pointer_mut("/spec/settings").filter(|_| manifest.resident.is_some()) {
        spell_out_removals(settings);
    }
    if manifest.has_webhooks() {
        objects.extend(grant(installation, &format!("{role}:webhooks"), None, &target.rules(manifest)));
        objects.extend(HookType::ALL.into_iter().filter_map(|type_| target.configuration(manifest, type_, namespaces)));
        // The configurations have to go with it even if its first revision never loads.
        controller_plugin["metadata"]["finalizers"] = json!([FINALIZER]);
        if let Some(url) = &target.url {
            controller_plugin["metadata"]["annotations"][WEBHOOK_URL] = json!(url);
        }
    }
    objects.push(controller_plugin);
    Ok(objects)
}

impl Installation {
    fn target(&self) -> Target {
        let Self { name, namespace, shard, webhook_url, .. } = self.clone();
        Target { name, namespace, shard, url: webhook_url }
    }

    fn check(&self) -> Result<(), BadInstallation> {
        let check = |what, value: &String, fits: fn(&str) -> bool| {
            if fits(value) { Ok(()) } else { Err(BadInstallation::Name { what, value: value.clone() }) }
        };
        check("a ControllerPlugin", &self.name, is_dns_label)?;
        if ["default", "windlass"].contains(&self.name.as_str()) {
            return Err(BadInstallation::SharedAccount(self.name.clone()));
        }
        self.spec
            .namespaces
            .iter()
            .chain([&self.namespace])
            .try_for_each(|name| check("a namespace", name, is_dns_label))?;
        self.spec.image_pull_secrets.iter().try_for_each(|secret| check("a Secret", &secret.name, is_dns_subdomain))?;
        self.shard.iter().try_for_each(|name| check("a shard", name, is_dns_label))?;
        self.spec.policy().map_err(BadInstallation::Spec)?;
        self.spec.staging().map_err(BadInstallation::Spec)?;
        // The CRD takes fewer spellings than the parser does.
        let is_interval = |text: &str| {
            let mut units = text.split(|each: char| each.is_ascii_digit());
            units.all(|unit| ["", "ms", "s", "m", "h"].contains(&unit))
                && humantime::parse_duration(text).is_ok_and(|interval| !interval.is_zero())
        };
        match self.spec.poll_interval.as_ref().filter(|text| !is_interval(text)) {
            Some(text) => Err(BadInstallation::PollInterval(text.clone())),
            None => self.check_against_crd(),
        }
    }

    /// Printed objects meet the API server only after they were committed. The settings have a schema of their own.
    fn check_against_crd(&self) -> Result<(), BadInstallation> {
        let crd = definition::crd();
        let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
        let spec = json!(Spec { settings: Value::Null, ..self.spec.clone() });
        jsonschema::validate(schema, &spec).map_err(|error| {
            let field = format!("spec{}", error.instance_path()).replace('/', ".");
            let problem = cut(&error.masked_with("its value").to_string(), 300);
            BadInstallation::Spec(format!("{field}: {problem}, so the API server would refuse it; correct its option"))
        })
    }

    fn controller_plugin(&self) -> Value {
        let mut metadata = metadata(&self.name, Some(&self.namespace));
        // Argo CD prunes later waves first, so the plugin still has the rights to release its finalizers.
        metadata["annotations"] =
            json!({"argocd.argoproj.io/sync-wave": "1", ARGO_OPTIONS: "SkipDryRunOnMissingResource=true"});
        if let Some(shard) = &self.shard {
            metadata["labels"][SHARD_LABEL] = json!(shard);
        }
        let mut spec = Spec { service_account_name: Some(self.name.clone()), ..self.spec.clone() };
        spec.namespaces.sort();
        spec.namespaces.dedup();
        let kind = controller_plugin::kind();
        json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, "spec": spec})
    }
}

fn metadata(name: &str, namespace: Option<&str>) -> Value {
    let mut metadata = json!({"name": name, "labels": {"app.kubernetes.io/part-of": "windlass"}});
    if let Some(namespace) = namespace {
        metadata["namespace"] = json!(namespace);
    }
    metadata
}

/// A role and its binding, for one namespace or for the whole cluster.
fn grant(installation: &Installation, name: &str, place: Option<&str>, rules: &[PolicyRule]) -> [Value; 2] {
    let kind = if place.is_some() { "Role" } else { "ClusterRole" };
    let version = format!("{RBAC}/v1");
    let metadata = metadata(name, place);
    [
        json!({"apiVersion": version, "kind": kind, "metadata": metadata, "rules": rules}),
        json!({
            "apiVersion": version, "kind": format!("{kind}Binding"), "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": kind, "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": installation.name, "namespace": installation.namespace}],
        }),
    ]
}

fn resident_grants(installation: &Installation, role: &str, rights: Rights) -> Result<Vec<Value>, BadInstallation> {
    if installation.spec.selector.is_some() {
        let problem = "a resident plugin chooses its own objects; remove spec.selector, or install with --reset";
        return Err(BadInstallation::Spec(problem.into()));
    }
    let Rights { covered, own_namespace, own } = rights;
    let mut objects = Vec::new();
    if !own.is_empty() {
        if own_namespace == installation.namespace {
            return Err(BadInstallation::HostNamespace(own_namespace));
        }
        // It holds the user's Secrets, and may be the native operator's too.
        objects.push(protected(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": own_namespace}})));
        objects.extend(grant(installation, &format!("{role}:own"), Some(&own_namespace), &own));
    }
    for (place, rules) in &covered {
        objects.extend(grant(installation, role, place.as_deref(), rules));
    }
    let namespaces = Vec::from_iter(covered.into_keys().flatten());
    if !namespaces.is_empty() {
        // The program can use whatever it is granted, so this is only what shows that one of them was deleted.
        let mut rules = release_rules(role, false);
        rules[0].resource_names = namespaces;
        objects.extend(grant(installation, &format!("{role}:release"), None, &rules));
    }
    Ok(objects)
}

/// A deleted namespace takes its Roles with it. These rules, which are held outside it, let the host see that, and keep
/// the Role and RoleBinding by a finalizer until the parents there have been cleaned up.
fn release_rules(role: &str, has_parents: bool) -> Vec<PolicyRule> {
    let mut rules = vec![PolicyRule {
        api_groups: vec![String::new()],
        resources: vec!["namespaces".into()],
        resource_names: Vec::new(),
        verbs: vec!["get".into()],
    }];
    if has_parents {
        rules.push(PolicyRule {
            api_groups: vec![RBAC.into()],
            resources: vec!["rolebindings".into(), "roles".into()],
            resource_names: vec![role.into()],
            verbs: vec!["get".into(), "patch".into()],
        });
    }
    rules
}

/// Resources of one group that have the same verbs share a rule.
fn rules_by_namespace(rights: BTreeSet<Permission>) -> BTreeMap<Option<String>, Vec<PolicyRule>> {
    let mut verbs = BTreeMap::<_, Vec<String>>::new();
    for right in rights {
        verbs.entry((right.namespace, right.group, right.resource)).or_default().push(right.verb.into());
    }
    let mut places = BTreeMap::<_, Vec<PolicyRule>>::new();
    for ((place, group, resource), verbs) in verbs {
        let rules = places.entry(place).or_default();
        let api_groups = vec![group];
        match rules.iter_mut().find(|rule| rule.api_groups == api_groups && rule.verbs == verbs) {
            Some(rule) => rule.resources.push(resource),
            None => rules.push(PolicyRule { api_groups, resources: vec![resource], resource_names: vec![], verbs }),
        }
    }
    places
}

/// Where the extra rules are held: where the plugin writes RBAC objects or, if it writes none, where its parents are.
fn extra_namespaces(manifest: &Manifest, settings: &Settings, namespaces: &[String]) -> BTreeSet<Option<String>> {
    let mut places = BTreeSet::new();
    if manifest.extra_rules.is_empty() {
        return places;
    }
    let running = || manifest.controllers.iter().filter(|controller| controller.runs_in(namespaces));
    for controller in running() {
        let written = controller.writes.iter().chain(&controller.patches);
        for grant in written.filter(|grant| grant.resource.group() == RBAC) {
            places.extend(rbac::grant_namespaces(grant, &controller.parent, settings, namespaces));
        }
    }
    if places.is_empty() {
        places.extend(running().flat_map(|each| rbac::parent_namespaces(&each.parent, namespaces)));
    }
    if places.contains(&None) { BTreeSet::from([None]) } else { places }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::kind::Kind;

    fn manifest() -> Manifest {
        let manifest = json!({
            "manifestVersion": 1, "name": "web", "version": "1",
            "settingsSchema": {"properties": {"gateways": {"type": "string", "default": "edge"}}},
            "crds": [{
                "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "status": {},
                "metadata": {"name": "sites.example.com", "annotations": {"origin": "generator"}},
            }],
            "extraRules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}],
            "controllers": [{
                "name": "site", "parent": Kind::new("example.com/v1", "Site", "sites", true),
                "reads": [
                    {"resource": Kind::new("v1", "Node", "nodes", false)},
                    {"resource": Kind::new("v1", "Secret", "secrets", true), "scope": {"setting": "gateways"}},
                ],
                "writes": [
                    {"resource": Kind::new("v1", "Service", "services", true)},
                    {"resource": Kind::new("v1", "ConfigMap", "configmaps", true)},
                    {"resource": Kind::new("rbac.authorization.k8s.io/v1", "Role", "roles", true)},
                ],
            }],
        });
        Manifest::parse(manifest.to_string().as_bytes()).unwrap()
    }

    fn installation(namespace: &str, name: &str, namespaces: &[&str]) -> Installation {
        let namespaces = namespaces.iter().map(|name| name.to_string()).collect();
        let spec = Spec { image: "r.example/web:1".into(), namespaces, ..Spec::default() };
        Installation { name: name.into(), namespace: namespace.into(), shard: None, webhook_url: None, spec }
    }

    /// What the roles called `name` allow, in the words of `Permission`.
    fn granted(objects: &[Value], name: &str) -> BTreeSet<(Option<String>, String, String, String)> {
        let mut granted = BTreeSet::new();
        for role in objects.iter().filter(|object| object["metadata"]["name"] == name && object["rules"].is_array()) {
            let place = role["metadata"]["namespace"].as_str().map(String::from);
            for rule in serde_json::from_value::<Vec<PolicyRule>>(role["rules"].clone()).unwrap() {
                for (resource, verb) in rule.resources.iter().flat_map(|r| rule.verbs.iter().map(move |v| (r, v))) {
                    granted.insert((place.clone(), rule.api_groups.join(","), resource.clone(), verb.clone()));
                }
            }
        }
        granted
    }

    #[test]
    fn the_roles_grant_exactly_what_is_needed() {
        for namespaces in [&[][..], &["a"], &["a", "edge"]] {
            let (manifest, installation) = (manifest(), installation("ops", "web", namespaces));
            let settings = Settings::check(&manifest, Value::Null).unwrap();
            let needed = rbac::needed(&manifest, &settings, &installation.spec.namespaces).into_iter();
            let needed = needed.map(|right| (right.namespace, right.group, right.resource, right.verb.into()));
            assert_eq!(granted(&objects(&manifest, &installation).unwrap(), "windlass:ops:web"), needed.collect());
        }
    }

    #[test]
    fn extra_rules_have_a_role_of_their_own_only_where_roles_are_written() {
        let objects = objects(&manifest(), &installation("ops", "web", &["a"])).unwrap();
        let expected = (Some("a".into()), String::new(), "pods".into(), "get".into());
        assert_eq!(granted(&objects, "windlass:ops:web:extra"), BTreeSet::from([expected]));
    }

    #[test]
    fn installations_with_similar_names_share_no_role() {
        let roles = |namespace, name| -> BTreeSet<String> {
            let objects = objects(&manifest(), &installation(namespace, name, &[])).unwrap();
            objects.iter().filter(|o| o["rules"].is_array()).map(|o| o["metadata"]["name"].to_string()).collect()
        };
        assert!(roles("a-b", "c").is_disjoint(&roles("a", "b-c")));
        assert!(roles("a", "b").is_disjoint(&roles("a", "b-extra")));
    }

    #[test]
    fn crds_are_never_pruned_and_keep_their_own_annotations() {
        let crd = &crds(&manifest(), &installation("ops", "web", &[]).target())[0];
        let annotations = &crd["metadata"]["annotations"];
        assert_eq!(annotations["origin"], "generator");
        assert_eq!(annotations["kustomize.toolkit.fluxcd.io/prune"], "disabled");
        assert!(annotations[ARGO_OPTIONS].as_str().unwrap().contains("Prune=false,Delete=false"));
        assert!(crd.get("status").is_none());
    }

    #[test]
    fn bad_names_and_shared_accounts_are_refused() {
        let error = |installation| objects(&manifest(), &installation).unwrap_err().to_string();
        assert!(error(installation("Ops", "web", &[])).contains("\"Ops\" cannot be the name of a namespace"));
        assert!(error(installation("ops", "web", &["a b"])).contains("\"a b\""));
        assert!(error(installation("ops", "windlass", &[])).contains("--name"));
    }
}
