//! From bytes to text.

use super::Trap;

/// Decodes UTF-8, UTF-16 or UTF-32, with or without a byte order mark, and makes every line end in `\n`.
pub(super) fn decode(bytes: &[u8]) -> Result<String, Trap> {
    // Without a mark, the zero bytes of the first character give the encoding away, as YAML specifies.
    let text = match bytes {
        [0, 0, 0xFE, 0xFF, ..] | [0, 0, 0, 1..=255, ..] => utf32(bytes, u32::from_be_bytes),
        [0xFF, 0xFE, 0, 0, ..] | [1..=255, 0, 0, 0, ..] => utf32(bytes, u32::from_le_bytes),
        [0xFE, 0xFF, ..] | [0, 1..=255, ..] => utf16(bytes, u16::from_be_bytes),
        [0xFF, 0xFE, ..] | [1..=255, 0, ..] => utf16(bytes, u16::from_le_bytes),
        _ => str::from_utf8(bytes).map(str::to_owned).map_err(|error| {
            let before = String::from_utf8_lossy(&bytes[..error.valid_up_to()]);
            Trap::new(last_line(&before), "the text is not valid UTF-8; save the file as UTF-8")
        }),
    }?;
    // Joining files leaves their marks at the starts of lines, and DOS tools end a file with Ctrl-Z.
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n");
    let text = text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}');
    if let Some(at) = text.find(|c: char| c < ' ' && c != '\n' && c != '\t') {
        let cause = format!(
            "control character U+{:04X}; the file is not text, or mixes encodings; save it as UTF-8",
            text.as_bytes()[at]
        );
        return Err(Trap::new(last_line(&text[..at]), cause));
    }
    Ok(text.to_owned())
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Trap> {
    let (units, rest) = bytes.as_chunks();
    collect("UTF-16", char::decode_utf16(units.iter().copied().map(unit)).map(Result::ok), rest)
}

fn utf32(bytes: &[u8], unit: fn([u8; 4]) -> u32) -> Result<String, Trap> {
    let (units, rest) = bytes.as_chunks();
    collect("UTF-32", units.iter().copied().map(unit).map(char::from_u32), rest)
}

fn collect(encoding: &str, characters: impl Iterator<Item = Option<char>>, rest: &[u8]) -> Result<String, Trap> {
    let mut text = String::new();
    for character in characters.chain(rest.first().map(|_| None)) {
        let Some(character) = character else {
            let cause = format!("the file starts as {encoding} but is not valid {encoding} here; save it as UTF-8");
            return Err(Trap::new(last_line(&text), cause));
        };
        text.push(character);
    }
    Ok(text)
}

fn last_line(text: &str) -> usize {
    text.matches('\n').count() + 1
}
