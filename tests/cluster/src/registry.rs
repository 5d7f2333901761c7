//! A real docker-registry on loopback, and the tools that publish to it.

use std::{
    fs,
    net::{Ipv4Addr, TcpStream},
    path::PathBuf,
    process::Command,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::net::TcpSocket;
use windlass_envtest::{ServerCertificate, free_port};

use crate::{Answer, Output, Plugin, Process, Request, Stub, command, eventually, run, temp_dir, temp_file};

/// The passwords that a registry can have, with their bcrypt hashes.
const PASSWORDS: [(&str, &str); 3] = [
    ("first-password", "$2b$04$XmNDahDD28eh8PH5o7MRrevWZ2z697DNDPbF51Fn8ezl9D7WDoyXy"),
    ("second-password", "$2b$04$B6STanvmpy6vBZbZXGfjpubZ9ebO6ZI67YzFWtHL3/uvLVrhxdyJW"),
    ("mirror-password", "$2b$04$MfsFIcNPxeWkruka1lb2ae3c6vSPrFFhm6mrqpw44FFhpr4d.nXCi"),
];
const USER: &str = "robot";

pub struct Registry {
    folder: PathBuf,
    port: u16,
    certificate: Option<ServerCertificate>,
    password: Mutex<Option<usize>>,
    state: Mutex<State>,
}

enum State {
    Running(Process),
    /// The port stays bound, so that it refuses connections and no other test gets it.
    Stopped {
        _port: Option<TcpSocket>,
    },
}

impl Registry {
    /// With no password and no TLS.
    pub fn plain() -> Self {
        Self::start(None, None)
    }

    /// With no TLS.
    pub fn with_password() -> Self {
        Self::start(Some(0), None)
    }

    /// With a CA of its own, and another password than [`Self::with_password`].
    pub fn with_tls() -> Self {
        Self::start(Some(2), Some(ServerCertificate::new().unwrap()))
    }

    fn start(password: Option<usize>, certificate: Option<ServerCertificate>) -> Self {
        let password = Mutex::new(password);
        let state = Mutex::new(State::Stopped { _port: None });
        let registry = Self { folder: temp_dir(), port: free_port().unwrap(), certificate, password, state };
        registry.resume();
        registry
    }

    /// Starts it again after [`Self::stop`], or lets it answer again after [`Self::hang`].
    pub fn resume(&self) {
        let mut state = self.state.lock();
        if let State::Running(process) = &*state {
            return process.signal(Signal::CONT);
        }
        let storage = json!({"filesystem": {"rootdirectory": self.folder}});
        let mut config = json!({"version": "0.1", "storage": storage, "http": {"addr": self.address()}});
        config["log"] = json!({"level": "error"});
        if let Some(index) = *self.password.lock() {
            let users = temp_file("htpasswd", format!("{USER}:{}\n", PASSWORDS[index].1));
            config["auth"] = json!({"htpasswd": {"realm": "test", "path": users}});
        }
        if let Some(ServerCertificate { certificate, key, .. }) = &self.certificate {
            config["http"]["tls"] = json!({"certificate": temp_file("crt", certificate), "key": temp_file("key", key)});
        }
        let mut serve = command("docker-registry");
        serve.arg("serve").arg(temp_file("registry.yaml", config.to_string())).env("OTEL_TRACES_EXPORTER", "none");
        *state = State::Stopped { _port: None };
        let process = Process::spawn(&mut serve);
        eventually("the registry to listen", || {
            assert!(process.status().is_none(), "the registry ended");
            TcpStream::connect(self.address())
        });
        *state = State::Running(process);
    }

    /// Makes it refuse connections. What was pushed stays.
    pub fn stop(&self) {
        let mut state = self.state.lock();
        *state = State::Stopped { _port: None };
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind((Ipv4Addr::LOCALHOST, self.port).into()).unwrap();
        *state = State::Stopped { _port: Some(socket) };
    }

    /// Makes it accept connections and answer nothing.
    pub fn hang(&self) {
        let State::Running(process) = &*self.state.lock() else { panic!("the registry is stopped") };
        process.signal(Signal::STOP);
    }

    /// Restarts it with a new password.
    pub fn rotate_password(&self) {
        self.stop();
        *self.password.lock() = Some(1);
        self.resume();
    }

    /// `127.0.0.1:PORT`.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// The reference of `repository:tag` or `repository@digest` here.
    pub fn image(&self, name: &str) -> String {
        format!("{}/{name}", self.address())
    }

    pub fn ca(&self) -> &str {
        &self.certificate.as_ref().expect("a registry with TLS").ca
    }

    pub fn password(&self) -> &'static str {
        self.password.lock().map_or("", |index| PASSWORDS[index].0)
    }

    /// A Secret with the current password, for `imagePullSecrets`.
    pub fn pull_secret(&self, name: &str) -> Value {
        pull_secret(name, &self.address(), self.password())
    }

    /// The lines of its access log since it was last started.
    pub fn requests(&self) -> Vec<String> {
        let State::Running(process) = &*self.state.lock() else { panic!("the registry is stopped") };
        process.stdout().lines().map(String::from).collect()
    }

    /// Where it stores a blob or a manifest.
    pub fn blob_file(&self, digest: &str) -> PathBuf {
        let hex = digest.trim_start_matches("sha256:");
        self.folder.join(format!("docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]))
    }

    /// The stored manifest of a digest.
    pub fn manifest(&self, digest: &str) -> Value {
        serde_json::from_slice(&fs::read(self.blob_file(digest)).unwrap()).unwrap()
    }

    /// `windlass`, `oras` or `cosign`, logged in here and trusting its CA.
    pub fn command(&self, program: &str) -> Command {
        let mut command = command(program);
        let config =
            if self.password().is_empty() { json!({}) } else { docker_config(&self.address(), self.password()) };
        command.env("DOCKER_CONFIG", temp_file("config.json", config.to_string()).parent().unwrap());
        command.env("REGISTRY_AUTH_FILE", self.folder.join("none"));
        if let Some(certificate) = &self.certificate {
            command.env("SSL_CERT_FILE", temp_file("ca.pem", &certificate.ca));
        }
        command
    }

    /// Runs `windlass` or `oras` against it, with `--plain-http` where that is needed.
    #[track_caller]
    pub fn run(&self, program: &str, arguments: &[&str]) -> Output {
        run(self.command(program).args(arguments).args(self.certificate.is_none().then_some("--plain-http")))
    }

    /// Pushes with `windlass push` to `repository:tag`, and returns the digest.
    #[track_caller]
    pub fn push(&self, plugin: impl Into<Plugin>, name: &str) -> String {
        let file = plugin.into().file();
        digest_in(&self.run("windlass", &["push", file.to_str().unwrap(), &self.image(name)]).succeeds())
    }

    /// Pushes any bytes with oras as a layer of this media type, and returns the digest.
    #[track_caller]
    pub fn push_with_oras(&self, bytes: &[u8], media_type: &str, name: &str, options: &[&str]) -> String {
        let layer = format!("{}:{media_type}", temp_file("layer", bytes).display());
        let image = self.image(name);
        let push = ["push", "--disable-path-validation", "--format=go-template={{.reference}}", &image, &layer];
        digest_in(&self.run("oras", &[&push, options].concat()).succeeds())
    }

    /// Signs `repository@digest` with cosign, which reaches no public service.
    #[track_caller]
    pub fn sign(&self, name: &str, key: &SigningKey, form: SignatureForm) {
        let mut sign = self.command("cosign");
        sign.args(["sign", "-y", "--use-signing-config=false", "--tlog-upload=false", "--allow-http-registry"]);
        sign.arg(format!("--new-bundle-format={}", form == SignatureForm::Bundle)).env("COSIGN_PASSWORD", "");
        run(sign.arg("--key").arg(key.folder.join("cosign.key")).arg(self.image(name))).succeeds();
    }

    /// A server that passes requests on to this registry, which must have no TLS. `handle` gets each request and a
    /// function that sends it to a path of the registry. An upload is sent on to the server, not to the registry.
    pub fn front(&self, handle: impl Fn(&Request, &dyn Fn(&str) -> Answer) -> Answer + Send + Sync + 'static) -> Stub {
        let address = self.address();
        Stub::start(move |request| handle(request, &|path| fetch(&format!("http://{address}{path}"), request)))
    }
}

fn fetch(url: &str, original: &Request) -> Answer {
    let fetching = async {
        let client = reqwest::Client::builder().tls_certs_only([]).no_proxy().build()?;
        let mut request = client.request(original.method.parse().unwrap(), url).body(original.body.clone());
        let passed_on = ["accept", "authorization", "content-type", "host"];
        for (name, value) in original.headers.iter().filter(|(name, _)| passed_on.contains(&name.as_str())) {
            request = request.header(name, value);
        }
        let response = request.send().await?;
        let kept = ["content-type", "www-authenticate", "docker-content-digest", "location"].into_iter();
        let headers = kept.filter_map(|name| Some((name.into(), response.headers().get(name)?.to_str().ok()?.into())));
        let code = response.status().as_u16();
        let headers = headers.collect();
        reqwest::Result::Ok(Answer { code, headers, body: response.bytes().await? })
    };
    #[allow(deprecated, reason = "ring is the one TLS provider of this workspace")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    crate::server::RUNTIME.block_on(fetching).unwrap_or_else(|error| Answer::new(502, error.to_string()))
}

fn digest_in(output: &str) -> String {
    output.trim().rsplit_once('@').expect("a reference by digest").1.into()
}

/// The content of Docker's `config.json` with one login.
pub fn docker_config(address: &str, password: &str) -> Value {
    json!({"auths": {address: {"auth": BASE64_STANDARD.encode(format!("{USER}:{password}"))}}})
}

pub fn pull_secret(name: &str, address: &str, password: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "type": "kubernetes.io/dockerconfigjson",
        "data": {".dockerconfigjson": BASE64_STANDARD.encode(docker_config(address, password).to_string())},
    })
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SignatureForm {
    /// A Sigstore bundle, as a referrer.
    Bundle,
    /// The older `.sig` tag.
    Tag,
}

/// A key pair made by cosign.
pub struct SigningKey {
    folder: PathBuf,
}

impl SigningKey {
    pub fn generate() -> Self {
        let folder = temp_dir();
        run(command("cosign").arg("generate-key-pair").env("COSIGN_PASSWORD", "").current_dir(&folder)).succeeds();
        Self { folder }
    }

    pub fn public_file(&self) -> String {
        self.folder.join("cosign.pub").display().to_string()
    }

    pub fn public_pem(&self) -> String {
        fs::read_to_string(self.public_file()).unwrap()
    }
}
