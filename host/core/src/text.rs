//! Hashes, names and cuts of text.

use ring::{
    digest::{SHA256, digest},
    hmac, rand,
};

pub fn random_key() -> String {
    let bytes = rand::generate::<[u8; 32]>(&rand::SystemRandom::new()).expect("the system has a source of randomness");
    hex::encode(bytes.expose())
}

/// An HMAC-SHA256, in hex.
pub fn sign(key: &str, text: &str) -> String {
    hex::encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()), text.as_bytes()))
}

pub fn is_signed(key: &str, text: &str, signature: &str) -> bool {
    let key = hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes());
    hex::decode(signature).is_ok_and(|signature| hmac::verify(&key, text.as_bytes(), &signature).is_ok())
}

pub fn sha256_hex(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}

/// 96 bits of SHA-256. Stored in marks and field-manager names, so it must never change.
pub fn short_hash(bytes: &[u8]) -> String {
    hex::encode(&digest(&SHA256, bytes).as_ref()[..12])
}

/// At most `limit` bytes, ending in an ellipsis if anything was cut.
pub fn cut(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}...", &text[..text.floor_char_boundary(limit.saturating_sub(3))])
}

/// The first few items, and how many more there are.
pub fn some_of(items: &[String], shown: usize) -> String {
    match items.len().checked_sub(shown) {
        None | Some(0) => items.join("; "),
        Some(more) => format!("{}; and {more} more", items[..shown].join("; ")),
    }
}

pub fn is_dns_label(name: &str) -> bool {
    name.len() <= 63 && is_dns_part(name)
}

pub fn is_dns_subdomain(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(is_dns_part)
}

fn is_dns_part(part: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    !part.is_empty() && part.bytes().all(allowed) && !part.starts_with('-') && !part.ends_with('-')
}

/// A label value that is not empty, which is also the last part of a qualified name.
pub(crate) fn is_label_word(word: &str) -> bool {
    let edge = |byte: Option<u8>| byte.is_some_and(|byte| byte.is_ascii_alphanumeric());
    word.len() <= 63
        && edge(word.bytes().next())
        && edge(word.bytes().last())
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

/// A label key, finalizer or condition type: `name` or `example.com/name`.
pub(crate) fn is_qualified_name(name: &str) -> bool {
    match name.split_once('/') {
        Some((prefix, word)) => is_dns_subdomain(prefix) && is_label_word(word),
        None => is_label_word(name),
    }
}

/// The least that the API server asks of every object's name: that it is one segment of a URL path.
pub fn is_object_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && name.len() <= 253 && !name.contains(['/', '%'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_keeps_to_the_limit_and_to_whole_characters() {
        assert_eq!(cut("short", 5), "short");
        assert_eq!(cut("ééééé", 8), "éé...");
    }

    #[test]
    fn the_stored_hash_is_fixed() {
        assert_eq!(short_hash(b"abc"), "ba7816bf8f01cfea414140de");
    }

    #[test]
    fn names_that_would_leave_their_url_segment_are_refused() {
        for name in ["", "..", "a/b", "a%2Fb"] {
            assert!(!is_object_name(name), "{name}");
        }
        assert!(is_object_name("system:controller:x"));
    }
}
