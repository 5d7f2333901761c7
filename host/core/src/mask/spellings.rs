//! Finds secrets in text that may have encoded them, by decoding the text in each way and searching the result.

use std::ops::Range;

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};

use super::index::{Index, is_token_byte, runs};

/// How many encodings may lie on top of each other, as in a quoted URL with a parameter in base64.
const LAYERS: usize = 3;
/// Shorter stretches of base64, hex or numbers hold no value that is masked by itself.
const ENCODED_BYTES: usize = 4;
/// A line of base64 that is this long may go on in the next one. Tools wrap at 60, 64 or 76.
const WRAPPED_LINE: usize = 60;
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

pub(super) fn find(index: &Index, text: &[u8]) -> Vec<Range<usize>> {
    find_within(index, text, LAYERS)
}

fn find_within(index: &Index, text: &[u8], layers: usize) -> Vec<Range<usize>> {
    let mut found = index.find(text);
    let Some(layers) = layers.checked_sub(1) else { return found };
    let views = [
        unescaped(text, b'\\', backslash_escape),
        unescaped(text, b'%', percent_escape),
        unescaped(text, b'&', html_escape),
        listed_bytes(text, 10),
        listed_bytes(text, 16),
    ];
    for View { bytes, sources } in views.into_iter().flatten() {
        let inner = find_within(index, &bytes, layers);
        found.extend(inner.into_iter().map(|range| sources[range.start].start..sources[range.end - 1].end));
    }
    // Base64 and hex are masked as a whole, wherever in them a value starts.
    let holds_secret = |bytes: Vec<u8>| bytes.len() >= ENCODED_BYTES && !find_within(index, &bytes, layers).is_empty();
    for run in base64_runs(text) {
        if (0..4).any(|skipped| holds_secret(from_base64(&text[run.clone()], skipped))) {
            found.push(run);
        }
    }
    for run in runs(text, |byte| byte.is_ascii_hexdigit()).filter(|run| run.len() >= 2 * ENCODED_BYTES) {
        let from_hex = |digits: &[u8]| hex::decode(&digits[..digits.len() & !1]).unwrap_or_default();
        if (0..2).any(|skipped| holds_secret(from_hex(&text[run.start + skipped..run.end]))) {
            found.push(run);
        }
    }
    found
}

/// Decoded text, and where in the original each of its bytes came from.
#[derive(Default)]
struct View {
    bytes: Vec<u8>,
    sources: Vec<Range<usize>>,
}

impl View {
    fn push(&mut self, byte: u8, source: Range<usize>) {
        self.bytes.push(byte);
        self.sources.push(source);
    }
}

/// What an escape stands for, and its length without its first byte.
type Escape = Option<(Vec<u8>, usize)>;

/// None if the text has no escape. `decode` is given what follows each `marker`.
fn unescaped(text: &[u8], marker: u8, decode: fn(&[u8]) -> Escape) -> Option<View> {
    if !text.contains(&marker) {
        return None;
    }
    let mut view = View::default();
    let mut at = 0;
    while at < text.len() {
        let start = at;
        at += 1;
        match if text[start] == marker { decode(&text[at..]) } else { None } {
            Some((bytes, length)) => {
                at += length;
                for byte in bytes {
                    view.push(byte, start..at);
                }
            }
            None => view.push(text[start], start..at),
        }
    }
    (view.bytes != text).then_some(view)
}

fn number(digits: &[u8], radix: u32) -> Option<u32> {
    u32::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
}

fn character(code: u32, length: usize) -> Escape {
    Some((char::from_u32(code)?.to_string().into_bytes(), length))
}

/// The escapes of JSON, Go, Rust, Python and YAML.
fn backslash_escape(rest: &[u8]) -> Escape {
    let hex = |digits: Range<usize>| number(rest.get(digits)?, 16);
    let byte = match rest {
        [b'x', ..] => return Some((vec![hex(1..3)? as u8], 3)),
        [b'U', ..] => return character(hex(1..9)?, 9),
        [b'u', b'{', ..] => {
            let end = rest.iter().take(9).position(|&byte| byte == b'}')?;
            return character(hex(2..end)?, end + 1);
        }
        [b'u', ..] => {
            return character(hex(1..5)?, 5).or_else(|| {
                let surrogates = [hex(1..5)? as u16, hex(7..11)? as u16];
                Some((String::from_utf16(&surrogates).ok()?.into_bytes(), 11))
            });
        }
        [b'0', ..] => 0,
        [b'a', ..] => 7,
        [b'b', ..] => 8,
        [b't', ..] => b'\t',
        [b'n', ..] => b'\n',
        [b'v', ..] => 11,
        [b'f', ..] => 12,
        [b'r', ..] => b'\r',
        [other, ..] if other.is_ascii_punctuation() => *other,
        _ => return None,
    };
    Some((vec![byte], 1))
}

fn percent_escape(rest: &[u8]) -> Escape {
    Some((hex::decode(rest.get(..2)?).ok()?, 2))
}

/// A server's error page may repeat what it was sent.
fn html_escape(rest: &[u8]) -> Escape {
    let end = rest.iter().take(9).position(|&byte| byte == b';')?;
    let code = match &rest[..end] {
        b"amp" => b'&'.into(),
        b"lt" => b'<'.into(),
        b"gt" => b'>'.into(),
        b"quot" => b'"'.into(),
        b"apos" => b'\''.into(),
        [b'#', b'x' | b'X', digits @ ..] => number(digits, 16)?,
        [b'#', digits @ ..] => number(digits, 10)?,
        _ => return None,
    };
    character(code, end + 1)
}

/// Bytes as debug output lists them: `[104, 105]`, `[]byte{0x68, 0x69}` or `68:69`.
fn listed_bytes(text: &[u8], radix: u32) -> Option<View> {
    let mut view = View::default();
    let mut count = 0;
    for word in runs(text, |byte| byte.is_ascii_alphanumeric()) {
        let digits = &text[word.clone()];
        match number(digits.strip_prefix(b"0x").unwrap_or(digits), radix).map(u8::try_from) {
            Some(Ok(byte)) => {
                count += 1;
                view.push(byte, word);
            }
            _ if view.bytes.last().is_some_and(|&last| last != 0) => view.push(0, word),
            _ => {}
        }
    }
    (count >= ENCODED_BYTES).then_some(view)
}

/// Each stretch that could be base64, with its padding and the lines over which it is wrapped.
fn base64_runs(text: &[u8]) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = Vec::new();
    let mut is_full_line = false;
    for run in runs(text, is_token_byte) {
        let end = run.end + text[run.end..].iter().take(2).take_while(|&&byte| byte == b'=').count();
        match found.last_mut() {
            Some(last) if is_full_line && text[last.end..run.start].iter().all(u8::is_ascii_whitespace) => {
                last.end = end
            }
            _ if run.len() > ENCODED_BYTES => found.push(run.start..end),
            _ => {}
        }
        is_full_line = run.len() >= WRAPPED_LINE && matches!(text.get(run.end), Some(b'\r' | b'\n'));
    }
    found
}

/// Decodes either alphabet, without the first `skipped` digits.
pub(super) fn from_base64(text: &[u8], skipped: usize) -> Vec<u8> {
    let standard = |byte: u8| match byte {
        b'-' => b'+',
        b'_' => b'/',
        other => other,
    };
    let mut digits: Vec<u8> =
        text.iter().copied().filter(|&byte| is_token_byte(byte)).skip(skipped).map(standard).collect();
    if digits.len() % 4 == 1 {
        digits.pop();
    }
    BASE64.decode(digits).unwrap_or_default()
}
