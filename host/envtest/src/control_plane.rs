use std::{
    collections::HashMap,
    fs::{self, File},
    net::{Ipv4Addr, TcpStream},
    path::PathBuf,
    process::{Child, Command},
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::{
    audit::Audit,
    credentials::{ADMINISTRATOR, CONTROLLER_MANAGER, ServerCertificate, User, kubeconfig, new_key},
    error::Error,
    find::{find_program, free_port},
    scratch::Scratch,
};

const READY_WITHIN: Duration = Duration::from_secs(180);
const ATTEMPTS: usize = 5;
const CONTROLLERS: &str = "garbagecollector,namespace,serviceaccount,pvc-protection,root-ca-cert-publisher";

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub audit: Audit,
    /// Users besides the administrator.
    pub users: Vec<User>,
    /// Flags that follow the built-in ones.
    pub api_server_flags: Vec<String>,
    pub controller_manager_flags: Vec<String>,
    /// Variables for all three servers, which inherit none.
    pub environment: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Component {
    Etcd,
    ApiServer,
    ControllerManager,
}

impl Component {
    pub const ALL: [Self; 3] = [Self::Etcd, Self::ApiServer, Self::ControllerManager];

    pub fn program(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::ApiServer => "kube-apiserver",
            Self::ControllerManager => "kube-controller-manager",
        }
    }
}

/// Running servers. They and their folder go when this is dropped or this process ends.
pub struct ControlPlane {
    options: Options,
    administrator: User,
    ca: String,
    api_port: u16,
    etcd_port: u16,
    etcd_peer_port: u16,
    processes: Mutex<HashMap<Component, Child>>,
    scratch: Scratch,
}

impl ControlPlane {
    /// Returns once the API server is ready and the namespace `default` exists.
    pub fn start(options: Options) -> Result<Self, Error> {
        for component in Component::ALL {
            find_program(component.program())?;
        }
        for _ in 1..ATTEMPTS {
            match Self::attempt(options.clone()) {
                Err(error) if error.is_port_taken() => {}
                outcome => return outcome,
            }
        }
        Self::attempt(options)
    }

    fn attempt(options: Options) -> Result<Self, Error> {
        let server = ServerCertificate::new()?;
        let plane = Self {
            options,
            administrator: User::administrator(ADMINISTRATOR)?,
            ca: server.ca.clone(),
            api_port: free_port()?,
            etcd_port: free_port()?,
            etcd_peer_port: free_port()?,
            processes: Mutex::default(),
            scratch: Scratch::new()?,
        };
        plane.write_files(&server)?;
        for component in Component::ALL {
            plane.resume(component)?;
        }
        Ok(plane)
    }

    fn write_files(&self, server: &ServerCertificate) -> Result<(), Error> {
        let manager = User::administrator(CONTROLLER_MANAGER)?;
        let users = [&self.administrator, &manager].into_iter().chain(&self.options.users);
        let signer = new_key()?;
        let files = [
            ("ca.crt", server.ca.clone()),
            ("server.crt", server.certificate.clone()),
            ("server.key", server.key.clone()),
            ("service-accounts.key", signer.serialize_pem()),
            ("service-accounts.pub", signer.public_key_pem()),
            ("tokens.csv", users.map(User::token_file_line).collect()),
            ("kubeconfig", kubeconfig(&self.url(), &self.ca, &self.administrator.token)),
            ("manager.kubeconfig", kubeconfig(&self.url(), &self.ca, &manager.token)),
        ];
        let policy = self.options.audit.policy().map(|policy| ("audit-policy.json", policy.to_string()));
        for (name, text) in files.into_iter().chain(policy) {
            fs::write(self.file(name), text)?;
        }
        Ok(())
    }

    fn file(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.file("kubeconfig")
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.api_port)
    }

    /// The CA of the API server's certificate, as PEM.
    pub fn ca(&self) -> &str {
        &self.ca
    }

    pub fn administrator(&self) -> &User {
        &self.administrator
    }

    /// One JSON event a line, unless [`Options::audit`] is off.
    pub fn audit_log(&self) -> PathBuf {
        self.file("audit.log")
    }

    pub fn log(&self, component: Component) -> PathBuf {
        self.file(&format!("{}.log", component.program()))
    }

    /// None while the component is stopped.
    pub fn pid(&self, component: Component) -> Option<u32> {
        self.processes.lock().get(&component).map(Child::id)
    }

    /// Kills the component. Its data and port stay for [`Self::resume`].
    pub fn stop(&self, component: Component) {
        if let Some(mut process) = self.processes.lock().remove(&component) {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// Starts a stopped component and waits until it is ready.
    pub fn resume(&self, component: Component) -> Result<(), Error> {
        if self.pid(component).is_none() {
            let program = find_program(component.program())?;
            let log = File::create(self.log(component))?;
            let mut command = Command::new(&program);
            // etcd takes settings from the environment, and all three would take a proxy from it.
            command.env_clear().env("ETCD_UNSUPPORTED_ARCH", "arm64").current_dir(self.scratch.path());
            command.envs(self.options.environment.iter().cloned());
            command.args(self.flags(component)).stdout(log.try_clone()?).stderr(log);
            let process = self.scratch.spawn(&mut command).map_err(|source| Error::Spawn { program, source })?;
            self.processes.lock().insert(component, process);
        }
        // A thread of its own, because the blocking HTTP client refuses to run on one of an async runtime.
        thread::scope(|scope| scope.spawn(|| self.wait_until_ready(component)).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    pub fn restart(&self, component: Component) -> Result<(), Error> {
        self.stop(component);
        self.resume(component)
    }

    /// Paths are relative to the control plane's folder.
    fn flags(&self, component: Component) -> Vec<String> {
        let etcd = format!("http://127.0.0.1:{}", self.etcd_port);
        let peer = format!("http://127.0.0.1:{}", self.etcd_peer_port);
        let (mut flags, extra): (String, &[String]) = match component {
            Component::Etcd => (
                format!(
                    "--data-dir=etcd --unsafe-no-fsync --listen-client-urls={etcd} --advertise-client-urls={etcd}
                     --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"
                ),
                &[],
            ),
            Component::ApiServer => (
                format!(
                    "--etcd-servers={etcd} --secure-port={} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
                     --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/12
                     --cert-dir=. --tls-cert-file=server.crt --tls-private-key-file=server.key
                     --service-account-issuer=https://kubernetes.default.svc
                     --service-account-key-file=service-accounts.pub
                     --service-account-signing-key-file=service-accounts.key
                     --token-auth-file=tokens.csv --authorization-mode=RBAC
                     --enable-admission-plugins=OwnerReferencesPermissionEnforcement",
                    self.api_port
                ),
                &self.options.api_server_flags,
            ),
            Component::ControllerManager => (
                format!(
                    "--kubeconfig=manager.kubeconfig --secure-port=0 --leader-elect=false --root-ca-file=ca.crt
                     --kube-api-qps=500 --kube-api-burst=1000 --controllers={CONTROLLERS}"
                ),
                &self.options.controller_manager_flags,
            ),
        };
        if component == Component::ApiServer && self.options.audit != Audit::Off {
            flags += " --audit-policy-file=audit-policy.json --audit-log-path=audit.log --audit-log-maxsize=1000000";
        }
        flags.split_whitespace().map(String::from).chain(extra.iter().cloned()).collect()
    }

    fn wait_until_ready(&self, component: Component) -> Result<(), Error> {
        let client = self.client().map_err(|error| Error::Credentials(error.to_string()))?;
        let answers = |path: &str| {
            let request = client.get(format!("{}{path}", self.url())).bearer_auth(&self.administrator.token);
            request.send().is_ok_and(|response| response.status().is_success())
        };
        let started = Instant::now();
        loop {
            self.check()?;
            let ready = match component {
                Component::Etcd => TcpStream::connect((Ipv4Addr::LOCALHOST, self.etcd_port)).is_ok(),
                Component::ApiServer => answers("/readyz") && answers("/api/v1/namespaces/default"),
                // It serves nothing, but makes this account, without which no Pod is admitted.
                Component::ControllerManager => answers("/api/v1/namespaces/default/serviceaccounts/default"),
            };
            if ready {
                return Ok(());
            }
            if started.elapsed() > READY_WITHIN {
                let log = self.log_tail(component);
                return Err(Error::NotReady { program: component.program(), waited: READY_WITHIN, log });
            }
            thread::sleep(Duration::from_millis(100));
        }
    }

    /// Fails if a component has ended by itself.
    pub fn check(&self) -> Result<(), Error> {
        let mut processes = self.processes.lock();
        let ended =
            |component: &Component| processes.get_mut(component).is_some_and(|p| !matches!(p.try_wait(), Ok(None)));
        match Component::ALL.into_iter().find(ended) {
            Some(component) => Err(Error::Exited { program: component.program(), log: self.log_tail(component) }),
            None => Ok(()),
        }
    }

    fn client(&self) -> reqwest::Result<reqwest::blocking::Client> {
        // This fails only if the program has already chosen its provider.
        #[allow(deprecated, reason = "ring is the one TLS provider of this workspace")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let ca = reqwest::Certificate::from_pem(self.ca.as_bytes())?;
        reqwest::blocking::Client::builder().tls_certs_only([ca]).no_proxy().timeout(Duration::from_secs(10)).build()
    }

    fn log_tail(&self, component: Component) -> String {
        let log = fs::read(self.log(component)).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(15)..].join("\n")
    }
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        for component in Component::ALL.into_iter().rev() {
            self.stop(component);
        }
    }
}
