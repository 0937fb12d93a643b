//! Scripted members, and requests to send them.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::future::pending;
use std::io;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::sleep;
use towline_cluster::{Attempt, Cluster, ClusterBuilder, Directory, Error, Failure, Member, Request, Settings};
use tracing::subscriber::DefaultGuard;

pub(crate) const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

#[derive(Clone, Default)]
pub(crate) struct Ask {
    pub(crate) method: &'static str,
    pub(crate) arguments: Vec<String>,
    pub(crate) attachment: Option<(&'static str, &'static str)>,
    pub(crate) tag: Option<&'static str>,
    pub(crate) force_tag: bool,
    pub(crate) settings: Option<Settings>,
}

pub(crate) fn ask(method: &'static str) -> Ask {
    Ask { method, ..Ask::default() }
}

pub(crate) fn keyed(key: impl ToString) -> Ask {
    Ask { arguments: vec![key.to_string()], ..ask("get") }
}

impl Request for Ask {
    fn method(&self) -> &str {
        self.method
    }

    fn argument(&self, index: usize) -> Option<Cow<'_, str>> {
        self.arguments.get(index).map(Cow::from)
    }

    fn attachment(&self, key: &str) -> Option<&str> {
        self.attachment.filter(|(name, _)| *name == key).map(|(_, value)| value)
    }

    fn tag(&self) -> Option<&str> {
        self.tag
    }

    fn force_tag(&self) -> bool {
        self.force_tag
    }

    fn settings(&self) -> Option<&Settings> {
        self.settings.as_ref()
    }
}

/// What a member does with each attempt. Times are in milliseconds.
#[derive(Clone, Copy)]
pub(crate) enum Does {
    Answer(u64),
    Fail(u64, fn() -> Failure),
    /// Does that to this percentage of the attempts, and answers the rest.
    Sometimes(u8, &'static Does),
    Stall,
    NeverReady,
    Dead,
}

pub(crate) const OK: Does = Does::Answer(1);
pub(crate) const BUSY: Does = Does::Fail(1, || Failure::not_run("thread pool full"));
pub(crate) const LOST: Does = Does::Fail(1, || Failure::lost("connection reset"));
pub(crate) const THROW: Does = Does::Fail(1, || Failure::business(io::Error::other("no such order")));

/// A member that answers with its name.
#[derive(Clone)]
pub(crate) struct Peer(pub(crate) Arc<PeerState>);

pub(crate) struct PeerState {
    name: String,
    does: Mutex<Does>,
    /// The number of each attempt, and the time left that it was told.
    seen: Mutex<Vec<(u32, Duration)>>,
    killed: Notify,
    frozen: Notify,
}

impl Peer {
    pub(crate) fn new(name: impl ToString, does: Does) -> Self {
        let (name, does) = (name.to_string(), Mutex::new(does));
        Self(Arc::new(PeerState { name, does, seen: Mutex::default(), killed: Notify::new(), frozen: Notify::new() }))
    }

    pub(crate) fn member(&self) -> towline_cluster::MemberBuilder<Self> {
        Member::builder(&self.0.name, self.clone())
    }

    pub(crate) fn does(&self, does: Does) {
        *self.0.does.lock() = does;
    }

    pub(crate) fn kill(&self) {
        self.does(Does::Dead);
        self.0.killed.notify_waiters();
    }

    /// Stalls the attempts in flight too.
    pub(crate) fn freeze(&self) {
        self.does(Does::Stall);
        self.0.frozen.notify_waiters();
    }

    pub(crate) fn time_given(&self) -> Vec<Duration> {
        self.0.seen.lock().iter().map(|&(_, time)| time).collect()
    }

    pub(crate) fn numbers_given(&self) -> Vec<u32> {
        self.0.seen.lock().iter().map(|&(number, _)| number).collect()
    }
}

impl tower::Service<Attempt<Ask>> for Peer {
    type Response = String;
    type Error = Failure;
    type Future = BoxFuture<'static, Result<String, Failure>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Failure>> {
        match *self.0.does.lock() {
            Does::NeverReady => Poll::Pending,
            Does::Dead => Poll::Ready(Err(Failure::not_sent("connection refused"))),
            _ => Poll::Ready(Ok(())),
        }
    }

    fn call(&mut self, attempt: Attempt<Ask>) -> Self::Future {
        let state = Arc::clone(&self.0);
        let does = match *state.does.lock() {
            Does::Sometimes(percent, does) if fastrand::u8(..100) < percent => *does,
            Does::Sometimes(..) => OK,
            does => does,
        };
        state.seen.lock().push((attempt.number(), attempt.remaining()));
        Box::pin(async move {
            let (delay, result) = match does {
                Does::Answer(delay) => (delay, Ok(state.name.clone())),
                Does::Fail(delay, failure) => (delay, Err(failure())),
                _ => pending().await,
            };
            tokio::select! {
                biased;
                () = state.killed.notified() => Err(Failure::lost("connection reset")),
                () = state.frozen.notified() => pending().await,
                () = sleep(ms(delay)) => result,
            }
        })
    }
}

/// A cluster of members named `a`, `b`, and so on.
pub(crate) struct Rig {
    pub(crate) cluster: Cluster<Peer>,
    pub(crate) peers: Vec<Peer>,
}

impl Rig {
    pub(crate) fn new(settings: Settings, scripts: &[Does]) -> Self {
        Self::with(scripts, |builder| builder.settings(settings))
    }

    pub(crate) fn with(scripts: &[Does], configure: impl FnOnce(ClusterBuilder<Peer>) -> ClusterBuilder<Peer>) -> Self {
        fastrand::seed(7);
        let peers: Vec<_> = ('a'..).zip(scripts).map(|(name, &does)| Peer::new(name, does)).collect();
        let directory = Directory::live("zookeeper://registry:2181");
        directory.set(peers.iter().map(|peer| peer.member().build()));
        Self { cluster: configure(Cluster::builder("Orders", directory)).build(), peers }
    }

    pub(crate) async fn call(&self) -> Result<Option<String>, Error> {
        self.cluster.call(ask("get")).await
    }

    pub(crate) async fn answer(&self) -> String {
        self.call().await.unwrap().unwrap()
    }

    /// The attempts that reached each member.
    pub(crate) fn seen(&self) -> Vec<usize> {
        self.peers.iter().map(|peer| peer.0.seen.lock().len()).collect()
    }

    pub(crate) fn total_seen(&self) -> usize {
        self.seen().iter().sum()
    }

    pub(crate) fn ejected(&self) -> String {
        self.cluster.member_counters().into_iter().filter(|it| it.ejected).map(|it| it.address).collect()
    }

    pub(crate) fn in_flight(&self) -> u64 {
        self.cluster.member_counters().iter().map(|member| member.in_flight).sum()
    }

    pub(crate) fn set_available(&self, index: usize, available: bool) {
        self.cluster.directory().members().unwrap()[index].status().set_available(available);
    }

    /// Begins calls at a steady rate, however the earlier ones fare. Returns how many failed, and the longest time.
    pub(crate) async fn load(&self, per_second: u64, millis: u64) -> (usize, Duration) {
        let calls = (0..per_second * millis / 1000).map(|number| {
            let cluster = self.cluster.clone();
            tokio::spawn(async move {
                sleep(ms(number * 1000 / per_second)).await;
                let began = tokio::time::Instant::now();
                (cluster.call(ask("get")).await.is_err(), began.elapsed())
            })
        });
        let ends = join_all(calls).await.into_iter().map(Result::unwrap);
        ends.fold((0, Duration::ZERO), |(count, longest), (failed, took)| {
            (count + usize::from(failed), longest.max(took))
        })
    }
}

/// Settings under which members are tried in the order of their names.
pub(crate) fn in_order() -> Settings {
    Settings::new().balancer(towline_cluster::Balancer::RoundRobin)
}

pub(crate) fn cluster_of(settings: Settings, members: impl IntoIterator<Item = Member<()>>) -> Cluster<()> {
    fastrand::seed(7);
    Cluster::builder("Orders", Directory::fixed(members)).settings(settings).build()
}

pub(crate) fn member(address: &str) -> towline_cluster::MemberBuilder<()> {
    Member::builder(address, ())
}

pub(crate) fn pick<S>(cluster: &Cluster<S>, request: &Ask) -> String {
    cluster.pick(request, &[]).unwrap().member().address().into()
}

/// The addresses that a request can reach, in order and joined by spaces.
pub(crate) fn reach<S>(cluster: &Cluster<S>, request: &Ask) -> String {
    let picks = (0..200).filter_map(|_| cluster.pick(request, &[]).ok());
    let addresses: BTreeSet<_> = picks.map(|lease| lease.member().address().to_owned()).collect();
    Vec::from_iter(addresses).join(" ")
}

/// What this thread logs.
#[derive(Clone, Default)]
pub(crate) struct Log(Arc<Mutex<Vec<u8>>>);

impl Log {
    pub(crate) fn capture() -> (Self, DefaultGuard) {
        // With only one subscriber alive, tracing lets whichever thread first reaches a call site decide for all
        // whether it is wanted.
        static SECOND: std::sync::OnceLock<tracing::Dispatch> = std::sync::OnceLock::new();
        SECOND.get_or_init(|| tracing::Dispatch::new(tracing::subscriber::NoSubscriber::default()));

        let log = Self::default();
        let writer = log.clone();
        let subscriber =
            tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG).with_writer(move || writer.clone());
        (log, tracing::subscriber::set_default(subscriber.finish()))
    }

    pub(crate) fn count(&self, text: &str) -> usize {
        String::from_utf8_lossy(&self.0.lock()).matches(text).count()
    }
}

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
