//! A pass's effects: its writes, which go into the caches ahead of the watch, and its calls to services.

use std::sync::{Arc, atomic::Ordering};

use async_trait::async_trait;
use serde_json::Value;
use windlass_core::{
    abi::guest::{HttpRequest, HttpResponse, LogLine},
    children::op::Op,
    journal::not_sent,
    object::{
        Key, Kind,
        owner::Owner,
        quick_hash,
        write::{ApiError, Write},
    },
    status::event,
};

use super::LiveClient;
use crate::{
    client::{Answer, Outbound, Reader, Writer, Written},
    controller::fence::while_leading,
    plugin_log,
};

impl LiveClient {
    async fn write(&self, kind: &Kind, key: &Key, write: &Write, creates: bool) -> Written {
        let terminating = &self.informers.terminating;
        terminating.check(key, creates)?;
        let sending = self.wind_down.begin_write()?;
        self.trace.lock().writes_sent += 1;
        let written = self.api.write(kind, key, write, false).await.inspect_err(|error| terminating.note(key, error));
        drop(sending);
        self.informers.denied.fetch_or(written.as_ref().is_err_and(|error| error.is(403)), Ordering::Relaxed);
        let written = match written {
            Ok(written) => written.map(Arc::new),
            Err(error) => {
                return Err(ApiError {
                    code: error.code,
                    ..self.informers.host.schemas.qualify(kind, error.into()).await.into()
                });
            }
        };
        let caches = &self.informers.host.caches;
        match (&written, write) {
            (Some(object), _) => {
                caches.observe(kind, object);
                self.trace.lock().own_writes.push((object.uid_hash, object.version));
                if kind.holds_data() && self.informers.for_reads(kind, key.namespace()).is_ok() {
                    caches.keep_body(object);
                }
            }
            (None, Write::Delete { uid, .. } | Write::Evict { uid }) => {
                self.trace.lock().own_writes.push((quick_hash(uid), 0));
                caches.forget(kind, key, quick_hash(uid));
            }
            (None, _) => {}
        }
        tracing::debug!(kind = kind.kind, object = %key, write = write.name(), "wrote");
        Ok(written)
    }
}

#[async_trait]
impl Outbound for LiveClient {
    async fn http(&self, request: HttpRequest) -> Answer<HttpResponse> {
        // The service may be a child's, whose status is then all that tells that its answers have changed.
        self.follow_children();
        let has_side_effects = request.has_side_effects();
        let answer = self.informers.http.send(request, Some(&self.share));
        if !has_side_effects {
            return answer.await;
        }
        self.wind_down.reach_outside().map_err(|error| not_sent(error.into()))?;
        while_leading(|| self.api.time_to_write(), answer).await
    }
}

#[async_trait]
impl Writer for LiveClient {
    async fn execute(&self, owner: &Owner, kind: &Kind, key: &Key, op: Op) -> Written {
        if let Op::Journal { .. } = op {
            self.wind_down.reach_outside()?;
        }
        let creates = matches!(op, Op::Create { .. } | Op::Post { .. });
        self.write(kind, key, &op.into_write(owner), creates).await
    }

    async fn record(&self, owner: &Owner, key: &Key, body: Value) -> Result<(), ApiError> {
        self.write(&event::kind(), key, &Write::Post { body, manager: owner.manager() }, true).await.map(drop)
    }

    async fn is_recorded(&self, key: &Key) -> Answer<bool> {
        Ok(self.api.get(&event::kind(), key).await?.is_some())
    }

    fn log(&self, line: LogLine) {
        plugin_log::write(line);
    }
}
