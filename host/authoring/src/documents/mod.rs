//! The one place that reads and writes users' YAML and JSON.

mod read;
mod write;

use std::path::Path;

use serde_json::Value;

pub use self::{
    read::{Error, display_name},
    write::{to_yaml, to_yaml_stream},
};

/// The Kubernetes objects in a file, with lists flattened, each with the line on which its document starts. The path
/// `-` is standard input.
pub fn read_objects(path: &Path) -> Result<Vec<(usize, Value)>, Error> {
    let mut all = Vec::new();
    for (line, value) in read::documents(path)? {
        let mut objects = Vec::new();
        flatten(value, "this document", &mut objects).map_err(|cause| Error::new(path, Some(line), cause))?;
        all.extend(objects.into_iter().map(|object| (line, object)));
    }
    Ok(all)
}

/// The only document in a file, or null if there is none. The path `-` is standard input.
pub fn read_value(path: &Path) -> Result<Value, Error> {
    let mut documents = read::documents(path)?;
    if let Some((line, _)) = documents.get(1) {
        let cause = "a second document starts here, but this file must hold only one; merge or remove it";
        return Err(Error::new(path, Some(*line), cause));
    }
    Ok(documents.pop().map_or(Value::Null, |(_, value)| value))
}

fn flatten(value: Value, what: &str, objects: &mut Vec<Value>) -> Result<(), String> {
    let mut object = match value {
        Value::Object(object) => object,
        Value::Array(items) => {
            let mut numbered = (1..).zip(items);
            return numbered.try_for_each(|(n, item)| flatten(item, &format!("item {n} of {what}"), objects));
        }
        _ => return Err(format!("{what} is not a Kubernetes object: expected a mapping with apiVersion and kind")),
    };
    let text = |field| object.get(field).and_then(Value::as_str).filter(|text| !text.is_empty()).map(str::to_owned);
    let api_version = text("apiVersion");
    let kind = text("kind").ok_or_else(|| format!("{what} has no `kind`, so it is not a Kubernetes object"))?;
    // A custom kind may end in "List" too, but then its objects have names.
    let named = object.get("metadata").is_some_and(|metadata| metadata["name"].as_str().is_some_and(|n| !n.is_empty()));
    let Some(item_kind) = kind.strip_suffix("List").filter(|item_kind| item_kind.is_empty() || !named) else {
        api_version.ok_or_else(|| format!("{what} has no `apiVersion`, so it is not a Kubernetes object"))?;
        objects.push(Value::Object(object));
        return Ok(());
    };
    let mut items = match object.remove("items") {
        Some(Value::Array(items)) => items,
        Some(Value::Null) => Vec::new(),
        _ => return Err(format!("{what} is a {kind}, so it needs a list called `items`")),
    };
    // The API server leaves the type out of the items of a typed list.
    if let Some(api_version) = api_version
        && !item_kind.is_empty()
    {
        for item in items.iter_mut().filter_map(Value::as_object_mut) {
            item.entry("apiVersion").or_insert_with(|| api_version.as_str().into());
            item.entry("kind").or_insert_with(|| item_kind.into());
        }
    }
    flatten(Value::Array(items), what, objects)
}
