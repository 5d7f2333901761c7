//! Plugin files, and variants of them that need no compiler.

use std::{collections::HashMap, fs, path::PathBuf, sync::Arc, sync::LazyLock};

use parking_lot::Mutex;
use serde_json::Value;

use crate::{repo, temp_file};

const MANIFEST: &str = "windlass-manifest";
const HEADER_BYTES: usize = 8;

/// The bytes of a plugin. A `&str` converts to the built plugin of that name.
#[derive(Clone)]
pub struct Plugin {
    pub name: String,
    pub bytes: Arc<[u8]>,
}

impl From<&str> for Plugin {
    fn from(name: &str) -> Self {
        Self::built(name)
    }
}

impl From<&Plugin> for Plugin {
    fn from(plugin: &Plugin) -> Self {
        plugin.clone()
    }
}

impl Plugin {
    /// `target/plugins/NAME.wasm`, as it was when this process first asked.
    pub fn built(name: &str) -> Self {
        Self::read(name, "target/plugins", "plugins")
    }

    /// The same from `target/go-plugins`.
    pub fn built_from_go(name: &str) -> Self {
        Self::read(name, "target/go-plugins", "go-plugins")
    }

    fn read(name: &str, folder: &str, target: &str) -> Self {
        static BUILT: LazyLock<Mutex<HashMap<String, Plugin>>> = LazyLock::new(Mutex::default);
        let read = || match fs::read(repo(format!("{folder}/{name}.wasm"))) {
            Ok(bytes) => Self::from_bytes(name, bytes),
            Err(error) => panic!("{folder}/{name}.wasm: {error}; run `make {target}`"),
        };
        BUILT.lock().entry(name.into()).or_insert_with(read).clone()
    }

    /// Any bytes, which need not be a plugin.
    pub fn from_bytes(name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        Self { name: name.into(), bytes: bytes.into().into() }
    }

    /// Writes it to a new temporary file.
    pub fn file(&self) -> PathBuf {
        temp_file(&format!("{}.wasm", self.name), &self.bytes)
    }

    pub fn manifest(&self) -> Value {
        let content = self.sections().into_iter().find_map(|(custom, _)| custom.filter(|c| c.0 == MANIFEST.as_bytes()));
        serde_json::from_slice(content.expect("a manifest").1).unwrap()
    }

    /// The same logic with another digest. Each distinct variant is compiled once, so reuse stamps.
    pub fn stamped(&self, stamp: &str) -> Self {
        self.with_section("test-stamp", Some(stamp.as_bytes()))
    }

    /// The same code with an edited manifest. A new name in the manifest becomes this value's too.
    pub fn with_manifest(&self, edit: impl FnOnce(&mut Value)) -> Self {
        let mut manifest = self.manifest();
        edit(&mut manifest);
        let name = manifest["name"].as_str().unwrap_or(&self.name).into();
        Self { name, ..self.with_section(MANIFEST, Some(manifest.to_string().as_bytes())) }
    }

    /// Replaces, adds or removes a custom section of the outermost component.
    pub fn with_section(&self, name: &str, content: Option<&[u8]>) -> Self {
        let mut bytes = self.bytes[..HEADER_BYTES].to_vec();
        for (custom, whole) in self.sections() {
            if custom.is_none_or(|(found, _)| found != name.as_bytes()) {
                bytes.extend(whole);
            }
        }
        if let Some(content) = content {
            bytes.push(0);
            bytes.extend(with_length(&[&with_length(name.as_bytes()), content].concat()));
        }
        Self::from_bytes(&self.name, bytes)
    }

    /// The same with one more core module, whose start function never returns.
    pub fn spinning_at_start(&self) -> Self {
        const MODULE_SECTION: u8 = 1;
        const INSTANCE_SECTION: u8 = 2;
        // (module (func $spin (loop (br 0))) (start $spin))
        let module =
            b"\0asm\x01\0\0\0\x01\x04\x01\x60\0\0\x03\x02\x01\0\x08\x01\0\x0a\x09\x01\x07\0\x03\x40\x0c\0\x0b\x0b";
        let index = self.sections().iter().filter(|(_, whole)| whole[0] == MODULE_SECTION).count() as u8;
        let module = with_length(module);
        let instance = with_length(&[1, 0, index, 0]);
        Self::from_bytes(
            &self.name,
            [&self.bytes, &[MODULE_SECTION][..], &module, &[INSTANCE_SECTION], &instance].concat(),
        )
    }

    /// Each section's bytes, after its name and content if it is a custom one.
    fn sections(&self) -> Vec<(Option<Split<'_>>, &[u8])> {
        let mut sections = Vec::new();
        let mut rest = &self.bytes[HEADER_BYTES..];
        while let [id, after_id @ ..] = rest {
            let (content, after) = split_by_length(after_id);
            sections.push(((*id == 0).then(|| split_by_length(content)), &rest[..rest.len() - after.len()]));
            rest = after;
        }
        sections
    }
}

type Split<'a> = (&'a [u8], &'a [u8]);

/// Reads a LEB128 length, and returns that many bytes and the rest.
fn split_by_length(bytes: &[u8]) -> Split<'_> {
    let (digits, rest) = bytes.split_at(bytes.iter().position(|byte| *byte < 0x80).unwrap() + 1);
    rest.split_at(digits.iter().rev().fold(0, |length, digit| length << 7 | usize::from(digit & 0x7f)))
}

fn with_length(content: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut length = content.len();
    while length >= 0x80 {
        bytes.push(length as u8 | 0x80);
        length >>= 7;
    }
    bytes.push(length as u8);
    bytes.extend(content);
    bytes
}
