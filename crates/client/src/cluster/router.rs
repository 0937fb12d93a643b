//! The task of a cluster's front. It follows the list and the members, and places each send with one of them.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Instant;

use futures_util::StreamExt;
use futures_util::future::join_all;
use tokio::sync::mpsc;
use tokio::time::Sleep;
use towline_transport::{self as transport, Pending, RequestError, Uri};

use super::member::{Claim, Health, Member, MemberId, Notice};
use super::roster::Roster;
use super::{Cluster, PATIENCE, Plan};
use crate::handle::{Confirmation, Reach};
use crate::options::Settings;
use crate::session::clock::{Clock, FOR_EVER, RuntimeClock, after};
use crate::task::{Outgoing, Shared};
use crate::{Connection, Error, ErrorKind, Event, Outcome, Result};

/// Gives a connection that starts to dial its members.
pub(crate) fn start(plan: Plan, settings: Arc<Settings>) -> Connection {
    let cluster = Arc::new(Cluster::new(plan.balancer, plan.registry.is_none()));
    let roster = Roster::new(plan.times, settings.seed.unwrap_or_else(|| fastrand::u64(..)));
    let phase = Phase::Starting { deadline: after(RuntimeClock.now(), settings.connect_timeout), until: None };
    let (connection, front, pending) = Connection::new(settings, true, Reach::All(cluster.clone()));
    let list_outage = plan.registry.as_ref().map(|registry| format!("{registry}: no answer yet"));
    let router = Router {
        front,
        cluster,
        plan,
        roster,
        pending,
        notices: mpsc::unbounded_channel(),
        list_outage,
        phase,
        has_changed: true,
        is_closing: false,
        ending: None,
    };
    tokio::spawn(router.run());
    connection
}

struct Router {
    front: Arc<Shared>,
    cluster: Arc<Cluster>,
    plan: Plan,
    roster: Roster,
    pending: Pending<Outgoing, Result<()>>,
    /// The window bounds the outcomes in it.
    notices: (mpsc::UnboundedSender<Notice>, mpsc::UnboundedReceiver<Notice>),
    /// Why there is no list yet.
    list_outage: Option<String>,
    phase: Phase,
    /// Whether a send that had to wait might now be placed.
    has_changed: bool,
    is_closing: bool,
    ending: Option<Result<()>>,
}

enum Phase {
    /// Once a member is up, the others have a moment to follow, so that the first sends are spread too.
    Starting {
        /// When `connect` gives up.
        deadline: Instant,
        until: Option<Instant>,
    },
    Up,
    Down,
}

impl Router {
    async fn run(mut self) {
        let mut timer = pin!(tokio::time::sleep(FOR_EVER));
        poll_fn(|cx| self.turn(timer.as_mut(), cx)).await;
        if self.ending.is_none() {
            self.ending = Some(self.close_members().await);
        }
    }

    async fn close_members(&mut self) -> Result<()> {
        let members: Vec<_> = self.cluster.members().into_iter().filter(|member| !member.has_ended()).collect();
        let mut closed = pin!(join_all(members.iter().map(|member| member.connection.closed())));
        let outcomes = poll_fn(|cx| {
            // A second call to close may bring the deadline forward.
            if let Some(deadline) = self.follow_close(RuntimeClock.now(), cx) {
                members.iter().for_each(|member| member.connection.handle.begin_close(deadline));
            }
            closed.as_mut().poll(cx)
        });
        outcomes.await.into_iter().collect()
    }

    /// Ready when there is an ending, or else only the members are left to close.
    fn turn(&mut self, mut timer: Pin<&mut Sleep>, cx: &mut Context<'_>) -> Poll<()> {
        let now = RuntimeClock.now();
        while let Poll::Ready(Some(list)) = self.plan.lists.poll_next_unpin(cx) {
            self.take_list(list, now);
        }
        while let Poll::Ready(Some(notice)) = self.notices.1.poll_recv(cx) {
            match notice {
                Notice::Health(id, health) => self.take_health(id, health, now),
                Notice::Outcome { send, claim, reply } => self.take_outcome(send, &claim, reply),
            }
        }
        while self.pending.poll_expired(cx, || self.front.session.lock().outage()).is_ready() {}
        let due = self.roster.advance(now);
        due.dismissed.iter().for_each(|member| self.dismiss(member, now));
        if std::mem::take(&mut self.has_changed) | due.has_changed {
            self.publish();
        }
        let start_deadline = self.settle(now);
        self.place_sends();

        let close_deadline = self.follow_close(now, cx);
        if self.ending.is_some() || self.pending.is_finished() {
            return Poll::Ready(());
        }
        if let Some(deadline) = [self.roster.deadline(now), start_deadline, close_deadline].into_iter().flatten().min()
        {
            if timer.deadline() != deadline.into() {
                timer.as_mut().reset(deadline.into());
            }
            if timer.poll(cx).is_ready() {
                cx.waker().wake_by_ref();
            }
        }
        Poll::Pending
    }

    fn take_list(&mut self, list: Result<Vec<Uri>, transport::BoxError>, now: Instant) {
        self.has_changed = true;
        self.list_outage = list.as_ref().err().map(ToString::to_string);
        let Ok(uris) = list else { return };
        self.roster.list(&uris, now, |uri| {
            let failover = self.plan.dialler.failover(uri);
            let failover = failover.inspect_err(|error| tracing::warn!(%error, "skipping a listed broker")).ok()?;
            let member = Member::dial(uri.clone(), failover, self.front.settings.clone(), self.notices.0.clone());
            let member = Arc::new(member);
            self.cluster.admit(&member);
            Some(member)
        });
    }

    fn take_health(&mut self, id: MemberId, health: Health, now: Instant) {
        let Some(member) = self.roster.hear(id, health.clone(), now) else { return };
        self.has_changed = true;
        let (uri, is_starting) = (member.uri().to_string(), matches!(self.phase, Phase::Starting { .. }));
        let cause = match health {
            Health::Dialling => return,
            Health::Up if matches!(self.phase, Phase::Down) => return self.enter(Phase::Up, Event::Resumed { uri }),
            Health::Up => return,
            Health::Down(cause) => cause,
            // A wrong password must not pass for a cluster that is merely smaller.
            Health::Ended(error)
                if is_starting && matches!(error.kind(), ErrorKind::Unauthorized | ErrorKind::ClientIdInUse) =>
            {
                return self.fail(error);
            }
            Health::Ended(error) => {
                tracing::warn!(%uri, %error, "gave up on a broker of the cluster");
                error.to_string()
            }
        };
        self.recall(id);
        if matches!(self.phase, Phase::Up) && self.roster.any_up().is_none() {
            self.enter(Phase::Down, Event::Interrupted { uri, cause });
        }
    }

    fn take_outcome(&mut self, send: u32, claim: &Claim, reply: Result<Result<()>, RequestError>) {
        let Some(entry) = self.pending.get(send) else { return };
        let Some(placement) = entry.request().placement.as_ref().filter(|it| it.claim.is(claim)) else { return };
        // Unlike these, any other failure is the member's and says nothing against the send.
        use transport::ErrorKind::{Refused, TimedOut, Unsendable};
        let is_orphan = reply.as_ref().is_err_and(|it| !matches!(it.cause().kind(), TimedOut | Unsendable | Refused));
        if is_orphan && (claim.recall() || placement.member.is_given_up()) {
            return self.take_back(send);
        }
        let was_moved = entry.request().is_repeat;
        let outcome = Confirmation::outcome(reply);
        entry.complete(outcome.map_err(|error| if was_moved { error.with_outcome(Outcome::Unknown) } else { error }));
    }

    /// Takes back the sends that a member has never written.
    fn recall(&mut self, id: MemberId) {
        let mut placed = Vec::new();
        self.pending.for_each(|entry| {
            let placement = entry.request().placement.as_ref().filter(|placement| placement.member.id == id);
            placed.extend(placement.map(|placement| (entry.id(), placement.claim.clone())));
        });
        // The member may be back and writing from the oldest, so going from the newest leaves it no gap.
        for (send, claim) in placed.into_iter().rev() {
            if claim.recall() {
                self.take_back(send);
            }
        }
    }

    fn take_back(&mut self, send: u32) {
        let Some(mut entry) = self.pending.get(send) else { return };
        unplace(entry.request_mut());
        if !entry.request().is_repeat {
            entry.take_back();
        }
        self.has_changed = true;
    }

    fn place_sends(&mut self) {
        while let Some(mut entry) = self.pending.next_unsent() {
            let (number, deadline) = (entry.id(), entry.deadline().into_std());
            let send = entry.request_mut();
            // A member that is given up keeps a send until another can take it: back in time, it recognises the repeat.
            if send.placement.as_ref().is_some_and(|placement| !placement.member.is_given_up()) {
                entry.skip();
                continue;
            }
            let wanted = send.broker.and_then(|id| self.cluster.member(id)).filter(|member| !member.has_ended());
            let (member, lease) = match wanted {
                Some(member) => (member.is_up().then_some(member), None),
                None if send.message.destination.kind.is_temporary() => {
                    let problem = "a cluster reaches a temporary destination only by `reply`, while its broker lasts";
                    entry.fail(
                        Error::new(ErrorKind::InvalidDestination, problem)
                            .into_transport(transport::ErrorKind::Refused),
                    );
                    continue;
                }
                None => {
                    let lease = self.cluster.pick(send.message.group_id.as_deref());
                    (lease.as_ref().map(|lease| lease.member().service().clone()), lease)
                }
            };
            match member {
                Some(member) => {
                    unplace(send);
                    member.offer((number, send), deadline, lease, self.notices.0.clone());
                    entry.sent();
                }
                None => entry.skip(),
            }
        }
    }

    fn dismiss(&self, member: &Member, now: Instant) {
        tracing::info!(uri = %member.uri(), "closing the connection to a broker that has left");
        self.cluster.dismiss(member);
        member.connection.handle.begin_close(after(now, self.front.settings.close_timeout));
    }

    fn publish(&mut self) {
        self.roster.publish(&self.cluster, &self.front.settings);
        let nobody = self.plan.registry.as_ref().filter(|_| self.roster.is_empty());
        let no_list = self.list_outage.clone().or_else(|| nobody.map(|it| format!("no broker is listed in {it}")));
        let causes: Vec<_> = no_list.into_iter().chain(self.roster.outages()).collect();
        let outage =
            (!causes.is_empty()).then(|| transport::Error::new(transport::ErrorKind::Unreachable, causes.join("; ")));
        self.front.session.lock().set_outage(outage);
        self.pending.rewind();
        if let Some(error) = self.roster.failure().cloned() {
            self.fail(error);
        }
    }

    /// Ends the start once every member has been tried, and tells how long it may yet take.
    fn settle(&mut self, now: Instant) -> Option<Instant> {
        let Phase::Starting { deadline, until } = &mut self.phase else { return None };
        let member = self.roster.any_up()?;
        let until = *until.get_or_insert_with(|| after(now, PATIENCE.min(deadline.saturating_duration_since(now) / 3)));
        if self.roster.is_dialling() && now < until {
            return Some(until);
        }
        if self.ending.is_none() {
            self.enter(Phase::Up, Event::Connected { uri: member.uri().to_string() });
        }
        None
    }

    /// Notices a close, or that the last handle has gone, and tells when it must be over.
    fn follow_close(&mut self, now: Instant, cx: &Context<'_>) -> Option<Instant> {
        let mut session = self.front.session.lock();
        session.watch(cx.waker());
        if self.pending.is_finished() && session.close_deadline().is_none() {
            session.close(after(now, self.front.settings.close_timeout));
        }
        let deadline = session.close_deadline()?;
        if deadline <= now {
            self.ending.get_or_insert(Err(session.timeout("the connection to close").with_outcome(Outcome::Unknown)));
        }
        drop(session);
        if !std::mem::replace(&mut self.is_closing, true) {
            self.cluster.end_feeds(None);
        }
        Some(deadline)
    }

    fn enter(&mut self, phase: Phase, event: Event) {
        self.phase = phase;
        self.front.observers.lock().publish(event);
    }

    fn fail(&mut self, error: Error) {
        if self.ending.is_none() {
            self.ending = Some(Err(error.clone()));
            self.enter(Phase::Down, Event::Failed { error });
        }
    }
}

/// Takes a send from the member that has it, if any does, and notes whether that one wrote it.
fn unplace(send: &mut Outgoing) {
    send.is_repeat |= send.placement.take().is_some_and(|placement| !placement.claim.recall());
}

/// However the router ends, every call and every member ends with it.
impl Drop for Router {
    fn drop(&mut self) {
        let now = RuntimeClock.now();
        // What no member has written can then be reported as not done.
        for member in self.cluster.members() {
            self.recall(member.id);
            member.set_state(false, false);
            member.connection.handle.begin_close(after(now, PATIENCE));
        }
        let error = self.front.finish(self.ending.take(), &mut self.pending);
        self.cluster.end_feeds(Some(&error).filter(|_| !self.is_closing));
    }
}
