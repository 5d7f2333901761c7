//! `windlass serve`: the operator.

use std::process::ExitCode;

use anyhow::bail;
use tokio_util::sync::CancellationToken;
use windlass_core::{
    object::Key, plugin::limits::parse_size, text::is_dns_label, webhook::configuration::service_name,
};
use windlass_engine::Host;
use windlass_operator::{Operator, lease_name};
use windlass_registry::Registries;
use windlass_runtime::{Election, init_logging};
use windlass_webhooks::CertificateSource;

use super::runtime::block_on;
use crate::{
    connect::Connection,
    hosting::{Health, HostOptions, stop_on_signal},
    remote::RegistryConfig,
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  windlass serve --namespace windlass-system --leader-elect
  windlass serve --namespace windlass-system --leader-elect --shard east --cache-dir /cache")]
pub struct Args {
    /// The namespace of the ControllerPlugins, their ServiceAccounts and pull Secrets, and the Lease
    #[arg(short, long, value_name = "NS", value_parser = name)]
    namespace: String,
    /// Act only while holding the Lease, so that there can be several replicas
    #[arg(long)]
    leader_elect: bool,
    /// Take the ControllerPlugins whose label windlass.dev/shard has this value [default: those without the label]
    #[arg(long, value_name = "NAME", value_parser = name)]
    shard: Option<String>,
    /// The most disk space for pulled plugins; running revisions are never evicted
    #[arg(long, value_name = "SIZE", default_value = "1Gi", value_parser = size)]
    cache_size: usize,
    /// A TLS Secret in the namespace for the webhooks, which someone else renews [default: the host makes its own]
    #[arg(long, value_name = "NAME")]
    webhook_cert_secret: Option<String>,
    #[command(flatten)]
    registry: RegistryConfig,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    host: HostOptions,
}

impl Args {
    fn certificate_source(&self) -> CertificateSource {
        match &self.webhook_cert_secret {
            Some(name) => CertificateSource::Given(Key::new(&self.namespace, name)),
            None => CertificateSource::Own(Key::new(&self.namespace, &service_name(self.shard.as_deref()))),
        }
    }
}

fn name(text: &str) -> Result<String, &'static str> {
    is_dns_label(text).then(|| text.into()).ok_or("give up to 63 lower-case letters, digits or inner hyphens")
}

fn size(text: &str) -> Result<usize, &'static str> {
    parse_size(text).ok_or("give a size such as 512Mi or 2Gi")
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let _logging = init_logging(&args.host.log)?;
    block_on(async {
        let stop = stop_on_signal()?;
        let sandbox = args.host.cache.sandbox()?;
        let registries = Registries::new(args.registry.read()?, args.host.cache.dir(), args.cache_size as u64)?;
        let config = args.connection.config().await?;
        let lease = lease_name(args.shard.as_deref());
        let for_lease = config.clone();
        let connect = move || windlass_cluster::kube_client(for_lease);
        let election = args.leader_elect.then(|| Election::start(connect, &args.namespace, &lease)).transpose()?;
        let mut may_release = true;
        let mut serving = None;
        let serve = async {
            let host = args.host.connect(config, election.as_ref().map(Election::deadline)).await?;
            host.set_namespace(&args.namespace);
            let webhooks = args.host.webhooks(&host, ":9443", args.certificate_source());
            let health = args.host.serve_endpoints(&host, &webhooks, (":8080", ":8081"))?;
            let (namespace, shard) = (args.namespace.clone(), args.shard.clone());
            let operator = Operator::new(
                host.clone(),
                webhooks.clone(),
                health.residents.clone(),
                sandbox,
                registries,
                namespace,
                shard,
            )
            .await?;
            serving = Some((webhooks.clone(), operator.serve_hooks()));
            let stopping = stop.clone();
            tokio::spawn(async move {
                stopping.cancelled().await;
                webhooks.start_draining();
            });
            match &election {
                Some(election) => {
                    let result = lead_when_elected(&host, &operator, election, &lease, &stop, &health).await;
                    // If a write may still land, the Lease is left to expire, so that the next leader starts after it.
                    may_release = !host.may_have_writes_in_flight();
                    result
                }
                None => {
                    health.mark_started();
                    operator.lead_unelected(&stop).await;
                    Ok(())
                }
            }
        };
        let result = serve.await;
        if may_release && let Some(election) = election {
            election.release().await;
        }
        if let Some((webhooks, _hooks)) = serving {
            webhooks.close(true).await;
        }
        result.map(|()| ExitCode::SUCCESS)
    })
}

async fn lead_when_elected(
    host: &Host,
    operator: &Operator,
    election: &Election,
    lease: &str,
    stop: &CancellationToken,
    health: &Health,
) -> anyhow::Result<()> {
    host.set_leader(lease, false);
    tokio::select! {
        () = election.won() => host.set_leader(lease, true),
        () = stop.cancelled() => return Ok(()),
        // A rolling update must not remove the leader before its successor can run every plugin.
        _ = operator.stand_by(|ready| health.set_ready(ready)) => {}
    }
    health.mark_started();
    tokio::select! {
        () = operator.lead(stop) => Ok(()),
        () = election.lost() => bail!("the Lease {lease} was lost, so this replica has stopped writing; a restart makes it a standby"),
    }
}
