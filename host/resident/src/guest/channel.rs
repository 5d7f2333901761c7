//! A stream of messages to an instance, and for a connection also from it.

use bytes::Bytes;
use tokio::sync::mpsc::{self, error::TryRecvError};
use tokio_util::task::AbortOnDropHandle;
use windlass_core::{plugin::limits::KIB, text::cut};

use super::{
    bindings::Waiting,
    charge::{Charge, Ledger},
    wakeups::Bell,
};

/// Few, so that a slow reader holds up the sender.
const MESSAGES: usize = 4;
/// About what the host spends on a task with its connection.
const OVERHEAD: usize = 32 * KIB;

type Message = Result<(Bytes, Charge), String>;

/// The instance's end.
pub struct Channel {
    incoming: mpsc::Receiver<Message>,
    peeked: Option<Message>,
    outgoing: mpsc::Sender<(Bytes, Charge)>,
    ledger: Ledger,
    _task: Option<AbortOnDropHandle<()>>,
    _charge: Charge,
}

/// The host's end. The stream ends when its last clone is dropped.
#[derive(Clone)]
pub(crate) struct Outlet {
    sender: mpsc::Sender<Message>,
    ledger: Ledger,
    /// After `sender`, so that it rings once the end can be seen.
    bell: RingOnDrop,
}

#[derive(Clone)]
struct RingOnDrop(Bell);

impl Drop for RingOnDrop {
    fn drop(&mut self) {
        self.0.ring();
    }
}

pub(crate) type Sent = mpsc::Receiver<(Bytes, Charge)>;

/// An import may return only so much without saying so first.
pub(super) fn short(text: &str) -> String {
    cut(text, 2 * KIB)
}

impl Channel {
    pub(super) fn open(bell: Bell, ledger: &Ledger) -> (Self, Outlet, Sent) {
        let (sender, incoming) = mpsc::channel(MESSAGES);
        let (outgoing, sent) = mpsc::channel(MESSAGES);
        let _charge = ledger.charge(OVERHEAD);
        let channel = Self { incoming, peeked: None, outgoing, ledger: ledger.clone(), _task: None, _charge };
        (channel, Outlet { sender, ledger: ledger.clone(), bell: RingOnDrop(bell) }, sent)
    }

    /// The task ends with the channel.
    pub(super) fn served_by(self, task: impl Future<Output = ()> + Send + 'static) -> Self {
        Self { _task: Some(AbortOnDropHandle::new(tokio::spawn(task))), ..self }
    }

    pub(super) fn peek(&mut self) -> Waiting {
        let message = match &self.peeked {
            Some(message) => message,
            None => match self.incoming.try_recv() {
                Ok(message) => self.peeked.insert(message),
                Err(TryRecvError::Empty) => return Waiting::Nothing,
                Err(TryRecvError::Disconnected) => return Waiting::Ended,
            },
        };
        match message {
            Ok((bytes, _)) => Waiting::Message(bytes.len() as u32),
            Err(why) => Waiting::Failed(short(why)),
        }
    }

    pub(super) fn receive(&mut self) -> Vec<u8> {
        self.peeked.take_if(|message| message.is_ok()).and_then(Result::ok).map(|it| it.0.into()).unwrap_or_default()
    }

    /// What is sent after the other end has closed is lost, as on a socket.
    pub(super) fn send(&mut self, message: Vec<u8>) -> bool {
        let charge = self.ledger.charge(message.len());
        !matches!(self.outgoing.try_send((message.into(), charge)), Err(mpsc::error::TrySendError::Full(_)))
    }
}

impl Outlet {
    /// No other message comes between these. False once the instance has dropped the channel.
    pub async fn put<const N: usize>(&self, messages: [Bytes; N]) -> bool {
        let Ok(permits) = self.sender.reserve_many(N).await else { return false };
        // Permits keep places, not their order.
        static IN_ORDER: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
        let in_order = (N > 1).then(|| IN_ORDER.lock());
        for (permit, message) in permits.zip(messages) {
            let charge = self.ledger.charge(message.len());
            permit.send(Ok((message, charge)));
        }
        drop(in_order);
        self.ring();
        true
    }

    pub async fn fail(&self, why: impl ToString) {
        _ = self.sender.send(Err(why.to_string())).await;
        self.ring();
    }

    pub fn bell(&self) -> Bell {
        self.bell.0.clone()
    }

    fn ring(&self) {
        self.bell.0.ring();
    }
}
