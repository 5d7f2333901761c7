//! The objects that send the API server's requests to a plugin's hooks.

use serde_json::{Value, json};

use super::{
    request::{changes_something, exempt_namespaces},
    resident,
    versions::Versions,
};
use crate::{
    object::Kind,
    plugin::manifest::{Hook, HookType, Manifest, PolicyRule},
};

const GROUP: &str = "admissionregistration.k8s.io";
pub(crate) const NAMESPACE_LABEL: &str = "kubernetes.io/metadata.name";
const TIMEOUT_SECONDS: u32 = 10;
/// A new Node has to join, and lose its first taint, before the host can run on it.
pub(super) const IS_NOT_BY_THE_CLUSTER: &str = "request.userInfo.username != 'system:kube-controller-manager' \
    && !request.userInfo.?groups.orValue([]).exists(g, \
    g in ['system:nodes', 'system:bootstrappers', 'system:serviceaccounts:kube-system'])";
/// On a CRD, with the name of the configurations whose host converts it. An uninstall finds the CRD by this.
pub const CONVERTED_BY: &str = "windlass.dev/converted-by";
/// On a ControllerPlugin, with its `--webhook-url`. The certificate then covers that host before anything calls it.
pub const WEBHOOK_URL: &str = "windlass.dev/webhook-url";
/// On a resident plugin's configuration, with the namespace selectors that its project gives each webhook. They are not
/// to be taken for an administrator's exemptions when a later version drops them.
pub(crate) const PROJECT_SELECTORS: &str = "windlass.dev/project-selectors";
pub const CONVERSION_CLIENT: &str = "/spec/conversion/webhook/clientConfig";

/// Where one ControllerPlugin's hooks are served.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    /// The ControllerPlugin's.
    pub name: String,
    /// The host's.
    pub namespace: String,
    pub shard: Option<String>,
    /// `https://HOST:PORT`, in place of the Service.
    pub url: Option<String>,
}

pub fn kind(type_: HookType) -> Kind {
    let kind = match type_ {
        HookType::Mutate => "MutatingWebhookConfiguration",
        HookType::Validate => "ValidatingWebhookConfiguration",
    };
    Kind::new(&format!("{GROUP}/v1"), kind, &format!("{}s", kind.to_lowercase()), false)
}

/// Of a ControllerPlugin's webhook configurations. It is also the first segment of each of its paths.
pub fn name(namespace: &str, plugin: &str) -> String {
    format!("{plugin}.{namespace}.windlass.dev")
}

/// Of a shard's Service, and of the Secret with its certificate.
pub fn service_name(shard: Option<&str>) -> String {
    shard.map_or("windlass-webhooks".into(), |shard| format!("windlass-webhooks-{shard}"))
}

pub fn hook_path(name: &str, hook: &Hook) -> String {
    format!("/{name}/{}/{}", hook.type_, hook.name)
}

/// `https://HOST:PORT` in its plain form.
pub fn parse_url(text: &str) -> Result<String, &'static str> {
    let origin = url::Url::parse(text).ok().and_then(|url| {
        let origin = url.origin().ascii_serialization();
        (url.scheme() == "https" && url.as_str() == format!("{origin}/")).then_some(origin)
    });
    origin.ok_or("give https://HOST:PORT, with no path")
}

/// A `clientConfig`.
#[derive(Clone, Copy)]
pub struct Client<'a>(pub &'a Value);

impl Client<'_> {
    fn url(self) -> Option<url::Url> {
        self.0["url"].as_str()?.parse().ok()
    }

    pub fn path(self) -> String {
        self.url().map_or_else(|| self.0["service"]["path"].as_str().unwrap_or_default().into(), |it| it.path().into())
    }

    pub fn origin(self) -> Option<String> {
        Some(self.url()?.origin().ascii_serialization())
    }

    /// The name that the certificate must cover.
    pub fn host(self) -> Option<String> {
        let service = &self.0["service"];
        match self.url() {
            Some(url) => Some(url.host_str()?.trim_matches(['[', ']']).into()),
            None => Some(format!("{}.{}.svc", service["name"].as_str()?, service["namespace"].as_str()?)),
        }
    }
}

/// The JSON pointers of the `clientConfig`s in a configuration or a CRD that lead to the hooks of this name.
pub fn clients_of(object: &Value, name: &str) -> Vec<String> {
    let webhooks = object["webhooks"].as_array().map_or(0, Vec::len);
    let all = (0..webhooks).map(|index| format!("/webhooks/{index}/clientConfig")).chain([CONVERSION_CLIENT.into()]);
    let prefix = format!("/{name}/");
    all.filter(|at| object.pointer(at).is_some_and(|client| Client(client).path().starts_with(&prefix))).collect()
}

/// Whether the live configuration sends the hook the writes that it is meant for, at whichever version.
pub fn calls(configuration: &Value, name: &str, hook: &Hook) -> bool {
    let has = |list: &Value, item: Value| {
        list.as_array().is_some_and(|list| list.contains(&item) || list.contains(&json!("*")))
    };
    let covers = |rule: &Value| {
        has(&rule["apiGroups"], json!(hook.resource.group()))
            && has(&rule["resources"], json!(hook.resource.plural))
            && hook.operations.iter().all(|operation| has(&rule["operations"], json!(operation)))
    };
    configuration["webhooks"].as_array().into_iter().flatten().any(|webhook| {
        Client(&webhook["clientConfig"]).path() == hook_path(name, hook)
            && webhook["rules"].as_array().into_iter().flatten().any(covers)
    })
}

/// The names of the hooks of this type, declarative or resident, to which the live configuration does not send all the
/// writes that they are meant for. With null for it, these are all that are installed for `namespaces`.
pub fn missing_webhooks(
    live_configuration: &Value,
    name: &str,
    manifest: &Manifest,
    type_: HookType,
    namespaces: &[String],
) -> Vec<String> {
    let hooks = manifest.hooks.iter().filter(|hook| hook.type_ == type_ && hook.runs_in(namespaces));
    let hooks = hooks.filter(|hook| !calls(live_configuration, name, hook)).map(|hook| &hook.name);
    let relayed = resident::installed(manifest, type_, namespaces).into_iter();
    let relayed = relayed.filter(|it| !it.is_called_by(live_configuration, name, namespaces)).map(|it| &it.name);
    hooks.chain(relayed).cloned().collect()
}

pub(super) fn is_not_by_the_host(host_namespace: &str) -> String {
    format!("!request.userInfo.username.startsWith('system:serviceaccount:{host_namespace}:')")
}

impl Target {
    pub fn configuration_name(&self) -> String {
        name(&self.namespace, &self.name)
    }

    /// It has no `caBundle`, so applying it again leaves the host's in place.
    pub(super) fn client(&self, path: &str) -> Value {
        match &self.url {
            Some(url) => json!({"url": format!("{url}{path}")}),
            None => {
                let name = service_name(self.shard.as_deref());
                json!({"service": {"namespace": self.namespace, "name": name, "path": path, "port": 443}})
            }
        }
    }

    /// A CRD's `spec.conversion`.
    pub fn conversion(&self) -> Value {
        let client = self.client(&format!("/{}/convert", self.configuration_name()));
        json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client}})
    }

    /// None if the plugin has no hook of this type. `namespaces` are those that it covers; none means all.
    pub fn configuration(&self, manifest: &Manifest, type_: HookType, namespaces: &[String]) -> Option<Value> {
        let hooks = manifest.hooks.iter().filter(|hook| hook.type_ == type_ && hook.runs_in(namespaces));
        let mut webhooks: Vec<_> = hooks.map(|hook| self.webhook(hook, namespaces)).collect();
        let kind = kind(type_);
        let mut metadata =
            json!({"name": self.configuration_name(), "labels": {"app.kubernetes.io/part-of": "windlass"}});
        let mut selectors = serde_json::Map::new();
        for webhook in resident::installed(manifest, type_, namespaces) {
            webhooks.push(self.resident_webhook(manifest, webhook, namespaces));
            selectors.extend(webhook.entry.get("namespaceSelector").map(|it| (webhook.name.clone(), it.clone())));
        }
        if !selectors.is_empty() {
            metadata["annotations"][PROJECT_SELECTORS] = Value::from(selectors).to_string().into();
        }
        (!webhooks.is_empty()).then(
            || json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, "webhooks": webhooks}),
        )
    }

    fn webhook(&self, hook: &Hook, namespaces: &[String]) -> Value {
        let name = self.configuration_name();
        let resource = &hook.resource;
        let rule = json!({
            "apiGroups": [resource.group()], "apiVersions": [resource.version()], "resources": [resource.plural],
            "operations": hook.operations, "scope": if resource.namespaced { "Namespaced" } else { "Cluster" },
        });
        let mut webhook = json!({
            "name": format!("{}.{name}", hook.name),
            "clientConfig": self.client(&hook_path(&name, hook)),
            "rules": [rule],
            // A write at another version is converted for the hook, so it cannot get round it.
            "matchPolicy": "Equivalent",
            "matchConditions": self.conditions(resource),
            "failurePolicy": hook.failure_policy,
            "sideEffects": "None",
            "timeoutSeconds": TIMEOUT_SECONDS,
            "admissionReviewVersions": ["v1"],
        });
        let covered = namespaces.iter().map(String::as_str).collect();
        let by_namespace = [("In", covered), ("NotIn", exempt_namespaces(resource, &self.namespace))]
            .into_iter()
            .filter(|(_, values)| !values.is_empty())
            .map(|(operator, values)| json!({"key": NAMESPACE_LABEL, "operator": operator, "values": values}));
        for (field, expressions) in
            [("namespaceSelector", by_namespace.collect()), ("objectSelector", hook.selector.expressions())]
        {
            if !expressions.is_empty() {
                webhook[field] = json!({"matchExpressions": expressions});
            }
        }
        webhook
    }

    /// The API server evaluates these, so they hold while no host runs.
    fn conditions(&self, resource: &Kind) -> Vec<Value> {
        let mut conditions = vec![("does-more-than-remove-finalizers", changes_something())];
        if !resource.namespaced && !resource.is_custom() {
            conditions.push(("is-not-by-the-cluster", IS_NOT_BY_THE_CLUSTER.into()));
        }
        if resource.is("apiextensions.k8s.io", "CustomResourceDefinition") {
            conditions.push(("is-not-by-the-host", is_not_by_the_host(&self.namespace)));
        }
        conditions.into_iter().map(|(name, expression)| json!({"name": name, "expression": expression})).collect()
    }

    /// What the host needs to keep the CA bundles, to migrate stored objects and to uninstall.
    pub fn rules(&self, manifest: &Manifest) -> Vec<PolicyRule> {
        let rule = |group: &str, resources: Vec<String>, names: &[String], verbs: &[&str]| PolicyRule {
            api_groups: vec![group.into()],
            resources,
            resource_names: names.to_vec(),
            verbs: verbs.iter().map(|verb| verb.to_string()).collect(),
        };
        let configurations = HookType::ALL.map(|type_| kind(type_).plural).into();
        let mut rules = vec![rule(
            GROUP,
            configurations,
            &[self.configuration_name()],
            &["get", "list", "watch", "patch", "delete"],
        )];
        for crd in manifest.converted_crds().map(Versions) {
            let resources = vec!["customresourcedefinitions".into(), "customresourcedefinitions/status".into()];
            rules.push(rule("apiextensions.k8s.io", resources, &[crd.crd_name().into()], &["get", "patch"]));
            let kind = crd.kind(crd.storage());
            rules.push(rule(kind.group(), vec![kind.plural.clone()], &[], &["get", "list", "patch"]));
        }
        rules
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_an_origin_with_tls() {
        assert_eq!(parse_url("https://Laptop:9443/").as_deref(), Ok("https://laptop:9443"));
        for text in ["http://a:1", "a:9443", "https://a/hooks", "https://user@a", "https://a?b"] {
            assert!(parse_url(text).is_err(), "{text}");
        }
    }

    #[test]
    fn only_clients_with_our_path_are_ours() {
        let target = |name: &str, url: Option<&str>| Target {
            name: name.into(),
            namespace: "ops".into(),
            shard: Some("east".into()),
            url: url.map(Into::into),
        };
        for (url, host) in [(None, "windlass-webhooks-east.ops.svc"), (Some("https://[::1]:9443"), "::1")] {
            let crd = json!({"spec": {"conversion": target("web", url).conversion()}});
            assert_eq!(clients_of(&crd, &name("ops", "web")), [CONVERSION_CLIENT]);
            assert!(clients_of(&crd, &name("ops", "we")).is_empty());
            assert_eq!(Client(crd.pointer(CONVERSION_CLIENT).unwrap()).host().unwrap(), host);
        }
    }
}
