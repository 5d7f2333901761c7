//! The objects that configure the gateway.

use windlass_sdk::prelude::*;

use crate::types::*;

pub fn backend(model: &PassthroughModel) -> [(Kind, Value); 4] {
    let name = model.name_any();
    let Provider { hostname, port, schema_version, credential_secret_name } = &model.spec.provider;
    let prefix = if schema_version.is_empty() { "v1" } else { schema_version };
    let backend = json!({"group": ENVOY, "kind": "Backend", "name": format!("{name}-backend")});
    let validation = json!({"wellKnownCACertificates": "System", "hostname": hostname});
    let schema = json!({"name": "OpenAI", "version": prefix, "prefix": prefix});
    let auth = json!({
        "targetRefs": [{"group": AI, "kind": "AIServiceBackend", "name": name}],
        "type": "APIKey",
        "apiKey": {"secretRef": {"name": credential_secret_name}},
    });
    [
        (BACKEND, "-backend", json!({"endpoints": [{"fqdn": {"hostname": hostname, "port": port}}]})),
        (TLS, "-backend-tls", json!({"targetRefs": [backend], "validation": validation})),
        (AI_BACKEND, "", json!({"schema": schema, "backendRef": backend})),
        (UPSTREAM_AUTH, "-upstream-auth", auth),
    ]
    .map(|(kind, suffix, spec)| {
        let object = kind.object(&format!("{name}{suffix}"), json!({"spec": spec}));
        (kind, object)
    })
}

pub struct Endpoint {
    pub name: &'static str,
    pub on: bool,
    host: String,
    pub policy: Value,
    pub route: Value,
}

impl Endpoint {
    pub fn url(&self) -> Option<String> {
        self.on.then(|| format!("https://{}", self.host))
    }
}

pub fn endpoints(model: &PassthroughModel, settings: &Settings) -> [Endpoint; 2] {
    let spec = &model.spec;
    let model = model.name_any();
    let endpoint = |name, switch: &Switch, listener, (gateway, namespace), mut policy: Value| {
        let route = format!("{model}-{name}");
        let host = format!("{listener}.{}", settings.base_domain);
        let parent = json!({"name": gateway, "namespace": namespace, "sectionName": format!("{listener}-https")});
        let rules = rules(&model, &spec.models, &host, name == "external");
        policy["targetRefs"] = json!([{"group": GATEWAY_API, "kind": "HTTPRoute", "name": route}]);
        let policy = POLICY.object(&format!("{route}-auth"), json!({"spec": policy}));
        let route = ROUTE.object(&route, json!({"spec": {"parentRefs": [parent], "rules": rules}}));
        Endpoint { name, on: switch.enabled != Some(false), host, policy, route }
    };
    let api_keys = json!({"apiKeyAuth": {
        "credentialRefs": [{"group": "", "kind": "Secret", "name": format!("{model}-api-keys")}],
        "extractFrom": [{"headers": ["Authorization"]}],
    }});
    let external = (&settings.external_gateway_name, &settings.external_gateway_namespace);
    let internal = (&settings.internal_gateway_name, &settings.internal_gateway_namespace);
    [
        endpoint("external", &spec.endpoints.external, "llm", external, api_keys),
        endpoint("internal", &spec.endpoints.internal, "llm-internal", internal, jwt(&spec.access, settings)),
    ]
}

fn rules(name: &str, models: &Models, host: &str, external: bool) -> Vec<Value> {
    let header = |name, value: &str| json!({"headers": [{"type": "Exact", "name": name, "value": value}]});
    let rule = |matches: Vec<Value>, owner: Option<&str>| {
        json!({
            "matches": matches,
            "modelsOwnedBy": owner,
            "backendRefs": [{"name": name}],
            "timeouts": {"request": "120s"},
        })
    };
    let mut rules = Vec::new();
    if !models.declared.is_empty() {
        let ids = models.declared.iter().map(|id| header("x-ai-eg-model", id));
        rules.push(rule(ids.collect(), external.then_some(name)));
    }
    if models.catch_all {
        rules.push(rule(vec![header("Host", host)], None));
    }
    rules
}

fn jwt(access: &Access, settings: &Settings) -> Value {
    let Settings { oidc_issuer_url: issuer, oidc_groups_claim: claim, oidc_audience: audience, .. } = settings;
    let provider = json!({
        "name": "oidc",
        "issuer": issuer,
        "remoteJWKS": {"uri": format!("{issuer}/protocol/openid-connect/certs")},
        "audiences": (!audience.is_empty()).then_some([audience]),
        "claimToHeaders": [
            {"header": "X-Auth-Groups", "claim": claim},
            {"header": "X-Auth-User", "claim": "preferred_username"},
        ],
    });
    let claims = json!([{"name": claim, "valueType": "StringArray", "values": access.groups}]);
    let principal = json!({"jwt": {"provider": "oidc", "claims": claims}});
    let allow = json!({"name": "allow-groups", "action": "Allow", "principal": principal});
    let authorization = (!access.public).then(|| json!({"defaultAction": "Deny", "rules": [allow]}));
    json!({"jwt": {"providers": [provider]}, "authorization": authorization})
}
