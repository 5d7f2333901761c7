//! JSON pointers into an intent, and the matching places in a live object.

use jsonptr::Token;
use serde_json::Value;

pub fn join(pointer: &str, segment: &str) -> String {
    let mut joined = pointer.to_owned();
    push(&mut joined, segment);
    joined
}

pub(crate) fn push(pointer: &mut String, segment: &str) {
    pointer.push('/');
    pointer.push_str(Token::new(segment).encoded());
}

pub(crate) fn unescape(segment: &str) -> String {
    Token::from_encoded(segment).map_or_else(|_| segment.to_owned(), |token| token.decoded().into_owned())
}

/// The live value for `pointer` into `desired`. A list item with a `name` is found by that, since others may have added
/// items before it.
pub fn counterpart<'a>(pointer: &str, mut desired: &Value, mut live: &'a Value) -> Option<&'a Value> {
    for segment in pointer.split('/').skip(1).map(unescape) {
        if let Value::Array(items) = live {
            let index: usize = segment.parse().ok()?;
            desired = &desired[index];
            live = match desired.get("name") {
                Some(name) if name.is_string() => items.iter().find(|item| item["name"] == *name)?,
                _ => items.get(index)?,
            };
        } else {
            desired = &desired[&segment];
            live = live.get(&segment)?;
        }
    }
    Some(live)
}

/// Sets the value, making the objects on the way to it. Does nothing if the way leads through anything else. Unlike
/// jsonptr's `assign` it never makes a list, since a ConfigMap may well have the key `0`.
pub fn put(target: &mut Value, pointer: &str, value: Value) {
    let mut place = target;
    for segment in pointer.split('/').skip(1).map(unescape) {
        place = match place {
            Value::Null | Value::Object(_) => &mut place[segment],
            Value::Array(items) => match segment.parse().ok().and_then(|index: usize| items.get_mut(index)) {
                Some(item) => item,
                None => return,
            },
            _ => return,
        };
    }
    *place = value;
}

/// Removes a field. A list item stays, since removing it would move the others.
pub fn remove(target: &mut Value, pointer: &str) {
    if let Some((above, last)) = pointer.rsplit_once('/')
        && let Some(Value::Object(fields)) = target.pointer_mut(above)
    {
        fields.remove(&unescape(last));
    }
}

pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Levels of objects and arrays.
pub fn depth(value: &Value) -> usize {
    match value {
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
