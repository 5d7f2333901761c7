//! Label selectors in the syntax of `kubectl --selector`.

use serde_json::Value;

use crate::json::text;

pub fn selects(selector: &str, labels: &Value) -> bool {
    let mut in_set = false;
    let requirements = selector.split(|c| {
        in_set = (in_set || c == '(') && c != ')';
        c == ',' && !in_set
    });
    requirements.map(str::trim).filter(|requirement| !requirement.is_empty()).all(|requirement| {
        let is_among = |key: &str, values: &str| {
            let mut values = values.trim_matches([' ', '=', '(', ')']).split(',');
            labels.get(key.trim()).is_some_and(|label| values.any(|value| value.trim() == text(label)))
        };
        for (operator, wanted) in [("!=", false), ("=", true), (" notin ", false), (" in ", true)] {
            if let Some((key, values)) = requirement.split_once(operator) {
                return is_among(key, values) == wanted;
            }
        }
        labels.get(requirement.trim_start_matches('!')).is_some() != requirement.starts_with('!')
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn selectors_have_kubectls_meaning() {
        let labels = json!({"app": "web", "tier": "front"});
        for selector in ["", "app", "!other", "app=web,tier==front", "other!=x", "app in (db, web),tier notin (back)"] {
            assert!(selects(selector, &labels), "{selector}");
        }
        for selector in ["other", "!app", "app=web,tier=back", "app!=web", "app in (a,b)", "other in (x)"] {
            assert!(!selects(selector, &labels), "{selector}");
        }
    }
}
