//! Builds a plugin around a few instructions.

use serde_json::{Value, json};
use windlass_sandbox::with_manifest;
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::Resolve;

/// The first release's, which every host has to run.
const WIT: &str = include_str!("../../../../tests/frozen/0.1/controller.wit");

/// As much of WASI as the tests call.
const WASI: &str = "
    package wasi:io@0.2.0 {
        interface error { resource error; }
        interface poll { resource pollable { block: func(); } }
        interface streams {
            use error.{error};
            variant stream-error { last-operation-failed(error), closed }
            resource output-stream { blocking-write-and-flush: func(contents: list<u8>) -> result<_, stream-error>; }
        }
    }
    package wasi:clocks@0.2.0 {
        interface monotonic-clock { use wasi:io/poll@0.2.0.{pollable}; subscribe-duration: func(when: u64) -> pollable; }
        interface wall-clock { record datetime { seconds: u64, nanoseconds: u32 } now: func() -> datetime; }
    }
    package wasi:random@0.2.0 {
        interface random { get-random-bytes: func(len: u64) -> list<u8>; }
    }
    package wasi:cli@0.2.0 {
        interface stderr { use wasi:io/streams@0.2.0.{output-stream}; get-stderr: func() -> output-stream; }
        interface environment { get-environment: func() -> list<tuple<string, string>>; }
    }";

const WASI_IMPORTS: &str = "
    import wasi:clocks/monotonic-clock@0.2.0;
    import wasi:clocks/wall-clock@0.2.0;
    import wasi:random/random@0.2.0;
    import wasi:cli/stderr@0.2.0;
    import wasi:cli/environment@0.2.0;";

pub fn manifest() -> Value {
    let parent = json!({"apiVersion": "example.com/v1", "kind": "Site", "plural": "sites", "namespaced": true});
    json!({"manifestVersion": 1, "name": "web", "version": "1", "controllers": [{"name": "site", "parent": parent}]})
}

/// The parts that are put into `guest.wat`.
#[derive(Clone, Default)]
pub struct Guest {
    pub imports: String,
    pub items: String,
    /// At address 1024.
    pub text: String,
    pub desire: String,
    pub status: String,
    /// With this the guest has the optional exports, and its describer answers with it.
    pub describes: Option<Value>,
    /// A replacement in both the interface and the module, which makes a guest for another version.
    pub wit_change: Option<(&'static str, &'static str)>,
}

pub fn desiring(instructions: impl Into<String>) -> Guest {
    Guest { desire: instructions.into(), ..Guest::default() }
}

pub fn repeat(times: usize, instructions: &str) -> String {
    format!(
        "(local.set $count (i32.const {times}))
         (loop {instructions} (br_if 0 (local.tee $count (i32.sub (local.get $count) (i32.const 1)))))"
    )
}

pub fn sleep(milliseconds: u64) -> String {
    format!("(call $block (call $timer (i64.const {})))", milliseconds * 1_000_000)
}

pub const SPIN: &str = "(loop (br 0))";

fn escaped(text: &str) -> String {
    text.bytes().map(|byte| format!("\\{byte:02x}")).collect()
}

impl Guest {
    pub fn with_text(self, text: &str) -> Self {
        Self { text: text.into(), ..self }
    }

    fn optional_exports(&self) -> String {
        let Some(manifest) = self.describes.as_ref().map(Value::to_string) else { return String::new() };
        format!(
            r#"(data (i32.const 8192) "{}")
            (func (export "windlass:controller/describer@1.0.0#manifest") (result i32)
                (i32.store (i32.const 0) (i32.const 8192)) (i32.store (i32.const 4) (i32.const {})) (i32.const 0))
            (func (export "windlass:controller/finalizer@1.0.0#finalize") (param i32) (result i32)
                (call $drop_request (local.get 0))
                (i32.store (i32.const 8) (call $report)) (call $ok (i32.const 1)))"#,
            escaped(&manifest),
            manifest.len()
        )
    }

    pub fn core_module(&self) -> Vec<u8> {
        let change = |text: &str| self.wit_change.map_or(text.into(), |(from, to)| text.replace(from, to));
        let wat = include_str!("guest.wat")
            .replace(";; IMPORTS", &self.imports)
            .replace(";; ITEMS", &format!("{} {}", self.items, self.optional_exports()))
            .replace(";; DESIRE", &self.desire)
            .replace(";; STATUS", &self.status)
            .replace("TEXT", &escaped(&self.text));
        let mut module = wat::parse_str(change(&wat)).unwrap();
        let base = if self.describes.is_some() { "full-plugin" } else { "plugin" };
        let world = format!(
            "package test:guest; world guest {{ include windlass:controller/{base}@1.0.0; {WASI_IMPORTS} }} {WASI}"
        );
        let mut resolve = Resolve::new();
        resolve.push_str("controller.wit", &change(WIT)).unwrap();
        let package = resolve.push_str("guest.wit", &change(&world)).unwrap();
        let world = resolve.select_world(&[package], None).unwrap();
        embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8).unwrap();
        module
    }

    /// Without a manifest.
    pub fn component(&self) -> Vec<u8> {
        ComponentEncoder::default().module(&self.core_module()).unwrap().encode().unwrap()
    }

    pub fn plugin(&self) -> Vec<u8> {
        with_manifest(&self.component(), manifest().to_string().as_bytes()).unwrap()
    }
}
