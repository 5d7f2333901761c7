//! Whether a CRD may replace the one in the cluster.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, bail, ensure};
use serde_json::Value;
use windlass_cluster::{Api, CacheKey, Filter};
use windlass_core::{
    crd::pruning::{Comparison, comparisons, dropped_stored_versions, pruned_fields},
    object::{Kind, Object},
    plugin::manifest::Manifest,
    text::some_of,
    webhook::{configuration::CONVERTED_BY, versions::Versions},
};

const EXAMPLES_SHOWN: usize = 3;

/// A plugin may carry a partial copy of the CRD of a kind that it only uses. That must not replace the real one.
pub fn belongs_to_another_project(manifest: &Manifest, new: &Value, live: &Value) -> bool {
    // A resident plugin has the CRDs that its operator deploys.
    let is_parent = manifest.resident.is_some()
        || manifest.controllers.iter().any(|it| new["metadata"]["name"] == it.parent.resource());
    let options = |crd: &Value| crd["metadata"]["annotations"]["argocd.argoproj.io/sync-options"].clone();
    // Every CRD that `install` has printed has this annotation, whoever applied it.
    !is_parent && new["metadata"]["annotations"][CONVERTED_BY].is_null() && options(live) != options(new)
}

/// cert-manager would overwrite the host's CA bundle with that of the operator which had the CRD before.
pub fn check_no_injector(live: &Value, new: &Value) -> anyhow::Result<()> {
    let mut names = live["metadata"]["annotations"].as_object().into_iter().flatten().map(|(name, _)| name);
    let Some(name) = names.find(|name| name.starts_with("cert-manager.io/inject-")) else { return Ok(()) };
    ensure!(
        new["metadata"]["annotations"][CONVERTED_BY].is_null(),
        "cert-manager writes the CA bundle of the CRD {}, which the host has to keep; remove its annotation {name}",
        live["metadata"]["name"]
    );
    Ok(())
}

/// Fails if stored objects would lose a field, unless `allowed` names it as `KIND.PATH`.
pub async fn check(api: &Api, live: &Value, new: &Value, allowed: &[String]) -> anyhow::Result<()> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let name = text(&live["metadata"]["name"]);
    let dropped = dropped_stored_versions(live, new);
    ensure!(
        dropped.is_empty(),
        "the CRD {name} would drop the version {}, in which objects may be stored; keep that version in the plugin \
         until they have been migrated and it has left the CRD's status.storedVersions",
        dropped.join(" and ")
    );

    let converts = |crd: &Value| crd["spec"]["conversion"]["strategy"] == "Webhook";
    let versions = Versions(new);
    let mut in_use = versions.served().chain(Versions(live).stored());
    ensure!(
        converts(new) || !converts(live) || in_use.all(|it| versions.schema(it) == versions.schema(versions.storage())),
        "the CRD {name} has a conversion webhook, and the plugin has none although its versions differ, so fields would \
         be lost; add the conversion, which for a Go operator is a patch in config/crd/kustomization.yaml"
    );

    let spec = &live["spec"];
    let mut losses = BTreeMap::<String, BTreeSet<String>>::new();
    for Comparison { version, schemas } in comparisons(live, new) {
        let kind = Kind {
            api_version: format!("{}/{version}", text(&spec["group"])),
            kind: text(&spec["names"]["kind"]),
            plural: text(&spec["names"]["plural"]),
            namespaced: spec["scope"] == "Namespaced",
        };
        let all = CacheKey { kind: kind.clone(), namespace: None, filter: Filter::All, full: true };
        let note_losses = |object: Object| {
            let value = object.value();
            for path in schemas.iter().flat_map(|schema| pruned_fields(schema, &value)) {
                losses.entry(format!("{}.{path}", kind.kind)).or_default().insert(object.key.to_string());
            }
        };
        api.list(&all, note_losses).await.with_context(|| {
            format!("cannot list {name} in all namespaces, to check that the new CRD keeps their fields")
        })?;
    }
    losses.retain(|field, _| !allowed.contains(field));
    if losses.is_empty() {
        return Ok(());
    }
    let lines: String = losses
        .into_iter()
        .map(|(field, objects)| format!("  {field}, in {}\n", some_of(&Vec::from_iter(objects), EXAMPLES_SHOWN)))
        .collect();
    bail!(
        "the CRD {name} would prune fields that stored objects have:\n{lines}Add them to the plugin's types, leave \
         the cluster's CRDs as they are with --skip-crds, or name each field that may go with --allow-pruning"
    )
}
