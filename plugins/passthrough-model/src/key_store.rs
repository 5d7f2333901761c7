//! The Secret and ConfigMap in which another service keeps users' keys. Only their labels are ours.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::core::PartialObjectMeta;
use windlass_sdk::prelude::*;

use crate::types::{PassthroughModel, Settings};

const MODEL_LABEL: &str = "llm.nebari.dev/model-name";
const KIND_LABEL: &str = "app.kubernetes.io/name";

/// Each object's key, kind and name.
fn objects(model: &PassthroughModel) -> [(&'static str, Kind, String); 2] {
    [
        ("secret", Kind::of::<Secret>(), format!("{}-api-keys", model.name_any())),
        ("metadata", Kind::of::<ConfigMap>(), format!("{}-api-key-metadata", model.name_any())),
    ]
}

/// The name alone proves nothing: a user's `stripe-api-keys` is not the key store of a model called `stripe`.
fn is_store_of(model: &PassthroughModel, live: &PartialObjectMeta) -> bool {
    live.labels().get(MODEL_LABEL) == Some(&model.name_any())
        && live.labels().get(KIND_LABEL).is_none_or(|kind| kind == "passthroughmodel")
}

fn belongs_to_llm_model(live: &PartialObjectMeta) -> bool {
    live.labels().get(KIND_LABEL).is_some_and(|kind| kind == "llmmodel")
}

/// Ensures that an object that was ours before is never deleted. On one that exists, `create` changes no content.
fn let_go_of(key: &str, object: Value, plan: &mut Plan) {
    plan.create(key, object).lifetime(Lifetime::Forever);
}

/// A store that exists is adopted even without `may_create`, so that it goes with a model whose spec is never valid.
pub fn plan(model: &PassthroughModel, may_create: bool, cx: &Context<Settings>, plan: &mut Plan) -> Result {
    for (key, kind, name) in objects(model) {
        let mut object = kind.object(&name, json!({"metadata": {"labels": {MODEL_LABEL: model.name_any()}}}));
        if kind == Kind::of::<Secret>() {
            object["type"] = "Opaque".into();
        }
        match cx.query_kind(&kind).metadata_only().get(&name)? {
            Some(live) if is_store_of(model, &live) => {
                plan.apply(key, object).lifetime(Lifetime::Parent).decline_owner_reference().adopt();
            }
            Some(live) if belongs_to_llm_model(&live) => {
                let_go_of(key, object, plan);
                plan.fail(Error::new(Cause::Conflict, format!("{} {name} is an LLMModel's", kind.name())));
            }
            // Without `adopt`, the host reports an unrelated object as a conflict and leaves it alone.
            _ if may_create => {
                plan.apply(key, object).lifetime(Lifetime::Parent).decline_owner_reference();
            }
            _ => {}
        }
    }
    Ok(())
}

/// The host deletes the store that it has adopted. If the model's deletion began before that, as under an earlier
/// operator, nothing would delete the keys, so the model waits for a person to do it.
pub fn finalize(model: &PassthroughModel, cx: &Context<Settings>) -> Result<Finalized> {
    let mut left = Vec::new();
    for (key, kind, name) in objects(model) {
        let live = cx.query_kind(&kind).metadata_only().get(&name)?;
        if live.is_some_and(|live| is_store_of(model, &live) && live.owner_references().is_empty())
            && cx.child::<PartialObjectMeta>(&format!("keys/{key}"))?.is_none()
        {
            left.push(format!("{} {name}", kind.name()));
        }
    }
    if left.is_empty() {
        return Ok(Finalized::Done);
    }
    let message = format!(
        "the deletion began before the key store was taken over; delete {}, or remove the label {MODEL_LABEL} to keep \
         the keys",
        left.join(" and ")
    );
    let report = Report::new().condition("BackendConfigured", false, "KeyStoreLeft", message).with_event();
    Ok(Finalized::NotYet(report.next(Next::WhenChanged)))
}
