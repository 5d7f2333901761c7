//! All that a guest can reach outside its sandbox.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use windlass_core::abi::{
    error::{Cause, Error},
    guest::{HttpRequest, HttpResponse, JournalEntry, Json, LogLine, Query},
};

use crate::memory::Share;

/// What the host does for a plugin during one pass. A call is dropped unfinished when the pass runs out of time.
#[async_trait]
pub trait Imports: Send + Sync {
    async fn get(&self, query: &Query, name: &str) -> Result<Option<Json>, Error>;
    async fn list(&self, query: &Query) -> Result<Vec<Json>, Error>;
    async fn child(&self, key: &str) -> Result<Option<Json>, Error>;
    async fn children(&self) -> Result<Vec<(String, Json)>, Error>;
    /// The live object of the entry at `index` in `Outcomes::children`: whole, or only what the pointers select.
    async fn outcome_object(&self, index: usize, pointers: Option<&[String]>) -> Result<Option<Json>, Error>;
    async fn http(&self, request: HttpRequest) -> Result<HttpResponse, Error>;
    /// Lines of the guest's standard output and error arrive here too.
    fn log(&self, line: LogLine);

    /// What the instance's memory counts against.
    fn share(&self) -> Arc<Share> {
        Share::for_hook("")
    }

    fn journal(&self) -> Result<&dyn JournalImports, Error> {
        Err(Error::new(Cause::NotDeclared, "only a controller has a journal"))
    }

    fn credentials(&self) -> Result<&dyn CredentialImports, Error> {
        Err(Error::new(Cause::NotDeclared, "only a controller can get tokens and keep logins"))
    }
}

/// The interface `credentials`.
#[async_trait]
pub trait CredentialImports: Send + Sync {
    async fn token(&self, account: &str, audience: &str) -> Result<String, Error>;
    fn login(&self, key: &str) -> Option<String>;
    fn keep_login(&self, key: &str, value: &str, lifetime: Duration) -> Result<(), Error>;
    fn forget_login(&self, key: &str);
}

/// The interface `journal`.
#[async_trait]
pub trait JournalImports: Send + Sync {
    async fn recall(&self, key: &str) -> Result<Option<JournalEntry>, Error>;
    fn keys(&self) -> Result<Vec<String>, Error>;
    async fn begin(&self, key: &str) -> Result<String, Error>;
    async fn renew(&self, key: &str) -> Result<(), Error>;
    async fn settle(&self, key: &str, id: &str) -> Result<(), Error>;
    async fn cancel(&self, key: &str) -> Result<(), Error>;
    async fn forget(&self, key: &str) -> Result<(), Error>;
    async fn doubt(&self, key: &str) -> Error;
}
