//! A sandbox in a temporary folder, and a host that records what it is asked.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tempfile::TempDir;
use windlass_core::{
    abi::{
        error::Error,
        guest::{HttpRequest, HttpResponse, Json, LogLine, Query, Request},
        plan::Plan,
    },
    plugin::limits::{KIB, Limits},
};
use windlass_sandbox::{Compiler, Environment, Imports, Instance, Plugin, Sandbox, Trap};

use crate::guest::Guest;

pub const PARENT: &str = r#"{"kind":"Site"}"#;
pub const PAGE: usize = 64 * KIB;

pub fn sandbox() -> (Sandbox, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    (Sandbox::new(dir.path().into(), Compiler::InProcess).unwrap(), dir)
}

/// Finds nothing, never answers a list, and answers HTTP with a page of bytes.
#[derive(Default)]
pub struct Recorder {
    pub gets: Mutex<Vec<(String, String)>>,
    pub log: Mutex<Vec<LogLine>>,
}

#[async_trait]
impl Imports for Recorder {
    async fn get(&self, query: &Query, name: &str) -> Result<Option<Json>, Error> {
        self.gets.lock().push((query.kind.clone(), name.into()));
        Ok(None)
    }

    async fn list(&self, _: &Query) -> Result<Vec<Json>, Error> {
        std::future::pending().await
    }

    async fn child(&self, _: &str) -> Result<Option<Json>, Error> {
        Ok(None)
    }

    async fn children(&self) -> Result<Vec<(String, Json)>, Error> {
        Ok(Vec::new())
    }

    async fn outcome_object(&self, _: usize, _: Option<&[String]>) -> Result<Option<Json>, Error> {
        Ok(None)
    }

    async fn http(&self, _: HttpRequest) -> Result<HttpResponse, Error> {
        Ok(HttpResponse { status: 200, headers: Vec::new(), body: vec![0; PAGE] })
    }

    fn log(&self, line: LogLine) {
        self.log.lock().push(line);
    }
}

#[derive(Clone)]
pub struct Subject {
    pub plugin: Plugin,
    pub host: Arc<Recorder>,
    pub environment: Environment,
}

impl Subject {
    pub async fn of(guest: Guest) -> Self {
        let (sandbox, _dir) = sandbox();
        Self::load(&sandbox, guest.plugin()).await
    }

    pub async fn load(sandbox: &Sandbox, plugin: Vec<u8>) -> Self {
        Self { plugin: sandbox.load(plugin).await.unwrap(), host: Arc::default(), environment: Environment::default() }
    }

    pub async fn instance(&self, limits: Limits) -> Result<Instance, Trap> {
        let request = Request { controller: "site".into(), parent: PARENT.into(), settings: "{}".into() };
        self.plugin.instantiate(request, &limits, self.host.clone(), &self.environment).await
    }

    pub async fn desire(&self, limits: Limits) -> Result<Plan, Trap> {
        Ok(self.instance(limits).await?.desire().await?.unwrap())
    }

    pub fn take_log(&self) -> Vec<String> {
        self.host.log.lock().drain(..).map(|line| line.message).collect()
    }
}

pub fn limits(change: impl FnOnce(&mut Limits)) -> Limits {
    let mut limits = Limits::default();
    change(&mut limits);
    limits
}

#[track_caller]
pub fn assert_says(error: impl ToString, words: &[&str]) {
    let message = error.to_string();
    assert!(words.iter().all(|words| message.contains(words)), "{message}");
}
