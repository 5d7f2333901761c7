//! The cluster in memory as one pass sees it.

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{Cluster, Id, NAMESPACE, id_of};
use crate::{
    Cause, Error, Grant, Level, Result,
    context::{Host, Listed},
    declaration::{Entry, Scope},
    http::{Request, Response},
    json::text,
    query::Selection,
};

pub struct View<'a> {
    pub cluster: &'a Cluster,
    pub entry: Entry,
    pub parent: Value,
    pub settings: Value,
}

impl View<'_> {
    pub fn parent_id(&self) -> Id {
        id_of(&self.parent, NAMESPACE)
    }

    /// The namespace in which a grant lets the kind be used, or none for all of them.
    pub fn place(&self, grants: &[Grant], kind: &str, wanted: Option<&str>, all: bool) -> Result<Option<String>> {
        let home = self.parent["metadata"]["namespace"].as_str();
        let allowed = grants.iter().filter(|grant| grant.resource.kind == kind).find_map(|grant| {
            let only = match &grant.scope {
                _ if !grant.resource.namespaced => return Some(Some(NAMESPACE)),
                Scope::Setting(name) => self.settings[name].as_str().or(wanted).or(Some(NAMESPACE)),
                Scope::Parent => home,
                Scope::Any => None,
            };
            match only {
                Some(only) => (!all && wanted.is_none_or(|wanted| wanted == only)).then_some(Some(only)),
                None => Some(wanted.or(home).filter(|_| !all)),
            }
        });
        let undeclared = || Error::new(Cause::NotDeclared, format!("the controller does not declare {kind} there"));
        Ok(allowed.ok_or_else(undeclared)?.map(Into::into))
    }

    fn select(&self, selection: &Selection, name: Option<&str>) -> Result<Vec<Value>> {
        let Selection { kind, namespace, all_namespaces, labels, .. } = selection;
        let place = self.place(&self.entry.reads, kind, namespace.as_deref(), *all_namespaces)?;
        if let Some(cause) = self.cluster.failing_reads.get(kind) {
            return Err(Error::new(cause.clone(), format!("{kind}: {cause}")));
        }
        let objects = self.cluster.objects.borrow();
        let found = objects.iter().filter(|(id, stored)| {
            let named = id.0 == *kind && name.is_none_or(|name| name == id.2);
            let placed = place.as_ref().is_none_or(|place| *place == id.1);
            named && placed && selects(labels.as_deref().unwrap_or_default(), &stored.object["metadata"]["labels"])
        });
        let shown = |whole: &Value| match selection.metadata_only {
            true => json!({"apiVersion": whole["apiVersion"], "kind": kind, "metadata": whole["metadata"]}),
            false => whole.clone(),
        };
        Ok(found.map(|(_, stored)| shown(&stored.object)).collect())
    }
}

fn selects(selector: &str, labels: &Value) -> bool {
    let mut in_set = false;
    let requirements = selector.split(|c| {
        in_set = (in_set || c == '(') && c != ')';
        c == ',' && !in_set
    });
    requirements.map(str::trim).filter(|requirement| !requirement.is_empty()).all(|requirement| {
        let is_among = |key: &str, values: &str| {
            let mut values = values.trim_matches([' ', '=', '(', ')']).split(',');
            labels.get(key.trim()).is_some_and(|label| values.any(|value| value.trim() == text(label)))
        };
        for (operator, wanted) in [("!=", false), ("=", true), (" notin ", false), (" in ", true)] {
            if let Some((key, values)) = requirement.split_once(operator) {
                return is_among(key, values) == wanted;
            }
        }
        labels.get(requirement.trim_start_matches('!')).is_some() != requirement.starts_with('!')
    })
}

impl Host for View<'_> {
    fn get(&self, selection: &Selection, name: &str) -> Result<Option<Value>> {
        Ok(self.select(selection, Some(name))?.pop())
    }

    fn list(&self, selection: &Selection) -> Result<Listed> {
        Ok(Box::new(self.select(selection, None)?.into_iter().map(Ok)))
    }

    fn child(&self, key: &str) -> Result<Option<Value>> {
        Ok(self.children()?.into_iter().find(|(each, _)| each == key).map(|(_, object)| object))
    }

    fn children(&self) -> Result<Vec<(String, Value)>> {
        let objects = self.cluster.objects.borrow();
        let owned = objects.values().filter_map(|stored| {
            let owner = stored.owner.as_ref().filter(|owner| owner.parent == self.parent_id())?;
            Some((owner.key.clone(), stored.object.clone()))
        });
        let mut children: Vec<_> = owned.collect();
        children.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(children)
    }

    fn send(&self, request: Request) -> Result<Response> {
        let denied = || Error::new(Cause::NotDeclared, format!("{} is not an allowed origin", request.url));
        self.cluster.server.as_ref().ok_or_else(denied)?(&request)
    }

    fn log(&self, _: Level, message: &str, fields: Vec<(String, String)>) {
        let fields: String = fields.iter().map(|(name, value)| format!(" {name}={value}")).collect();
        self.cluster.logs.borrow_mut().push(format!("{message}{fields}"));
    }

    /// Counts up, so that tests repeat.
    fn random_bytes(&self, count: usize) -> Vec<u8> {
        let counter = &self.cluster.random;
        (0..count).map(|_| counter.replace(counter.get().wrapping_add(1))).collect()
    }

    fn now(&self) -> Timestamp {
        self.cluster.now
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_have_kubectls_meaning() {
        let labels = json!({"app": "web", "tier": "front"});
        for selector in ["", "app", "!other", "app=web,tier==front", "other!=x", "app in (db, web),tier notin (back)"] {
            assert!(selects(selector, &labels), "{selector}");
        }
        for selector in ["other", "!app", "app=web,tier=back", "app!=web", "app in (a,b)", "other in (x)"] {
            assert!(!selects(selector, &labels), "{selector}");
        }
    }
}
