//! The parent of a controller that has none.

use std::borrow::Cow;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::{Resource, core::ClusterResourceScope};
use serde::Deserialize;

/// As `type Parent`, makes a controller run once for the plugin, and again whenever anything that it reads changes.
///
/// It has the plugin's name. It is in no namespace, so each child names its own. There is no status and no journal.
#[derive(Clone, Debug, Deserialize)]
pub struct NoParent {
    metadata: ObjectMeta,
}

impl Resource for NoParent {
    type DynamicType = ();
    type Scope = ClusterResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        "Plugin".into()
    }

    fn group((): &()) -> Cow<'_, str> {
        "windlass.dev".into()
    }

    fn version((): &()) -> Cow<'_, str> {
        "v1alpha1".into()
    }

    fn plural((): &()) -> Cow<'_, str> {
        "plugins".into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
