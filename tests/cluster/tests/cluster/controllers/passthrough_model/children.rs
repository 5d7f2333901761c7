//! What the model `p` should get.

use crate::controllers::*;

pub const ENVOY: &str = "gateway.envoyproxy.io";
pub const AI: &str = "aigateway.envoyproxy.io";
pub const GATEWAY_API: &str = "gateway.networking.k8s.io";

fn labelled(child: Value) -> Value {
    child.with(json!({"metadata": {"labels": {
        "app.kubernetes.io/managed-by": "nebari-llm-operator",
        "app.kubernetes.io/name": "passthroughmodel",
        "app.kubernetes.io/instance": "p",
        "llm.nebari.dev/model": "p",
    }}}))
}

pub fn key_store() -> [Value; 2] {
    let fields = json!({"metadata": {"labels": {"llm.nebari.dev/model-name": "p"}}});
    let secret = object("v1", "Secret", "p-api-keys", fields.with(json!({"type": "Opaque"})));
    [secret, object("v1", "ConfigMap", "p-api-key-metadata", fields)].map(labelled)
}

pub fn rule_matching(header: &str, values: &[&str]) -> Value {
    let matches = values.iter().map(|value| json!({"headers": [{"type": "Exact", "name": header, "value": value}]}));
    json!({"matches": Vec::from_iter(matches), "backendRefs": [{"name": "p"}], "timeouts": {"request": "120s"}})
}

/// The backend set, then the external policy and route, then the internal ones.
pub fn gateway_objects() -> [Value; 8] {
    let backend = json!({"group": ENVOY, "kind": "Backend", "name": "p-backend"});
    let validation = json!({"wellKnownCACertificates": "System", "hostname": "provider.example"});
    let schema = json!({"name": "OpenAI", "version": "api/v1", "prefix": "api/v1"});
    let upstream = json!({
        "targetRefs": [{"group": AI, "kind": "AIServiceBackend", "name": "p"}],
        "type": "APIKey",
        "apiKey": {"secretRef": {"name": "upstream"}},
    });
    let guarding = |route: &str| json!([{"group": GATEWAY_API, "kind": "HTTPRoute", "name": route}]);
    let api_keys = json!({"targetRefs": guarding("p-external"), "apiKeyAuth": {
        "credentialRefs": [{"group": "", "kind": "Secret", "name": "p-api-keys", "namespace": null}],
        "extractFrom": [{"headers": ["Authorization"]}],
    }});
    let claims = json!([{"name": "groups", "valueType": "StringArray", "values": ["llm"]}]);
    let jwt = json!({
        "targetRefs": guarding("p-internal"),
        "jwt": {"providers": [{
            "name": "oidc",
            "issuer": "https://id.example",
            "remoteJWKS": {"uri": "https://id.example/protocol/openid-connect/certs"},
            "audiences": null,
            "claimToHeaders": [
                {"header": "X-Auth-Groups", "claim": "groups"},
                {"header": "X-Auth-User", "claim": "preferred_username"},
            ],
        }]},
        "authorization": {"defaultAction": "Deny", "rules": [
            {"name": "allow-groups", "action": "Allow", "principal": {"jwt": {"provider": "oidc", "claims": claims}}},
        ]},
    });
    let declared = rule_matching("x-ai-eg-model", &["a/one", "a/two"]);
    let external = json!({
        "parentRefs": [{"name": "outer", "namespace": "envoy-gateway-system", "sectionName": "llm-https"}],
        "rules": [declared.with(json!({"modelsOwnedBy": "p"})), rule_matching("Host", &["llm.example.com"])],
    });
    let internal = json!({
        "parentRefs": [{"name": "inner", "namespace": "private", "sectionName": "llm-internal-https"}],
        "rules": [declared, rule_matching("Host", &["llm-internal.example.com"])],
    });
    [
        (
            ENVOY,
            "Backend",
            "p-backend",
            json!({"endpoints": [{"fqdn": {"hostname": "provider.example", "port": 443}}]}),
        ),
        (GATEWAY_API, "BackendTLSPolicy", "p-backend-tls", json!({"targetRefs": [backend], "validation": validation})),
        (AI, "AIServiceBackend", "p", json!({"schema": schema, "backendRef": backend})),
        (AI, "BackendSecurityPolicy", "p-upstream-auth", upstream),
        (ENVOY, "SecurityPolicy", "p-external-auth", api_keys),
        (AI, "AIGatewayRoute", "p-external", external),
        (ENVOY, "SecurityPolicy", "p-internal-auth", jwt),
        (AI, "AIGatewayRoute", "p-internal", internal),
    ]
    .map(|(group, kind, name, spec)| {
        let version = if group == GATEWAY_API { "v1" } else { "v1alpha1" };
        labelled(object(&format!("{group}/{version}"), kind, name, json!({"spec": spec})))
    })
}

pub fn all_children() -> Vec<Value> {
    [&key_store()[..], &gateway_objects()].concat()
}
