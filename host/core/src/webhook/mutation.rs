//! Makes a mutator's change to the real object, which may have fields that the plugin's types lack.

use serde_json::{Map, Value};

/// Changes `real` as `before` was changed into `after`.
pub fn carry_over(real: &mut Value, before: &Value, after: &Value) {
    if before == after {
        return;
    }
    match (real, before, after) {
        (Value::Object(real), _, Value::Object(after)) => {
            let empty = Map::new();
            let before = before.as_object().unwrap_or(&empty);
            let is_set = |fields: &Map<String, Value>, name: &str| fields.get(name).is_some_and(|it| !it.is_null());
            real.retain(|name, _| !is_set(before, name) || is_set(after, name));
            for (name, new) in after.iter().filter(|(name, new)| !new.is_null() && before.get(*name) != Some(new)) {
                carry_over(real.entry(name).or_insert(Value::Null), before.get(name).unwrap_or(&Value::Null), new);
            }
        }
        (Value::Array(real), Value::Array(before), Value::Array(after)) if real.len() == before.len() => {
            let item = |(new, origin): (&Value, Option<usize>)| {
                let Some(index) = origin else { return without_nulls(new) };
                let mut item = real[index].take();
                carry_over(&mut item, &before[index], new);
                item
            };
            *real = after.iter().zip(origins(before, after)).map(item).collect();
        }
        (real, _, after) => *real = without_nulls(after),
    }
}

/// For each item of `after`, the item of `before` that it came from: an equal one, else one of the same name, else the
/// one in its place if the list has kept its length, else one without a name that has most fields in common.
pub(super) fn origins(before: &[Value], after: &[Value]) -> Vec<Option<usize>> {
    let mut origins = vec![None; after.len()];
    let mut taken = vec![false; before.len()];
    let same_length = before.len() == after.len();
    let tests: [&dyn Fn(usize, usize) -> bool; 4] = [
        &|old, new| before[old] == after[new],
        &|old, new| after[new]["name"].is_string() && before[old]["name"] == after[new]["name"],
        &|old, new| same_length && old == new,
        &|old, new| before[old]["name"].is_null() && are_alike(&before[old], &after[new]),
    ];
    for test in tests {
        for (new, origin) in origins.iter_mut().enumerate().filter(|(_, origin)| origin.is_none()) {
            // Its own place comes first, so that a long list with few changes costs little.
            let mut candidates = (new..before.len()).chain(0..new.min(before.len()));
            *origin = candidates.find(|old| !taken[*old] && test(*old, new));
            if let Some(old) = *origin {
                taken[old] = true;
            }
        }
    }
    origins
}

fn are_alike(old: &Value, new: &Value) -> bool {
    let set = old.as_object().into_iter().flatten().filter(|(_, field)| !field.is_null());
    let (same, changed): (Vec<_>, Vec<_>) = set.partition(|(name, field)| new[name] == **field);
    !same.is_empty() && same.len() >= changed.len()
}

/// A field that is null counts as left out.
fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let set = fields.iter().filter(|(_, field)| !field.is_null());
            Value::Object(set.map(|(name, field)| (name.clone(), without_nulls(field))).collect())
        }
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn mutated(mut real: Value, before: Value, after: Value) -> Value {
        carry_over(&mut real, &before, &after);
        real
    }

    #[test]
    fn fields_that_the_types_lack_survive_and_those_that_they_invent_are_not_added() {
        let real = json!({"spec": {"unknown": 1, "gone": 2}});
        let before = json!({"spec": {"size": null, "gone": 2, "invented": []}});
        let after = json!({"spec": {"size": 1, "gone": null, "invented": []}});
        assert_eq!(mutated(real, before, after), json!({"spec": {"unknown": 1, "size": 1}}));
    }

    #[test]
    fn an_item_keeps_its_unknown_fields_wherever_it_moves() {
        let real = json!([{"name": "a", "x": 1}, {"name": "b", "x": 2}, {"name": "c", "x": 3}]);
        let before = json!([{"name": "a"}, {"name": "b"}, {"name": "c"}]);
        let after = json!([{"name": "first"}, {"name": "b", "image": "i"}, {"name": "a"}, {"name": "last"}]);
        let expected =
            json!([{"name": "first"}, {"name": "b", "image": "i", "x": 2}, {"name": "a", "x": 1}, {"name": "last"}]);
        assert_eq!(mutated(real, before, after), expected);
        let ports = mutated(json!([{"port": 1, "x": 1}]), json!([{"port": 1}]), json!([{"port": 2}]));
        assert_eq!(ports, json!([{"port": 2, "x": 1}]));
        let grown =
            mutated(json!([{"key": "a", "x": 1}]), json!([{"key": "a"}]), json!([{"key": "b"}, {"key": "a", "y": 2}]));
        assert_eq!(grown, json!([{"key": "b"}, {"key": "a", "x": 1, "y": 2}]));
    }
}
