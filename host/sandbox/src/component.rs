//! The outermost sections of a component, read and changed without compiling it.

use std::ops::Range;

use wasm_encoder::{ComponentSection, CustomSection};
use wasmparser::{BinaryReader, BinaryReaderError, ComponentExportSectionReader, Parser};
use windlass_core::{
    plugin::{
        limits::COMPONENT_BYTES,
        manifest::{BadManifest, HookType, Manifest, SECTION},
    },
    text::{cut, some_of},
};

use crate::error::LoadError;

const HEADER_BYTES: usize = 8;
const CUSTOM_SECTION: u8 = 0;
const EXPORT_SECTION: u8 = 11;
const PROGRAM: &str = "windlass:resident/program@";

/// What a component says on its outside.
#[derive(Default)]
pub(crate) struct Outline {
    exports: Vec<String>,
    manifests: Vec<ManifestSection>,
}

struct ManifestSection {
    whole: Range<usize>,
    json: Range<usize>,
}

pub(crate) fn check_size(wasm: &[u8]) -> Result<(), LoadError> {
    if wasm.len() > COMPONENT_BYTES { Err(LoadError::TooLarge(wasm.len())) } else { Ok(()) }
}

impl Outline {
    /// Refuses anything but a component that exports the reconciler, or the program of a resident plugin.
    pub fn of_plugin(component: &[u8]) -> Result<Self, LoadError> {
        check_size(component)?;
        if Parser::is_core_wasm(component) {
            return Err(LoadError::CoreModule);
        }
        if !Parser::is_component(component) {
            let why = if component.is_empty() { "it is empty" } else { "it does not start like one" };
            return Err(LoadError::NotAComponent(why.into()));
        }
        let outline = Self::read(component)
            .map_err(|error| LoadError::NotAComponent(format!("it is cut short or damaged: {}", error.message())))?;
        match outline.program().or(outline.export("reconciler")) {
            Some(name) if name.strip_prefix(PROGRAM).is_some_and(|version| version.starts_with("1.")) => Ok(outline),
            Some(name) if name.starts_with("windlass:controller/reconciler@1.") => Ok(outline),
            Some(name) => Err(LoadError::NewerInterface { needs: format!("it is built for {name}") }),
            None if outline.exports.is_empty() => Err(LoadError::OtherWorld { exports: "nothing".into() }),
            None => Err(LoadError::OtherWorld { exports: some_of(&outline.exports, 3) }),
        }
    }

    fn read(component: &[u8]) -> Result<Self, BinaryReaderError> {
        let mut outline = Self::default();
        let mut reader = BinaryReader::new(component, 0);
        reader.read_bytes(HEADER_BYTES)?;
        while !reader.eof() {
            let start = reader.current_position();
            let id = reader.read_u8()?;
            let mut section = reader.read_reader()?;
            let end = reader.current_position();
            if id == CUSTOM_SECTION && section.read_unlimited_string()? == SECTION {
                outline
                    .manifests
                    .push(ManifestSection { whole: start..end, json: end - section.bytes_remaining()..end });
            } else if id == EXPORT_SECTION {
                for export in ComponentExportSectionReader::new(section)? {
                    outline.exports.push(cut(export?.name.name, 200));
                }
            }
        }
        Ok(outline)
    }

    /// The full name under which an interface of our package is exported, at whichever version.
    pub fn export(&self, interface: &str) -> Option<&str> {
        let wanted = format!("windlass:controller/{interface}");
        self.exports.iter().map(String::as_str).find(|name| name.split('@').next() == Some(&wanted))
    }

    /// The full name of a resident plugin's export.
    pub fn program(&self) -> Option<&str> {
        self.exports.iter().map(String::as_str).find(|name| name.starts_with(PROGRAM))
    }

    pub fn manifest(&self, component: &[u8]) -> Result<Manifest, LoadError> {
        let manifest = match &self.manifests[..] {
            [] => return Err(LoadError::NoManifest),
            [section] => Manifest::parse(&component[section.json.clone()])?,
            _ => return Err(LoadError::SeveralManifests),
        };
        match (manifest.resident.is_some(), self.program().is_some()) {
            // The program answers its own webhooks and conversions.
            (true, true) => return Ok(manifest),
            (false, false) => {}
            _ => {
                let problem = "it must have `resident` if the plugin exports windlass:resident/program, and only then; \
                    rebuild with `windlass build`";
                return Err(BadManifest(problem.into()).into());
            }
        }
        let for_hooks = manifest.hooks.iter().map(|hook| match hook.type_ {
            HookType::Mutate => "mutator",
            HookType::Validate => "validator",
        });
        let mut needed = for_hooks.chain(manifest.conversions.first().map(|_| "converter"));
        if let Some(interface) = needed.find(|interface| self.export(interface).is_none()) {
            return Err(LoadError::NoHookExport(interface));
        }
        match manifest.controllers.iter().find(|controller| controller.finalize) {
            Some(controller) if self.export("finalizer").is_none() => {
                Err(LoadError::NoFinalizer(controller.name.clone()))
            }
            _ => Ok(manifest),
        }
    }

    /// The component without its manifest. This is what is compiled, so packaging and loading share a cache entry.
    pub fn code(&self, component: &[u8]) -> Vec<u8> {
        let mut code = Vec::with_capacity(component.len());
        let mut from = 0;
        for section in &self.manifests {
            code.extend_from_slice(&component[from..section.whole.start]);
            from = section.whole.end;
        }
        code.extend_from_slice(&component[from..]);
        code
    }
}

/// A plugin's manifest, read without compiling or running it.
pub fn read_manifest(component: &[u8]) -> Result<Manifest, LoadError> {
    Outline::of_plugin(component)?.manifest(component)
}

/// The component with this JSON, unchecked, in place of any manifest that it had.
pub fn with_manifest(component: &[u8], json: &[u8]) -> Result<Vec<u8>, LoadError> {
    let mut plugin = Outline::of_plugin(component)?.code(component);
    CustomSection { name: SECTION.into(), data: json.into() }.append_to_component(&mut plugin);
    Ok(plugin)
}
