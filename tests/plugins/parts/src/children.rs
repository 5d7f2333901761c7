//! Children stated as data.

use windlass_sdk::{
    __private::{raw_child, raw_subresource},
    Mode,
    prelude::*,
};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StatedChild {
    pub key: String,
    /// Goes to the host verbatim.
    pub object: Value,
    #[serde(flatten)]
    pub options: ChildOptions,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChildOptions {
    mode: Option<Mode>,
    lifetime: Option<Lifetime>,
    /// False declines the owner reference.
    owner_reference: Option<bool>,
    /// Keys of other children.
    after: Option<Vec<String>>,
    /// Keys of other children.
    requires: Option<Vec<String>>,
    /// JSON pointers.
    initial: Option<Vec<String>>,
    adopt: Option<bool>,
    /// Names of field managers.
    take_fields_from: Option<Vec<String>>,
    replace: Option<bool>,
    withdraw: Option<bool>,
    ordered_deletion: Option<bool>,
    /// A token.
    once: Option<String>,
    restore: Option<bool>,
    /// `status` or `scale`.
    subresource: Option<String>,
}

impl StatedChild {
    pub fn add_to(&self, plan: &mut Plan) {
        self.options.add(plan, &self.key, self.object.to_string());
    }
}

impl ChildOptions {
    /// Adds a child with these options and this text as its object.
    pub fn add(&self, plan: &mut Plan, key: &str, text: String) {
        let child = raw_child(plan, self.mode.unwrap_or_default(), key, text);
        if let Some(lifetime) = self.lifetime {
            child.lifetime(lifetime);
        }
        if self.owner_reference == Some(false) {
            child.decline_owner_reference();
        }
        for key in self.after.iter().flatten() {
            child.after(key);
        }
        for key in self.requires.iter().flatten() {
            child.requires(key);
        }
        for pointer in self.initial.iter().flatten() {
            child.initial(pointer);
        }
        for manager in self.take_fields_from.iter().flatten() {
            child.take_fields_from(manager);
        }
        if self.adopt == Some(true) {
            child.adopt();
        }
        if self.replace == Some(true) {
            child.replace();
        }
        if self.withdraw == Some(true) {
            child.withdraw();
        }
        if let Some(token) = &self.once {
            child.once(token);
        }
        if self.restore == Some(true) {
            child.restore();
        }
        if let Some(name) = &self.subresource {
            raw_subresource(child, name);
        }
        if self.ordered_deletion == Some(true) {
            child.ordered_deletion();
        }
    }
}
