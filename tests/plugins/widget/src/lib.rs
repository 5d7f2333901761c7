//! A kind with two versions and both sorts of hook. Its controller's own parents need its conversion.

use windlass_sdk::prelude::*;

mod v1 {
    use super::*;

    #[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
    #[kube(group = "test.windlass.dev", version = "v1", kind = "Widget", namespaced)]
    pub struct WidgetSpec {
        pub size: Option<i32>,
    }
}

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "test.windlass.dev", version = "v2", kind = "Widget", namespaced)]
pub struct WidgetSpec {
    replicas: Option<i32>,
}

impl From<v1::Widget> for Widget {
    fn from(old: v1::Widget) -> Self {
        Self::new(&old.name_any(), WidgetSpec { replicas: old.spec.size })
    }
}

impl From<Widget> for v1::Widget {
    fn from(new: Widget) -> Self {
        Self::new(&new.name_any(), v1::WidgetSpec { size: new.spec.replicas })
    }
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Settings {
    /// The most replicas that a Widget may have.
    max: i32,
}

impl Default for Settings {
    fn default() -> Self {
        Self { max: 10 }
    }
}

#[derive(Default)]
struct Widgets;
plugin!(Widgets);

impl Controller for Widgets {
    type Parent = Widget;
    type Settings = Settings;

    fn declare(it: &mut Declaration<Self>) {
        it.crd_stored_as::<Widget>().version::<v1::Widget>();
        it.mutate(fill_in);
        it.validate(check);
    }
}

fn fill_in(widget: &mut Widget, _: &Review<Widget>, _: &Context<Settings>) -> Result {
    widget.spec.replicas.get_or_insert(1);
    Ok(())
}

fn check(widget: &Widget, review: &Review<Widget>, cx: &Context<Settings>) -> Result {
    let max = cx.settings.max;
    if let Some(replicas) = widget.spec.replicas.filter(|replicas| *replicas > max) {
        review.refuse("spec.replicas", format!("{replicas} is more than the maximum of {max}"));
    }
    Ok(())
}
