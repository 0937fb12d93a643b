//! `cluster:` URLs: one connection to each of several brokers, behind the handles of one.
//!
//! The application's handles lead to a *front*, which has a session and a send window but never a link. In place of a
//! connection's task it has a [`router`], which gives each send in that window to a [`Member`]. Each member is an
//! ordinary `failover:` connection to one broker, so it repeats its own sends, there and nowhere else.

mod feed;
mod member;
mod plan;
mod roster;
mod router;
mod transaction;

use std::borrow::Cow;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::future::try_join_all;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::sync::Notify;
use towline_cluster::{Balancer, Directory, Lease, Request};
use towline_message::Destination;

pub(crate) use self::feed::{Feed, Mark};
use self::member::Member;
pub(crate) use self::member::{Claim, Health, MemberId, Placement, Reporter};
pub(crate) use self::plan::{Plan, SCHEME};
pub(crate) use self::router::start;
pub(crate) use self::transaction::Unplaced;
use crate::handle::Handle;
use crate::session::clock::{Clock, RuntimeClock, after};
use crate::session::{Answer, Refusal};
use crate::{Connection, ConsumerOptions, Error, ErrorKind, Outcome, Result};

/// Once one broker has answered, how long a silent one holds a call up.
const PATIENCE: Duration = Duration::from_secs(2);

type Pool = towline_cluster::Cluster<Arc<Member>>;

/// What the router tells the handles of the members.
#[derive(Debug)]
pub(crate) struct Cluster {
    /// The members that take sends now.
    takers: Pool,
    /// The members that have message groups: the takers, and those that may soon be back.
    keepers: Pool,
    /// Whether the members are those of the URL, for good.
    is_fixed: bool,
    everyone: Mutex<Everyone>,
    changed: Notify,
}

/// Under one lock, so that each feed meets each member once.
#[derive(Debug, Default)]
struct Everyone {
    members: Vec<Arc<Member>>,
    feeds: Vec<Weak<Feed>>,
}

/// A message's group, as the balancers see it.
struct Group<'a>(Option<&'a str>);

impl Request for Group<'_> {
    fn method(&self) -> &str {
        "send"
    }

    fn argument(&self, index: usize) -> Option<Cow<'_, str>> {
        self.0.filter(|_| index == 0).map(Cow::Borrowed)
    }
}

impl Cluster {
    fn new(balancer: Balancer, is_fixed: bool) -> Self {
        let pool = |balancer| {
            let settings = towline_cluster::Settings::new().balancer(balancer);
            Pool::builder("brokers", Directory::fixed([])).settings(settings).build()
        };
        let (takers, keepers) = (pool(balancer), pool(Balancer::ConsistentHash));
        Self { takers, keepers, is_fixed, everyone: Mutex::default(), changed: Notify::new() }
    }

    /// The member for a message of this group, unless it must wait.
    fn pick(&self, group: Option<&str>) -> Option<Lease<Arc<Member>>> {
        let pool = if group.is_some() { &self.keepers } else { &self.takers };
        pool.pick(&Group(group), &[]).ok().filter(|lease| lease.member().service().is_up())
    }

    async fn await_pick(&self, front: &Handle, group: Option<&str>, deadline: Instant) -> Result<Arc<Member>> {
        loop {
            let changed = self.changed.notified();
            front.session().check_open()?;
            if let Some(lease) = self.pick(group) {
                return Ok(lease.member().service().clone());
            }
            if tokio::time::timeout_at(deadline.into(), changed).await.is_err() {
                return Err(front.session().timeout("a broker"));
            }
        }
    }

    fn members(&self) -> Vec<Arc<Member>> {
        self.everyone.lock().members.clone()
    }

    fn member(&self, id: MemberId) -> Option<Arc<Member>> {
        self.everyone.lock().members.iter().find(|member| member.id == id).cloned()
    }

    fn feeds(everyone: &mut Everyone) -> Vec<Arc<Feed>> {
        everyone.feeds.retain(|feed| feed.strong_count() > 0);
        everyone.feeds.iter().filter_map(Weak::upgrade).collect()
    }

    fn admit(&self, member: &Arc<Member>) {
        let mut everyone = self.everyone.lock();
        everyone.members.push(member.clone());
        // A refusal comes through the feed.
        Self::feeds(&mut everyone).iter().for_each(|feed| drop(feed.attach(member)));
    }

    fn dismiss(&self, member: &Member) {
        let mut everyone = self.everyone.lock();
        everyone.members.retain(|other| other.id != member.id);
        Self::feeds(&mut everyone).iter().for_each(|feed| feed.detach(member.id));
    }

    fn end_feeds(&self, error: Option<&Error>) {
        Self::feeds(&mut self.everyone.lock()).iter().for_each(|feed| feed.end(error.cloned()));
        self.changed.notify_waiters();
    }

    /// The brokers that are connected now.
    pub(crate) fn connected(&self) -> Vec<String> {
        self.members().iter().filter(|member| member.is_up()).map(|member| member.uri().to_string()).collect()
    }

    pub(crate) fn hurry(&self) {
        self.members().iter().for_each(|member| member.connection.reconnect(false));
    }

    /// One broker for a request and its reply.
    pub(crate) async fn host(&self, front: &Handle, group: Option<&str>) -> Result<(MemberId, Handle)> {
        let member = self.await_pick(front, group, front.call_deadline()).await?;
        Ok((member.id, member.connection.handle.clone()))
    }

    /// Asks the brokers whether they would take a producer, so that a refusal shows when it is opened.
    pub(crate) async fn try_producer(&self, front: &Handle, destination: &Destination) -> Result<()> {
        let deadline = front.call_deadline();
        self.await_pick(front, None, deadline).await?;
        let (mut leases, mut answers) = (Vec::new(), Vec::new());
        for member in self.members() {
            let opened = member.connection.handle.session().open_producer(destination.clone(), Refusal::default());
            if let Ok((key, answer)) = opened {
                leases.push(member.connection.handle.lease(key));
                answers.push((member, answer));
            }
        }
        accepted(front, answers, deadline, "the producer to open").await
    }

    pub(crate) async fn consume(
        &self,
        front: &Handle,
        destination: Destination,
        options: ConsumerOptions,
    ) -> Result<Arc<Feed>> {
        let (deadline, what) = (front.call_deadline(), "the consumer to open");
        let (info, rules) = front.settings().consumer(destination, options)?;
        let is_durable = info.subscription_name.is_some();
        if info.exclusive {
            return Err(refusal("an exclusive consumer", "each broker could choose another"));
        } else if is_durable {
            self.check_durable()?;
        }
        self.await_pick(front, None, deadline).await?;
        let feed = Arc::new(Feed::new(info, rules, front.call_timeout()));
        let answers: Vec<_> = {
            let mut everyone = self.everyone.lock();
            front.session().check_open()?;
            everyone.feeds.retain(|feed| feed.strong_count() > 0);
            everyone.feeds.push(Arc::downgrade(&feed));
            everyone.members.iter().map(|member| (member.clone(), feed.attach(member))).collect()
        };
        if is_durable {
            // A broker without the subscription would drop what is published to it meanwhile.
            let wait = |(_, answer)| async { front.wait(answer?, deadline, what, Outcome::Unknown).await };
            try_join_all(answers.into_iter().map(wait)).await.map_err(|error| error.with_outcome(Outcome::Unknown))?;
        } else {
            let answers = answers.into_iter().filter_map(|(member, answer)| Some((member, answer.ok()?)));
            accepted(front, answers.collect(), deadline, what).await?;
        }
        Ok(feed)
    }

    pub(crate) fn check_durable(&self) -> Result<()> {
        let why = "a broker that joins would drop its messages; list the brokers in the URL";
        if self.is_fixed { Ok(()) } else { Err(refusal("a durable subscription through a registry", why)) }
    }

    /// The connections to all the listed brokers, for a call that needs each, with what is left of its time.
    pub(crate) async fn all(&self, front: &Handle) -> Result<Vec<Connection>> {
        let deadline = front.call_deadline();
        self.await_pick(front, None, deadline).await?;
        let members = self.members().into_iter().filter(|member| member.is_listed() || member.is_up());
        Ok(members.map(|member| member.connection.with_timeout(left_until(deadline))).collect())
    }
}

/// Waits until one broker has accepted, and then a little for the others that are connected. Any refusal fails it.
async fn accepted(front: &Handle, answers: Vec<(Arc<Member>, Answer)>, deadline: Instant, what: &str) -> Result<()> {
    let mut awaited = answers.iter().filter(|(member, _)| member.is_up()).count();
    let answer = |(member, answer): (Arc<Member>, Answer)| {
        let was_up = member.is_up();
        async move { (answer.await, was_up, member) }
    };
    let mut answers: FuturesUnordered<_> = answers.into_iter().map(answer).collect();
    let (mut timer, mut is_accepted) = (pin!(tokio::time::sleep_until(deadline.into())), false);
    while !is_accepted || awaited > 0 {
        let next = tokio::select! { biased; next = answers.next() => next, () = &mut timer => break };
        let Some((answer, was_up, member)) = next else { break };
        awaited = awaited.saturating_sub(was_up.into());
        match answer {
            Ok(Ok(())) if !is_accepted => {
                is_accepted = true;
                timer.as_mut().reset(after(RuntimeClock.now(), PATIENCE).min(deadline).into());
            }
            Ok(Err(refusal)) if !member.has_ended() => return Err(refusal),
            _ => {}
        }
    }
    let session = front.session();
    session.check_open()?;
    if is_accepted { Ok(()) } else { Err(session.timeout(what)) }
}

fn left_until(deadline: Instant) -> Duration {
    deadline.saturating_duration_since(RuntimeClock.now())
}

/// The error for what a cluster does not offer.
pub(crate) fn refusal(what: &str, why: &str) -> Error {
    Error::new(ErrorKind::InvalidOptions, format_args!("a cluster does not offer {what}: {why}"))
}
