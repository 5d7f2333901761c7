//! A program's TCP connections, within the allow-list.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use url::Host;
use windlass_core::plugin::{
    limits::KIB,
    origin::{AllowList, TCP},
};

use super::Gateway;
use crate::guest::{Outlet, Sent};

/// Open at once. Each takes one of the host's file descriptors.
pub(super) const CONNECTIONS: usize = 256;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const LINGER: Duration = Duration::from_secs(30);

async fn dial(allow: &AllowList, host: &str, port: u16) -> Result<TcpStream, String> {
    let bracketed = if host.contains(':') { format!("[{host}]") } else { host.to_owned() };
    let parsed = Host::parse(&bracketed).map_err(|error| format!("{host:?} is not the name of a host: {error}"))?;
    let subject = format!("{parsed}:{port}");
    if !allow.allows_tcp(&parsed, port) {
        return Err(format!(
            "{subject} is not permitted: add tcp://{subject} or its URL's origin to the ControllerPlugin's http.allow, or pass --allow-http"
        ));
    }
    let failed = |error: std::io::Error| format!("{subject}: {error}");
    let name = parsed.to_string();
    let resolved = tokio::net::lookup_host(&subject).await.map_err(failed)?;
    // What is checked is what is dialled, so that a name cannot lead to a local address.
    let allowed: Vec<SocketAddr> = resolved.filter(|it| allow.may_dial(TCP, &name, port, it.ip())).collect();
    if allowed.is_empty() {
        return Err(format!(
            "{subject} is not permitted: the name resolves to a loopback or link-local address, which http.allow must list literally"
        ));
    }
    let stream = TcpStream::connect(&allowed[..]).await.map_err(failed)?;
    stream.set_nodelay(true).map_err(failed)?;
    Ok(stream)
}

async fn carry(mut stream: TcpStream, outlet: Outlet, mut sent: Sent) {
    let (mut reader, mut writer) = stream.split();
    let has_sent_all = CancellationToken::new();
    let sent_all = has_sent_all.clone().drop_guard();
    let bell = outlet.bell();
    let receiving = async move {
        let mut buffer = vec![0; 16 * KIB];
        loop {
            // The program's `Close` arrives as the end of its sending, and a peer that hangs never closes its side.
            let lingered = async {
                has_sent_all.cancelled().await;
                sleep(LINGER).await
            };
            let read = tokio::select! {
                read = reader.read(&mut buffer) => read,
                () = lingered => Err(std::io::ErrorKind::TimedOut.into()),
            };
            match read {
                Ok(0) => return,
                Ok(read) => _ = outlet.put([Bytes::copy_from_slice(&buffer[..read])]).await,
                Err(error) => return outlet.fail(error).await,
            }
        }
    };
    let sending = async move {
        while let Some((bytes, _charge)) = sent.recv().await.filter(|(bytes, _)| !bytes.is_empty()) {
            bell.ring();
            if writer.write_all(&bytes).await.is_err() {
                break;
            }
        }
        drop((sent, sent_all));
        bell.ring();
        _ = writer.shutdown().await;
    };
    tokio::join!(receiving, sending);
}

async fn addresses(allow: &AllowList, name: &str) -> Result<Vec<IpAddr>, String> {
    let parsed = Host::parse(name).ok().filter(|parsed| allow.allows_lookup(parsed));
    let parsed =
        parsed.ok_or_else(|| format!("{name:?} is not permitted: add it to the ControllerPlugin's http.allow"))?;
    let resolved = tokio::net::lookup_host((parsed.to_string(), 0)).await.map_err(|error| error.to_string())?;
    Ok(resolved.map(|address| address.ip()).collect())
}

impl Gateway {
    pub async fn look_up(self: Arc<Self>, name: String, outlet: Outlet) {
        // Each takes a thread.
        let _turn = self.reads.acquire().await;
        match addresses(&self.launch.policy.allow, &name).await {
            Ok(addresses) => _ = outlet.put([serde_json::json!(addresses).to_string().into()]).await,
            Err(why) => outlet.fail(format!("Windlass: {why}")).await,
        }
    }

    pub async fn connect(
        self: Arc<Self>,
        pass: u64,
        host: String,
        port: u16,
        harmless: bool,
        outlet: Outlet,
        sent: Sent,
    ) {
        let subject = format!("a connection to {host}:{port}");
        let stage = self.stage().filter(|_| !harmless);
        if let Some(stage) = stage.filter(|stage| stage.has_begun()) {
            stage.withhold(pass, subject);
            return outlet.fail("Windlass: a preview opens no connection that may have side effects").await;
        }
        let Ok(_permit) = self.connections.try_acquire() else {
            return outlet.fail(format!("Windlass: a plugin may have only {CONNECTIONS} connections open")).await;
        };
        let stream = match timeout(CONNECT_TIMEOUT, dial(&self.launch.policy.allow, &host, port)).await {
            Ok(Ok(stream)) => stream,
            Ok(Err(why)) => return outlet.fail(format!("Windlass: {why}")).await,
            Err(_) => return outlet.fail(format!("Windlass: no answer within {CONNECT_TIMEOUT:?}")).await,
        };
        outlet.put([Bytes::new()]).await;
        match stage {
            // `main` may need a database, as on any replica. A rehearsed pass must not find the connection in a pool.
            Some(stage) => _ = stage.begun.run_until_cancelled(carry(stream, outlet, sent)).await,
            None => carry(stream, outlet, sent).await,
        }
    }
}
