//! The Secret and ConfigMap in which another service keeps users' keys. Only their labels are ours.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use windlass_sdk::prelude::*;

use crate::types::Settings;

pub const KEYS: [&str; 2] = ["keys/secret", "keys/metadata"];
const MODEL: &str = "llm.nebari.dev/model-name";

pub fn plan(model: &str, spec_is_valid: bool, cx: &Context<Settings>, plan: &mut Plan) -> Result {
    let metadata = json!({"labels": {MODEL: model}});
    let store = [
        (Kind::of::<Secret>(), format!("{model}-api-keys"), json!({"metadata": metadata, "type": "Opaque"})),
        (Kind::of::<ConfigMap>(), format!("{model}-api-key-metadata"), json!({"metadata": metadata})),
    ];
    let mut usable = Ok(());
    for (key, (kind, name, fields)) in KEYS.into_iter().zip(store) {
        let live = cx.query_kind(&kind).metadata_only().get(&name)?;
        let label = |name| live.as_ref().and_then(|live| live.labels().get(name)).map(String::as_str);
        let object = kind.object(&name, fields);
        // On an object that exists, `create` changes nothing but the host's record of when to delete it.
        if label("app.kubernetes.io/name") == Some("llmmodel") {
            plan.create(key, object).lifetime(Lifetime::Forever);
            usable = usable.and(Err(Error::new(Cause::Conflict, format!("{} {name} is an LLMModel's", kind.name()))));
        } else if spec_is_valid {
            plan.apply(key, object).lifetime(Lifetime::Parent).decline_owner_reference().adopt();
        } else if label(MODEL) == Some(model) && label("windlass.dev/plugin").is_none() {
            // An older operator's, which must go with the model even if the spec is never corrected.
            plan.create(key, object).lifetime(Lifetime::Parent).decline_owner_reference().adopt();
        }
    }
    usable
}
