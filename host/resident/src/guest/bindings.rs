//! The imports of `wit/resident/resident.wit`. None of them waits.

use std::sync::Arc;

use tokio::sync::watch;
use tracing::Instrument;
use wasmtime::{
    Engine, Result,
    component::{HasSelf, Linker, Resource, ResourceTable},
};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView, p2::bindings::filesystem};
use windlass_cluster::Interruption;
use windlass_core::{
    abi::guest::Json,
    object::{Key, Object, quick_hash, selector::Selector},
};

use self::generated::windlass::resident::{cache, io, work};
pub(super) use self::generated::{Resident as Exports, ResidentPre, windlass::resident::io::Waiting};
use super::{
    channel::{Channel, Outlet, short},
    charge::Ledger,
    collection::{Changes, Collection},
    instance::Answers,
    tree::Tree,
    wakeups::Wakeups,
};
use crate::{
    gateway::{Gateway, Request},
    launch::Problem,
};

mod generated {
    wasmtime::component::bindgen!({
        path: "../../wit/resident",
        world: "resident",
        imports: { default: trappable },
        exports: { default: async },
        with: {
            "windlass:resident/io.channel": crate::guest::channel::Channel,
            "windlass:resident/cache.changes": crate::guest::collection::Changes,
            "windlass:resident/cache.collection": super::Opened,
        },
    });
}

/// A constructor cannot fail, so each use of the collection says what is wrong with it.
pub struct Opened(Result<Arc<Collection>, String>);

/// What the store holds.
pub(super) struct Guest {
    pub wasi: WasiCtx,
    pub table: ResourceTable,
    pub tree: Tree,
    pub ledger: Ledger,
    pub wakeups: Arc<Wakeups>,
    pub gateway: Arc<Gateway>,
    pub orders: watch::Sender<Option<Outlet>>,
    pub answers: Arc<Answers>,
    /// The states that the last call returned.
    pub handed: Vec<(u64, Json)>,
}

pub(super) fn linker(engine: &Engine) -> Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    linker.allow_shadowing(true);
    filesystem::types::add_to_linker::<_, HasSelf<Guest>>(&mut linker, |guest| guest)?;
    filesystem::preopens::add_to_linker::<_, HasSelf<Guest>>(&mut linker, |guest| guest)?;
    Exports::add_to_linker::<_, HasSelf<Guest>>(&mut linker, |guest| guest)?;
    Ok(linker)
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl Guest {
    fn hand_out<T: Send + 'static>(&mut self, resource: T) -> Result<Resource<T>> {
        self.ledger.check()?;
        Ok(self.table.push(resource)?)
    }

    fn state_of(&mut self, object: Option<Object>) -> cache::State {
        let Some(object) = object else { return cache::State { stamp: 0, bytes: 0 } };
        let text = object.json().clone();
        let state = cache::State { stamp: quick_hash(&*text).max(1), bytes: text.len() as u32 };
        self.handed.push((state.stamp, text));
        state
    }

    fn changes(&mut self, changes: Result<Changes, String>) -> Result<Result<Resource<Changes>, String>> {
        match changes {
            Ok(changes) => self.hand_out(changes).map(Ok),
            Err(why) => Ok(Err(short(&why))),
        }
    }
}

impl io::Host for Guest {
    fn next_ready(&mut self) -> Result<u64> {
        Ok(self.wakeups.next())
    }

    fn request(
        &mut self,
        token: u64,
        pass: u64,
        method: String,
        path: String,
        headers: Vec<(String, String)>,
        body: Vec<u8>,
    ) -> Result<Resource<Channel>> {
        let (channel, outlet, _) = Channel::open(self.wakeups.bell(token), &self.ledger);
        let header_bytes: usize = headers.iter().map(|(name, value)| name.len() + value.len()).sum();
        let charge = self.ledger.charge(method.len() + path.len() + header_bytes + body.len());
        let request = Request { pass, method, path, headers, body: body.into(), charge };
        self.hand_out(channel.served_by(self.gateway.clone().serve(request, outlet).in_current_span()))
    }

    fn look_up(&mut self, token: u64, name: String) -> Result<Resource<Channel>> {
        let (channel, outlet, _) = Channel::open(self.wakeups.bell(token), &self.ledger);
        self.hand_out(channel.served_by(self.gateway.clone().look_up(short(&name), outlet)))
    }

    fn connect(&mut self, token: u64, pass: u64, host: String, port: u16, harmless: bool) -> Result<Resource<Channel>> {
        let (channel, outlet, sent) = Channel::open(self.wakeups.bell(token), &self.ledger);
        self.hand_out(channel.served_by(self.gateway.clone().connect(pass, short(&host), port, harmless, outlet, sent)))
    }
}

impl io::HostChannel for Guest {
    fn peek(&mut self, channel: Resource<Channel>) -> Result<Waiting> {
        Ok(self.table.get_mut(&channel)?.peek())
    }

    fn receive(&mut self, channel: Resource<Channel>) -> Result<Vec<u8>> {
        Ok(self.table.get_mut(&channel)?.receive())
    }

    fn send(&mut self, channel: Resource<Channel>, message: Vec<u8>) -> Result<bool> {
        self.ledger.check()?;
        Ok(self.table.get_mut(&channel)?.send(message))
    }

    fn drop(&mut self, channel: Resource<Channel>) -> Result<()> {
        self.table.delete(channel)?;
        Ok(())
    }
}

impl cache::Host for Guest {
    fn text(&mut self, stamp: u64) -> Result<Vec<u8>> {
        let (_, text) = self.handed.iter().find(|(handed, _)| *handed == stamp).ok_or_else(|| {
            wasmtime::Error::msg("it asked for the text of a state that the last call did not return")
        })?;
        Ok(text.as_bytes().to_vec())
    }
}

impl cache::HostCollection for Guest {
    fn new(&mut self, token: u64, selection: String) -> Result<Resource<Opened>> {
        let opened = self.gateway.collections.open(&self.gateway.launch, &selection, self.wakeups.bell(token));
        self.hand_out(Opened(opened.map_err(|why| short(&why))))
    }

    fn status(&mut self, collection: Resource<Opened>) -> Result<Result<bool, String>> {
        Ok(self.table.get(&collection)?.0.clone().and_then(|it| it.status()).map_err(|why| short(&why)))
    }

    fn get(
        &mut self,
        collection: Resource<Opened>,
        pass: u64,
        namespace: String,
        name: String,
    ) -> Result<Result<cache::State, String>> {
        let key = Key::new(&namespace, &name);
        let found = self.table.get(&collection)?.0.clone().and_then(|collection| {
            let found = collection.get(&key)?;
            if let Some(secret) = found.as_ref().filter(|_| collection.kind.is("", "Secret")) {
                self.gateway.secrets.note(secret.json());
            }
            let Some(stage) = self.gateway.stage() else { return Ok(found) };
            Ok(stage.get(pass, &collection.kind, &key, found, |text| collection.adopt(&key, text)))
        });
        self.handed.clear();
        Ok(found.map(|found| self.state_of(found)).map_err(|why| short(&why)))
    }

    fn list(
        &mut self,
        collection: Resource<Opened>,
        pass: u64,
        namespace: String,
        labels: String,
    ) -> Result<Result<Resource<Changes>, String>> {
        let namespace = Some(namespace.as_str()).filter(|namespace| !namespace.is_empty());
        // The plugin applies the selector again, and knows operators that the host does not.
        let labels: Selector = labels.parse().unwrap_or_default();
        let changes = self.table.get(&collection)?.0.clone().and_then(|collection| {
            let mut held = collection.list(namespace, &labels)?;
            let adopt = |key: &Key, text: &str| collection.adopt(key, text);
            let stage = self.gateway.stage();
            let pretended = stage.map(|it| it.list(pass, &collection.kind, namespace, &labels, &mut held, adopt));
            Ok(Changes::of_list(held, pretended.unwrap_or_default(), labels, &self.ledger))
        });
        self.changes(changes)
    }

    fn follow(&mut self, collection: Resource<Opened>, token: u64) -> Result<Result<Resource<Changes>, String>> {
        let (bell, handover) = (self.wakeups.bell(token), self.gateway.handover.lock().clone());
        let changes = self.table.get(&collection)?.0.clone().and_then(|it| it.follow(bell, &handover, &self.ledger));
        self.changes(changes)
    }

    fn drop(&mut self, collection: Resource<Opened>) -> Result<()> {
        self.table.delete(collection)?;
        Ok(())
    }
}

impl cache::HostChanges for Guest {
    fn next(&mut self, changes: Resource<Changes>) -> Result<Option<cache::Change>> {
        let next = self.table.get_mut(&changes)?.next().map_err(|why| match why {
            Interruption::Restore => Problem::new("ClusterRestored", "the cluster has gone back to an older revision"),
            Interruption::Overflow => {
                let message =
                    "an event handler has fallen too far behind; look for one that blocks, or raise the limit `memory`";
                Problem::new("EventsOverflowed", message)
            }
        })?;
        self.handed.clear();
        Ok(next.map(|(old, new)| cache::Change { old: self.state_of(old), new: self.state_of(new) }))
    }

    fn initial(&mut self, changes: Resource<Changes>) -> Result<u32> {
        Ok(self.table.get(&changes)?.initial() as u32)
    }

    fn drop(&mut self, changes: Resource<Changes>) -> Result<()> {
        self.table.delete(changes)?;
        Ok(())
    }
}

impl work::Host for Guest {
    fn orders(&mut self, token: u64) -> Result<Resource<Channel>> {
        let (channel, outlet, _) = Channel::open(self.wakeups.bell(token), &self.ledger);
        self.orders.send_replace(Some(outlet));
        self.hand_out(channel)
    }

    fn answer(&mut self, id: u64, status: u16, body: Vec<u8>) -> Result<()> {
        self.answers.give(id, status, body.into());
        Ok(())
    }

    fn begin_pass(&mut self, controller: String, key: String) -> Result<u64> {
        self.ledger.check()?;
        Ok(self.gateway.stage().map_or(0, |stage| stage.begin(&short(&controller), &short(&key))))
    }

    fn end_pass(&mut self, pass: u64, outcome: String) -> Result<bool> {
        Ok(self.gateway.stage().is_some_and(|stage| stage.end(pass, &outcome)))
    }
}
