//! The one place that reads and writes users' YAML and JSON.
//!
//! A file means here what it means to `kubectl`. Where `kubectl` and the YAML specification disagree about its
//! structure, it is refused with the line and the remedy.

mod encoding;
mod json;
mod scalar;
#[cfg(test)]
mod tests;
mod write;
mod yaml;

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde_json::Value;

pub use write::{to_yaml, to_yaml_stream};

/// Far above a dump of a large cluster's objects of one kind.
const MAX_FILE_BYTES: u64 = 256 << 20;
/// The deepest CRD schemas in use nest about 50 levels. This leaves room for wrapping a document under the 128 levels
/// that a plugin's JSON parser takes.
const MAX_DEPTH: usize = 100;

/// What is wrong with a file, and where.
#[derive(Debug, thiserror::Error)]
pub struct Error {
    pub file: String,
    pub line: Option<usize>,
    pub cause: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}: line {line}: {}", self.file, self.cause),
            None => write!(f, "{}: {}", self.file, self.cause),
        }
    }
}

/// An [`Error`] before the file's name is known.
#[derive(Debug)]
struct Trap {
    line: usize,
    cause: String,
}

impl Trap {
    fn new(line: usize, cause: impl Into<String>) -> Self {
        Self { line, cause: cause.into() }
    }

    fn in_file(self, file: &str) -> Error {
        Error { file: file.to_owned(), line: Some(self.line), cause: self.cause }
    }
}

/// A document that is not empty, and the line on which it starts.
struct Document {
    line: usize,
    value: Value,
}

/// The Kubernetes objects in a file, with lists flattened, each with the line on which its document starts. The path
/// `-` is standard input.
pub(crate) fn read_objects(path: &Path) -> Result<Vec<(usize, Value)>, Error> {
    parse_objects(&display_name(path), &read_bytes(path)?)
}

/// The only document in a file, or null if there is none. The path `-` is standard input.
pub fn read_value(path: &Path) -> Result<Value, Error> {
    parse_value(&display_name(path), &read_bytes(path)?)
}

fn parse_objects(name: &str, bytes: &[u8]) -> Result<Vec<(usize, Value)>, Error> {
    let mut all = Vec::new();
    for Document { line, value } in parse(bytes).map_err(|fault| fault.in_file(name))? {
        let mut objects = Vec::new();
        flatten(value, "this document", &mut objects).map_err(|cause| Trap::new(line, cause).in_file(name))?;
        all.extend(objects.into_iter().map(|object| (line, object)));
    }
    Ok(all)
}

fn parse_value(name: &str, bytes: &[u8]) -> Result<Value, Error> {
    let mut documents = parse(bytes).map_err(|fault| fault.in_file(name))?.into_iter();
    let first = documents.next();
    if let Some(second) = documents.next() {
        let cause = "a second document starts here, but this file must hold only one; merge or remove it";
        return Err(Trap::new(second.line, cause).in_file(name));
    }
    Ok(first.map_or(Value::Null, |document| document.value))
}

/// What messages call the file at `path`.
pub fn display_name(path: &Path) -> String {
    if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() }
}

fn read_bytes(path: &Path) -> Result<Vec<u8>, Error> {
    let error = |cause| Error { file: display_name(path), line: None, cause };
    let mut bytes = Vec::new();
    let read = if path == Path::new("-") {
        io::stdin().take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)
    } else {
        File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
    };
    match read {
        Err(cause) => Err(error(format!("cannot be read: {cause}"))),
        Ok(size) if size as u64 > MAX_FILE_BYTES => {
            Err(error(format!("is larger than the limit of {} MiB; split it", MAX_FILE_BYTES >> 20)))
        }
        Ok(_) => Ok(bytes),
    }
}

fn parse(bytes: &[u8]) -> Result<Vec<Document>, Trap> {
    let text = encoding::decode(bytes)?;
    let mut documents = if text.trim_start().starts_with(['{', '[', '/']) {
        // YAML in flow style starts as JSON does. If it is neither, the parser that got further knows best why.
        json::parse(&json::without_comments(&text)).or_else(|as_json| {
            yaml::parse(&text).map_err(|as_yaml| if as_yaml.line >= as_json.line { as_yaml } else { as_json })
        })?
    } else {
        yaml::parse(&text)?
    };
    documents.retain(|document| !document.value.is_null());
    Ok(documents)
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
    let (api_version, kind) = (text("apiVersion"), text("kind"));
    let kind = kind.ok_or_else(|| format!("{what} has no `kind`, so it is not a Kubernetes object"))?;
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
    if let Some(api_version) = api_version.filter(|_| !item_kind.is_empty()) {
        for item in items.iter_mut().filter_map(Value::as_object_mut) {
            item.entry("apiVersion").or_insert_with(|| api_version.as_str().into());
            item.entry("kind").or_insert_with(|| item_kind.into());
        }
    }
    flatten(Value::Array(items), what, objects)
}

fn too_deep() -> String {
    format!("the nesting is deeper than the limit of {MAX_DEPTH} levels")
}

fn duplicate_key(key: &str) -> String {
    let hint = if matches!(key, "apiVersion" | "kind") { ", or put a line `---` between the two objects" } else { "" };
    format!("duplicate key {key:?}; remove one of them{hint}")
}
