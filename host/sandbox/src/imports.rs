//! All that a guest can reach outside its sandbox.

use async_trait::async_trait;
use windlass_core::abi::{
    error::Error,
    guest::{HttpRequest, HttpResponse, Json, LogLine, Query},
};

/// What the host does for a plugin during one pass. A call is dropped unfinished when the pass runs out of time.
#[async_trait]
pub trait Imports: Send + Sync {
    async fn get(&self, query: &Query, name: &str) -> Result<Option<Json>, Error>;
    async fn list(&self, query: &Query) -> Result<Vec<Json>, Error>;
    async fn child(&self, key: &str) -> Result<Option<Json>, Error>;
    async fn children(&self) -> Result<Vec<(String, Json)>, Error>;
    /// The live object of the entry at `index` in `Outcomes::children`.
    async fn outcome_object(&self, index: usize) -> Result<Option<Json>, Error>;
    async fn http(&self, request: HttpRequest) -> Result<HttpResponse, Error>;
    /// Lines of the guest's standard output and error arrive here too.
    fn log(&self, line: LogLine);
}
