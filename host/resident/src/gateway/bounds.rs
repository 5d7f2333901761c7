//! What a program may not ask, although its identity may: the rights that the host uses in its name, and under
//! `windlass run` those of the user outside the plugin's namespaces.

use http::Method;
use windlass_core::plugin::manifest::{Manifest, PolicyRule};

use super::{exchange::Call, target::Target};
use crate::launch::Launch;

pub(super) struct Bounds {
    /// None for all. It includes the program's own.
    namespaces: Option<Vec<String>>,
    /// The CRDs that the host converts and migrates.
    converted: Vec<String>,
    rules: Vec<PolicyRule>,
    /// It acts as the user, and not as a ServiceAccount with roles of its own.
    is_user: bool,
}

impl Bounds {
    pub fn of(launch: &Launch) -> Self {
        let mut namespaces = Some(launch.policy.namespaces.clone()).filter(|all| !all.is_empty());
        namespaces.iter_mut().for_each(|all| all.push(launch.process().namespace));
        let Manifest { conversions, resident, .. } = launch.revision.manifest();
        let rules = resident.iter().flat_map(|it| it.rules.clone()).collect();
        Self { namespaces, converted: conversions.clone(), rules, is_user: launch.api.impersonated().is_none() }
    }

    fn declares(&self, call: &Call) -> bool {
        let Target { plural, subresource, name, .. } = &call.target;
        let resource = if subresource.is_empty() { plural.clone() } else { format!("{plural}/{subresource}") };
        let verb = match call.method {
            Method::POST => "create",
            Method::PUT => "update",
            Method::PATCH => "patch",
            _ => "delete",
        };
        let has = |list: &[String], word: &str| list.iter().any(|it| it == word || it == "*");
        self.rules.iter().any(|rule| {
            let is_named = rule.resource_names.is_empty() || rule.resource_names.contains(name);
            has(&rule.api_groups, call.target.group())
                && has(&rule.resources, &resource)
                && has(&rule.verbs, verb)
                && is_named
        })
    }

    /// Why the request is refused, if it is.
    pub fn refusal(&self, call: &Call) -> Option<String> {
        let Target { namespace, plural, name, .. } = &call.target;
        let is_hosts = match call.target.group() {
            "admissionregistration.k8s.io" => name.ends_with(".windlass.dev"),
            "rbac.authorization.k8s.io" => name.starts_with("windlass:"),
            "apiextensions.k8s.io" => self.converted.contains(name) && !self.declares(call),
            _ => false,
        };
        if is_hosts && call.writes() {
            return Some(format!("{plural} {name:?} is the host's to keep"));
        }
        let covered = self.namespaces.as_ref()?;
        let is_converted = self.converted.contains(&format!("{plural}.{}", call.target.group()));
        let is_outside = match namespace.as_str() {
            "" => (self.is_user || is_converted) && call.writes(),
            namespace => (self.is_user || is_converted) && !covered.iter().any(|it| it == namespace),
        };
        is_outside
            .then(|| format!("the request for {plural} is outside the plugin's namespaces, {}", covered.join(", ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hosts_objects_and_other_namespaces_are_out_of_reach() {
        let refuses = |is_user, method, path: &str| {
            let (namespaces, converted) = (Some(vec!["a".into()]), vec!["shops.example.com".into()]);
            let call = Call { method, ..Call::get(Target::parse(path).unwrap()) };
            Bounds { namespaces, converted, rules: Vec::new(), is_user }.refusal(&call).is_some()
        };
        let hooks = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
        assert!(refuses(false, Method::PATCH, &format!("{hooks}/shop.ops.windlass%2Edev")));
        assert!(!refuses(false, Method::PATCH, &format!("{hooks}/of-an-operand")));
        assert!(refuses(
            false,
            Method::PATCH,
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/shops.example.com"
        ));
        assert!(refuses(false, Method::PATCH, "/apis/example.com/v1/namespaces/b/shops/x"));
        assert!(!refuses(false, Method::DELETE, "/api/v1/namespaces/b/pods/x"), "its roles decide");
        assert!(refuses(true, Method::DELETE, "/api/v1/namespaces/b/pods/x"));
        assert!(refuses(true, Method::DELETE, "/api/v1/namespaces/b"));
        assert!(
            !refuses(true, Method::DELETE, "/api/v1/namespaces/a/pods/x")
                && !refuses(true, Method::GET, "/api/v1/nodes")
        );
    }
}
