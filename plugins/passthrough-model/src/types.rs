//! The PassthroughModel kind, the gateway's kinds, and the plugin's settings.

#![allow(clippy::duplicated_attributes, reason = "printer columns share a type")]

use serde::Deserializer;
use windlass_sdk::prelude::*;

pub const ENVOY: &str = "gateway.envoyproxy.io";
pub const AI: &str = "aigateway.envoyproxy.io";
pub const GATEWAY_API: &str = "gateway.networking.k8s.io";

pub const BACKEND: Kind = Kind::namespaced("gateway.envoyproxy.io/v1alpha1", "Backend", "backends");
pub const POLICY: Kind = Kind::namespaced("gateway.envoyproxy.io/v1alpha1", "SecurityPolicy", "securitypolicies");
pub const TLS: Kind = Kind::namespaced("gateway.networking.k8s.io/v1", "BackendTLSPolicy", "backendtlspolicies");
pub const ROUTE: Kind = Kind::namespaced("aigateway.envoyproxy.io/v1alpha1", "AIGatewayRoute", "aigatewayroutes");
pub const AI_BACKEND: Kind =
    Kind::namespaced("aigateway.envoyproxy.io/v1alpha1", "AIServiceBackend", "aiservicebackends");
pub const UPSTREAM_AUTH: Kind =
    Kind::namespaced("aigateway.envoyproxy.io/v1alpha1", "BackendSecurityPolicy", "backendsecuritypolicies");
pub const LLM_MODEL: Kind = Kind::namespaced("llm.nebari.dev/v1alpha1", "LLMModel", "llmmodels");

/// An OpenAI-compatible provider, published on an external and an internal gateway listener.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "llm.nebari.dev", version = "v1alpha1", kind = "PassthroughModel", namespaced)]
#[kube(status = "PassthroughModelStatus")]
#[kube(
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Provider", type_ = "string", json_path = ".spec.provider.hostname"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
pub struct PassthroughModelSpec {
    pub provider: Provider,
    pub access: Access,
    #[serde(default, skip_serializing_if = "is_default")]
    pub models: Models,
    #[serde(default, skip_serializing_if = "is_default")]
    pub endpoints: Switches,
}

/// Keeps a default out of the schema, where the API server would store it in every object.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The service that answers the requests. It is always reached over TLS.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Provider {
    /// Without scheme, port or path.
    #[schemars(length(min = 1))]
    pub hostname: String,
    #[serde(default = "https")]
    #[schemars(range(min = 1))]
    pub port: u16,
    /// What its paths begin with, such as api/v1.
    #[serde(default = "v1")]
    pub schema_version: String,
    /// A Secret in this namespace with the provider's key under `apiKey`.
    #[schemars(length(min = 1))]
    pub credential_secret_name: String,
}

fn https() -> u16 {
    443
}

fn v1() -> String {
    "v1".into()
}

/// Who may use the internal endpoint.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Access {
    /// Anyone with a valid token.
    #[serde(default, skip_serializing_if = "is_default")]
    pub public: bool,
    /// Otherwise, members of these groups.
    #[serde(default, skip_serializing_if = "is_default")]
    pub groups: Vec<String>,
}

/// Which requests go to this provider.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Models {
    /// Those that no other route matches.
    #[serde(default, skip_serializing_if = "is_default")]
    pub catch_all: bool,
    /// Those for these model ids.
    #[serde(default, skip_serializing_if = "is_default")]
    pub declared: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Switches {
    /// The endpoint that takes API keys.
    #[serde(default, skip_serializing_if = "is_default")]
    pub external: Switch,
    /// The endpoint that takes JWTs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub internal: Switch,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Switch {
    /// Absent means true.
    pub enabled: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PassthroughModelStatus {
    pub phase: Option<Phase>,
    pub endpoints: Option<Urls>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    Ready,
    Error,
}

/// The URL of each endpoint that is on.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Urls {
    pub external: Option<String>,
    pub internal: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    /// The endpoints are llm.DOMAIN and llm-internal.DOMAIN.
    #[schemars(length(min = 1))]
    pub base_domain: String,
    /// The Gateway with the listener llm-https.
    #[schemars(length(min = 1))]
    pub external_gateway_name: String,
    /// That Gateway's namespace.
    #[serde(default = "gateway_namespace", deserialize_with = "or_gateway_namespace")]
    pub external_gateway_namespace: String,
    /// The Gateway with the listener llm-internal-https.
    #[schemars(length(min = 1))]
    pub internal_gateway_name: String,
    /// That Gateway's namespace.
    #[serde(default = "gateway_namespace", deserialize_with = "or_gateway_namespace")]
    pub internal_gateway_namespace: String,
    /// Who issues the JWTs.
    #[serde(rename = "oidcIssuerURL")]
    #[schemars(length(min = 1))]
    pub oidc_issuer_url: String,
    /// The claim that lists a user's groups.
    #[serde(default = "groups", deserialize_with = "or_groups")]
    pub oidc_groups_claim: String,
    /// The audience that JWTs must have. Empty means any.
    #[serde(default)]
    pub oidc_audience: String,
    /// The only namespace that may have models. It needs the label nebari.dev/managed=true. Empty means any namespace.
    #[serde(default)]
    pub operator_namespace: String,
}

fn gateway_namespace() -> String {
    "envoy-gateway-system".into()
}

fn groups() -> String {
    "groups".into()
}

fn or_gateway_namespace<'de, D: Deserializer<'de>>(given: D) -> Result<String, D::Error> {
    String::deserialize(given).map(|given| if given.is_empty() { gateway_namespace() } else { given })
}

fn or_groups<'de, D: Deserializer<'de>>(given: D) -> Result<String, D::Error> {
    String::deserialize(given).map(|given| if given.is_empty() { groups() } else { given })
}
