//! From the YAML parser's events to JSON values. Working on events gives every fault a line, and lets scalars and merge
//! keys follow `kubectl`.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{Event, Options, Parser, ScalarStyle, StrInput, StructureStyle, Tag};

use super::{Document, MAX_DEPTH, Trap, duplicate_key, scalar, too_deep};

/// How much anchors and aliases may copy in one file, in bytes of text plus [`NODE_WEIGHT`] for each value.
const MAX_COPIED: usize = 64 << 20;
const NODE_WEIGHT: usize = 64;

pub(super) fn parse(text: &str) -> Result<Vec<Document>, Trap> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    let parser = Parser::new_from_str_with_options(text, options);
    let mut reader = Reader { text, parser, anchors: HashMap::new(), copied: 0, in_flow: false };
    let mut documents = Vec::new();
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => return Ok(documents),
            (Event::StreamStart | Event::DocumentStart(..) | Event::DocumentEnd, _) => reader.anchors.clear(),
            (event, line) => documents.push(Document { line, value: reader.node(event, line, 0)? }),
        }
    }
}

struct Reader<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Value>,
    copied: usize,
    in_flow: bool,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, usize), Trap> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, span.start.line())),
            Some(Err(error)) => {
                let (at, cause) = (error.marker(), error.info());
                let mut nearby = self.text.lines().take(at.line()).skip(at.line().saturating_sub(2));
                let cause = match cause {
                    _ if cause.contains("recursion limit") => too_deep(),
                    _ if nearby.clone().any(|line| line.starts_with("```")) => "remove the Markdown fence".to_owned(),
                    _ if nearby.any(|line| line.contains('\u{a0}')) => {
                        format!("{cause}; replace the no-break space on this line or the one above")
                    }
                    cause => cause,
                };
                Err(Trap::new(at.line(), format!("invalid YAML at column {}: {cause}", at.col() + 1)))
            }
            None => Ok((Event::StreamEnd, 0)),
        }
    }

    fn node(&mut self, event: Event<'a>, line: usize, depth: usize) -> Result<Value, Trap> {
        let fault = |cause| Trap::new(line, cause);
        let anchor = event.anchor_id();
        if let Some(tag) = event.tag().filter(|tag| type_name(tag).is_none()) {
            return Err(fault(format!("unknown tag {}; quote the value if it is text", tag.original())));
        }
        let in_flow = self.in_flow;
        let value = match event {
            Event::Scalar(text, ScalarStyle::Plain, ..) if (in_flow || depth == 0) && is_c_comment(&text) => {
                return Err(fault("a comment in YAML starts with #; quote this if it is text".to_owned()));
            }
            Event::Scalar(text, style, _, tag) => scalar_value(&text, style, tag.as_deref()).map_err(fault)?,
            Event::Alias(id) => {
                let Some(value) = self.anchors.get(&id) else {
                    return Err(fault("an alias must follow its anchor's whole value in the same document".to_owned()));
                };
                charge(value, depth, &mut self.copied).map_err(fault)?;
                value.clone()
            }
            Event::SequenceStart(..) | Event::MappingStart(..) if depth >= MAX_DEPTH => return Err(fault(too_deep())),
            Event::SequenceStart(style, ..) => {
                self.in_flow = style == StructureStyle::Flow;
                self.sequence(depth + 1)?
            }
            Event::MappingStart(style, ..) => {
                self.in_flow = style == StructureStyle::Flow;
                self.mapping(depth + 1)?
            }
            _ => return Err(fault("invalid YAML: a value is missing".to_owned())),
        };
        self.in_flow = in_flow;
        if let Some(id) = anchor {
            charge(&value, depth, &mut self.copied).map_err(fault)?;
            self.anchors.insert(id, value.clone());
        }
        Ok(value)
    }

    fn sequence(&mut self, depth: usize) -> Result<Value, Trap> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(Value::Array(items)),
                (event, line) => items.push(self.node(event, line, depth)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Value, Trap> {
        let (mut written, mut merged) = (Map::new(), Map::new());
        loop {
            let (event, line) = self.next()?;
            let fault = |cause| Trap::new(line, cause);
            let plain = match &event {
                Event::MappingEnd => break,
                Event::Scalar(text, ScalarStyle::Plain, _, None) => Some(text.to_string()),
                _ => None,
            };
            let key = key_text(self.node(event, line, depth)?, plain.as_deref()).map_err(fault)?;
            if written.contains_key(&key) {
                return Err(fault(duplicate_key(&key)));
            }
            let (event, value_line) = self.next()?;
            let value = self.node(event, value_line, depth)?;
            if plain.as_deref() == Some("<<") {
                merge(value, &written, &mut merged).map_err(fault)?;
            } else {
                written.insert(key, value);
            }
        }
        merged.append(&mut written);
        Ok(Value::Object(merged))
    }
}

fn is_c_comment(text: &str) -> bool {
    let starts = |text: &str| text.starts_with("// ") || text.starts_with("/* ");
    starts(text) || text.contains(" // ") || (text.starts_with("//") && text.contains('"'))
}

/// Counts a copy of `value`, placed at `depth`, against the limits.
fn charge(value: &Value, depth: usize, copied: &mut usize) -> Result<(), String> {
    *copied += NODE_WEIGHT + value.as_str().map_or(0, str::len);
    if *copied > MAX_COPIED {
        return Err(format!("anchors and aliases expand to more than the limit of {} MiB", MAX_COPIED >> 20));
    }
    match value {
        Value::Array(_) | Value::Object(_) if depth >= MAX_DEPTH => Err(too_deep()),
        Value::Array(items) => items.iter().try_for_each(|item| charge(item, depth + 1, copied)),
        Value::Object(fields) => fields.iter().try_for_each(|(key, field)| {
            *copied += key.len();
            charge(field, depth + 1, copied)
        }),
        _ => Ok(()),
    }
}

fn merge(source: Value, written: &Map<String, Value>, merged: &mut Map<String, Value>) -> Result<(), String> {
    let sources = if let Value::Array(sources) = source { sources } else { vec![source] };
    let mut incoming = Map::new();
    for source in sources.into_iter().rev() {
        let Value::Object(mut fields) = source else {
            return Err("the merge key << needs a mapping or a list of mappings".to_owned());
        };
        incoming.append(&mut fields);
    }
    for (key, value) in incoming {
        if written.get(&key).or_else(|| merged.get(&key)).is_some_and(|earlier| *earlier != value) {
            return Err(format!(
                "{key:?} is set above and again by this <<: kubectl takes the later value and other readers the \
                 earlier one; put a single << first in the mapping"
            ));
        }
        merged.insert(key, value);
    }
    Ok(())
}

/// A key as text. `plain` is its spelling if it had no quotes.
fn key_text(key: Value, plain: Option<&str>) -> Result<String, String> {
    match (key, plain) {
        (_, Some(text)) if text.starts_with(char::is_whitespace) => {
            Err("this line is indented with a no-break or other special space; use ordinary spaces".to_owned())
        }
        (Value::String(text), _) => Ok(text),
        (Value::Null, _) => Err("a key is empty or null; quote it if it is text".to_owned()),
        (Value::Array(_) | Value::Object(_), _) => {
            Err("a key must be text, not a list or a mapping; is this a {{ template }} that was not filled in?".into())
        }
        (key, plain) => match (key.to_string(), plain) {
            (read, Some(text)) if read != text => {
                Err(format!("kubectl reads the key {text} as \"{read}\"; write \"{text}\" in quotes"))
            }
            (read, _) => Ok(read),
        },
    }
}

/// The standard type that a tag names. A lone `!` means a string.
fn type_name(tag: &Tag) -> Option<&'static str> {
    if tag.original() == "!" {
        return Some("str");
    }
    let name = tag.suffix_in_namespace("tag:yaml.org,2002:")?;
    ["str", "int", "float", "bool", "null", "binary", "timestamp", "map", "seq"]
        .into_iter()
        .find(|known| *known == name)
}

fn scalar_value(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, String> {
    match tag.and_then(type_name) {
        None if style == ScalarStyle::Plain => scalar::resolve(text),
        None | Some("str" | "timestamp") => Ok(text.into()),
        Some("binary") => {
            let bytes = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>()).ok();
            let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
            text.map(Value::from).ok_or_else(|| "!!binary must hold UTF-8 text in base64; remove the tag".to_owned())
        }
        Some(name) => match (name, scalar::resolve(text)?) {
            ("int", Value::Number(number)) if !number.is_f64() => Ok(number.into()),
            ("float", value @ Value::Number(_)) | ("bool", value @ Value::Bool(_)) | ("null", value @ Value::Null) => {
                Ok(value)
            }
            _ => Err(format!("the value does not fit its tag !!{name}")),
        },
    }
}
