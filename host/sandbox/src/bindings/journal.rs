//! The interface `journal`.

use std::time::Duration;

use wasmtime::Result;
use windlass_core::abi::{error::Error, guest::JournalEntry};

use super::{
    generated::wit::{journal, types},
    host::{Answer, Host},
};
use crate::imports::JournalImports;

impl Host {
    /// Each call counts as a read.
    fn journal(&mut self) -> Result<Result<&dyn JournalImports, Error>> {
        self.budget.read()?;
        Ok(self.imports.journal())
    }
}

fn lower(entry: JournalEntry) -> journal::Entry {
    let milliseconds = |time: Duration| time.as_millis().try_into().unwrap_or(u64::MAX);
    journal::Entry { token: entry.token, id: entry.id, age: milliseconds(entry.age), idle: milliseconds(entry.idle) }
}

impl journal::Host for Host {
    async fn recall(&mut self, key: String) -> Answer<Option<journal::Entry>> {
        let journal = self.journal()?;
        Ok(async { Ok(journal?.recall(&key).await?.map(lower)) }.await)
    }

    async fn keys(&mut self) -> Answer<Vec<String>> {
        Ok(self.journal()?.and_then(JournalImports::keys).map_err(Into::into))
    }

    async fn begin(&mut self, key: String) -> Answer<String> {
        let journal = self.journal()?;
        Ok(async { Ok(journal?.begin(&key).await?) }.await)
    }

    async fn renew(&mut self, key: String) -> Answer<()> {
        let journal = self.journal()?;
        Ok(async { Ok(journal?.renew(&key).await?) }.await)
    }

    async fn settle(&mut self, key: String, id: String) -> Answer<()> {
        let journal = self.journal()?;
        Ok(async { Ok(journal?.settle(&key, &id).await?) }.await)
    }

    async fn cancel(&mut self, key: String) -> Answer<()> {
        let journal = self.journal()?;
        Ok(async { Ok(journal?.cancel(&key).await?) }.await)
    }

    async fn forget(&mut self, key: String) -> Answer<()> {
        let journal = self.journal()?;
        Ok(async { Ok(journal?.forget(&key).await?) }.await)
    }

    async fn doubt(&mut self, key: String) -> Result<types::Error> {
        Ok(match self.journal()? {
            Ok(journal) => journal.doubt(&key).await.into(),
            Err(error) => error.into(),
        })
    }
}
