//! Copies the ConfigMaps that a Deployment or Secret names in an annotation, each in a group, and leaves the status to
//! the SDK's default.

use std::marker::PhantomData;

use k8s_openapi::{
    api::{
        apps::v1::Deployment,
        core::v1::{ConfigMap, Secret},
    },
    serde::de::DeserializeOwned,
};
use windlass_sdk::{Object, prelude::*};

/// A list of names, with commas.
const SOURCES: &str = "test.windlass.dev/copy";

#[derive(Default)]
struct Copier<P>(PhantomData<P>);
plugin!(Copier<Deployment>, Copier<Secret>);

impl<P: Object + DeserializeOwned + Default> Controller for Copier<P> {
    type Parent = P;
    type Settings = ();

    fn declare(it: &mut Declaration<Self>) {
        it.name(if Kind::of::<P>() == Kind::of::<Secret>() { "secrets" } else { "deployments" });
        it.reads::<ConfigMap>();
        it.writes::<ConfigMap>();
    }

    fn desire(&mut self, parent: &P, cx: &Context) -> Result<Plan> {
        let mut plan = Plan::new();
        let Some(sources) = parent.annotations().get(SOURCES) else { return Ok(plan) };
        if sources.is_empty() {
            return Err(Error::refuse("NoSources", format!("the annotation {SOURCES} is empty")));
        }
        for name in sources.split(',') {
            plan.group(name, |plan| {
                let Some(source) = cx.get::<ConfigMap>(name)? else {
                    return Err(Error::refuse("SourceNotFound", format!("there is no ConfigMap {name}")));
                };
                let copy = format!("{}-{name}", parent.name_any());
                plan.apply("copy", object::<ConfigMap>(&copy, json!({"data": source.data})));
                Ok(())
            });
        }
        Ok(plan)
    }
}
