use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use futures_util::future::{join_all, try_join_all};
use parking_lot::Mutex;
use tokio::sync::watch;
use towline_message::DestinationKind;
use towline_transport::{Control, Failover, Pending, Uri, Window};

use super::consumer::Source;
use super::{Core, Handle, Local, OnDrop, Sender, Tap};
use crate::cluster::{self, Cluster, Reporter, Unplaced};
use crate::event::Observers;
use crate::options::Settings;
use crate::session::clock::{Clock, RuntimeClock};
use crate::session::{Refusal, Session};
use crate::task::{Outgoing, Shared, Task};
use crate::{Browser, Confirmation, Consumer, ConsumerOptions, Destination, Error, Event, Events, Frame};
use crate::{Message, Outcome, Producer, Result, TemporaryDestination, Transaction};

/// A cheap handle to a connection. Clones are the same connection.
///
/// When the last handle of any kind is dropped, the connection closes in the background, if the runtime lives that
/// long. Call [`close`](Self::close) to wait for it.
#[derive(Clone, Debug)]
pub struct Connection {
    pub(crate) handle: Handle,
    reach: Reach,
    /// For messages that have no producer of their own.
    sender: Arc<Mutex<Arc<Sender>>>,
}

/// Whether a connection uses one broker at a time, or a whole cluster.
#[derive(Clone, Debug)]
pub(crate) enum Reach {
    One(Control),
    All(Arc<Cluster>),
}

impl Connection {
    /// Gives a connection, and what its task needs.
    pub(crate) fn new(
        settings: Arc<Settings>,
        reconnects: bool,
        reach: Reach,
    ) -> (Self, Arc<Shared>, Pending<Outgoing, Result<()>>) {
        let (login, replays) = (settings.login(reconnects), settings.replays && reconnects);
        let seed = settings.seed.unwrap_or_else(|| fastrand::u64(..));
        let session = Session::new(login, replays, settings.max_transaction_bytes, seed);
        let (window, pending) = Window::new(settings.max_in_flight, settings.max_in_flight_bytes);
        let (session, observers) = (Mutex::new(session), Mutex::new(Observers::new()));
        let shared =
            Arc::new(Shared { session, observers, settings, end: OnceLock::new(), ending: watch::Sender::new(None) });
        let handle = Handle { core: Arc::new(Core { shared: shared.clone(), window }), timeout: None };
        (Self { sender: Arc::new(Mutex::new(Sender::anonymous(&handle))), reach, handle }, shared, pending)
    }

    /// Gives a connection that starts to dial.
    pub(crate) fn spawn(failover: Failover<Frame>, settings: Arc<Settings>, reporter: Option<Reporter>) -> Self {
        let (connection, shared, pending) = Self::new(settings, failover.reconnects(), Reach::One(failover.control()));
        tokio::spawn(Task::new(shared, failover, pending, reporter).run());
        connection
    }

    pub(crate) async fn established(self) -> Result<Self> {
        self.await_link(self.handle.deadline(self.handle.settings().connect_timeout)).await?;
        Ok(self)
    }

    /// The connection's own producer. One that a broker has refused is replaced, since the application cannot do that.
    pub(crate) fn own_sender(&self) -> Arc<Sender> {
        let mut sender = self.sender.lock();
        if sender.refusal().is_some() {
            *sender = Sender::anonymous(&self.handle);
        }
        sender.clone()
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
        let (sender, deadline) = (Sender::new(&self.handle, key, refusal), self.handle.call_deadline());
        match &self.reach {
            Reach::One(_) => self.handle.wait(answer, deadline, "the producer to open", Outcome::NotDone).await?,
            Reach::All(cluster) => cluster.try_producer(&self.handle, &destination).await?,
        }
        Ok(Producer { handle: self.handle.clone(), sender, destination: Destination(destination) })
    }

    /// Sends to any destination, such as a reply address, as [`Producer::send`] does to its own.
    pub async fn send(&self, destination: impl Into<Destination>, message: impl Into<Message>) -> Result<Confirmation> {
        self.own_sender().send(&self.handle, &destination.into().checked()?, message.into()).await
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
        let (handle, destination) = (self.handle.clone(), destination.into().checked()?);
        let source = match &self.reach {
            Reach::One(_) => Source::One(self.tap(destination, options).await?),
            Reach::All(cluster) => Source::All(cluster.consume(&handle, destination, options).await?),
        };
        Ok(Consumer { handle, source })
    }

    async fn tap(&self, destination: towline_message::Destination, options: ConsumerOptions) -> Result<Tap> {
        let (info, rules) = self.handle.settings().consumer(destination, options)?;
        // A consumer that comes too late is closed again, but a durable subscription would stay.
        let if_late = if info.subscription_name.is_some() { Outcome::Unknown } else { Outcome::NotDone };
        let (tap, answer) = Tap::open(&self.handle, info, rules)?;
        self.handle.wait(answer, self.handle.call_deadline(), "the consumer to open", if_late).await?;
        Ok(tap)
    }

    /// The connection to each broker, for a call that needs them all.
    async fn each(&self) -> Result<Vec<Self>> {
        match &self.reach {
            Reach::One(_) => Ok(vec![self.clone()]),
            Reach::All(cluster) => cluster.all(&self.handle).await,
        }
    }

    /// Starts to look through a queue, or through those of its messages that match a JMS selector.
    pub async fn browse(&self, queue: impl Into<Destination>, selector: Option<&str>) -> Result<Browser> {
        let options =
            ConsumerOptions { browser: true, ..ConsumerOptions::new().selector(selector.unwrap_or_default()) };
        let (queue, brokers) = (queue.into().checked()?, self.each().await?);
        let taps = try_join_all(brokers.iter().map(|broker| broker.tap(queue.clone(), options.clone()))).await?;
        Ok(Browser { handle: self.handle.clone(), taps })
    }

    /// Deletes a durable subscription of this client id, with its messages. Close its consumer first.
    pub async fn unsubscribe(&self, name: &str) -> Result<()> {
        if let Reach::All(cluster) = &self.reach {
            cluster.check_durable()?;
        }
        let outcomes = join_all(self.each().await?.iter().map(|broker| broker.unsubscribe_here(name))).await;
        let is_partly_done = outcomes.iter().any(|it| !it.as_ref().is_err_and(|it| it.outcome() == Outcome::NotDone));
        let outcome: Result<()> = outcomes.into_iter().collect();
        outcome.map_err(|error| if is_partly_done { error.with_outcome(Outcome::Unknown) } else { error })
    }

    async fn unsubscribe_here(&self, name: &str) -> Result<()> {
        let deadline = self.handle.call_deadline();
        self.await_link(deadline).await?;
        let answer = self.handle.session().unsubscribe(name.into())?;
        self.handle.wait(answer, deadline, "the subscription to be deleted", Outcome::Unknown).await
    }

    /// Begins a transaction. Any number may be open at once.
    pub fn transaction(&self) -> Transaction {
        let unplaced = match &self.reach {
            Reach::One(_) => None,
            Reach::All(cluster) => Some(Unplaced::new(cluster.clone())),
        };
        Transaction { local: Local::begin(&self.handle), unplaced }
    }

    /// Makes a temporary queue. A cluster refuses this.
    pub async fn temporary_queue(&self) -> Result<TemporaryDestination> {
        self.temporary(DestinationKind::TempQueue).await
    }

    /// Makes a temporary topic. A cluster refuses this.
    pub async fn temporary_topic(&self) -> Result<TemporaryDestination> {
        self.temporary(DestinationKind::TempTopic).await
    }

    async fn temporary(&self, kind: DestinationKind) -> Result<TemporaryDestination> {
        self.control("temporary destinations", "each would exist on one broker only; use `request`")?;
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
        let (deadline, destination) = (self.handle.call_deadline(), destination.into().checked()?);
        let mut message = message.into();
        let host = match &self.reach {
            Reach::One(_) => self.handle.clone(),
            Reach::All(cluster) => {
                let (broker, host) = cluster.host(&self.handle, message.group()).await?;
                message.broker = Some(broker);
                host
            }
        };
        let (address, correlation_id, answer) = host.session().expect_reply()?;
        let _forget = OnDrop(|| host.session().forget_reply(&correlation_id));
        let message = message.with_reply_to(Destination(address)).with_correlation_id(&correlation_id);
        let handle = self.handle.with_timeout(deadline.saturating_duration_since(RuntimeClock.now()));
        self.own_sender().send(&handle, &destination, message).await?.await?;
        host.wait(answer, deadline, "the reply", Outcome::Unknown).await
    }

    /// Sends `reply` to the reply address of `request`, with that one's correlation id or else its message id.
    ///
    /// On a cluster it goes to the broker that the request came from.
    pub async fn reply(&self, request: &Message, reply: impl Into<Message>) -> Result<Confirmation> {
        let no_address = || Error::new(crate::ErrorKind::InvalidDestination, "the request has no reply address");
        let address = request.reply_to().ok_or_else(no_address)?;
        let correlation_id = request.correlation_id().map_or_else(|| request.inner.id.to_string(), str::to_owned);
        self.send(address, Message { broker: request.source, ..reply.into() }.with_correlation_id(&correlation_id))
            .await
    }

    /// Whether a broker is connected now.
    pub fn is_connected(&self) -> bool {
        match &self.reach {
            Reach::One(_) => self.handle.session().is_connected(),
            Reach::All(cluster) => !cluster.connected().is_empty(),
        }
    }

    /// The brokers that are connected now: at most one, except on a cluster.
    pub fn brokers(&self) -> Vec<String> {
        match &self.reach {
            Reach::One(_) => self.handle.core.shared.observers.lock().connected().into_iter().collect(),
            Reach::All(cluster) => cluster.connected(),
        }
    }

    /// Waits until a broker is connected. If the deadline comes first, the error gives the last cause for each URI.
    pub async fn connected(&self) -> Result<()> {
        self.await_link(self.handle.call_deadline()).await
    }

    /// The changes of the link, starting with the latest so far.
    pub fn events(&self) -> Events {
        self.handle.core.shared.observers.lock().subscribe()
    }

    /// Adds a member to a `failover:` list. A cluster refuses this.
    ///
    /// To `rebalance` is to order the members afresh and move to the first, unless the link is there already.
    pub fn add_uri(&self, uri: &str, rebalance: bool) -> Result<()> {
        self.list()?.add([parse(uri)?], rebalance).map_err(Error::invalid_options)
    }

    /// Removes a member from a `failover:` list. A link to it stays, unless `rebalance` is set.
    pub fn remove_uri(&self, uri: &str, rebalance: bool) -> Result<()> {
        self.list()?.remove([parse(uri)?], rebalance);
        Ok(())
    }

    /// Tries again at once if there is no link. A link that is up stays, unless `rebalance` is set.
    ///
    /// A cluster tries each member that is down, and has nothing to rebalance.
    pub fn reconnect(&self, rebalance: bool) {
        match &self.reach {
            Reach::One(control) => control.reconnect(rebalance),
            Reach::All(cluster) => cluster.hurry(),
        }
    }

    fn list(&self) -> Result<&Control> {
        self.control("changing its members by hand", "they come from its URL or its registry")
    }

    /// Fails on a cluster, which does not offer `what`.
    fn control(&self, what: &str, why: &str) -> Result<&Control> {
        match &self.reach {
            Reach::One(control) => Ok(control),
            Reach::All(_) => Err(cluster::refusal(what, why)),
        }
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
        self.handle.begin_close(self.handle.deadline(self.handle.settings().close_timeout));
        self.closed().await
    }

    /// The outcome of a close that has begun.
    pub(crate) async fn closed(&self) -> Result<()> {
        let mut ending = self.handle.core.shared.ending.subscribe();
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
