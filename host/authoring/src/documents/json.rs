//! A stream of JSON values. Unlike `serde_json::Value`, this refuses duplicate keys.

use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::{Document, MAX_DEPTH, Trap, duplicate_key, scalar, too_deep};

pub(super) fn parse(text: &str) -> Result<Vec<Document>, Trap> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Root>();
    let mut documents = Vec::new();
    let (mut line, mut counted) = (1, 0);
    loop {
        let start = text.len() - text[stream.byte_offset()..].trim_start().len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        match stream.next() {
            None => return Ok(documents),
            Some(Ok(Root(value))) => documents.push(Document { line, value }),
            Some(Err(error)) => {
                let message = error.to_string();
                let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
                return Err(Trap::new(error.line(), format!("invalid JSON at column {}: {cause}", error.column())));
            }
        }
    }
}

/// Blanks the comments and trailing commas that editors allow, so that lines and columns stay as they are.
pub(super) fn without_comments(text: &str) -> String {
    let (mut plain, mut rest, mut comma) = (String::with_capacity(text.len()), text, None);
    while let Some(first) = rest.chars().next() {
        let comment = match rest.as_bytes() {
            [b'/', b'/', ..] => Some(rest.find('\n').unwrap_or(rest.len())),
            [b'/', b'*', ..] => rest[2..].find("*/").map(|end| end + 4),
            _ => None,
        };
        let length = match first {
            '"' => string_length(rest),
            '/' => comment.unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        let (token, after) = rest.split_at(length);
        rest = after;
        if comment.is_some() {
            plain.extend(token.chars().map(|c| if c == '\n' { c } else { ' ' }));
            continue;
        }
        if let (']' | '}', Some(at)) = (first, comma) {
            plain.replace_range(at..=at, " ");
        }
        if !first.is_whitespace() {
            comma = (first == ',').then_some(plain.len());
        }
        plain += token;
    }
    plain
}

/// Of the string that starts `text`, with its quotes.
fn string_length(text: &str) -> usize {
    let mut escaped = false;
    let closes = |byte| {
        let closes = !escaped && byte == b'"';
        escaped = !escaped && byte == b'\\';
        closes
    };
    text.bytes().skip(1).position(closes).map_or(text.len(), |inside| inside + 2)
}

struct Root(Value);

impl<'de> Deserialize<'de> for Root {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Nested { depth: 0 }.deserialize(deserializer).map(Root)
    }
}

#[derive(Clone, Copy)]
struct Nested {
    depth: usize,
}

impl Nested {
    fn deeper<E: de::Error>(self) -> Result<Self, E> {
        if self.depth < MAX_DEPTH { Ok(Self { depth: self.depth + 1 }) } else { Err(E::custom(too_deep())) }
    }
}

impl<'de> DeserializeSeed<'de> for Nested {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Nested {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(scalar::number(value))
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let inner = self.deeper()?;
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(inner)? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let inner = self.deeper()?;
        let mut fields = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            if fields.contains_key(&key) {
                return Err(de::Error::custom(duplicate_key(&key)));
            }
            fields.insert(key, access.next_value_seed(inner)?);
        }
        Ok(Value::Object(fields))
    }
}
