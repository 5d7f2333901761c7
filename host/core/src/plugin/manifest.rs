//! What a plugin declares about itself. `docs/manifest.md` is the reference.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    abi::{admission::Operation, plan::Subresource},
    object::{id::Id, kind::Kind, mark::domain, selector::Selector},
    plugin::{
        limits::MANIFEST_BYTES,
        parents::{is_stand_in, stand_in_kind},
        resident::Resident,
    },
    text::{is_dns_label, is_dns_subdomain, is_qualified_name},
};

/// The custom section of the outermost component that holds the manifest.
pub const SECTION: &str = "windlass-manifest";
pub const VERSION: u64 = 1;
/// Two such names and a hash must fit the 128 characters of a field manager.
pub const NAME_BYTES: usize = 40;
/// The host needs these groups to run and to mend its webhooks, so a hook on one of them could lock it out.
pub(crate) const UNHOOKABLE_GROUPS: [&str; 4] =
    ["windlass.dev", "admissionregistration.k8s.io", "authentication.k8s.io", "authorization.k8s.io"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Manifest {
    pub manifest_version: u64,
    pub name: String,
    pub version: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// A JSON Schema. Without one the plugin takes no settings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings_schema: Option<Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub crds: Vec<Value>,
    /// Rights that the plugin must hold only because it grants them in Roles.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extra_rules: Vec<PolicyRule>,
    #[serde(default)]
    pub controllers: Vec<Controller>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hooks: Vec<Hook>,
    /// The names of the `crds` between whose versions the plugin converts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conversions: Vec<String>,
    /// Makes it a resident plugin, which has neither `controllers` nor `hooks`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resident: Option<Resident>,
}

/// An admission hook.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Hook {
    pub name: String,
    #[serde(rename = "type")]
    pub type_: HookType,
    pub resource: Kind,
    #[serde(default = "create_and_update")]
    pub operations: Vec<Operation>,
    #[serde(default)]
    pub failure_policy: FailurePolicy,
    #[serde(default, skip_serializing_if = "Selector::is_empty")]
    pub selector: Selector,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<Grant>,
}

/// In the order in which the API server calls them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum HookType {
    Mutate,
    Validate,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum FailurePolicy {
    #[default]
    Fail,
    Ignore,
}

fn create_and_update() -> Vec<Operation> {
    vec![Operation::Create, Operation::Update]
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Controller {
    pub name: String,
    /// A controller that names none runs once for the plugin.
    #[serde(default = "stand_in_kind", skip_serializing_if = "is_stand_in")]
    pub parent: Kind,
    /// The annotation that parents must have, as `name` or `name=value`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub annotation: Option<String>,
    #[serde(default, skip_serializing_if = "Selector::is_empty")]
    pub selector: Selector,
    #[serde(default)]
    pub owns_status: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<Grant>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<Grant>,
    /// Kinds whose objects belong to others and are only patched.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<Grant>,
    /// Where it may evict the parent's Pods.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evicts: Vec<Grant>,
    /// Kinds that an earlier version wrote, whose children are still cleaned up.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retired: Vec<Grant>,
    /// The audiences for which it may ask for tokens of ServiceAccounts in the parent's namespace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub token_audiences: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finalizer: Option<String>,
    /// Finalizers of an older operator or version, which are removed once clean-up is done.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub old_finalizers: Vec<String>,
    /// Whether the `finalize` export is to be called.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub finalize: bool,
    /// The `reportingController` of Events.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub event_source: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub resource: Kind,
    #[serde(default)]
    pub scope: Scope,
    /// In `patches`: the grant is for this subresource, and not for the object itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subresource: Option<Subresource>,
}

/// The namespaces in which a namespaced kind may be used.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Scope {
    /// The parent's, or any if the parent is cluster-scoped.
    #[default]
    Parent,
    /// The one that this top-level setting names.
    Setting(String),
    Any,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PolicyRule {
    pub api_groups: Vec<String>,
    pub resources: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resource_names: Vec<String>,
    pub verbs: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("the plugin's manifest is not usable: {0}")]
pub struct BadManifest(pub String);

fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<(), BadManifest> {
    if holds { Ok(()) } else { Err(BadManifest(problem())) }
}

fn check_name(what: &str, name: &str) -> Result<(), BadManifest> {
    require(is_dns_label(name) && name.len() <= NAME_BYTES, || {
        format!("the {what} name {name:?} must be 1 to {NAME_BYTES} lower-case letters, digits or inner hyphens")
    })
}

impl Manifest {
    pub fn parse(json: &[u8]) -> Result<Self, BadManifest> {
        require(json.len() <= MANIFEST_BYTES, || {
            format!("it has {} bytes and the limit is {MANIFEST_BYTES}; ship large CRDs separately", json.len())
        })?;
        let value: Value = serde_json::from_slice(json)
            .map_err(|error| BadManifest(format!("it is not JSON ({error}); rebuild with `windlass build`")))?;
        let version = &value["manifestVersion"];
        require(version == VERSION, || {
            format!("its manifestVersion is {version} and this host reads {VERSION}; upgrade Windlass or rebuild")
        })?;
        let manifest: Self = serde_path_to_error::deserialize(value).map_err(|error| {
            BadManifest(format!("{error}; correct it and rebuild, or upgrade Windlass if the plugin is newer"))
        })?;
        manifest.check()?;
        Ok(manifest)
    }

    fn check(&self) -> Result<(), BadManifest> {
        check_name("plugin", &self.name)?;
        require(!self.controllers.is_empty() || self.has_webhooks() || self.resident.is_some(), || {
            "it has no controller and no hook; declare at least one".into()
        })?;
        self.resident.iter().try_for_each(|resident| resident.check(self)).map_err(BadManifest)?;
        if let Some(schema) = &self.settings_schema {
            jsonschema::validator_for(schema)
                .map_err(|error| BadManifest(format!("settingsSchema is not a self-contained JSON Schema: {error}")))?;
        }
        for (index, crd) in self.crds.iter().enumerate() {
            // `windlass install` prints these for an administrator to apply, and kubectl takes anything with `items` as a list.
            let known = |field: &String| ["apiVersion", "kind", "metadata", "spec", "status"].contains(&field.as_str());
            let plain = crd.as_object().is_some_and(|fields| fields.keys().all(known));
            let typed = crd["apiVersion"] == "apiextensions.k8s.io/v1" && crd["kind"] == "CustomResourceDefinition";
            let name = crd["metadata"]["name"].as_str();
            require(plain && typed && name.is_some_and(|name| name != "controllerplugins.windlass.dev"), || {
                format!("crds[{index}] is not a named v1 CustomResourceDefinition of the plugin's own; remove it")
            })?;
        }
        let mut names = HashSet::new();
        let mut finalizers = HashSet::new();
        for controller in &self.controllers {
            let name = &controller.name;
            controller.check(self.settings_schema.as_ref())?;
            require(names.insert(name), || format!("two controllers are called {name}; rename one"))?;
            require(finalizers.insert((controller.parent.resource(), controller.finalizer_name(&self.name))), || {
                format!("controller {name} shares its finalizer with another on the same kind; give each its own")
            })?;
        }
        let mut names = HashSet::new();
        for hook in &self.hooks {
            hook.check(self.settings_schema.as_ref())?;
            require(names.insert((hook.type_, &hook.name)), || {
                format!("two {} hooks are called {}; rename one", hook.type_, hook.name)
            })?;
        }
        for name in &self.conversions {
            require(self.converted_crds().any(|crd| crd["metadata"]["name"] == *name), || {
                format!("it converts {name:?}, which is not among its crds; add that CRD")
            })?;
        }
        Ok(())
    }

    pub fn has_webhooks(&self) -> bool {
        let is_relayed = self.resident.as_ref().is_some_and(|it| !it.webhooks.is_empty());
        !self.hooks.is_empty() || !self.conversions.is_empty() || is_relayed
    }

    pub fn converted_crds(&self) -> impl Iterator<Item = &Value> {
        self.crds.iter().filter(|crd| self.conversions.iter().any(|name| crd["metadata"]["name"] == *name))
    }

    pub fn hook(&self, type_: HookType, name: &str) -> Option<&Hook> {
        self.hooks.iter().find(|hook| hook.type_ == type_ && hook.name == name)
    }

    /// The kind of that object, if any controller names it.
    pub fn kind_of(&self, id: &Id) -> Option<&Kind> {
        let mut kinds =
            self.controllers.iter().flat_map(|it| it.grants().map(|grant| &grant.resource).chain([&it.parent]));
        kinds.find(|kind| kind.is(&id.group, &id.kind))
    }

    pub fn controller(&self, name: &str) -> Option<&Controller> {
        self.controllers.iter().find(|controller| controller.name == name)
    }
}

impl Controller {
    fn check(&self, settings_schema: Option<&Value>) -> Result<(), BadManifest> {
        check_name("controller", &self.name)?;
        check_kind(&self.parent)?;
        self.check_parents().map_err(BadManifest)?;
        self.grants().try_for_each(|grant| grant.check(settings_schema))?;
        let mut unpatched = self.reads.iter().chain(&self.writes).chain(&self.retired).chain(&self.evicts);
        require(unpatched.all(|grant| grant.subresource.is_none()), || {
            format!("controller {} names a subresource outside its patches; move that grant there", self.name)
        })?;
        require(self.evicts.iter().all(|grant| grant.resource == Kind::new("v1", "Pod", "pods", true)), || {
            format!("controller {} evicts something other than v1 Pods; use the mode delete for that", self.name)
        })?;
        for audience in &self.token_audiences {
            require(self.parent.namespaced, || {
                format!(
                    "controller {} has tokenAudiences, and its parents have no namespace for the account",
                    self.name
                )
            })?;
            // The API server is asked for its real audiences before each first token.
            require(!audience.trim().is_empty() && !audience.starts_with("https://kubernetes.default"), || {
                own_audience(audience)
            })?;
        }
        for name in self.finalizer.iter().chain(&self.old_finalizers).chain(&self.event_source) {
            require(is_qualified_name(name), || format!("{name:?} must be a name such as example.com/cleanup"))?;
        }
        Ok(())
    }

    pub fn grants(&self) -> impl Iterator<Item = &Grant> {
        self.reads.iter().chain(&self.writes).chain(&self.patches).chain(&self.retired).chain(&self.evicts)
    }

    /// A cluster-scoped parent is in no namespace, so a plugin that is confined to some does not cover it.
    pub fn runs_in(&self, namespaces: &[String]) -> bool {
        self.parent.namespaced || namespaces.is_empty()
    }

    pub fn finalizer_name(&self, plugin: &str) -> String {
        self.finalizer.clone().unwrap_or_else(|| format!("{}/cleanup", domain(plugin, &self.name)))
    }

    /// The finalizer and the older ones.
    pub fn finalizer_names(&self, plugin: &str) -> Vec<String> {
        self.old_finalizers.iter().cloned().chain([self.finalizer_name(plugin)]).collect()
    }

    /// The type of the condition in which the host reports errors of this controller.
    pub fn host_condition(&self, plugin: &str) -> String {
        host_condition(plugin, &self.name)
    }

    pub fn event_source(&self, plugin: &str) -> String {
        self.event_source.clone().unwrap_or_else(|| format!("{plugin}.windlass.dev/{}", self.name))
    }
}

impl Grant {
    fn check(&self, settings_schema: Option<&Value>) -> Result<(), BadManifest> {
        check_kind(&self.resource)?;
        let Scope::Setting(setting) = &self.scope else { return Ok(()) };
        require(settings_schema.is_some_and(|schema| schema["properties"].get(setting).is_some()), || {
            format!("the scope of {} names the setting {setting:?}; add it to the settings", self.resource)
        })
    }
}

impl Hook {
    fn check(&self, settings_schema: Option<&Value>) -> Result<(), BadManifest> {
        let name = &self.name;
        check_name("hook", name)?;
        check_kind(&self.resource)?;
        require(!UNHOOKABLE_GROUPS.contains(&self.resource.group()), || {
            format!("hook {name} is on {}, which the host itself needs; remove the hook", self.resource)
        })?;
        require(!self.operations.is_empty(), || format!("hook {name} has no operations; give at least one"))?;
        require(self.type_ == HookType::Validate || !self.operations.contains(&Operation::Delete), || {
            format!("hook {name} would mutate an object that is deleted; take DELETE out of its operations")
        })?;
        require(self.reads.iter().all(|grant| grant.subresource.is_none()), || {
            format!("hook {name} reads a subresource; read the object itself")
        })?;
        self.reads.iter().try_for_each(|grant| grant.check(settings_schema))
    }

    /// As `Controller::runs_in`.
    pub fn runs_in(&self, namespaces: &[String]) -> bool {
        self.resource.namespaced || namespaces.is_empty()
    }
}

impl HookType {
    pub const ALL: [Self; 2] = [Self::Mutate, Self::Validate];
}

impl std::fmt::Display for HookType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if *self == Self::Mutate { "mutate" } else { "validate" })
    }
}

/// Why a token is refused that the API server would accept.
pub fn own_audience(audience: &str) -> String {
    format!(
        "{audience:?} is the API server's own audience, so the token could act in the cluster; have the service expect \
         another, and put that in tokenAudiences"
    )
}

/// `Controller::host_condition` for a controller that is known only by name.
pub fn host_condition(plugin: &str, controller: &str) -> String {
    format!("{}/Reconciled", domain(plugin, controller))
}

fn check_kind(kind: &Kind) -> Result<(), BadManifest> {
    let group_fits = !kind.api_version.contains('/') || is_dns_subdomain(kind.group());
    let kind_fits = is_dns_label(&kind.kind.to_ascii_lowercase());
    require(group_fits && kind_fits && is_dns_label(kind.version()) && is_dns_label(&kind.plural), || {
        format!("{kind:?} does not name a kind; write it as apiVersion apps/v1, kind Deployment, plural deployments")
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(change: impl FnOnce(&mut Value)) -> Result<Manifest, String> {
        let parent = json!({"apiVersion": "example.com/v1", "kind": "Site", "plural": "sites", "namespaced": true});
        let mut manifest = json!({
            "manifestVersion": 1, "name": "web", "version": "1", "controllers": [{"name": "site", "parent": parent}]
        });
        change(&mut manifest);
        Manifest::parse(manifest.to_string().as_bytes()).map_err(|error| error.to_string())
    }

    #[test]
    fn stored_names_are_fixed() {
        let manifest = parse(|_| {}).unwrap();
        assert_eq!(manifest.controllers[0].finalizer_name("web"), "site.web.windlass.dev/cleanup");
        assert_eq!(manifest.controllers[0].host_condition("site"), "site.windlass.dev/Reconciled");
    }

    #[test]
    fn each_mistake_is_named() {
        let refused = |change: fn(&mut Value), words: &str| {
            let message = parse(change).unwrap_err();
            assert!(message.contains(words), "{message}");
        };
        refused(|m| m["controllers"][0]["wrties"] = json!([]), "unknown field `wrties`");
        refused(|m| m["manifestVersion"] = json!(2), "upgrade Windlass");
        refused(|m| m["name"] = json!("Web"), "lower-case");
        refused(|m| m["controllers"] = json!([]), "no controller");
        refused(|m| m["controllers"][0]["parent"]["plural"] = json!("../x"), "does not name a kind");
        refused(|m| m["controllers"][0]["selector"] = json!("a b"), "not a label requirement");
        refused(
            |m| m["crds"] = json!([{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "x"}, "items": []}]),
            "crds[0]",
        );
        refused(|m| m["controllers"][0]["tokenAudiences"] = json!(["https://kubernetes.default.svc"]), "own audience");
        refused(|m| m["controllers"][0]["annotation"] = json!("a b=c"), "is not an annotation");
        refused(
            |m| m["controllers"][0] = json!({"name": "once", "finalize": true}),
            "no parent, so it cannot have finalize",
        );
        refused(|m| m["settingsSchema"] = json!({"type": 3}), "settingsSchema");
        refused(|m| m["conversions"] = json!(["sites.example.com"]), "not among its crds");
    }

    #[test]
    fn a_hook_needs_no_controller_and_cannot_be_on_what_the_host_needs() {
        let guard = |resource: Kind| {
            parse(|m| {
                m["controllers"] = json!([]);
                m["hooks"] = json!([{"name": "guard", "type": "validate", "resource": resource}]);
            })
        };
        let hook = guard(Kind::new("v1", "Pod", "pods", true)).unwrap().hooks.remove(0);
        assert_eq!((hook.operations, hook.failure_policy), (create_and_update(), FailurePolicy::Fail));
        assert!(guard(crate::crd::controller_plugin::kind()).unwrap_err().contains("the host itself needs"));
    }
}
