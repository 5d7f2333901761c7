//! Write a Kubernetes controller as a Windlass plugin: implement [`Controller`] and name it in [`plugin!`].
//!
//! A controller says what should exist for one object, its *parent*, and what that object's status is. The host does
//! the watching, writing, pruning and retrying. Whatever a pass reads through its [`Context`] wakes the parent when it
//! changes. The [`testing`] module runs a controller natively, on objects in memory.
//!
//! A plugin may also [validate](Declaration::validate) and [mutate](Declaration::mutate) writes, and convert between the
//! [versions](Declaration::crd_stored_as) of a kind, with a controller or [without one](Hooks).
//!
//! ```
//! use k8s_openapi::api::core::v1::ConfigMap;
//! use windlass_sdk::{prelude::*, testing::Cluster};
//!
//! #[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
//! #[kube(group = "example.com", version = "v1", kind = "Page", namespaced)]
//! pub struct PageSpec {
//!     title: String,
//! }
//!
//! #[derive(Default)]
//! struct Pages;
//! plugin!(name = "handbook", Pages);
//!
//! impl Controller for Pages {
//!     type Parent = Page;
//!     type Settings = ();
//!
//!     fn declare(it: &mut Declaration<Self>) {
//!         it.crd::<Page>().writes::<ConfigMap>();
//!     }
//!
//!     fn desire(&mut self, page: &Page, _: &Context) -> Result<Plan> {
//!         let mut plan = Plan::new();
//!         plan.apply("text", object::<ConfigMap>(&page.name_any(), json!({"data": {"title": page.spec.title}})));
//!         Ok(plan)
//!     }
//! }
//!
//! let passed = Cluster::new().pass::<Pages>(json!({"spec": {"title": "Welcome"}}));
//! assert_eq!(passed.planned("text")["data"]["title"], "Welcome");
//! assert_eq!(passed.condition("Ready").status, ConditionStatus::True);
//! ```

#![warn(missing_docs)]
#![warn(clippy::exhaustive_enums, clippy::exhaustive_structs)]

#[doc(hidden)]
pub mod __private;
mod bindings;
mod child;
mod context;
mod controller;
mod crd;
mod duration;
mod error;
mod group;
mod hook;
mod hooks;
mod host;
pub mod http;
mod journal;
mod json;
mod kind;
mod manifest;
mod no_parent;
mod outcomes;
mod outside;
mod pass;
mod plan;
mod plugin;
mod quantity;
mod query;
mod report;
mod review;
mod settings;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
mod versions;

pub use crate::{
    child::{Child, Lifetime, Mode},
    context::Context,
    controller::{Controller, Declaration, Finalized},
    duration::Duration,
    error::{Cause, Error, Result},
    hook::{Hook, Mutator, Validator},
    hooks::Hooks,
    host::Level,
    journal::{Journal, JournalEntry},
    json::merge,
    kind::{Kind, Object, object},
    manifest::{Grant, Rule},
    no_parent::NoParent,
    outcomes::{Outcome, Outcomes, State},
    outside::Outside,
    plan::Plan,
    quantity::amount,
    query::Query,
    report::{Condition, ConditionStatus, Event, EventType, Next, Report},
    review::{Operation, Refusal, Review},
    versions::Versions,
};

/// Another name for [`ConditionStatus`].
#[doc(no_inline)]
pub use crate::report::ConditionStatus as Truth;
/// Another name for [`EventType`].
#[doc(no_inline)]
pub use crate::report::EventType as Severity;

/// What nearly every plugin uses.
pub mod prelude {
    pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
    pub use kube::{CustomResource, Resource, ResourceExt};
    pub use schemars::JsonSchema;
    pub use serde::{Deserialize, Serialize};
    pub use serde_json::{Value, json};

    pub use crate::{
        Cause, ConditionStatus, Context, Controller, Declaration, Duration, Error, EventType, Finalized, Hooks, Kind,
        Level, Lifetime, Next, Operation, Outcomes, Plan, Report, Result, Review, Severity, State, Truth, http, object,
        plugin,
    };
}
