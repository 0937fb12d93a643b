//! A machine that runs a broker, and starts it again whenever it has ended.

use std::future::pending;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::Poll;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::task::AbortHandle;
use tokio::time::Instant;
use towline_broker::{Broker, Clock, Committer, Config, Users};
use towline_client::transport::Registry;
use towline_federation::{DownstreamGrant, Federation, Manager};
use towline_message::Destination;
use towline_server::{Admission, Answerer, Protocol, Server, Settings};
use towline_store::{Error, FaultyDisk, Journal, JournalOptions};

use crate::chance::{any_of, millis};
use crate::drive::{Drive, Sabotage};
use crate::network::{Crash, Interface, Network, SCHEME};
use crate::plan::Site;
use crate::trace::{self, Promise};
use crate::world::World;

/// More often than in earnest, so that a short run has its share of housekeeping.
const TICK: Duration = Duration::from_millis(100);
/// How long a write that nobody waits for stays unsynced.
const LINGER: Duration = Duration::from_millis(10);
const EPOCH_MILLIS: i64 = 1_800_000_000_000;
/// Each start sets the clock anew, so it may go back.
const MAX_SKEW_MILLIS: i64 = 1000;
/// What [`FaultyDisk`] says of the faults that it was told to have.
const PLANTED_ERRORS: [&str; 3] = ["machine has crashed", "a simulated write failure", "a simulated sync failure"];

pub(crate) struct Host {
    site: Site,
    network: Network,
    pub(crate) disk: FaultyDisk,
    sabotage: Option<Sabotage>,
    live_bytes: Arc<AtomicU64>,
    status: Mutex<Status>,
    /// Locked for as long as the committer works or waits for the disk.
    process: Mutex<Option<Process>>,
}

/// What a fault may change at any time.
struct Status {
    /// None while a process runs.
    starts_at: Option<Instant>,
    slow_until: Instant,
    /// How the process ends when its disk fails.
    doom: Crash,
    tasks: Option<AbortHandle>,
    stop: Option<oneshot::Sender<()>>,
}

struct Process {
    broker: Broker,
    committer: Committer,
    tasks: AbortHandle,
    next_tick: Instant,
    next_sync: Option<Instant>,
}

impl Host {
    pub(crate) fn new(site: &Site, network: &Network, sabotage: Option<Sabotage>) -> Self {
        let now = Instant::now();
        Self {
            site: site.clone(),
            network: network.clone(),
            disk: FaultyDisk::new(fastrand::u64(..)),
            sabotage,
            live_bytes: Arc::default(),
            status: Mutex::new(Status {
                starts_at: Some(now),
                slow_until: now,
                doom: Crash::Kill,
                tasks: None,
                stop: None,
            }),
            process: Mutex::default(),
        }
    }

    pub(crate) fn address(&self) -> Ipv4Addr {
        self.site.address
    }

    pub(crate) fn is_drained(&self) -> bool {
        self.status.lock().starts_at.is_none() && self.live_bytes.load(Relaxed) == 0
    }

    pub(crate) fn crash(&self, crash: Crash) {
        match crash {
            Crash::Kill => self.disk.kill(),
            Crash::PowerCut => self.disk.cut_power(),
        }
        self.end(crash);
    }

    /// Crashes in the middle of a later write, sync or change to the folder, which may be one of recovery.
    pub(crate) fn crash_after(&self, operations: u64, crash: Crash) {
        self.status.lock().doom = crash;
        match crash {
            Crash::Kill => self.disk.kill_after(operations),
            Crash::PowerCut => self.disk.cut_power_after(operations),
        }
    }

    /// What SIGTERM does.
    pub(crate) fn stop(&self) {
        self.status.lock().stop.take().map(|stop| stop.send(()));
    }

    pub(crate) fn slow_syncs(&self, until: Instant) {
        self.status.lock().slow_until = until;
    }

    /// Does what the process's own threads would do now. Returns when to call again, unless it waits for its disk.
    pub(crate) fn work(self: &Arc<Self>, world: &Arc<World>) -> Option<Instant> {
        let mut slot = self.process.try_lock()?;
        let (now, starts_at) = (Instant::now(), self.status.lock().starts_at);
        let outcome = match (starts_at, slot.take()) {
            (Some(later), _) if later > now => Ok(later),
            (None, Some(process)) if process.tasks.is_finished() => process.finish().map(|()| {
                self.end(Crash::Kill);
                now
            }),
            (None, Some(process)) => slot.insert(process).work(),
            (_, ended) => {
                drop(ended);
                self.start(world).map(|process| slot.insert(process).next_tick)
            }
        };
        Some(outcome.unwrap_or_else(|error| {
            self.fail(&error);
            now
        }))
    }

    fn start(self: &Arc<Self>, world: &Arc<World>) -> Result<Process, Error> {
        let Site { name, address, memory_limit_bytes, store_limit_bytes, .. } = self.site;
        trace::note("broker starts", name);
        self.status.lock().starts_at = None;
        let interface = self.network.start_process(address);
        let roomy = JournalOptions { segment_bytes: 64 << 10, checkpoint_bytes: 128 << 10, ..<_>::default() };
        let journal = Journal::open_on(self.disk.clone(), any_of([JournalOptions::TINY, JournalOptions::TINY, roomy]))?;
        let (host, world) = (Arc::downgrade(self), Arc::downgrade(world));
        let wait_for_disk = move || {
            if let (Some(host), Some(world)) = (host.upgrade(), world.upgrade()) {
                let is_slow = Instant::now() < host.status.lock().slow_until;
                world.pass(millis(if is_slow { 20..=500 } else { 0..=3 }));
            }
        };
        let store = Drive::new(journal, wait_for_disk, self.live_bytes.clone(), self.sabotage);

        let id = format!("ID:{name}-{:016x}", fastrand::u64(..)).into();
        let config = Config { name: name.into(), id, memory_limit_bytes, store_limit_bytes, ..Config::default() };
        let epoch = EPOCH_MILLIS + fastrand::i64(-MAX_SKEW_MILLIS..=MAX_SKEW_MILLIS);
        let clock = Clock::new(move || epoch + trace::elapsed().as_millis() as i64);
        let (broker, committer) = Broker::open(config, clock, Box::new(store))?;

        let (stop, stopped) = oneshot::channel();
        let tasks = tokio::spawn(serve(self.site.clone(), broker.clone(), interface, stopped)).abort_handle();
        let mut status = self.status.lock();
        (status.tasks, status.stop) = (Some(tasks.clone()), Some(stop));
        if status.starts_at.is_some() {
            tasks.abort();
        }
        Ok(Process { broker, committer, tasks, next_tick: Instant::now(), next_sync: None })
    }

    /// A broker may end because its disk has failed, and for no other cause.
    fn fail(&self, error: &Error) {
        let error = error.to_string();
        if !PLANTED_ERRORS.iter().any(|planted| error.contains(planted)) {
            trace::violate(Promise::Recovers, format_args!("{} ended by itself: {error}", self.site.name));
        }
        let status = self.status.lock();
        if let Status { starts_at: None, doom, .. } = *status {
            drop(status);
            trace::note("broker ends on a disk error", error);
            self.crash(doom);
        }
    }

    fn end(&self, crash: Crash) {
        self.network.end_process(self.site.address, crash);
        let mut status = self.status.lock();
        status.tasks.take().inspect(|tasks| tasks.abort());
        (status.starts_at, status.doom) = (Some(Instant::now() + millis(1..=any_of([20, 300]))), Crash::Kill);
    }
}

impl Process {
    /// One round of what `Committer::run` does.
    fn work(&mut self) -> Result<Instant, Error> {
        let mut is_busy = self.committer.turn()?;
        let now = Instant::now();
        if self.next_sync.take_if(|due| *due <= now).is_some() {
            self.committer.sync()?;
            return Ok(now);
        }
        if self.next_tick <= now {
            let has_housekeeping = self.committer.tick()?;
            (self.next_tick, is_busy) = (if has_housekeeping { now } else { now + TICK }, true);
        }
        if is_busy {
            self.next_sync.get_or_insert(now + LINGER);
        }
        Ok(if is_busy { now } else { self.next_sync.map_or(self.next_tick, |due| due.min(self.next_tick)) })
    }

    fn finish(mut self) -> Result<(), Error> {
        self.broker.stop();
        // With the last jobs done here, `run` only closes the store, and never looks at the real clock.
        while self.committer.turn()? {}
        self.committer.run()
    }
}

/// All of a process but its committer.
async fn serve(site: Site, broker: Broker, interface: Interface, stopped: oneshot::Receiver<()>) {
    let schemes = Registry::new().scheme(SCHEME, interface.clone().scheme());
    let manager = Manager::simulated(broker.clone(), schemes, fastrand::u64(..));
    let users = Users { everyone: true, ..Users::default() };
    manager.apply(towline_federation::Settings {
        federations: Vec::from_iter(
            (!site.links.is_empty()).then(|| Federation { name: "sites".into(), links: site.links }),
        ),
        downstream_grants: vec![DownstreamGrant {
            users,
            destinations: vec![Destination::queue(">"), Destination::topic(">")],
        }],
    });
    let asked = manager.clone();
    let links = Some(Answerer::new(move |who, question| asked.answer(who, question)));
    let settings = Settings { name: site.name.into(), announce: Vec::new(), rebalance: false, links };
    let (mut server, mut arrivals) = (Server::new(broker, settings, Admission::default()), interface.listen());
    server.listen_with(Protocol::OpenWire, (site.address, 61616).into(), move |cx| match arrivals.poll_recv(cx) {
        Poll::Ready(Some((socket, peer))) => Poll::Ready(Ok((tokio::io::split(socket), peer))),
        _ => Poll::Pending,
    });
    manager.start();
    if stopped.await.is_err() {
        pending().await
    }
    manager.stop().await;
    server.stop().await;
}
