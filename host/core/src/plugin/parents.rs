//! Which objects are a controller's parents, and what stands in for the parent of a controller that has none.

use serde_json::json;

use super::manifest::Controller;
use crate::{
    object::{Kind, Object},
    text::is_qualified_name,
};

/// The kind of the stand-in, which no API server has. Marks name it, so it must never change.
pub fn stand_in_kind() -> Kind {
    Kind::new("windlass.dev/v1alpha1", "Plugin", "plugins", false)
}

pub fn is_stand_in(kind: &Kind) -> bool {
    kind.is("windlass.dev", "Plugin")
}

/// What a controller with no parent is given as one.
pub fn stand_in(plugin: &str) -> Object {
    let metadata = json!({"name": plugin, "uid": plugin, "resourceVersion": "1", "generation": 1});
    Object::from_value(&json!({"metadata": metadata}), &stand_in_kind()).expect("it is a plain object")
}

impl Controller {
    pub fn has_parent(&self) -> bool {
        !is_stand_in(&self.parent)
    }

    /// Whether the object has the labels and the annotation that the manifest asks of a parent.
    pub fn selects(&self, object: &Object) -> bool {
        object.matches(&self.selector)
            && self.wanted_annotation().is_none_or(|(name, wanted)| {
                let metadata = if object.json().contains(name) { object.field("metadata") } else { return false };
                metadata["annotations"][name].as_str().is_some_and(|value| wanted.is_none_or(|wanted| wanted == value))
            })
    }

    fn wanted_annotation(&self) -> Option<(&str, Option<&str>)> {
        let text = self.annotation.as_deref()?;
        Some(text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value))))
    }

    pub(super) fn check_parents(&self) -> Result<(), String> {
        if let Some((name, _)) = self.wanted_annotation().filter(|(name, _)| !is_qualified_name(name)) {
            return Err(format!("{name:?} is not an annotation; write example.com/name or example.com/name=value"));
        }
        let needs_parent = [
            ("selector", !self.selector.is_empty()),
            ("annotation", self.annotation.is_some()),
            ("ownsStatus", self.owns_status),
            ("finalize", self.finalize),
            ("finalizer", self.finalizer.is_some() || !self.old_finalizers.is_empty()),
        ];
        match needs_parent.into_iter().find(|(_, is_set)| *is_set && !self.has_parent()) {
            Some((field, _)) => Err(format!("controller {} has no parent, so it cannot have {field}", self.name)),
            None => Ok(()),
        }
    }
}
