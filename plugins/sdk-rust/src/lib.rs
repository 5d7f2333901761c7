//! Write a Kubernetes controller as a Windlass plugin: implement [`Controller`] and name it in [`plugin!`].
//!
//! A controller says what should exist for one object, its *parent*, and what that object's status is. The host does
//! the watching, writing, pruning and retrying. Whatever a pass reads through its [`Context`] wakes the parent when it
//! changes. The [`testing`] module runs a controller natively against a cluster in memory.

#![warn(missing_docs)]
#![warn(clippy::exhaustive_enums, clippy::exhaustive_structs)]

#[doc(hidden)]
pub mod __private;
mod bindings;
mod context;
mod controller;
mod crd;
mod declaration;
mod duration;
mod error;
pub mod http;
mod json;
mod kind;
mod outcomes;
mod plan;
mod plugin;
mod quantity;
mod query;
mod report;
mod settings;
#[cfg(not(target_family = "wasm"))]
pub mod testing;

pub use crate::{
    context::{Context, Level},
    controller::{Controller, Finalized},
    declaration::{Declaration, Grant, Rule},
    duration::Duration,
    error::{Cause, Error, Result},
    kind::{Kind, Object, object},
    outcomes::{Outcome, Outcomes, State},
    plan::{Child, Lifetime, Mode, Plan},
    quantity::amount,
    query::Query,
    report::{Condition, Event, Next, Report, Severity, Truth},
};

/// What nearly every plugin uses.
pub mod prelude {
    pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
    pub use kube::{CustomResource, Resource, ResourceExt};
    pub use schemars::JsonSchema;
    pub use serde::{Deserialize, Serialize};
    pub use serde_json::{Value, json};

    pub use crate::{
        Cause, Context, Controller, Declaration, Duration, Error, Finalized, Kind, Level, Lifetime, Next, Outcomes,
        Plan, Report, Result, Severity, State, Truth, http, object, plugin,
    };
}
