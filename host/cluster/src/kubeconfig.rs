//! Finds the cluster as kubectl does, except that a kubeconfig which does not load is always an error.
//!
//! kube's `Config::infer` turns to the Pod's own cluster after any error, so a typo would act on the wrong cluster.

use std::{
    env,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use http::Uri;
use kube::config::{AuthInfo, Cluster, Config, ExecAuthCluster, Kubeconfig, KubeconfigError};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use windlass_core::abi::error::Error;

use crate::proxy;

const FILE_FIELDS: [&str; 4] = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];

/// `file` and `context` are the values of `--kubeconfig` and `--context`.
pub fn load_config(file: Option<&Path>, context: Option<&str>) -> Result<Config, Error> {
    let files = match file {
        Some(file) => vec![file.to_owned()],
        None => default_files()?,
    };
    if files.is_empty() {
        return in_cluster(context);
    }
    let mut merged = Kubeconfig::default();
    for file in &files {
        let mut next = Kubeconfig::read_from(file).map_err(|error| unreadable(file, &error))?;
        next.current_context.take_if(|name| name.is_empty());
        merged = merged.merge(next).map_err(|error| unreadable(file, &error))?;
    }
    config_of(merged, context).map_err(|why| Error::invalid(format!("cannot use the kubeconfig: {why}")))
}

/// kube's own conversion fails on a `NO_PROXY` that Go accepts, and sends loopback through a proxy.
fn config_of(kubeconfig: Kubeconfig, context: Option<&str>) -> Result<Config, String> {
    const HINT: &str = "`kubectl config get-contexts` lists its contexts";
    let name = context.or(kubeconfig.current_context.as_deref());
    let name = name.ok_or_else(|| format!("it has no current-context; pass --context. {HINT}"))?;
    let context = kubeconfig.contexts.into_iter().find(|it| it.name == name).and_then(|it| it.context);
    let context = context.ok_or_else(|| format!("it has no context {name:?}; {HINT}"))?;
    let cluster = kubeconfig.clusters.into_iter().find(|it| it.name == context.cluster).and_then(|it| it.cluster);
    let cluster =
        cluster.ok_or_else(|| format!("it lacks the cluster {:?} of the context {name:?}", context.cluster))?;
    let cluster: Cluster = as_go_reads(cluster)?;
    let user = kubeconfig.auth_infos.into_iter().find(|it| Some(&it.name) == context.user.as_ref());
    let user: AuthInfo = as_go_reads(user.and_then(|it| it.auth_info).unwrap_or_default())?;

    let mut config = Config::new(server_url(&cluster, &user)?);
    config.auth_info = user;
    if let Some(namespace) = context.namespace.filter(|namespace| !namespace.is_empty()) {
        config.default_namespace = namespace;
    }
    // This is what a credential plugin is told, with the CA loaded from its file or its data.
    let loaded = ExecAuthCluster::try_from(&cluster).map_err(|error| error.to_string())?;
    if let Some(pem) = &loaded.certificate_authority_data {
        let roots: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().map(|root| root.to_vec()).collect();
        if roots.is_empty() {
            return Err("its certificate-authority holds no PEM certificate".into());
        }
        config.root_cert = Some(roots);
    }
    if cluster.certificate_authority_data.is_none() {
        // kube reads this file again every minute.
        config.root_cert_file = cluster.certificate_authority.map(PathBuf::from);
    }
    if let Some(exec) = &mut config.auth_info.exec {
        exec.cluster = Some(loaded);
    }
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify == Some(true);
    config.tls_server_name = cluster.tls_server_name;
    let from_environment = || proxy::from_environment(&config.cluster_url, |name| env::var(name).ok());
    if let Some(proxy) = cluster.proxy_url.or_else(from_environment) {
        // The URL is not shown, since it may hold a password.
        let url = proxy.parse().map_err(|_| "the proxy is not a URL; correct proxy-url, HTTPS_PROXY or HTTP_PROXY")?;
        config.proxy_url = Some(url);
    }
    Ok(config)
}

/// Go takes an empty string for an absent field, and skips line breaks in base64.
fn as_go_reads<T: Serialize + DeserializeOwned>(entry: T) -> Result<T, String> {
    let mut entry = serde_json::to_value(entry).map_err(|error| error.to_string())?;
    if let Value::Object(fields) = &mut entry {
        fields.retain(|name, value| {
            let Value::String(text) = value else { return true };
            if name.ends_with("-data") {
                text.retain(|c| !c.is_ascii_whitespace());
            }
            // kube has resolved an empty path to the kubeconfig's folder.
            let was_empty_path = FILE_FIELDS.contains(&name.as_str()) && text.ends_with('/');
            !text.is_empty() && !was_empty_path
        });
    }
    serde_json::from_value(entry).map_err(|error| error.to_string())
}

/// As in client-go, a server with no scheme is `https` if anything about TLS is set.
fn server_url(cluster: &Cluster, user: &AuthInfo) -> Result<Uri, String> {
    let server = cluster.server.as_deref().ok_or("its cluster has no server")?;
    let certificates = [
        &cluster.certificate_authority,
        &cluster.certificate_authority_data,
        &user.client_certificate,
        &user.client_certificate_data,
    ];
    let uses_tls = certificates.iter().any(|it| it.is_some()) || cluster.insecure_skip_tls_verify == Some(true);
    let url = match (server.contains("://"), uses_tls) {
        (true, _) => server.parse(),
        (false, true) => format!("https://{server}").parse(),
        (false, false) => format!("http://{server}").parse(),
    };
    url.map_err(|_| format!("the server {server:?} is not a URL"))
}

/// Empty only if `KUBECONFIG` names no file and there is no `~/.kube/config`.
fn default_files() -> Result<Vec<PathBuf>, Error> {
    let variable = env::var_os("KUBECONFIG").unwrap_or_default();
    let listed: Vec<PathBuf> = env::split_paths(&variable).filter(|file| !file.as_os_str().is_empty()).collect();
    if listed.is_empty() {
        let default = env::home_dir().map(|home| home.join(".kube/config"));
        return Ok(default.into_iter().filter(|file| may_exist(file)).collect());
    }
    let files: Vec<PathBuf> = listed.into_iter().filter(|file| may_exist(file)).collect();
    if files.is_empty() {
        return Err(not_configured(&format!("no file of KUBECONFIG={} exists", variable.display())));
    }
    Ok(files)
}

/// A file that cannot be looked at, or a broken link, is not skipped: reading it reports the cause.
fn may_exist(file: &Path) -> bool {
    !file.symlink_metadata().is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
}

fn in_cluster(context: Option<&str>) -> Result<Config, Error> {
    if let Some(context) = context {
        return Err(not_configured(&format!("there is no kubeconfig to hold the context {context:?}")));
    }
    Config::incluster()
        .map_err(|error| not_configured(&format!("there is no kubeconfig, and no Pod's account: {error}")))
}

fn not_configured(why: &str) -> Error {
    Error::invalid(format!("no cluster is configured: set KUBECONFIG or pass --kubeconfig ({why})"))
}

fn unreadable(file: &Path, error: &KubeconfigError) -> Error {
    let why = match error {
        KubeconfigError::ReadConfig(error, _) => error.to_string(),
        // The snippet would show the lines around the error, which may hold a token or a key.
        KubeconfigError::Parse(error) => error.without_snippet().to_string(),
        error => error.to_string(),
    };
    Error::invalid(format!("cannot read the kubeconfig {}: {why}; check --kubeconfig or KUBECONFIG", file.display()))
}
