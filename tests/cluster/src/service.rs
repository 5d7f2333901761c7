//! A stand-in for the chart's Service, since the test control plane routes nothing.

use std::{
    io,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::server::RUNTIME;

/// The ports of a host's latest start.
#[derive(Clone, Copy, Default)]
pub(crate) struct Ports {
    pub health: u16,
    pub webhooks: u16,
}

type Backends = Arc<Mutex<Vec<Weak<Mutex<Ports>>>>>;

/// Passes each connection to the next host that is ready.
pub(crate) struct Service {
    port: u16,
    backends: Backends,
    _closed: DropGuard,
}

impl Service {
    pub fn start() -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let port = listener.local_addr().unwrap().port();
        let (backends, closed) = (Backends::default(), CancellationToken::new());
        let known = backends.clone();
        RUNTIME.spawn(closed.clone().run_until_cancelled_owned(async move {
            let listener = TcpListener::from_std(listener).unwrap();
            loop {
                if let Ok((stream, _)) = listener.accept().await {
                    tokio::spawn(forward(stream, known.clone()));
                }
            }
        }));
        Self { port, backends, _closed: closed.drop_guard() }
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    pub fn add(&self, ports: &Arc<Mutex<Ports>>) {
        self.backends.lock().push(Arc::downgrade(ports));
    }
}

async fn forward(mut client: TcpStream, backends: Backends) -> io::Result<()> {
    let in_turn: Vec<Ports> = {
        let mut backends = backends.lock();
        let first = backends.len().min(1);
        backends.rotate_left(first);
        backends.iter().filter_map(Weak::upgrade).map(|ports| *ports.lock()).collect()
    };
    for ports in in_turn {
        if is_ready(ports.health).await.unwrap_or(false) {
            let mut host = TcpStream::connect(("127.0.0.1", ports.webhooks)).await?;
            client.set_nodelay(true)?;
            host.set_nodelay(true)?;
            return copy_bidirectional(&mut client, &mut host).await.map(drop);
        }
    }
    Ok(())
}

async fn is_ready(port: u16) -> io::Result<bool> {
    let mut probe = TcpStream::connect(("127.0.0.1", port)).await?;
    probe.write_all(b"GET /readyz HTTP/1.1\r\nHost: probe\r\n\r\n").await?;
    let mut answer = String::new();
    probe.read_to_string(&mut answer).await?;
    Ok(answer.starts_with("HTTP/1.1 200"))
}
