//! Whose signature a plugin must have. Doc comments here become the text of `kubectl explain`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::controller_plugin::Spec;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verify {
    /// Public keys in PEM. The plugin must have a cosign signature by one of them.
    #[schemars(length(min = 1, max = 32))]
    pub keys: Vec<String>,
}

impl Spec {
    pub fn keys(&self) -> &[String] {
        self.verify.as_ref().map_or(&[], |verify| &verify.keys)
    }

    /// Whether whatever was accepted under `earlier` has a signature that this spec accepts too.
    pub fn trusts_all_of(&self, earlier: &Self) -> bool {
        let ours = self.keys();
        let theirs = earlier.keys();
        ours.is_empty() || (!theirs.is_empty() && theirs.iter().all(|key| ours.contains(key)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_keys(keys: &[&str]) -> Spec {
        let keys = keys.iter().map(|key| key.to_string()).collect();
        Spec { verify: Some(Verify { keys }), ..Spec::default() }
    }

    #[test]
    fn trust_outlasts_an_added_key_but_not_a_removed_or_a_first_one() {
        assert!(with_keys(&["old", "new"]).trusts_all_of(&with_keys(&["old"])));
        assert!(Spec::default().trusts_all_of(&with_keys(&["old"])));
        assert!(!with_keys(&["new"]).trusts_all_of(&with_keys(&["old", "new"])));
        assert!(!with_keys(&["new"]).trusts_all_of(&Spec::default()));
    }
}
