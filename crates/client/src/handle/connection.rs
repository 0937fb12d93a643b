use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::watch;
use towline_message::DestinationKind;
use towline_transport::{Control, Failover, Uri, Window};

use super::{Core, Handle, OnDrop, Sender};
use crate::event::Observers;
use crate::options::Settings;
use crate::session::{Refusal, Session};
use crate::task::{Shared, Task};
use crate::{Browser, Confirmation, Consumer, ConsumerOptions, Destination, Error, Event, Events, Frame};
use crate::{Message, Outcome, Producer, Result, TemporaryDestination, Transaction};

/// A cheap handle to a connection. Clones are the same connection.
///
/// When the last handle of any kind is dropped, the connection closes in the background, if the runtime lives that
/// long. Call [`close`](Self::close) to wait for it.
#[derive(Clone, Debug)]
pub struct Connection {
    handle: Handle,
    control: Control,
    /// For messages that have no producer of their own.
    sender: Arc<Sender>,
}

impl Connection {
    pub(crate) async fn start(failover: Failover<Frame>, settings: Arc<Settings>) -> Result<Self> {
        let (login, replays) = (settings.login(failover.reconnects()), settings.replays && failover.reconnects());
        let seed = settings.seed.unwrap_or_else(|| fastrand::u64(..));
        let mut session = Session::new(login, replays, settings.max_transaction_bytes, seed);
        let refusal = Refusal::default();
        let key = session.open_own_producer(refusal.clone());

        let (window, pending) = Window::new(settings.max_in_flight, settings.max_in_flight_bytes);
        let (session, observers) = (Mutex::new(session), Mutex::new(Observers::new()));
        let shared =
            Arc::new(Shared { session, observers, settings, end: OnceLock::new(), ending: watch::Sender::new(None) });
        let handle = Handle { core: Arc::new(Core { shared: shared.clone(), window }), timeout: None };
        let connection = Self { sender: Sender::new(&handle, key, refusal), control: failover.control(), handle };
        tokio::spawn(Task::new(shared, failover, pending).run());
        connection.await_link(connection.handle.deadline(connection.handle.settings().connect_timeout)).await?;
        Ok(connection)
    }

    /// The same connection, with another timeout for the calls on this handle and on the handles made from it.
    #[must_use]
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { handle: self.handle.with_timeout(timeout), ..self.clone() }
    }

    /// Opens a producer.
    pub async fn producer(&self, destination: impl Into<Destination>) -> Result<Producer> {
        let (destination, refusal) = (destination.into().checked()?, Refusal::default());
        let (key, answer) = self.handle.session().open_producer(destination.clone(), refusal.clone())?;
        let sender = Sender::new(&self.handle, key, refusal);
        self.handle.wait(answer, self.handle.call_deadline(), "the producer to open", Outcome::NotDone).await?;
        Ok(Producer { handle: self.handle.clone(), sender, destination: Destination(destination) })
    }

    /// Sends to any destination, such as a reply address, as [`Producer::send`] does to its own.
    pub async fn send(&self, destination: impl Into<Destination>, message: impl Into<Message>) -> Result<Confirmation> {
        self.sender.send(&self.handle, &destination.into().checked()?, message.into()).await
    }

    /// Opens a consumer that acknowledges automatically.
    pub async fn consumer(&self, destination: impl Into<Destination>) -> Result<Consumer> {
        self.consumer_with(destination, ConsumerOptions::new()).await
    }

    /// Opens a consumer.
    pub async fn consumer_with(
        &self,
        destination: impl Into<Destination>,
        options: ConsumerOptions,
    ) -> Result<Consumer> {
        let (info, rules) = self.handle.settings().consumer(destination.into().checked()?, options)?;
        // A consumer that comes too late is closed again, but a durable subscription would stay.
        let if_late = if info.subscription_name.is_some() { Outcome::Unknown } else { Outcome::NotDone };
        let (key, answer) = self.handle.session().open_consumer(info, rules)?;
        let consumer = Consumer { lease: self.handle.lease(key), handle: self.handle.clone() };
        self.handle.wait(answer, self.handle.call_deadline(), "the consumer to open", if_late).await?;
        Ok(consumer)
    }

    /// Starts to look through a queue, or through those of its messages that match a JMS selector.
    pub async fn browse(&self, queue: impl Into<Destination>, selector: Option<&str>) -> Result<Browser> {
        let options =
            ConsumerOptions { browser: true, ..ConsumerOptions::new().selector(selector.unwrap_or_default()) };
        self.consumer_with(queue, options).await.map(super::Browser)
    }

    /// Deletes a durable subscription of this client id, with its messages. Close its consumer first.
    pub async fn unsubscribe(&self, name: &str) -> Result<()> {
        let deadline = self.handle.call_deadline();
        self.await_link(deadline).await?;
        let answer = self.handle.session().unsubscribe(name.into())?;
        self.handle.wait(answer, deadline, "the subscription to be deleted", Outcome::Unknown).await
    }

    /// Begins a transaction. Any number may be open at once.
    pub fn transaction(&self) -> Transaction {
        Transaction { number: self.handle.session().begin(), handle: self.handle.clone() }
    }

    /// Makes a temporary queue.
    pub async fn temporary_queue(&self) -> Result<TemporaryDestination> {
        self.temporary(DestinationKind::TempQueue).await
    }

    /// Makes a temporary topic.
    pub async fn temporary_topic(&self) -> Result<TemporaryDestination> {
        self.temporary(DestinationKind::TempTopic).await
    }

    async fn temporary(&self, kind: DestinationKind) -> Result<TemporaryDestination> {
        let (key, destination, answer) = self.handle.session().open_temporary(kind)?;
        let (lease, handle) = (self.handle.lease(key), self.handle.clone());
        handle.wait(answer, handle.call_deadline(), "the destination to be made", Outcome::NotDone).await?;
        Ok(TemporaryDestination { lease, handle, destination: Destination(destination) })
    }

    /// Sends a message and waits for the reply. Any number of requests may be open at once.
    ///
    /// This sets the message's reply address and correlation id. The reply must go to that address with that
    /// correlation id, as [`reply`](Self::reply) sends it. A failover may lose a reply, and the call then times out.
    pub async fn request(&self, destination: impl Into<Destination>, message: impl Into<Message>) -> Result<Message> {
        let handle = self.handle.with_timeout(self.handle.timeout.unwrap_or(self.handle.settings().call_timeout));
        let (deadline, destination) = (handle.call_deadline(), destination.into().checked()?);
        let (address, correlation_id, answer) = handle.session().expect_reply()?;
        let _forget = OnDrop(|| handle.session().forget_reply(&correlation_id));
        let message = message.into().with_reply_to(Destination(address)).with_correlation_id(&correlation_id);
        self.sender.send(&handle, &destination, message).await?.await?;
        handle.wait(answer, deadline, "the reply", Outcome::Unknown).await
    }

    /// Sends `reply` to the reply address of `request`, with that one's correlation id or else its message id.
    pub async fn reply(&self, request: &Message, reply: impl Into<Message>) -> Result<Confirmation> {
        let no_address = || Error::new(crate::ErrorKind::InvalidDestination, "the request has no reply address");
        let address = request.reply_to().ok_or_else(no_address)?;
        let correlation_id = request.correlation_id().map_or_else(|| request.inner.id.to_string(), str::to_owned);
        self.send(address, reply.into().with_correlation_id(&correlation_id)).await
    }

    /// Whether a broker is connected now.
    pub fn is_connected(&self) -> bool {
        self.handle.session().is_connected()
    }

    /// Waits until a broker is connected. If the deadline comes first, the error gives the last cause for each URI.
    pub async fn connected(&self) -> Result<()> {
        self.await_link(self.handle.call_deadline()).await
    }

    /// The changes of the link, starting with the latest so far.
    pub fn events(&self) -> Events {
        self.handle.core.shared.observers.lock().subscribe()
    }

    /// Adds a member to a `failover:` list.
    ///
    /// To `rebalance` is to order the members afresh and move to the first, unless the link is there already.
    pub fn add_uri(&self, uri: &str, rebalance: bool) -> Result<()> {
        self.control.add([parse(uri)?], rebalance).map_err(Error::invalid_options)
    }

    /// Removes a member from a `failover:` list. A link to it stays, unless `rebalance` is set.
    pub fn remove_uri(&self, uri: &str, rebalance: bool) -> Result<()> {
        self.control.remove([parse(uri)?], rebalance);
        Ok(())
    }

    /// Tries again at once if there is no link. A link that is up stays, unless `rebalance` is set.
    pub fn reconnect(&self, rebalance: bool) {
        self.control.reconnect(rebalance);
    }

    /// Waits until every earlier send of the connection has ended. Only its own confirmation tells how each did.
    pub async fn flush(&self) -> Result<()> {
        self.handle.flush().await
    }

    /// Closes the connection for all its handles.
    ///
    /// Sends in the window and commits under way go on to their ends, across a failover if need be. The broker then
    /// deals with the acknowledgements, and takes back the rest. Whatever is unfinished at the deadline fails.
    pub async fn close(&self) -> Result<()> {
        let (Core { shared, window }, settings) = (&*self.handle.core, self.handle.settings());
        self.handle.session().close(self.handle.deadline(settings.close_timeout));
        window.close();
        let mut ending = shared.ending.subscribe();
        ending.wait_for(Option::is_some).await.ok().and_then(|ending| ending.clone()).unwrap_or(Ok(()))
    }

    async fn await_link(&self, deadline: Instant) -> Result<()> {
        let mut events = self.events();
        let waiting = async {
            while let Some(event) = events.next().await {
                if matches!(event, Event::Connected { .. } | Event::Resumed { .. }) {
                    return Ok(());
                }
            }
            self.handle.session().check_open()
        };
        let outcome = tokio::time::timeout_at(deadline.into(), waiting).await;
        outcome.unwrap_or_else(|_| Err(self.handle.session().timeout("a broker")))
    }
}

fn parse(uri: &str) -> Result<Uri> {
    uri.parse().map_err(Error::invalid_options)
}
