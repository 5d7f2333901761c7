//! What a resident plugin asks of a cache. Such a plugin writes whole objects back, so nothing may be missing from them.

use serde_json::Value;
use windlass_core::object::{Object, selector::Selector};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selection {
    pub labels: Selector,
    /// A field selector.
    pub fields: String,
    /// An update that lacks them leaves them as they are, so these alone can be left out.
    pub managed_fields: bool,
}

impl Selection {
    /// None if only the API server can tell: a field's name need not be its path, and an absent one has a default.
    pub(crate) fn admits(&self, object: &Object) -> Option<bool> {
        if !object.matches(&self.labels) {
            return Some(false);
        }
        if self.fields.is_empty() {
            return Some(true);
        }
        if self.fields.contains('\\') {
            return None;
        }
        let value = object.value();
        let holds = |requirement: &str| {
            let (path, wanted) = requirement.split_once('=')?;
            let (path, is_negated) = path.strip_suffix('!').map_or((path, false), |path| (path, true));
            let actual = match path.split('.').try_fold(&value, |value, name| value.get(name))? {
                Value::String(text) => text.clone(),
                other => other.to_string(),
            };
            Some((actual == wanted.strip_prefix('=').unwrap_or(wanted)) != is_negated)
        };
        let answers: Vec<_> = self.fields.split(',').map(holds).collect();
        if answers.contains(&Some(false)) { Some(false) } else { answers.iter().all(Option::is_some).then_some(true) }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_core::object::Kind;

    use super::*;

    #[test]
    fn a_field_decides_only_where_the_object_has_it() {
        let pod = json!({"metadata": {"name": "a", "namespace": "n"}, "spec": {"hostNetwork": true}});
        let pod = Object::from_value(&pod, &Kind::new("v1", "Pod", "pods", true)).unwrap();
        for (fields, expected) in [
            ("metadata.name=a,metadata.namespace!=other", Some(true)),
            ("metadata.name==a,spec.hostNetwork=true", Some(true)),
            ("metadata.namespace!=n,spec.nodeName=x", Some(false)),
            ("metadata.name=a,spec.nodeName=", None),
        ] {
            assert_eq!(Selection { fields: fields.into(), ..Selection::default() }.admits(&pod), expected, "{fields}");
        }
    }
}
