//! From a component's bytes to a plugin that is ready to be instantiated.

use std::{fmt, io, path::PathBuf, sync::Arc, time::Instant};

use tokio::sync::Mutex;
use wasmtime::component::Component;
use windlass_core::{
    abi::guest::Request,
    plugin::{limits::Limits, manifest::Manifest},
    text::sha256_hex,
};

use crate::{
    bindings::{self, Host, Linked},
    cache::{Cache, Entry, Mapped},
    compiler::Compiler,
    component::Outline,
    dormancy::{Dormancy, Relinkable},
    engine::AddressSpace,
    error::{LoadError, one_line},
    imports::Imports,
    instance::Instance,
    program::Program,
    scheduler::Scheduler,
    trap::Trap,
    wasi::Environment,
};

/// The runtime that all plugins of a process share.
#[derive(Clone)]
pub struct Sandbox(Arc<Shared>);

struct Shared {
    address_space: AddressSpace,
    dormancy: Arc<Dormancy>,
    scheduler: Arc<Scheduler>,
    cache: Cache,
    /// Locked while it works: compilations are the host's peak of memory, so they go one at a time.
    compiler: Mutex<Compiler>,
}

impl Sandbox {
    /// Compiled plugins are kept in the folder `compiled` of `cache_dir`.
    pub fn new(cache_dir: PathBuf, compiler: Compiler) -> Result<Self, LoadError> {
        let address_space = AddressSpace::of_this_process();
        let engine = address_space.engine()?;
        Ok(Self(Arc::new(Shared {
            address_space,
            dormancy: Dormancy::new(bindings::linker(&engine).map_err(|error| LoadError::Runtime(one_line(error)))?),
            cache: Cache::open(cache_dir.join("compiled"), engine.clone())?,
            scheduler: Arc::new(Scheduler::start(engine).map_err(|error| LoadError::Runtime(one_line(error)))?),
            compiler: Mutex::new(compiler),
        })))
    }

    /// Checks and compiles a plugin. None of its code runs.
    pub async fn load(&self, component: Vec<u8>) -> Result<Plugin, LoadError> {
        let (manifest, digest, code) = off_thread(move || {
            let outline = Outline::of_plugin(&component)?;
            Ok((outline.manifest(&component)?, format!("sha256:{}", sha256_hex(&component)), outline.code(&component)))
        })
        .await?;
        let code = if manifest.resident.is_some() {
            Code::Resident(self.compiled(code).await?.0)
        } else {
            let (linked, entry) = self.link(code).await?;
            if let Some(controller) = manifest.controllers.iter().find(|it| it.finalize && !linked.can_finalize()) {
                return Err(LoadError::NoFinalizer(controller.name.clone()));
            }
            if manifest.hooks.is_empty() && manifest.conversions.is_empty() {
                Code::ForPasses(self.0.dormancy.admit(entry, linked))
            } else {
                Code::WithHooks(linked)
            }
        };
        Ok(Plugin(Arc::new(Loaded { manifest, digest, code, scheduler: self.scheduler() })))
    }

    pub(crate) fn scheduler(&self) -> Arc<Scheduler> {
        self.0.scheduler.clone()
    }

    pub(crate) async fn link(&self, code: Vec<u8>) -> Result<(Arc<Linked>, Entry), LoadError> {
        let (component, entry) = self.compiled(code).await?;
        let linked = Linked::new(&self.0.dormancy.linker, &component);
        linked
            .map(|linked| (Arc::new(linked), entry))
            .map_err(|error| LoadError::NewerInterface { needs: one_line(error) })
    }

    async fn compiled(&self, code: Vec<u8>) -> Result<Mapped, LoadError> {
        let (key, code) = self.with_cache(move |cache| Ok((Arc::<str>::from(cache.key(&code)), code))).await?;
        let find = || {
            let key = key.clone();
            self.with_cache(move |cache| cache.find(&key))
        };
        if let Some(mapped) = find().await? {
            return Ok(mapped);
        }
        let cache = &self.0.cache;
        let compiler = self.0.compiler.lock().await;
        let _claim = cache.claim(&key).await.map_err(|cause| cache.unusable(cause))?;
        if let Some(mapped) = find().await? {
            return Ok(mapped);
        }
        let draft = cache.draft().map_err(|cause| cache.unusable(cause))?;
        let output = draft.reopen().map_err(|cause| cache.unusable(cause))?;
        let start = Instant::now();
        let bytes = code.len();
        compiler.compile(self.0.address_space, code, output).await?;
        tracing::debug!(bytes, seconds = start.elapsed().as_secs_f32(), "plugin compiled");
        self.with_cache(move |cache| cache.keep(&key, draft)).await
    }

    async fn with_cache<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Cache) -> io::Result<T> + Send + 'static,
    ) -> Result<T, LoadError> {
        let cache = self.0.cache.clone();
        off_thread(move || work(&cache).map_err(|cause| cache.unusable(cause))).await
    }
}

/// Hashing and parsing megabytes would hold up an async worker.
pub(crate) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, LoadError> + Send + 'static,
) -> Result<T, LoadError> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|crash| Err(LoadError::CompileFailed(crash.to_string())))
}

/// A compiled plugin. Clones share it.
#[derive(Clone)]
pub struct Plugin(Arc<Loaded>);

struct Loaded {
    manifest: Manifest,
    digest: String,
    code: Code,
    scheduler: Arc<Scheduler>,
}

enum Code {
    ForPasses(Arc<Relinkable>),
    /// Someone waits for a hook's answer, so the code stays linked.
    WithHooks(Arc<Linked>),
    Resident(Component),
}

impl Plugin {
    pub fn manifest(&self) -> &Manifest {
        &self.0.manifest
    }

    /// `sha256:` and the hash of the component's bytes.
    pub fn digest(&self) -> &str {
        &self.0.digest
    }

    /// None unless it is a resident plugin.
    pub fn program(&self) -> Option<Program> {
        let Code::Resident(component) = &self.0.code else { return None };
        Some(Program { component: component.clone(), scheduler: self.0.scheduler.clone() })
    }

    /// A fresh instance for one pass. The limits hold over its whole life, starting with its own initialisation.
    pub async fn instantiate(
        &self,
        request: Request,
        limits: &Limits,
        imports: Arc<dyn Imports>,
        environment: &Environment,
    ) -> Result<Instance, Trap> {
        let linked = match &self.0.code {
            Code::ForPasses(code) => code.linked().await?,
            Code::WithHooks(linked) => linked.clone(),
            Code::Resident(_) => return Err(Trap::Trap("a resident plugin has no declarative passes or hooks".into())),
        };
        let host = Host::new(request, limits, imports, environment);
        Instance::start(linked, self.0.scheduler.clone(), host).await
    }
}

impl fmt::Debug for Plugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Plugin({} {})", self.0.manifest.name, self.0.digest)
    }
}
