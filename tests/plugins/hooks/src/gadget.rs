//! A kind whose conversion does what `spec.do` says, in both directions.

use windlass_sdk::prelude::*;

pub mod v1 {
    use super::*;

    #[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
    #[kube(group = "test.windlass.dev", version = "v1", kind = "Gadget", namespaced)]
    pub struct GadgetSpec {
        pub text: Option<String>,
        pub r#do: Option<String>,
    }
}

pub mod v2 {
    use super::*;

    #[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
    #[kube(group = "test.windlass.dev", version = "v2", kind = "Gadget", namespaced)]
    pub struct GadgetSpec {
        pub text: Option<String>,
        pub r#do: Option<String>,
    }
}

fn misbehave(action: Option<&str>, metadata: &mut ObjectMeta, text: &mut Option<String>) {
    match action {
        Some("lose") => *text = None,
        Some("rename") => metadata.name = Some("renamed".into()),
        Some("trap") => panic!("trapped as asked"),
        _ => {}
    }
}

impl From<v1::Gadget> for v2::Gadget {
    fn from(v1::Gadget { mut metadata, spec: v1::GadgetSpec { mut text, r#do } }: v1::Gadget) -> Self {
        misbehave(r#do.as_deref(), &mut metadata, &mut text);
        Self { metadata, spec: v2::GadgetSpec { text, r#do } }
    }
}

impl From<v2::Gadget> for v1::Gadget {
    fn from(v2::Gadget { mut metadata, spec: v2::GadgetSpec { mut text, r#do } }: v2::Gadget) -> Self {
        misbehave(r#do.as_deref(), &mut metadata, &mut text);
        Self { metadata, spec: v1::GadgetSpec { text, r#do } }
    }
}
