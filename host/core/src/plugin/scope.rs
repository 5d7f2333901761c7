//! Which kinds and namespaces the pass of one parent may touch.

use crate::{
    abi::{
        error::{Cause, Error},
        guest::Namespaces,
    },
    object::{Key, kind::Kind},
    plugin::{
        manifest::{Grant, Scope},
        settings::Settings,
    },
    text::{cut, is_dns_label},
};

#[derive(Clone, Copy)]
pub struct PassScope<'a> {
    pub parent: &'a Key,
    pub settings: &'a Settings,
}

impl PassScope<'_> {
    /// The one namespace that the grant allows, or none if it allows all.
    fn confined_to<'s>(&'s self, grant: &'s Grant) -> Option<&'s str> {
        match &grant.scope {
            _ if !grant.resource.namespaced => None,
            Scope::Parent => self.parent.namespace(),
            Scope::Setting(name) => Some(self.settings.namespace(name)),
            Scope::Any => None,
        }
    }

    /// `None` asks about all namespaces at once.
    pub fn covers(&self, grant: &Grant, namespace: Option<&str>) -> bool {
        self.confined_to(grant).is_none_or(|only| Some(only) == namespace)
    }

    /// The declared kind and the namespace meant, which is none for all of them and for a cluster-scoped kind. `list`
    /// names the part of the manifest that `grants` come from.
    pub fn resolve<'g>(
        &self,
        grants: impl Iterator<Item = &'g Grant>,
        list: &str,
        (api_version, kind): (&str, &str),
        namespaces: &Namespaces,
    ) -> Result<(&'g Kind, Option<String>), Error> {
        let grants: Vec<_> =
            grants.filter(|grant| grant.resource.kind == kind && grant.resource.api_version == api_version).collect();
        let Some(first) = grants.first() else {
            let kind = cut(kind, 100);
            let api_version = cut(api_version, 300);
            let message = format!("the kind {kind} ({api_version}) is not declared; add it to the {list}");
            return Err(Error::new(Cause::NotDeclared, message));
        };
        let namespace = match namespaces {
            _ if !first.resource.namespaced => None,
            Namespaces::Default => self.confined_to(first).or(self.parent.namespace()),
            Namespaces::One(name) if is_dns_label(name) => Some(name.as_str()),
            Namespaces::One(name) => {
                return Err(Error::invalid(format!("{:?} is not the name of a namespace", cut(name, 100))));
            }
            Namespaces::All => None,
        };
        if grants.iter().any(|grant| self.covers(grant, namespace)) {
            return Ok((&first.resource, namespace.map(str::to_owned)));
        }
        let asked = namespace.map_or("every namespace at once".into(), |name| format!("namespace {name}"));
        let only = self.confined_to(first).unwrap_or_default();
        let message = format!(
            "{asked} is out of scope for {kind}: the {list} allow only namespace {only}; widen the scope there"
        );
        Err(Error::new(Cause::NotDeclared, message))
    }
}
