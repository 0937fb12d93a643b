//! Gives messages their ids, and puts them in the send window.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use parking_lot::Mutex;
use towline_message::{self as inner, ProducerId};
use towline_transport::Room;

use super::{Confirmation, Handle, Lease};
use crate::options::Settings;
use crate::session::clock::{Clock, RuntimeClock, after, millis};
use crate::session::{Key, Refusal};
use crate::task::Outgoing;
use crate::{Error, Message, MessageId, Result, cluster};

/// A producer as its broker knows it.
#[derive(Debug)]
pub(crate) struct Sender {
    id: ProducerId,
    refusal: Refusal,
    last_sequence: AtomicI64,
    turnstile: Mutex<()>,
    _lease: Lease,
}

impl Sender {
    pub(super) fn new(handle: &Handle, key: Key, refusal: Refusal) -> Arc<Self> {
        let (id, _lease) = (handle.session().producer_id(key), handle.lease(key));
        Arc::new(Self { id, refusal, last_sequence: AtomicI64::new(0), turnstile: Mutex::new(()), _lease })
    }

    /// A producer that names a destination in each message.
    pub(super) fn anonymous(handle: &Handle) -> Arc<Self> {
        let refusal = Refusal::default();
        let key = handle.session().open_own_producer(refusal.clone());
        Self::new(handle, key, refusal)
    }

    pub(crate) fn next_id(&self) -> inner::MessageId {
        inner::MessageId {
            producer: self.id.clone(),
            sequence: self.last_sequence.fetch_add(1, Relaxed) + 1,
            text: None,
        }
    }

    pub(crate) fn id(&self) -> &ProducerId {
        &self.id
    }

    pub(crate) fn refusal(&self) -> Option<&Error> {
        self.refusal.get()
    }

    pub(super) async fn send(
        self: &Arc<Self>,
        handle: &Handle,
        destination: &inner::Destination,
        message: Message,
    ) -> Result<Confirmation> {
        let message = prepare(message, destination, handle.settings())?;
        self.in_order(async {
            let (outgoing, room, deadline) = self.number(handle, message)?;
            let id = MessageId(outgoing.message.id.clone());
            Ok(Confirmation::new(id, handle.core.window.submit(outgoing, room, deadline).await))
        })
        .await
    }

    pub(super) async fn send_with(
        self: &Arc<Self>,
        handle: &Handle,
        destination: &inner::Destination,
        message: Message,
        callback: impl FnOnce(Result<()>) + Send + 'static,
    ) -> Result<MessageId> {
        let message = prepare(message, destination, handle.settings())?;
        self.in_order(async {
            let (outgoing, room, deadline) = self.number(handle, message)?;
            let id = MessageId(outgoing.message.id.clone());
            let callback = |reply| callback(Confirmation::outcome(reply));
            handle.core.window.submit_with(outgoing, room, deadline, callback).await;
            Ok(id)
        })
        .await
    }

    /// A broker takes a message for a repeat if a higher number came first. So numbering a message and taking its place
    /// in the window's queue, which both happen in the first poll of `send`, are one step among tasks.
    async fn in_order<T>(&self, send: impl Future<Output = T>) -> T {
        let mut send = pin!(send);
        poll_fn(|cx| {
            let _turn = self.turnstile.lock();
            send.as_mut().poll(cx)
        })
        .await
    }

    fn number(self: &Arc<Self>, handle: &Handle, message: Message) -> Result<(Outgoing, Room, tokio::time::Instant)> {
        handle.core.shared.end.get().or(self.refusal()).cloned().map_or(Ok(()), Err)?;
        let (broker, message) = (message.broker, identify(message, || self.next_id()));
        let (room, since) = (Room::bytes(message.memory_bytes()), RuntimeClock.now());
        let deadline = after(since, handle.timeout.unwrap_or(handle.settings().send_timeout));
        Ok((Outgoing { broker, ..Outgoing::new(message, self.clone(), since) }, room, deadline.into()))
    }
}

/// Fills in what a send adds to a message, but for its id.
pub(super) fn prepare(mut message: Message, destination: &inner::Destination, settings: &Settings) -> Result<Message> {
    if settings.is_cluster && message.keeps_id {
        return Err(cluster::refusal("sending under a given id", "a broker could take the message for a repeat"));
    }
    if settings.compresses {
        message = message.compressed();
    }
    message.flaw.take().map_or(Ok(()), Err)?;
    let now = RuntimeClock.epoch_millis();
    let inner = Arc::make_mut(&mut message.inner);
    inner.destination = destination.clone();
    if !message.keeps_id {
        // It may have been received, and is a new message now.
        (inner.timestamp, inner.arrival, inner.original_destination, inner.user_id) = (0, 0, None, None);
        inner.broker_path.clear();
    }
    if inner.timestamp == 0 && settings.stamps_time {
        inner.timestamp = now;
    }
    if let Some(time) = message.time_to_live {
        inner.expiration = if time.is_zero() { 0 } else { now.saturating_add(millis(time)) };
    }
    Ok(message)
}

pub(super) fn identify(mut message: Message, new_id: impl FnOnce() -> inner::MessageId) -> Arc<inner::Message> {
    if !message.keeps_id {
        Arc::make_mut(&mut message.inner).id = new_id();
    }
    message.inner
}
