//! Copies values from a Vault-like store into a Secret. It logs in with a token of the parent's own ServiceAccount, so the
//! store decides what each namespace may read.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Secret;
use windlass_sdk::{
    http::{Request, Response, encode},
    prelude::*,
};

const AUDIENCE: &str = "vault";

/// A Secret of the same name, with values from the store.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "example.windlass.dev", version = "v1", kind = "VaultSecret", namespaced)]
#[serde(rename_all = "camelCase")]
pub struct VaultSecretSpec {
    /// The ServiceAccount in this namespace to log in as.
    service_account: String,
    /// The store's role to log in to.
    role: String,
    /// The entry in the store, such as shop/database.
    path: String,
    /// The entry's fields to copy.
    keys: Vec<String>,
    /// How often to read the entry again. The default is 1h, and the least 1s.
    refresh: Option<Duration>,
    /// A TLS Secret in this namespace, for a store that asks for a client certificate.
    client_certificate: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Settings {
    /// The store's base URL. It is a setting, because whoever chooses it is sent the tokens.
    url: String,
}

#[derive(Deserialize)]
struct Login {
    auth: Session,
}

#[derive(Deserialize)]
struct Session {
    client_token: String,
    lease_duration: u64,
}

#[derive(Default)]
struct VaultSecrets;
plugin!(VaultSecrets);

impl Controller for VaultSecrets {
    type Parent = VaultSecret;
    type Settings = Settings;

    fn declare(it: &mut Declaration<Self>) {
        it.crd::<VaultSecret>().token_audience(AUDIENCE).writes::<Secret>();
        it.reads::<Secret>();
    }

    fn desire(&mut self, parent: &VaultSecret, cx: &Context<Settings>) -> Result<Plan> {
        let spec = &parent.spec;
        let entry = read_entry(spec, cx)?;
        let mut data = BTreeMap::new();
        for key in &spec.keys {
            let missing = || Error::refuse("KeyMissing", format!("the entry {} has no text under {key:?}", spec.path));
            data.insert(key, entry["data"]["data"][key].as_str().ok_or_else(missing)?);
        }
        let mut plan = Plan::new();
        plan.apply("secret", object::<Secret>(&parent.name_any(), json!({"stringData": data})));
        Ok(plan)
    }

    fn status(&mut self, parent: &VaultSecret, _: &Context<Settings>, outcomes: &Outcomes) -> Result<Report> {
        let report =
            Report::new().condition_from("Ready", outcomes, true, "Synced", "the Secret has the store's values");
        let refresh = parent.spec.refresh.unwrap_or(Duration::minutes(60)).max(Duration::seconds(1));
        // Nothing announces a change in the store, not even one that would end a refusal.
        let is_failing = outcomes.problem().is_some() && outcomes.refusal().is_none();
        Ok(report.next(if is_failing { Next::Retry } else { Next::After(refresh) }))
    }
}

fn read_entry(spec: &VaultSecretSpec, cx: &Context<Settings>) -> Result<Value> {
    let url = cx.settings.url.trim_end_matches('/');
    let path = spec.path.split('/').map(encode).collect::<Result<Vec<_>>>();
    let path = path.map_err(|error| Error::refuse("InvalidPath", format!("spec.path: {error}")))?.join("/");
    let log_in = || {
        let body = json!({"role": spec.role, "jwt": cx.token(&spec.service_account, AUDIENCE)?});
        // A login changes nothing that matters, and a preview can see no plan without it.
        let request = Request::post(format!("{url}/v1/auth/kubernetes/login")).json(body)?.side_effect_free(true);
        let Login { auth } = send(spec, cx, request).map_err(|error| error.about("cannot log in"))?.json()?;
        Ok((auth.client_token, Duration::seconds(auth.lease_duration)))
    };
    let read = |session: &str| {
        let request = Request::get(format!("{url}/v1/secret/data/{path}")).header("X-Vault-Token", session);
        send(spec, cx, request).map_err(|error| error.about(format!("cannot read {}", spec.path)))?.json()
    };
    cx.with_login(&json!([spec.service_account, spec.role, spec.client_certificate]).to_string(), log_in, read)
}

fn send(spec: &VaultSecretSpec, cx: &Context<Settings>, mut request: Request) -> Result<Response> {
    if let Some(name) = &spec.client_certificate {
        let data = cx.get::<Secret>(name)?.and_then(|secret| secret.data).unwrap_or_default();
        let missing = || Error::refuse("NoCertificate", format!("create the Secret {name} with tls.crt and tls.key"));
        let (chain, key) = data.get("tls.crt").zip(data.get("tls.key")).ok_or_else(missing)?;
        request = request.client_certificate(&chain.0, &key.0);
    }
    cx.send(request)?.success()
}
