//! Shows the differences between two values in a terminal.

use std::fmt::Write;

use serde_json::Value;
use similar::{ChangeTag, TextDiff};
use windlass_authoring::{difference::FieldChange, documents::to_yaml};

use crate::style::{BAD, DIM, GOOD, printable};

/// The changes as coloured lines, each starting with `indent`.
pub fn render(changes: &[FieldChange], indent: &str) -> String {
    let mut text = String::new();
    for change in changes {
        if !change.path.is_empty() {
            let _ = writeln!(text, "{indent}{}", printable(&change.path));
        }
        let lines = |value: &Option<Value>| value.as_ref().map(to_yaml).unwrap_or_default();
        let before = lines(&change.before);
        let after = lines(&change.after);
        if before == after {
            // Both sides are masked.
            let _ = writeln!(text, "{indent}  {BAD}- *** (before){BAD:#}\n{indent}  {GOOD}+ *** (after){GOOD:#}");
        }
        let diff = TextDiff::from_lines(&before, &after);
        for (index, group) in diff.grouped_ops(3).iter().enumerate() {
            if index > 0 {
                let _ = writeln!(text, "{indent}  {DIM}...{DIM:#}");
            }
            for line in group.iter().flat_map(|op| diff.iter_changes(op)) {
                let (style, sign) = match line.tag() {
                    ChangeTag::Delete => (BAD, '-'),
                    ChangeTag::Insert => (GOOD, '+'),
                    ChangeTag::Equal => (DIM, ' '),
                };
                let _ = writeln!(text, "{indent}  {style}{sign} {}{style:#}", line.value().trim_end_matches('\n'));
            }
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_authoring::difference::between;

    use super::*;

    fn shown(before: Value, after: Value) -> String {
        anstream::adapter::strip_str(&render(&between(&before, &after), "")).to_string()
    }

    #[test]
    fn equal_values_have_no_changes() {
        assert_eq!(between(&json!({"a": [1, {"b": null}]}), &json!({"a": [1, {"b": null}]})), []);
    }

    #[test]
    fn changes_are_named_by_their_field_and_keep_their_type() {
        assert_eq!(
            shown(
                json!({"spec": {"port": 80, "old": true}, "a.b/c": "x"}),
                json!({"spec": {"port": "80"}, "a.b/c": "z"})
            ),
            "[\"a.b/c\"]\n  - x\n  + z\nspec.old\n  - true\nspec.port\n  - 80\n  + \"80\"\n"
        );
    }

    #[test]
    fn named_items_are_followed_through_insertions_and_reordering() {
        let (a, b) = (json!({"name": "a"}), json!({"name": "b"}));
        assert_eq!(shown(json!({"env": [b]}), json!({"env": [a, b]})), "env[name=a]\n  + name: a\n");
        assert_eq!(shown(json!({"env": [a, b]}), json!({"env": [b, a]})), "env (order)\n  - a, b\n  + b, a\n");
    }

    #[test]
    fn a_long_text_shows_only_the_lines_near_a_change() {
        let before: String = (0..100).map(|n| format!("line {n}\n")).collect();
        let text = shown(json!({"file": before}), json!({"file": before.replace("line 50\n", "fifty\n")}));
        assert!(text.contains("-   line 50\n") && text.contains("+   fifty\n") && text.lines().count() == 9, "{text}");
    }
}
