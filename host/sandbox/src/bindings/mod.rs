//! `wit/controller.wit` in the host's own types. No generated name leaves this module.

mod exports;
mod http;
mod planning;
mod reading;
mod reporting;

use std::sync::Arc;

use wasmtime::{
    Engine, Result,
    component::{HasSelf, Linker, Resource, ResourceTable},
};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use windlass_core::{
    abi::{
        error::{Cause, Error},
        guest::{Level, LogLine, Request},
    },
    plugin::limits::Limits,
};

pub(crate) use self::exports::{Guest, Linked};
use self::generated::windlass::controller::{self as wit, logging, types};
use crate::{Environment, Imports, Trap, budget::Budget, output::Output, wasi};

pub(crate) const INTERFACE: &str = "windlass:controller@1.1.0";

mod generated {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "full-plugin",
        imports: {
            "windlass:controller/cluster.get": async | trappable,
            "windlass:controller/cluster.list": async | trappable,
            "windlass:controller/cluster.get-child": async | trappable,
            "windlass:controller/cluster.list-children": async | trappable,
            "windlass:controller/reporting.[method]outcome.object": async | trappable,
            "windlass:controller/http.send": async | trappable,
            default: trappable,
        },
        exports: { default: async },
        with: {
            "windlass:controller/pass.request": windlass_core::abi::guest::Request,
            "windlass:controller/cluster.query": windlass_core::abi::guest::Query,
            "windlass:controller/planning.child": windlass_core::abi::plan::Child,
            "windlass:controller/planning.plan": windlass_core::abi::plan::Plan,
            "windlass:controller/reporting.outcome": super::reporting::OutcomeAt,
            "windlass:controller/reporting.outcomes": super::reporting::SharedOutcomes,
            "windlass:controller/reporting.report": windlass_core::abi::report::Report,
            "windlass:controller/http.request": windlass_core::abi::guest::HttpRequest,
            "windlass:controller/http.response": windlass_core::abi::guest::HttpResponse,
        },
    });
}

pub(crate) fn linker(engine: &Engine) -> Result<Linker<Host>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    generated::FullPlugin::add_to_linker::<_, HasSelf<Host>>(&mut linker, |host| host)?;
    Ok(linker)
}

/// The host's side of one instance.
pub(crate) struct Host {
    pub budget: Budget,
    request: Request,
    imports: Arc<dyn Imports>,
    output: Output,
    table: ResourceTable,
    wasi: WasiCtx,
}

impl Host {
    pub fn new(request: Request, limits: &Limits, imports: Arc<dyn Imports>, environment: &Environment) -> Self {
        let budget = Budget::new(limits.clone());
        let output = Output::new(imports.clone(), limits.log_bytes);
        let mut table = ResourceTable::new();
        table.set_max_capacity(budget.handles());
        Self { wasi: wasi::context(environment, &output), budget, request, imports, output, table }
    }

    pub fn end_call<T>(&self, result: Result<T>) -> Result<T, Trap> {
        let last_words = self.output.end_call();
        result.map_err(|error| Trap::from_error(&error, &self.budget, &last_words))
    }

    fn discard<T: 'static>(&mut self, resource: Resource<T>) -> Result<()> {
        self.table.delete(resource)?;
        Ok(())
    }

    fn change<T: 'static>(&mut self, resource: &Resource<T>, change: impl FnOnce(&mut T)) -> Result<()> {
        change(self.table.get_mut(resource)?);
        Ok(())
    }

    fn failure(&mut self, error: types::Error) -> Result<Error> {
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
    fn from(failure: Error) -> Self {
        let cause = match failure.cause {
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
        Self { cause, message: failure.message }
    }
}

/// The outer error stops the guest; the inner one is handed to it.
type Answer<T> = Result<Result<T, types::Error>>;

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
