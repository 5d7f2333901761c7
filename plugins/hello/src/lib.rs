use k8s_openapi::api::core::v1::ConfigMap;
use windlass_sdk::prelude::*;

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "example.windlass.dev", version = "v1", kind = "Greeting", namespaced)]
pub struct GreetingSpec {
    who: String,
}

#[derive(Default)]
struct Hello;
plugin!(Hello);

impl Controller for Hello {
    type Parent = Greeting;
    type Settings = ();

    fn declare(it: &mut Declaration<Self>) {
        it.crd::<Greeting>().writes::<ConfigMap>();
    }

    fn desire(&mut self, greeting: &Greeting, _: &Context) -> Result<Plan> {
        let data = json!({"data": {"greeting": format!("Hello, {}!", greeting.spec.who)}});
        let mut plan = Plan::new();
        plan.apply("text", object::<ConfigMap>(&greeting.name_any(), data));
        Ok(plan)
    }
}
