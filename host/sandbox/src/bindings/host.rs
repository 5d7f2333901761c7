//! The state behind one instance, and what all interfaces share.

use std::sync::Arc;

use wasmtime::{
    Result,
    component::{Resource, ResourceTable},
};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use windlass_core::{
    abi::{
        error::{Cause, Error},
        guest::{Level, LogLine, Request},
    },
    plugin::limits::Limits,
};

use super::generated::wit::{logging, types};
use crate::{
    budget::Budget,
    imports::Imports,
    output::Output,
    trap::Trap,
    wasi::{self, Environment},
};

/// The host's side of one instance.
pub(crate) struct Host {
    pub budget: Budget,
    pub(super) request: Request,
    pub(super) imports: Arc<dyn Imports>,
    output: Output,
    pub(super) table: ResourceTable,
    wasi: WasiCtx,
}

impl Host {
    pub fn new(request: Request, limits: &Limits, imports: Arc<dyn Imports>, environment: &Environment) -> Self {
        let budget = Budget::new(limits.clone(), imports.share());
        let output = Output::new(imports.clone(), limits.log_bytes);
        let mut table = ResourceTable::new();
        table.set_max_capacity(budget.handles());
        Self { wasi: wasi::context(environment, &output), budget, request, imports, output, table }
    }

    pub fn end_call<T>(&self, result: Result<T>) -> Result<T, Trap> {
        let panic_message = self.output.end_call();
        result.map_err(|error| Trap::from_error(&error, &self.budget.limits, self.budget.handles(), &panic_message))
    }

    pub(super) fn discard<T: 'static>(&mut self, resource: Resource<T>) -> Result<()> {
        self.table.delete(resource)?;
        Ok(())
    }

    pub(super) fn change<T: 'static>(&mut self, resource: &Resource<T>, change: impl FnOnce(&mut T)) -> Result<()> {
        change(self.table.get_mut(resource)?);
        Ok(())
    }

    pub(super) fn take_error(&mut self, error: types::Error) -> Result<Error> {
        let cause = match error.cause {
            types::Cause::NotInstalled => Cause::NotInstalled,
            types::Cause::Forbidden => Cause::Forbidden,
            types::Cause::NotDeclared => Cause::NotDeclared,
            types::Cause::Unavailable => Cause::Unavailable,
            types::Cause::Conflict => Cause::Conflict,
            types::Cause::Invalid => Cause::Invalid,
            types::Cause::TimedOut => Cause::TimedOut,
            types::Cause::TooLarge => Cause::TooLarge,
            types::Cause::Other(name) => Cause::Other(self.budget.take(name)?),
        };
        Ok(Error { cause, message: self.budget.take(error.message)? })
    }
}

impl From<Error> for types::Error {
    fn from(error: Error) -> Self {
        let cause = match error.cause {
            Cause::NotInstalled => types::Cause::NotInstalled,
            Cause::Forbidden => types::Cause::Forbidden,
            Cause::NotDeclared => types::Cause::NotDeclared,
            Cause::Unavailable => types::Cause::Unavailable,
            Cause::Conflict => types::Cause::Conflict,
            Cause::Invalid => types::Cause::Invalid,
            Cause::TimedOut => types::Cause::TimedOut,
            Cause::TooLarge => types::Cause::TooLarge,
            Cause::Other(name) => types::Cause::Other(name),
        };
        Self { cause, message: error.message }
    }
}

/// The outer error stops the guest; the inner one is handed to it.
pub(super) type Answer<T> = Result<Result<T, types::Error>>;

impl WasiView for Host {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl types::Host for Host {}

impl logging::Host for Host {
    fn log(&mut self, level: logging::Level, message: String, fields: Vec<(String, String)>) -> Result<()> {
        let level = match level {
            logging::Level::Debug => Level::Debug,
            logging::Level::Info => Level::Info,
            logging::Level::Warn => Level::Warn,
            logging::Level::Error => Level::Error,
        };
        self.output.log(LogLine { level, message, fields });
        Ok(())
    }
}
