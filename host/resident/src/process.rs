//! The arguments, environment and files of a program, as a container would have them.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    sync::LazyLock,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use serde_json::{Value, json};
use windlass_core::{
    mask::Masker,
    object::{Key, Kind},
    plugin::{
        limits::MIB,
        resident::{Holder, Reference, Source},
    },
};

use crate::launch::{Launch, Problem};

/// No such host exists. The plugin hands its requests for this name to the host.
const API_HOST: &str = "kubernetes.windlass";
/// `rest.InClusterConfig` insists on a token.
pub(crate) const PLACEHOLDER_TOKEN: &str = "none";
const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const KUBECONFIG: &str = "/var/run/windlass/kubeconfig";
const ROOTS: &str = "/var/run/windlass/ca-certificates.crt";
/// The program's code and static data count against its memory limit, but not against Go's.
const OUTSIDE_THE_HEAP: usize = 48 * MIB;

static SYSTEM_ROOTS: LazyLock<Bytes> = LazyLock::new(|| {
    let roots = rustls_native_certs::load_native_certs().certs;
    pem::encode_many(&Vec::from_iter(roots.iter().map(|root| pem::Pem::new("CERTIFICATE", root.to_vec())))).into()
});

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Process {
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub files: BTreeMap<String, Bytes>,
    /// The Secrets that it comes from, each with only its names and the data that was taken.
    pub secrets: Vec<Value>,
    /// Whether it comes from objects, which may change.
    pub has_references: bool,
}

type Data = BTreeMap<String, Bytes>;

/// Reads each Secret and ConfigMap once, as the plugin.
struct Reader<'a> {
    launch: &'a Launch,
    namespace: &'a str,
    read: BTreeMap<Holder, Option<Data>>,
    secrets: Vec<Value>,
}

fn unusable(message: String) -> Problem {
    Problem::new("SettingsUnavailable", message)
}

impl Reader<'_> {
    /// The one key that it names, or else all. Empty if it is optional and missing.
    async fn data(&mut self, reference: &Reference) -> Result<Data, Problem> {
        let (kind, name) = match &reference.holder {
            Holder::Secret(name) => (Kind::new("v1", "Secret", "secrets", true), name),
            Holder::ConfigMap(name) => (Kind::new("v1", "ConfigMap", "configmaps", true), name),
        };
        let key = Key::new(self.namespace, name);
        let subject = format!("its settings refer to the {} {key}", kind.kind);
        let all = match self.read.entry(reference.holder.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let live = self.launch.api.get(&kind, &key).await;
                let live = live.map_err(|error| unusable(format!("{subject}, which cannot be read: {error}")))?;
                unknown.insert(live.map(|live| data_of(&live.object.value())))
            }
        };
        let mut data = all.clone().unwrap_or_default();
        data.retain(|name, _| reference.key.as_ref().is_none_or(|wanted| wanted == name));
        match &reference.key {
            _ if reference.optional => {}
            _ if all.is_none() => return Err(unusable(format!("{subject}, which does not exist; create it"))),
            Some(wanted) if data.is_empty() => return Err(unusable(format!("{subject}, which has no key {wanted:?}"))),
            _ => {}
        }
        if matches!(reference.holder, Holder::Secret(_)) {
            let encoded = BTreeMap::from_iter(data.iter().map(|(key, value)| (key, BASE64_STANDARD.encode(value))));
            let metadata = json!({"name": name, "namespace": self.namespace});
            self.secrets.push(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": encoded}));
        }
        Ok(data)
    }

    fn field(&self, field: &str) -> String {
        if field == "metadata.namespace" { self.namespace.into() } else { self.launch.name.clone() }
    }
}

fn data_of(object: &Value) -> Data {
    let entries = |field: &str, is_encoded: bool| {
        let entries = object[field].as_object().cloned().unwrap_or_default();
        entries.into_iter().filter_map(move |(key, value)| {
            let text = value.as_str()?;
            Some((key, if is_encoded { BASE64_STANDARD.decode(text).ok()?.into() } else { text.to_owned().into() }))
        })
    };
    entries("data", object["kind"] == "Secret").chain(entries("binaryData", true)).collect()
}

fn variable(name: &str, value: &[u8]) -> Result<String, Problem> {
    let text = str::from_utf8(value).ok().filter(|text| !text.contains('\0')).map(str::to_owned);
    text.ok_or_else(|| unusable(format!("the value for the variable {name} is not text; give it as a file")))
}

/// As the kubelet does: `$$` is one dollar sign, and a name that is not known stays as it is.
fn expand(text: &str, env: &BTreeMap<String, String>) -> String {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('$') {
        let named = after.strip_prefix('(').and_then(|after| after.split_once(')'));
        let (value, after) = match named.and_then(|(name, after)| Some((env.get(name)?, after))) {
            Some((value, after)) => (value.as_str(), after),
            None => ("$", after.strip_prefix('$').unwrap_or(after)),
        };
        expanded.extend([before, value]);
        rest = after;
    }
    expanded + rest
}

impl Process {
    pub async fn resolve(launch: &Launch) -> Result<Self, Problem> {
        let given = launch.process();
        let mut process = Self::supplied(launch, &given.namespace);
        let mut reader = Reader { launch, namespace: &given.namespace, read: BTreeMap::new(), secrets: Vec::new() };
        for reference in &given.env_from {
            for (name, value) in reader.data(reference).await? {
                process.env.insert(name.clone(), variable(&name, &value)?);
            }
        }
        for (name, source) in &given.env {
            let value = match source {
                Source::Text(text) => Some(text.clone().into()),
                Source::Field { field } => Some(reader.field(field).into()),
                Source::Object(reference) => reader.data(reference).await?.into_values().next(),
            };
            process.env.extend(value.map(|value| variable(name, &value)).transpose()?.map(|it| (name.clone(), it)));
        }
        // A map has no order, so any variable may name any other, but not itself.
        let mut others = process.env.clone();
        for (name, source) in &given.env {
            if let Source::Text(text) = source {
                let own = others.remove(name);
                process.env.insert(name.clone(), expand(text, &others));
                others.extend(own.map(|own| (name.clone(), own)));
            }
        }
        process.args.extend(given.args.iter().map(|arg| expand(arg, &process.env)));
        for (path, source) in &given.files {
            match source {
                Source::Text(text) => _ = process.files.insert(path.clone(), text.clone().into()),
                Source::Field { field } => _ = process.files.insert(path.clone(), reader.field(field).into()),
                Source::Object(reference) => {
                    let place = |key| if reference.key.is_some() { path.clone() } else { format!("{path}/{key}") };
                    process.files.extend(reader.data(reference).await?.into_iter().map(|(key, it)| (place(key), it)));
                }
            }
        }
        Ok(Self { has_references: !reader.read.is_empty(), secrets: reader.secrets, ..process })
    }

    /// What a Pod has without asking. Settings may replace any of it.
    fn supplied(launch: &Launch, namespace: &str) -> Self {
        let memory = launch.policy.limits.resident_memory_bytes;
        let heap = memory.saturating_sub(OUTSIDE_THE_HEAP).max(memory / 4) / 10 * 8;
        let env = [
            ("KUBECONFIG", KUBECONFIG.to_owned()),
            ("KUBERNETES_SERVICE_HOST", API_HOST.into()),
            ("KUBERNETES_SERVICE_PORT", "443".into()),
            ("SSL_CERT_FILE", ROOTS.into()),
            ("HOME", "/tmp".into()),
            ("HOSTNAME", launch.name.clone()),
            ("GOMEMLIMIT", heap.to_string()),
            // A decoded object takes about three times as much as its text.
            ("WINDLASS_MEMO_BYTES", (memory / 32).to_string()),
        ];
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "windlass",
            "clusters": [{"name": "windlass", "cluster": {"server": format!("http://{API_HOST}")}}],
            "contexts": [{"name": "windlass", "context": {"cluster": "windlass", "namespace": namespace}}],
        });
        let roots = match &launch.policy.ca_bundle {
            Some(own) => [&SYSTEM_ROOTS[..], b"\n", own.as_bytes()].concat().into(),
            None => SYSTEM_ROOTS.clone(),
        };
        let files = [
            (KUBECONFIG.to_owned(), kubeconfig.to_string().into()),
            (ROOTS.to_owned(), roots),
            (format!("{ACCOUNT}/namespace"), namespace.to_owned().into()),
            (format!("{ACCOUNT}/token"), PLACEHOLDER_TOKEN.into()),
        ];
        Self {
            // client-go names the field manager after it, as it does in kubebuilder's image.
            args: vec!["/manager".into()],
            env: env.into_iter().map(|(name, value)| (name.into(), value)).collect(),
            files: files.into(),
            ..Self::default()
        }
    }

    pub fn masker(&self) -> Masker {
        let mut masker = Masker::default();
        self.secrets.iter().for_each(|secret| masker.learn_secret(secret));
        masker
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_expanded_as_in_a_pod() {
        let env = BTreeMap::from([("A".to_owned(), "$(B)".to_owned()), ("B".into(), "b".into())]);
        for (text, expanded) in
            [("-x=$(B)$(B)", "-x=bb"), ("$(A)", "$(B)"), ("$$(B)", "$(B)"), ("$(C) $B $(B", "$(C) $B $(B"), ("$", "$")]
        {
            assert_eq!(expand(text, &env), expanded);
        }
    }
}
