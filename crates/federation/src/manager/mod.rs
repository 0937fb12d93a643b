//! The federations that are deployed, and the channels that carry their links.

mod feed;
mod roll;

use std::future::poll_fn;
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};
use towline_broker::{Broker, Demand, Error, Identity};
use towline_transport::Registry;

use self::feed::Feed;
use self::roll::{Roll, STOP_LIMIT};
use crate::downstream::{self, Question};
use crate::names::ChannelKey;
use crate::orders::{Context, Orders};
use crate::{DownstreamGrant, Federation, Settings, Status, driver};

/// Changes of demand are taken together for this long, and for longer where there is much of it to look through.
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const PAUSE_PER_DESTINATION: Duration = Duration::from_micros(20);

/// Runs a broker's links. Clones share them, and dropping the last one ends them at once.
///
/// Every call may be repeated, and in any order. None but the two that stop waits for anything.
#[derive(Clone)]
pub struct Manager(Arc<Shared>);

struct Shared {
    context: Arc<Context>,
    state: Mutex<Inner>,
    /// Tells those who wait that a channel has ended.
    ends: watch::Sender<()>,
}

#[derive(Default)]
struct Inner {
    roll: Roll,
    grants: Vec<DownstreamGrant>,
    demand: Feed,
    tasks: JoinSet<()>,
    is_observing: bool,
}

impl Manager {
    /// A manager that is stopped and has no federation. All later calls need a tokio runtime.
    pub fn new(broker: Broker) -> Self {
        Self::simulated(broker, towline_client::internals::schemes(), fastrand::u64(..))
    }

    /// The same, but its links know only these schemes, and all their chance follows from `seed`.
    pub fn simulated(broker: Broker, schemes: Registry, seed: u64) -> Self {
        let context =
            Context { broker, schemes, random: Mutex::new(fastrand::Rng::with_seed(seed)), seen: Mutex::default() };
        Self(Arc::new(Shared { context: Arc::new(context), state: Mutex::default(), ends: watch::Sender::default() }))
    }

    /// Deploys these federations, undeploys all others, and replaces the grants. A link that is unchanged goes on.
    pub fn apply(&self, Settings { federations, downstream_grants }: Settings) {
        self.0.change(|inner| {
            inner.grants = downstream_grants;
            inner.roll.replace_all(federations);
        });
    }

    /// Adds a federation, or changes the one of that name. A new one starts at once if the manager is started.
    pub fn deploy(&self, federation: Federation) {
        self.0.change(|inner| inner.roll.deploy(federation));
    }

    /// Has a federation's links settle, release their subscriptions and end. Returns whether it was deployed.
    pub fn undeploy(&self, name: &str) -> bool {
        self.0.change(|inner| inner.roll.undeploy(name))
    }

    /// The settings of every federation.
    pub fn deployed(&self) -> Vec<Federation> {
        self.0.state.lock().roll.deployed()
    }

    /// Starts the manager and every federation.
    pub fn start(&self) {
        self.0.change(|inner| inner.roll.start_all(&self.0.context.broker));
    }

    /// Stops every federation, within a few seconds. Their subscriptions stay, and collect until the next start.
    pub async fn stop(&self) {
        self.0.change(|inner| inner.roll.stop_all(Instant::now()));
        self.0.await_ends(None).await;
    }

    /// Starts one federation, and returns whether it is deployed.
    pub fn start_federation(&self, name: &str) -> bool {
        self.0.change(|inner| inner.roll.start(name))
    }

    /// Stops one federation as [`stop`](Self::stop) does, and returns whether it is deployed.
    pub async fn stop_federation(&self, name: &str) -> bool {
        let is_deployed = self.0.change(|inner| inner.roll.stop(name));
        self.0.await_ends(Some(name)).await;
        is_deployed
    }

    /// How everything is doing.
    pub fn status(&self) -> Status {
        self.0.state.lock().roll.status(&self.0.context.broker)
    }

    /// Answers the question of another broker's downstream link, if its user has a grant.
    pub fn answer(&self, who: &Identity, question: &[u8]) -> impl Future<Output = Result<Bytes, Error>> + Send + use<> {
        let (mut inner, broker) = (self.0.state.lock(), self.0.context.broker.clone());
        let admitted = downstream::admit(&inner.grants, who, question);
        let admitted = admitted.map(|(question, granted)| (question, granted, self.0.subscribe(&mut inner)));
        async move {
            Ok(match admitted? {
                (Question::Demand { known }, granted, demand) => downstream::survey(demand, &granted, known).await,
                (Question::Appetite { site, queues }, granted, _) => {
                    downstream::appetites(&broker, &granted, &site, queues)
                }
            })
        }
    }
}

impl Shared {
    fn change<T>(self: &Arc<Self>, change: impl FnOnce(&mut Inner) -> T) -> T {
        let mut inner = self.state.lock();
        let outcome = change(&mut inner);
        self.reconcile(&mut inner);
        self.ends.send_replace(());
        outcome
    }

    /// Gives each channel its orders, and starts those that are missing.
    fn reconcile(self: &Arc<Self>, inner: &mut Inner) {
        while inner.tasks.try_join_next().is_some() {}
        self.context.seen.lock().set_needed(inner.roll.has_diamonds());
        if inner.roll.is_idle() {
            return;
        }
        let snapshot = self.subscribe(inner).borrow().clone();
        for (key, orders) in inner.roll.assign(&self.context.broker, &snapshot, Instant::now()) {
            inner.tasks.spawn(carry(Arc::downgrade(self), self.context.clone(), key, orders, inner.demand.subscribe()));
        }
    }

    /// Looking through the demand costs time, so it is done only while a link or a question needs it.
    fn subscribe(self: &Arc<Self>, inner: &mut Inner) -> watch::Receiver<Arc<Demand>> {
        if !inner.demand.has_readers() {
            inner.demand.publish(self.context.broker.demand());
        }
        if !std::mem::replace(&mut inner.is_observing, true) {
            inner.tasks.spawn(observe(Arc::downgrade(self), self.context.broker.clone()));
        }
        inner.demand.subscribe()
    }

    async fn await_ends(&self, federation: Option<&str>) {
        let mut ends = self.ends.subscribe();
        // A channel keeps its own deadline, unless it still waits for a store that is stuck.
        let deadline = Instant::now() + STOP_LIMIT + Duration::from_secs(1);
        while self.state.lock().roll.is_stopping(federation) && timeout_at(deadline, ends.changed()).await.is_ok() {}
    }
}

async fn observe(shared: Weak<Shared>, broker: Broker) {
    let mut version = 0;
    loop {
        version = poll_fn(|cx| broker.poll_demand(version, cx)).await;
        let Some(destinations) = shared.upgrade().map(|shared| {
            let mut inner = shared.state.lock();
            if !inner.demand.has_readers() {
                return 0;
            }
            let demand = broker.demand();
            let destinations = demand.queues.len() + demand.wants.len();
            if inner.demand.publish(demand) {
                shared.reconcile(&mut inner);
            }
            destinations
        }) else {
            return;
        };
        tokio::time::sleep(SHORTEST_PAUSE + PAUSE_PER_DESTINATION * destinations as u32).await;
    }
}

async fn carry(
    shared: Weak<Shared>,
    context: Arc<Context>,
    key: ChannelKey,
    mut orders: watch::Receiver<Orders>,
    demand: watch::Receiver<Arc<Demand>>,
) {
    driver::run(&context, &key, &mut orders, demand).await;
    if let Some(shared) = shared.upgrade() {
        shared.change(|inner| inner.roll.ended(&key, !orders.has_changed().unwrap_or(false)));
    }
}
