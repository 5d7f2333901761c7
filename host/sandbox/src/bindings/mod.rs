//! `wit/controller.wit` in the host's own types. No generated name leaves this module.

mod admission;
mod credentials;
mod exports;
mod generated;
mod handles;
mod host;
mod http;
mod journal;
mod planning;
mod reading;
mod reporting;

use wasmtime::{
    Engine, Result,
    component::{HasSelf, Linker},
};

pub(crate) use self::{
    exports::{Guest, Linked},
    host::Host,
};

pub(crate) const INTERFACE: &str = "windlass:controller@1.1.0";

pub(crate) fn linker(engine: &Engine) -> Result<Linker<Host>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    generated::FullPlugin::add_to_linker::<_, HasSelf<Host>>(&mut linker, |host| host)?;
    Ok(linker)
}
