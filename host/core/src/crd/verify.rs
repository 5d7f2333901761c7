//! Whose signature a plugin must have. Doc comments here become the text of `kubectl explain`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::controller_plugin::Spec;

/// The status repeats the spec, and the whole object has to fit into etcd.
pub const TRUSTED_ROOT_BYTES: usize = 128 * 1024;
pub const NAMES_NOBODY: &str = "name a signer in spec.verify.keys or spec.verify.identities, or remove spec.verify";
pub const ROOT_IS_UNUSED: &str = "spec.verify.trustedRoot is only for spec.verify.identities; add one, or remove it";
pub const NEEDS_ONE_SUBJECT: &str = "give either subject or subjectRegExp";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.keys) || has(self.identities)", "message": NAMES_NOBODY},
    {"rule": "has(self.identities) || !has(self.trustedRoot)", "message": ROOT_IS_UNUSED},
]))]
pub struct Verify {
    /// Public keys in PEM. The plugin must have a cosign signature by one of them, or by one of the identities.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 32))]
    pub keys: Vec<String>,
    /// Signers whose keyless cosign signature will do.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 32))]
    pub identities: Vec<Identity>,
    /// The text of a Sigstore trusted_root.json, whose authorities and logs vouch for the identities. The default is
    /// that of the public Sigstore instance, as it was when the host was built.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = TRUSTED_ROOT_BYTES))]
    pub trusted_root: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.subject) != has(self.subjectRegExp)", "message": NEEDS_ONE_SUBJECT},
]))]
pub struct Identity {
    /// The OIDC issuer that the signer logged in with, such as https://token.actions.githubusercontent.com.
    #[schemars(length(min = 1, max = 1024))]
    pub issuer: String,
    /// The email address or URI in the signer's certificate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub subject: Option<String>,
    /// In place of subject, a regular expression that must match the whole of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub subject_reg_exp: Option<String>,
}

impl Verify {
    pub fn names_nobody(&self) -> bool {
        self.keys.is_empty() && self.identities.is_empty()
    }

    /// Going by the wording alone. An identity under another root is another signer.
    fn includes(&self, other: &Self) -> bool {
        !other.names_nobody()
            && other.keys.iter().all(|key| self.keys.contains(key))
            && other.identities.iter().all(|it| self.identities.contains(it) && self.trusted_root == other.trusted_root)
    }
}

impl Spec {
    /// Whether whatever was accepted under `earlier` has a signature that this spec accepts too.
    pub fn trusts_all_of(&self, earlier: &Self) -> bool {
        self.verify.as_ref().is_none_or(|ours| earlier.verify.as_ref().is_some_and(|theirs| ours.includes(theirs)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn trusts(now: Value, earlier: Value) -> bool {
        let spec = |verify| Spec { verify: serde_json::from_value(verify).unwrap(), ..Spec::default() };
        spec(now).trusts_all_of(&spec(earlier))
    }

    #[test]
    fn trust_outlasts_an_added_key_but_not_a_removed_or_a_first_one() {
        assert!(trusts(json!({"keys": ["old", "new"]}), json!({"keys": ["old"]})));
        assert!(trusts(Value::Null, json!({"keys": ["old"]})));
        assert!(!trusts(json!({"keys": ["new"]}), json!({"keys": ["old", "new"]})));
        assert!(!trusts(json!({"keys": ["new"]}), Value::Null));
    }

    #[test]
    fn trust_outlasts_an_added_identity_but_not_another_issuer_or_root() {
        let (ann, bob) = (json!({"issuer": "a", "subject": "ann"}), json!({"issuer": "a", "subject": "bob"}));
        let earlier = || json!({"identities": [ann]});
        assert!(trusts(json!({"identities": [bob, ann], "keys": ["new"]}), earlier()));
        assert!(trusts(json!({"identities": [ann], "trustedRoot": "{}", "keys": ["old"]}), json!({"keys": ["old"]})));
        assert!(!trusts(earlier(), json!({"identities": [ann, bob]})));
        assert!(!trusts(earlier(), json!({"identities": [ann], "keys": ["old"]})));
        assert!(!trusts(earlier(), Value::Null));
        assert!(!trusts(json!({"identities": [{"issuer": "b", "subject": "ann"}]}), earlier()));
        assert!(!trusts(json!({"identities": [ann], "trustedRoot": "{}"}), earlier()));
    }

    #[test]
    fn naming_nobody_neither_gives_nor_earns_trust() {
        assert!(!trusts(json!({}), Value::Null));
        assert!(!trusts(json!({}), json!({"keys": ["old"]})));
        assert!(!trusts(json!({"keys": ["new"]}), json!({})));
    }
}
