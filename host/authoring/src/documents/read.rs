//! From a file to its documents.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use encoding_rs_io::DecodeReaderBytes;
use serde_json::{Value, value::RawValue};
use serde_saphyr::{MessageFormatter, Options, Spanned, UserMessageFormatter};

/// Far above a dump of a large cluster's objects of one kind.
const MAX_FILE_BYTES: usize = 256 << 20;
/// The deepest CRD schemas in use nest about 50 levels. This leaves room for wrapping a document under the 128 levels
/// that a plugin's JSON parser takes.
const MAX_DEPTH: usize = 100;

/// What is wrong with a file, and where.
#[derive(Debug, thiserror::Error)]
#[error("{file}: {}{cause}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct Error {
    pub file: String,
    pub line: Option<usize>,
    pub cause: String,
}

impl Error {
    pub fn new(path: &Path, line: Option<usize>, cause: impl Into<String>) -> Self {
        Self { file: display_name(path), line, cause: cause.into() }
    }
}

/// What messages call the file at `path`.
pub fn display_name(path: &Path) -> String {
    if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() }
}

/// The documents that are not empty, each with the line on which it starts. The path `-` is standard input.
pub(super) fn documents(path: &Path) -> Result<Vec<(usize, Value)>, Error> {
    let text = text(path).map_err(|cause| Error::new(path, None, format!("cannot be read: {cause}")))?;
    // JSON is YAML, but one JSON value after another, as `jq` prints them, is not.
    let mut pieces: Vec<&str> = Vec::new();
    for value in serde_json::Deserializer::from_str(&text).into_iter::<&RawValue>() {
        match value {
            Ok(value) => pieces.push(value.get()),
            Err(error) if pieces.len() > 1 => {
                return Err(Error::new(path, Some(error.line()), format!("invalid JSON: {error}")));
            }
            Err(_) => {
                pieces = vec![text.as_str()];
                break;
            }
        }
    }
    let mut documents = Vec::new();
    let mut lines_above = 0;
    let mut counted = 0;
    for piece in pieces {
        let offset = piece.as_ptr().addr() - text.as_ptr().addr();
        lines_above += text[counted..offset].matches('\n').count();
        counted = offset;
        let parsed = serde_saphyr::from_multiple_with_options::<Spanned<Value>>(piece, options()).map_err(|error| {
            let line = error.location().map(|place| lines_above + place.line() as usize);
            // A no-break space, which comes with text copied from a web page, cannot be seen in an editor.
            let mut nearby = text.lines().take(line.unwrap_or(0)).skip(line.unwrap_or(0).saturating_sub(2));
            let hint = if nearby.any(|line| line.contains('\u{a0}')) {
                "; replace the no-break space here or above"
            } else {
                ""
            };
            Error::new(path, line, describe(&error) + hint)
        })?;
        for Spanned { mut value, referenced, .. } in parsed {
            make_integers(&mut value);
            documents.push((lines_above + referenced.line() as usize, value));
        }
    }
    Ok(documents)
}

fn text(path: &Path) -> io::Result<String> {
    let file: Box<dyn Read> = if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let text = io::read_to_string(DecodeReaderBytes::new(file).take(MAX_FILE_BYTES as u64 + 1))?;
    if text.len() > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB; split it", MAX_FILE_BYTES >> 20)));
    }
    // Files that were joined with `cat` each bring their byte order mark.
    Ok(text.replace("\n\u{feff}", "\n"))
}

fn options() -> Options {
    serde_saphyr::options! {
        legacy_octal_numbers: true,
        reject_unsupported_tags: true,
        emit_comments: false,
        // The lines around an error may hold a Secret's data.
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_documents: usize::MAX,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_total_scalar_bytes: MAX_FILE_BYTES,
            enforce_alias_anchor_ratio: false,
        },
    }
}

/// The library's message, with a remedy where it has none.
fn describe(error: &serde_saphyr::Error) -> String {
    let message = UserMessageFormatter.format_message(error);
    let says = |words| message.contains(words);
    if let serde_saphyr::Error::DuplicateMappingKey { key: Some(key), .. } = error {
        format!("duplicate key {key:?}; remove one of them, or put a line `---` between two objects")
    } else if says("recursion limit") || says("breached: Depth") {
        format!("the nesting is deeper than the limit of {MAX_DEPTH} levels")
    } else if says("limits breached") {
        "its anchors and aliases expand to more than the limit; write them out".to_owned()
    } else if says("expected string scalar") {
        "a key must be text; is this a {{ template }} that was not filled in?".to_owned()
    } else if says("finite number") || says("unsupported tag") {
        format!("{message}; quote it if it is text")
    } else if says("\\u{0}") {
        format!("{message}; save the file as UTF-8")
    } else {
        message.into_owned()
    }
}

/// Kubernetes does not tell `3.0` from `3`, and a plugin that expects an integer must not either.
fn make_integers(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(make_integers),
        Value::Array(items) => items.iter_mut().for_each(make_integers),
        _ => {
            if let Some(whole) = value.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 2f64.powi(53)) {
                *value = (whole as i64).into();
            }
        }
    }
}
