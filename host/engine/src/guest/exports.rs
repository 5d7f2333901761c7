//! Calls into one fresh instance of a plugin.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use windlass_core::{
    abi::{
        error::{Cause, Error},
        guest::Request,
        plan::Plan,
        report::{Outcomes, Report},
    },
    children::{body::parsed_size, result::AppliedChild},
    object::Object,
    plugin::limits::OBJECT_BYTES,
    status::{
        conclude::mask_outcomes,
        error::{PassError, Reason},
    },
};
use windlass_sandbox::{Environment, Instance, Trap};

use super::imports::{HostImports, ReadSet};
use crate::{client::context::Context, pass::Pass};

/// A status is parsed as reported, as stored, as merged and as sent.
const STATUS_COPIES: usize = 4;

/// What the plugin used in one pass.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub time: Duration,
    pub memory: usize,
}

pub(crate) struct Guest {
    context: Arc<Context>,
    imports: Arc<HostImports>,
    request: Request,
    environment: Environment,
    /// Started by the first call, since many passes never need one.
    instance: Option<Instance>,
    pub usage: Usage,
}

impl Guest {
    pub fn new(pass: Arc<Pass>, parent: &Object, environment: Environment) -> Self {
        let context = pass.context.clone();
        let request = Request {
            controller: context.controller().name.clone(),
            parent: parent.json().clone(),
            settings: context.spec.revision.settings.json().clone(),
        };
        let imports = Arc::new(HostImports::new(pass, parent));
        Self { context, imports, request, environment, instance: None, usage: Usage::default() }
    }

    /// What the plugin has read so far.
    pub fn reads(&self) -> ReadSet {
        self.imports.reads()
    }

    /// The inner error is the plugin's own, which it is given back in `status`.
    pub async fn desire(&mut self) -> Result<Result<Plan, Error>, PassError> {
        let started = Instant::now();
        let answer = async { self.instance().await?.desire().await }.await;
        self.end_call(started, answer)
    }

    pub async fn status(&mut self, mut outcomes: Outcomes, children: Vec<AppliedChild>) -> Result<Report, PassError> {
        // The plugin may copy these messages into the body of the status.
        mask_outcomes(&mut outcomes, &|text| self.context.mask(text));
        self.imports.begin_status(children);
        let started = Instant::now();
        let answer = async {
            let report = self.instance().await?.status(outcomes).await?;
            self.make_room_for(report.as_ref().ok()).await.map(|()| report)
        }
        .await;
        self.end_call(started, answer)?.map_err(|error| match error.cause {
            Cause::Invalid => Reason::InvalidParent.because(error),
            _ => Reason::PluginError.because(error),
        })
    }

    /// A report means that the plugin has not finished.
    pub async fn finalize(&mut self) -> Result<Option<Report>, PassError> {
        let started = Instant::now();
        let answer = async {
            let report = self.instance().await?.finalize().await?;
            self.make_room_for(report.as_ref().ok().and_then(Option::as_ref)).await.map(|()| report)
        }
        .await;
        self.end_call(started, answer)?.map_err(|error| Reason::FinalizeFailed.because(error))
    }

    async fn make_room_for(&mut self, report: Option<&Report>) -> Result<(), Trap> {
        // A larger body is refused without being parsed.
        let body = report.and_then(|report| report.body.as_ref()).filter(|body| body.len() <= OBJECT_BYTES);
        Ok(self.context.share.borrow(STATUS_COPIES * body.map_or(0, parsed_size)).await?)
    }

    async fn instance(&mut self) -> Result<&mut Instance, Trap> {
        let instance = match self.instance.take() {
            Some(instance) => instance,
            None => {
                let spec = &self.context.spec;
                let imports = self.imports.clone();
                spec.revision.plugin.instantiate(self.request.clone(), &spec.limits, imports, &self.environment).await?
            }
        };
        Ok(self.instance.insert(instance))
    }

    fn end_call<T>(&mut self, started: Instant, answer: Result<T, Trap>) -> Result<T, PassError> {
        self.usage.time += started.elapsed();
        self.usage.memory = self.instance.as_ref().map_or(0, Instance::memory_bytes);
        answer.map_err(|trap| Reason::Stopped(trap.reason()).because(trap))
    }
}
