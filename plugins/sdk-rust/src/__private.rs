//! Not for plugins, and free to change: what [`plugin!`](crate::plugin!) expands to, and the means by which the host's
//! own tests send what the SDK would never produce.

pub use serde_json::Value;

pub use crate::{
    bindings::{Exported, generated},
    plugin::Plugin,
};
use crate::{
    child::{Child, Mode, Subresource},
    context::Context,
    plan::Plan,
    query::Query,
    report::Report,
};

/// A read of any kind, declared or not.
pub fn raw_query<'a, S>(cx: &Context<'a, S>, api_version: &str, kind: &str) -> Query<'a, Value> {
    Query::new(cx.host, api_version, kind)
}

/// Adds a child whose text goes to the host exactly as given.
pub fn raw_child<'a>(plan: &'a mut Plan, mode: Mode, key: &str, text: String) -> &'a mut Child {
    let child = plan.add(mode, key.into(), Ok(serde_json::from_str(&text).unwrap_or_default()));
    child.verbatim = Some(text);
    child
}

/// Aims any child at the subresource `scale`, or else at `status`.
pub fn raw_subresource(child: &mut Child, name: &str) {
    child.of_subresource(if name == "scale" { Subresource::Scale } else { Subresource::Status });
}

/// Sets a status body whose text goes to the host exactly as given.
pub fn raw_body(mut report: Report, text: String) -> Report {
    report.body = Some(text);
    report
}
