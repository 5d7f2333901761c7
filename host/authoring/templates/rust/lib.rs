use k8s_openapi::api::core::v1::ConfigMap;
use windlass_sdk::prelude::*;

plugin!(name = "my-plugin", Pages);

/// A page of text.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "my-plugin.example.com", version = "v1", kind = "Page", namespaced)]
pub struct PageSpec {
    /// The page's first line.
    title: String,
}

/// What an administrator can set for all pages.
#[derive(Deserialize, JsonSchema)]
struct Settings {
    /// The last line of every page.
    footer: Option<String>,
}

#[derive(Default)]
struct Pages;

impl Controller for Pages {
    type Parent = Page;
    type Settings = Settings;

    fn declare(it: &mut Declaration<Self>) {
        it.crd::<Page>();
        it.writes::<ConfigMap>();
    }

    fn desire(&mut self, page: &Page, cx: &Context<Settings>) -> Result<Plan> {
        if page.spec.title.is_empty() {
            return Err(Error::refuse("InvalidSpec", "spec.title is empty; give the page a title"));
        }
        let footer = cx.settings.footer.as_deref().unwrap_or("Made with Windlass");
        let text = format!("{}\n{footer}\n", page.spec.title);

        let mut plan = Plan::new();
        plan.apply("text", object::<ConfigMap>(&page.name_any(), json!({"data": {"page.txt": text}})));
        Ok(plan)
    }
}
