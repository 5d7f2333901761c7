//! Calls into the guest.

use std::sync::Arc;

use wasmtime::{
    Result, Store, bail,
    component::{Component, InstancePre, Linker, Resource},
};
use windlass_core::{
    abi::{
        admission::{Review, Verdict},
        error::Error,
        guest::Request,
        plan::Plan,
        report::{Outcomes, Report},
    },
    plugin::manifest::HookType,
};

use super::{
    generated::exports::windlass::controller::{converter, describer, finalizer, mutator, reconciler, validator},
    handles::SharedOutcomes,
    host::Host,
};

/// A component whose imports are resolved and whose optional exports are probed.
pub(crate) struct Linked {
    pre: InstancePre<Host>,
    reconciler: reconciler::GuestIndices,
    finalizer: Option<finalizer::GuestIndices>,
    describer: Option<describer::GuestIndices>,
    validator: Option<validator::GuestIndices>,
    mutator: Option<mutator::GuestIndices>,
    converter: Option<converter::GuestIndices>,
}

impl Linked {
    pub fn new(linker: &Linker<Host>, component: &Component) -> Result<Self> {
        let pre = linker.instantiate_pre(component)?;
        Ok(Self {
            reconciler: reconciler::GuestIndices::new(&pre)?,
            finalizer: finalizer::GuestIndices::new(&pre).ok(),
            describer: describer::GuestIndices::new(&pre).ok(),
            validator: validator::GuestIndices::new(&pre).ok(),
            mutator: mutator::GuestIndices::new(&pre).ok(),
            converter: converter::GuestIndices::new(&pre).ok(),
            pre,
        })
    }

    pub fn can_finalize(&self) -> bool {
        self.finalizer.is_some()
    }

    pub fn store(&self, host: Host) -> Store<Host> {
        let handles = host.budget.handles();
        let bytes_per_call = host.budget.bytes_per_call();
        let mut store = Store::new(self.pre.engine(), host);
        store.limiter_async(|host| &mut host.budget);
        store.set_hostcall_fuel(bytes_per_call);
        store.set_max_component_handles(handles);
        store
    }

    pub async fn instantiate(&self, store: &mut Store<Host>) -> Result<Guest> {
        let instance = self.pre.instantiate_async(&mut *store).await?;
        Ok(Guest {
            reconciler: self.reconciler.load(&mut *store, &instance)?,
            finalizer: self.finalizer.as_ref().map(|export| export.load(&mut *store, &instance)).transpose()?,
            describer: self.describer.as_ref().map(|export| export.load(&mut *store, &instance)).transpose()?,
            validator: self.validator.as_ref().map(|export| export.load(&mut *store, &instance)).transpose()?,
            mutator: self.mutator.as_ref().map(|export| export.load(&mut *store, &instance)).transpose()?,
            converter: self.converter.as_ref().map(|export| export.load(&mut *store, &instance)).transpose()?,
        })
    }
}

#[derive(Clone)]
pub(crate) struct Guest {
    reconciler: reconciler::Guest,
    finalizer: Option<finalizer::Guest>,
    describer: Option<describer::Guest>,
    validator: Option<validator::Guest>,
    mutator: Option<mutator::Guest>,
    converter: Option<converter::Guest>,
}

/// The value stays in the table until the instance goes.
fn lend<T: Send + 'static>(store: &mut Store<Host>, value: T) -> Result<Resource<T>> {
    Ok(Resource::new_borrow(store.data_mut().table.push(value)?.rep()))
}

fn lend_request(store: &mut Store<Host>) -> Result<Resource<Request>> {
    lend(store, store.data().request.clone())
}

impl Guest {
    pub async fn desire(&self, store: &mut Store<Host>) -> Result<Result<Plan, Error>> {
        let request = lend_request(store)?;
        Ok(match self.reconciler.call_desire(&mut *store, request).await? {
            Ok(plan) => Ok(store.data_mut().table.delete(plan)?),
            Err(error) => Err(store.data_mut().take_error(error)?),
        })
    }

    pub async fn status(&self, store: &mut Store<Host>, outcomes: Outcomes) -> Result<Result<Report, Error>> {
        let request = lend_request(store)?;
        let outcomes = lend(store, SharedOutcomes(Arc::new(outcomes)))?;
        Ok(match self.reconciler.call_status(&mut *store, request, outcomes).await? {
            Ok(report) => Ok(store.data_mut().table.delete(report)?),
            Err(error) => Err(store.data_mut().take_error(error)?),
        })
    }

    pub async fn finalize(&self, store: &mut Store<Host>) -> Result<Result<Option<Report>, Error>> {
        let Some(finalizer) = &self.finalizer else { return Ok(Ok(None)) };
        let request = lend_request(store)?;
        Ok(match finalizer.call_finalize(&mut *store, request).await? {
            Ok(report) => Ok(report.map(|report| store.data_mut().table.delete(report)).transpose()?),
            Err(error) => Err(store.data_mut().take_error(error)?),
        })
    }

    pub async fn admit(
        &self,
        store: &mut Store<Host>,
        type_: HookType,
        review: Review,
    ) -> Result<Result<Verdict, Error>> {
        let review = lend(store, review)?;
        let answer = match (type_, &self.validator, &self.mutator) {
            (HookType::Validate, Some(validator), _) => validator.call_validate(&mut *store, review).await?,
            (HookType::Mutate, _, Some(mutator)) => mutator.call_mutate(&mut *store, review).await?,
            _ => bail!("it has no usable export to {type_}"),
        };
        Ok(match answer {
            Ok(verdict) => Ok(store.data_mut().table.delete(verdict)?),
            Err(error) => Err(store.data_mut().take_error(error)?),
        })
    }

    pub async fn convert(
        &self,
        store: &mut Store<Host>,
        object: &str,
        api_version: &str,
    ) -> Result<Result<String, Error>> {
        let Some(converter) = &self.converter else { bail!("it has no usable export to convert") };
        Ok(match converter.call_convert(&mut *store, &object.to_owned(), api_version).await? {
            Ok(converted) => Ok(store.data_mut().budget.take(converted)?),
            Err(error) => Err(store.data_mut().take_error(error)?),
        })
    }

    pub async fn describe(&self, store: &mut Store<Host>) -> Result<Option<String>> {
        let Some(describer) = &self.describer else { return Ok(None) };
        Ok(Some(describer.call_manifest(store).await?))
    }
}
