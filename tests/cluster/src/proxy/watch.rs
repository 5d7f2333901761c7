//! Passing a watch on, one event at a time.

use std::{future::pending, io, sync::Arc};

use bytes::{Bytes, BytesMut};
use futures::{StreamExt, stream};
use http_body_util::{BodyExt, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::Frame;
use serde_json::json;
use tokio::{
    sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel},
    time::{Instant, sleep_until},
};

use super::{ApiRequest, Fault, State, status};

/// What can be done to a watch that is open.
#[derive(Clone, Copy, Debug)]
pub enum Interruption {
    /// Break its connection.
    Cut,
    /// End it with "410 Gone", which forces a new list.
    Expire,
    /// Send nothing more, not even its end, and leave the connection open.
    Silence,
}

pub(super) struct OpenWatch {
    pub request: ApiRequest,
    pub interrupt: UnboundedSender<Interruption>,
}

type Sender = UnboundedSender<io::Result<Bytes>>;

pub(super) fn body(
    state: Arc<State>,
    request: ApiRequest,
    upstream: reqwest::Response,
) -> UnsyncBoxBody<Bytes, io::Error> {
    let (interrupt, mut interruptions) = unbounded_channel();
    state.open_watches().push(OpenWatch { request: request.clone(), interrupt });
    let (client, mut sent) = unbounded_channel();
    tokio::spawn(async move {
        let (arrived, queue) = unbounded_channel();
        let forward = async { tokio::join!(read_events(upstream, arrived), pass_on(&state, &request, queue, &client)) };
        let interruption = tokio::select! {
            biased;
            Some(interruption) = interruptions.recv() => interruption,
            () = client.closed() => return,
            _ = forward => return,
        };
        match interruption {
            Interruption::Cut => drop(client.send(Err(io::ErrorKind::ConnectionReset.into()))),
            Interruption::Expire => {
                drop(client.send(Ok(format!("{}\n", json!({"type": "ERROR", "object": status(410)})).into())));
            }
            Interruption::Silence => client.closed().await,
        }
    });
    StreamBody::new(stream::poll_fn(move |context| sent.poll_recv(context)).map(|data| data.map(Frame::data)))
        .boxed_unsync()
}

/// Half of the bytes, and then nothing for good.
pub(super) fn stalled(bytes: &Bytes) -> UnsyncBoxBody<Bytes, io::Error> {
    let half = Frame::data(bytes.slice(..bytes.len() / 2));
    StreamBody::new(stream::iter([Ok(half)]).chain(stream::once(pending()))).boxed_unsync()
}

/// Notes when each event arrived, so that delays do not add up.
async fn read_events(mut upstream: reqwest::Response, arrived: UnboundedSender<(Instant, io::Result<Bytes>)>) {
    let mut buffer = BytesMut::new();
    while let Some(chunk) = upstream.chunk().await.transpose() {
        match chunk {
            Ok(chunk) => buffer.extend(chunk),
            Err(error) => return drop(arrived.send((Instant::now(), Err(io::Error::other(error))))),
        }
        while let Some(end) = buffer.iter().position(|byte| *byte == b'\n') {
            drop(arrived.send((Instant::now(), Ok(buffer.split_to(end + 1).freeze()))));
        }
    }
}

async fn pass_on(
    state: &State,
    request: &ApiRequest,
    mut queue: UnboundedReceiver<(Instant, io::Result<Bytes>)>,
    client: &Sender,
) {
    while let Some((arrived, event)) = queue.recv().await {
        if let Some(rule) = state.rule_for(request, true) {
            match rule.fault {
                Fault::DelayEvents(delay) => {
                    rule.released.run_until_cancelled(sleep_until(arrived + delay)).await;
                }
                _ => rule.released.cancelled().await,
            }
        }
        drop(client.send(event));
    }
}
