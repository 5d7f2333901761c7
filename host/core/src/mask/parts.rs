//! Decides which parts of a value are secret by themselves, and which are too ordinary to look for.

use serde_json::Value;
use url::form_urlencoded;

use super::{
    index::{DISTINCTIVE_BYTES, Index, Matching, class_changes, is_token_byte, runs},
    spellings::from_base64,
};

/// How many formats may lie inside each other, as a password does in base64 in a Docker configuration.
const LAYERS: usize = 4;
/// A shorter credential is masked only in quotes.
const CREDENTIAL_BYTES: usize = 4;
/// A shorter value is masked only in quotes, unless its key says that it is a credential.
const WORD_BYTES: usize = 6;
/// From this length on, letters and digits are a token and not a word.
const TOKEN_BYTES: usize = 16;
/// A name such as `k8s.io/zone` or `apiKey` changes between digits, small letters and capitals less often than this.
const NAME_CLASS_CHANGES: usize = 3;

/// Endings of keys that name a credential in any document.
const CREDENTIAL_KEYS: &str = "password pwd passwd passphrase token apikey accesskey privatekey clientsecret secretid \
                               authorization cookie jwt signature";
/// Endings of keys that name a credential in a Secret or a request. Elsewhere they often name a reference to one.
const LIKELY_CREDENTIAL_KEYS: &str = "key secret pass pin auth sig credential credentials";
/// Endings of keys that describe what a credential is for.
const DESCRIPTION_KEYS: &str = "user username name namespace host hostname server port database db schema region zone \
                                type kind version mode level env environment provider scheme protocol driver cluster \
                                context bucket url uri endpoint";
const COMMON_WORDS: [&str; 9] = ["true", "false", "null", "none", "yes", "no", "default", "enabled", "disabled"];

/// What a value's key says about it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Credential,
    Description,
    Unknown,
}

impl Role {
    pub fn of(key: &str) -> Self {
        if ends_in(key, CREDENTIAL_KEYS) || ends_in(key, LIKELY_CREDENTIAL_KEYS) {
            Self::Credential
        } else if ends_in(key, DESCRIPTION_KEYS) {
            Self::Description
        } else {
            Self::Unknown
        }
    }
}

fn ends_in(key: &str, endings: &str) -> bool {
    let key: String = key.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect();
    endings.split(' ').any(|ending| key.ends_with(ending))
}

/// A single word or a number, which may well occur in a message by chance.
fn is_ordinary(value: &[u8]) -> bool {
    let is_word = || value.iter().all(u8::is_ascii_alphabetic) && class_changes(value) == 0;
    value.len() < TOKEN_BYTES && (is_word() || value.iter().all(u8::is_ascii_digit))
}

fn is_random(token: &[u8]) -> bool {
    token.len() >= TOKEN_BYTES && class_changes(token) * 5 >= token.len()
}

/// Whether the text reads like the name of an object, a label or a Secret's key, and not like a credential.
fn is_reference(text: &str) -> bool {
    let is_name_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte);
    text.bytes().all(is_name_byte) && class_changes(text.as_bytes()) < NAME_CLASS_CHANGES
}

/// Learns a whole value, and its parts.
pub(super) fn learn_value(index: &mut Index, value: &[u8], role: Role) {
    let value = value.trim_ascii();
    let text = String::from_utf8_lossy(value);
    if value.is_empty() || COMMON_WORDS.iter().any(|word| word.eq_ignore_ascii_case(&text)) {
        return;
    }
    let shortest = match (role, is_ordinary(value)) {
        (Role::Description, true) => usize::MAX,
        (Role::Credential, _) => CREDENTIAL_BYTES,
        _ => WORD_BYTES,
    };
    if value.len() < shortest {
        // These are the two forms in which the API server echoes a value that it refuses.
        index.insert(format!("\"{text}\"").as_bytes(), Matching::Anywhere);
        index.insert(format!("Value:{text}}}").as_bytes(), Matching::Anywhere);
        return;
    }
    insert(index, value);
    if text.as_bytes() == value {
        learn_parts(index, &text, role, LAYERS);
    } else {
        insert(index, text.as_bytes());
    }
}

fn insert(index: &mut Index, value: &[u8]) {
    let is_distinctive = value.len() >= DISTINCTIVE_BYTES && !is_ordinary(value);
    index.insert(value, if is_distinctive { Matching::Anywhere } else { Matching::WholeWord });
}

/// Learns a field of a larger value. Most fields of a configuration file are not secret, so more is asked of it.
fn learn_field(index: &mut Index, value: &str, role: Role, layers: usize) {
    let value = value.trim().trim_end_matches([',', ';']).trim_matches(['"', '\'']);
    let is_secret = match role {
        Role::Credential => value.len() >= CREDENTIAL_BYTES && !COMMON_WORDS.contains(&value),
        Role::Unknown => value.len() >= DISTINCTIVE_BYTES && !is_ordinary(value.as_bytes()),
        Role::Description => false,
    };
    if is_secret {
        insert(index, value.as_bytes());
    }
    learn_parts(index, value, role, layers);
}

fn learn_parts(index: &mut Index, text: &str, role: Role, layers: usize) {
    let Some(layers) = layers.checked_sub(1) else { return };
    if text.starts_with(['{', '['])
        && let Ok(document) = serde_json::from_str(text)
    {
        return learn_json(index, &document, Role::Unknown, layers);
    }
    for token in runs(text.as_bytes(), is_token_byte).map(|run| &text.as_bytes()[run]).filter(|run| is_random(run)) {
        index.insert_token(token);
    }
    if text.len() >= DISTINCTIVE_BYTES
        && text.trim_end_matches('=').bytes().all(is_token_byte)
        && let Ok(decoded) = String::from_utf8(from_base64(text.as_bytes(), 0))
    {
        learn_field(index, &decoded, role, layers);
    }
    for line in text.lines().map(str::trim) {
        // Output reaches the log line by line. A line that only opens a section says nothing.
        if line.len() < text.len() && line.len() >= WORD_BYTES && !line.ends_with([':', '{', '[']) {
            insert(index, line.as_bytes());
        }
        learn_line(index, line, role, layers);
    }
}

fn learn_json(index: &mut Index, value: &Value, role: Role, layers: usize) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(key, field)| learn_json(index, field, Role::of(key), layers)),
        Value::Array(items) => items.iter().for_each(|item| learn_json(index, item, role, layers)),
        Value::String(text) => learn_field(index, text, role, layers),
        Value::Number(number) => learn_field(index, &number.to_string(), role, layers),
        Value::Bool(_) | Value::Null => {}
    }
}

/// Finds the fields of `key = value`, `key: value`, `a=1;b=2`, `user:password` and `Bearer token`, and any URL.
fn learn_line(index: &mut Index, line: &str, role: Role, layers: usize) {
    if let Some(("Bearer" | "Basic" | "Token" | "bearer" | "token", credential)) = line.split_once(' ') {
        learn_field(index, credential, Role::Credential, layers);
    }
    if !line.contains('=') && !line.contains(':') {
        return;
    }
    if let Some((key, value)) = line.split_once(['=', ':']).filter(|(_, value)| !value.starts_with("//")) {
        let is_login = role == Role::Credential && line[key.len()..].starts_with(':') && !line.contains(' ');
        learn_field(index, value, if is_login { Role::Credential } else { Role::of(key) }, layers);
    }
    for pair in line.split([' ', ';', '&', ',']).filter(|pair| pair.len() < line.len()) {
        if let Some((key, value)) = pair.split_once('=') {
            learn_field(index, value, Role::of(key), layers);
        }
    }
    for word in line.split([' ', '"', '\'']) {
        learn_url(index, word, true, layers);
    }
}

/// Takes connection strings too, which a URL parser refuses: `user:password@tcp(host)/db`, or a bare `#` in a password.
/// In a URL that `is_secret` as a whole, any path and query may be the credential, as they are for a webhook.
fn learn_url(index: &mut Index, url: &str, is_secret: bool, layers: usize) {
    let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
    let login = rest.rsplit_once('@').map_or("", |(login, _)| login);
    let mut learn = |part: &str, role| {
        learn_field(index, part, role, 0);
        learn_field(index, &percent_encoding::percent_decode_str(part).decode_utf8_lossy(), role, layers.min(1));
    };
    match login.split_once(':') {
        Some((user, "" | "x-oauth-basic")) => learn(user, Role::Credential),
        Some((_, password)) => learn(password, Role::Credential),
        None if !scheme.is_empty() && !login.contains('/') => learn(login, Role::Unknown),
        None => {}
    }
    if scheme.is_empty() {
        return;
    }
    let (location, query) = rest.split_once(['?', '#']).unwrap_or((rest, ""));
    let path = location.find('/').map_or("", |start| &location[start..]);
    if is_secret && scheme.contains("http") {
        learn(path, Role::Unknown);
        learn(query, Role::Unknown);
    }
    for segment in path.split('/') {
        let is_like_id = segment.bytes().any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase());
        if is_random(segment.as_bytes()) || (is_secret && is_like_id) {
            learn(segment, Role::Unknown);
        }
    }
    for (key, value) in form_urlencoded::parse(query.as_bytes()) {
        if is_secret || Role::of(&key) == Role::Credential {
            learn(&value, Role::of(&key));
        }
    }
}

/// The strings of a document that are credentials by their keys.
pub fn credential_fields(document: &Value) -> Vec<&str> {
    let fields = document.as_object().into_iter().flatten().flat_map(|(key, field)| match field {
        Value::String(text) if Role::of(key) == Role::Credential => vec![text.as_str()],
        _ => credential_fields(field),
    });
    fields.chain(document.as_array().into_iter().flatten().flat_map(credential_fields)).collect()
}

/// `key` is the name of the field that holds `value`.
pub(super) fn learn_credentials(index: &mut Index, key: &str, value: &Value) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(key, field)| learn_credentials(index, key, field)),
        Value::Array(items) => items.iter().for_each(|item| learn_credentials(index, key, item)),
        Value::String(text) if ends_in(key, CREDENTIAL_KEYS) => learn_field(index, text, Role::Credential, LAYERS),
        Value::String(text) if ends_in(key, LIKELY_CREDENTIAL_KEYS) && !is_reference(text) => {
            learn_field(index, text, Role::Credential, LAYERS);
        }
        Value::String(text) if text.contains("://") => learn_url(index, text, false, 1),
        _ => {}
    }
}
