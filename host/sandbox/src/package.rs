//! Makes a finished plugin of what a compiler wrote.

use std::{sync::Arc, time::SystemTime};

use async_trait::async_trait;
use parking_lot::Mutex;
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wasmparser::Parser;
use windlass_core::{
    abi::{
        error::{Cause, Error},
        guest::{HttpRequest, HttpResponse, Json, LogLine, Query, Request},
    },
    plugin::{limits::Limits, manifest::Manifest},
};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::Resolve;

use crate::{
    bindings::Host,
    component::{Outline, check_size, read_manifest, with_manifest},
    error::{LoadError, one_line},
    imports::Imports,
    instance::Instance,
    parent_crd::add_status_fields,
    plugin::{Sandbox, off_thread},
    wasi::Environment,
};

const RESIDENT_WIT: &str = include_str!("../../../wit/resident/resident.wit");

/// A plugin file's content, and what it declares.
#[derive(Clone)]
pub struct Package {
    pub component: Vec<u8>,
    pub manifest: Manifest,
    /// What the plugin logged while it stated its manifest.
    pub log: Vec<LogLine>,
}

impl Sandbox {
    /// Takes a core module or a component, asks it for its manifest and stores that in it. A component that cannot be
    /// asked keeps the manifest that it has. The same input always gives the same bytes.
    pub async fn package(&self, wasm: Vec<u8>) -> Result<Package, LoadError> {
        let mut component = off_thread(move || into_component(wasm)).await?;
        let outline = Outline::of_plugin(&component)?;
        if outline.program().is_some() {
            return Ok(Package { manifest: outline.manifest(&component)?, component, log: Vec::new() });
        }
        let (linked, _) = self.link(outline.code(&component)).await?;
        let imports = Arc::new(NoCluster::default());
        let fixed = Environment { now: Some(SystemTime::UNIX_EPOCH), random_seed: Some(0) };
        let host = Host::new(Request::default(), &Limits::default(), imports.clone(), &fixed);
        let mut instance = Instance::start(linked, self.scheduler(), host).await.map_err(LoadError::Describe)?;
        if let Some(json) = instance.describe().await.map_err(LoadError::Describe)? {
            let mut manifest = Manifest::parse(json.as_bytes())?;
            add_status_fields(&mut manifest);
            component = with_manifest(&component, &serde_json::to_vec(&manifest).expect("JSON has string keys"))?;
        }
        let manifest = read_manifest(&component).map_err(|error| match error {
            LoadError::NoManifest => LoadError::NoDescriber,
            other => other,
        })?;
        let log = std::mem::take(&mut *imports.log.lock());
        Ok(Package { component, manifest, log })
    }
}

impl Package {
    /// Makes a resident plugin of a reactor module for WASI preview 1. Nothing is compiled or run.
    pub fn resident(module: Vec<u8>, manifest: &Manifest) -> Result<Self, LoadError> {
        check_size(&module)?;
        let component = resident_component(module).map_err(|error| LoadError::Wrap(one_line(error)))?;
        let component = with_manifest(&component, &serde_json::to_vec(manifest).expect("JSON has string keys"))?;
        Ok(Self { manifest: read_manifest(&component)?, component, log: Vec::new() })
    }
}

fn resident_component(mut module: Vec<u8>) -> Result<Vec<u8>, impl std::fmt::Display> {
    let mut resolve = Resolve::default();
    let package = resolve.push_str("resident.wit", RESIDENT_WIT)?;
    let world = resolve.select_world(&[package], Some("resident"))?;
    embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)?;
    ComponentEncoder::default()
        .validate(true)
        .module(&module)?
        .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?
        .encode()
}

fn into_component(wasm: Vec<u8>) -> Result<Vec<u8>, LoadError> {
    check_size(&wasm)?;
    if !Parser::is_core_wasm(&wasm) {
        return Ok(wasm);
    }
    let encoder = ComponentEncoder::default().validate(true).module(&wasm);
    encoder.and_then(|mut encoder| encoder.encode()).map_err(|error| LoadError::Wrap(one_line(error)))
}

#[derive(Default)]
struct NoCluster {
    log: Mutex<Vec<LogLine>>,
}

fn unavailable<T>() -> Result<T, Error> {
    Err(Error::new(Cause::Unavailable, "nothing can be read while a plugin is built"))
}

#[async_trait]
impl Imports for NoCluster {
    async fn get(&self, _: &Query, _: &str) -> Result<Option<Json>, Error> {
        unavailable()
    }

    async fn list(&self, _: &Query) -> Result<Vec<Json>, Error> {
        unavailable()
    }

    async fn child(&self, _: &str) -> Result<Option<Json>, Error> {
        unavailable()
    }

    async fn children(&self) -> Result<Vec<(String, Json)>, Error> {
        unavailable()
    }

    async fn outcome_object(&self, _: usize, _: Option<&[String]>) -> Result<Option<Json>, Error> {
        unavailable()
    }

    async fn http(&self, _: HttpRequest) -> Result<HttpResponse, Error> {
        unavailable()
    }

    fn log(&self, line: LogLine) {
        self.log.lock().push(line);
    }
}
