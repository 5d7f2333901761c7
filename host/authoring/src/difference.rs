//! What differs between two values, field by field.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Write;

use serde::Serialize;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use crate::documents::to_yaml;
use crate::style::{BAD, DIM, GOOD, printable};

/// Fields that tell the items of a list apart, so that an insertion does not show as a change to every later item.
const ITEM_KEYS: [&str; 4] = ["key", "name", "type", "parent"];

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FieldChange {
    /// Such as `spec.containers[name=app].image`. Empty for the whole value.
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
}

pub(crate) fn between(before: &Value, after: &Value) -> Vec<FieldChange> {
    let mut changes = Vec::new();
    walk(String::new(), Some(before), Some(after), &mut changes);
    changes
}

fn walk(path: String, before: Option<&Value>, after: Option<&Value>, changes: &mut Vec<FieldChange>) {
    match (before, after) {
        _ if before == after => {}
        (Some(Value::Object(before)), Some(Value::Object(after))) => {
            for key in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
                walk(field_path(&path, key), before.get(key), after.get(key), changes);
            }
        }
        (Some(Value::Array(before)), Some(Value::Array(after))) => walk_lists(&path, before, after, changes),
        _ => changes.push(FieldChange { path, before: before.cloned(), after: after.cloned() }),
    }
}

fn walk_lists(path: &str, before: &[Value], after: &[Value], changes: &mut Vec<FieldChange>) {
    let keyed = ITEM_KEYS.iter().find_map(|key| Some((key, names(before, key)?, names(after, key)?)));
    let Some((key, old_names, new_names)) = keyed else {
        for index in 0..before.len().max(after.len()) {
            walk(format!("{path}[{index}]"), before.get(index), after.get(index), changes);
        }
        return;
    };
    let (kept, added): (Vec<&str>, Vec<&str>) = new_names.iter().partition(|name| old_names.contains(name));
    for name in old_names.iter().chain(&added) {
        let is_it = |item: &&Value| item[key] == *name;
        walk(format!("{path}[{key}={name}]"), before.iter().find(is_it), after.iter().find(is_it), changes);
    }
    if !old_names.iter().filter(|name| kept.contains(name)).eq(&kept) {
        let order = |names: &[&str]| Some(names.join(", ").into());
        changes.push(FieldChange {
            path: format!("{path} (order)"),
            before: order(&old_names),
            after: order(&new_names),
        });
    }
}

/// Each item's `key`, if all have one and no two share it.
fn names<'a>(items: &'a [Value], key: &str) -> Option<Vec<&'a str>> {
    let mut seen = HashSet::new();
    items.iter().map(|item| item[key].as_str().filter(|name| seen.insert(*name))).collect()
}

pub(crate) fn field_path(path: &str, key: &str) -> String {
    let simple = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    match (simple, path) {
        (true, "") => key.to_owned(),
        (true, _) => format!("{path}.{key}"),
        (false, _) => format!("{path}[{}]", Value::from(key)),
    }
}

/// The changes as coloured lines, each starting with `indent`.
pub fn render(changes: &[FieldChange], indent: &str) -> String {
    let mut text = String::new();
    for change in changes {
        if !change.path.is_empty() {
            let _ = writeln!(text, "{indent}{}", printable(&change.path));
        }
        let lines = |value: &Option<Value>| value.as_ref().map(to_yaml).unwrap_or_default();
        let (before, after) = (lines(&change.before), lines(&change.after));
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
