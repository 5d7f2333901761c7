//! The project's CRDs, without what ties them to its own webhook server.

use serde_json::Value;

use super::{Config, Notes, list, name};

/// With the names of those that the program converts.
pub fn of(config: &Config, notes: &mut Notes) -> (Vec<Value>, Vec<String>) {
    let (mut crds, mut conversions) = (Vec::new(), Vec::new());
    for original in config.all("CustomResourceDefinition") {
        let mut crd = original.clone();
        if let Some(annotations) = crd.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
            annotations.retain(|key, _| !key.starts_with("cert-manager.io/") && !key.ends_with("/inject-cabundle"));
        }
        let conversion = crd["spec"].as_object_mut().and_then(|spec| spec.remove("conversion"));
        if conversion.is_some_and(|conversion| conversion["strategy"] == "Webhook") {
            conversions.push(name(original).into());
        } else if !config.is_rendered && list(&crd["spec"]["versions"]).len() > 1 {
            notes.push(format!(
                "{} has several versions and no conversion; if the program converts it, set spec.conversion.strategy \
                 to Webhook",
                name(original)
            ));
        }
        crds.push(crd);
    }
    (crds, conversions)
}
