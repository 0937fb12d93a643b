//! One connection to another broker, and one client of this broker, as a state machine that is given frames and the time.

mod batch;
mod charge;
mod consumers;
mod cut;
mod flow;
mod holdups;
mod inbound;
mod local;
mod marks;
mod mirrors;
mod pace;
mod planning;
mod recovery;
mod report;
mod survey;
mod takeover;
mod visit;
mod windows;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use towline_broker::{Broker, Demand};
use towline_message::Text;
use towline_openwire::Frame;

use self::batch::Batches;
use self::charge::Charges;
use self::flow::Flows;
use self::holdups::Holdup;
pub(crate) use self::local::Bell;
use self::local::Local;
use self::marks::Marks;
use self::mirrors::Mirrors;
use self::planning::Subscribed;
use self::visit::{Phase, Visit};
use self::windows::Stalls;
use crate::names::ChannelKey;
use crate::orders::{Context, Mode, Orders};
use crate::transform::Transformer;
use crate::{Remote, Role};

/// How often it looks at what nothing wakes it for.
const TICK: Duration = Duration::from_millis(250);
/// How long a connection that is to be replaced may take to settle its batches.
const DRAIN_LIMIT: Duration = Duration::from_secs(5);

/// The channel's verdict on its connection.
pub(crate) enum Signal {
    Established,
    /// Drop it, and back off.
    Abandon(String),
    /// It has said goodbye.
    HangUp,
}

pub(crate) struct Channel {
    context: Arc<Context>,
    key: ChannelKey,
    orders: Orders,
    demand: Arc<Demand>,
    local: Local,
    visit: Option<Visit>,
    marks: Marks,
    charges: Charges,
    subscribed: Subscribed,
    flows: Flows,
    stalls: Stalls,
    batches: Batches,
    holdup: Option<Holdup>,
    mirrors: Mirrors,
    transformer: Transformer,
    frames: VecDeque<Frame>,
    signal: Option<Signal>,
    needs_plan: bool,
    next_tick: Instant,
}

/// Whether a channel that does not run has left no branch on the other broker.
pub(crate) fn is_settled(broker: &Broker, key: &ChannelKey) -> bool {
    Marks::load(broker, key).is_settled()
}

impl Channel {
    pub(crate) async fn open(context: Arc<Context>, key: ChannelKey, orders: Orders, demand: Arc<Demand>) -> Self {
        let local = Local::connect(&context.broker, &key).await;
        let mut channel = Self {
            marks: Marks::load(&context.broker, &key),
            charges: Charges::new(),
            subscribed: Subscribed::default(),
            mirrors: Mirrors::default(),
            context,
            key,
            orders,
            demand,
            local,
            visit: None,
            flows: Flows::default(),
            stalls: Stalls::new(),
            batches: Batches::default(),
            holdup: None,
            transformer: Transformer::default(),
            frames: VecDeque::new(),
            signal: None,
            needs_plan: true,
            next_tick: Instant::now(),
        };
        channel.restore_mirrors(Instant::now());
        channel
    }

    pub(crate) fn obey(&mut self, orders: Orders) {
        for leg in self.orders.legs.iter().filter(|leg| orders.legs.iter().all(|kept| kept.key != leg.key)) {
            leg.board.lock().channels.retain(|key, _| *key != self.key_for(leg));
        }
        let client_id = self.client_id();
        (self.orders, self.needs_plan) = (orders, true);
        if self.visit.is_some() && self.orders.mode == Mode::Run && self.client_id() != client_id {
            self.hang_up();
        }
        self.transformer = Transformer::default();
        self.flows.remind_all(Instant::now());
        self.flows.has_changed = true;
    }

    pub(crate) fn observe(&mut self, demand: Arc<Demand>) {
        (self.demand, self.needs_plan) = (demand, true);
    }

    /// Does all that can be done now.
    pub(crate) fn turn(&mut self, now: Instant) {
        self.receive_local(now);
        let is_tick = now >= self.next_tick;
        if is_tick {
            self.next_tick = now + TICK;
            self.tick(now);
        }
        self.advance_visit(now);
        self.survey(is_tick, now);
        if std::mem::take(&mut self.needs_plan) {
            self.plan(now);
        }
        self.tend_flows(now);
        self.rest_refused_senders(now);
        self.store_batches(now);
        self.cut_batches(now);
        self.leave_if_done(now);
        self.local.client.flush();
        self.report();
    }

    /// When it wants its next turn, if nothing else happens.
    pub(crate) fn next_turn(&self) -> Instant {
        [self.flows.next_reminder(), self.batches.next_cut, self.orders.deadline]
            .into_iter()
            .flatten()
            .fold(self.next_tick, Instant::min)
    }

    /// Whom it wants to be connected to.
    pub(crate) fn remote(&self) -> Option<&Remote> {
        match &self.visit {
            Some(visit) => Some(&visit.remote),
            None => Some(&self.orders.legs[0].link.remote).filter(|_| self.has_business_there()),
        }
    }

    pub(crate) fn has_ended(&mut self, now: Instant) -> bool {
        let is_done = self.orders.mode != Mode::Run
            && self.visit.is_none()
            && !self.has_business_there()
            && self.flows.are_idle(self.is_releasing());
        if is_done && self.is_releasing() {
            self.erase_notes(now);
        }
        let is_overdue = self.orders.deadline.is_some_and(|deadline| now >= deadline);
        if is_overdue && self.is_releasing() && !is_done {
            tracing::warn!("link {} could not release all that it holds on the other broker", self.key);
        }
        is_overdue || (is_done && self.local.is_idle())
    }

    pub(crate) fn bell(&self) -> Arc<Bell> {
        self.local.bell.clone()
    }

    pub(crate) fn next_frame(&mut self) -> Option<Frame> {
        self.frames.pop_front()
    }

    pub(crate) fn has_signal(&self) -> bool {
        self.signal.is_some()
    }

    pub(crate) fn take_signal(&mut self) -> Option<Signal> {
        self.signal.take()
    }

    fn tick(&mut self, now: Instant) {
        self.watch_visit(now);
        self.watch_holdup(now);
        self.review_charges();
        self.expire_mirrors(now);
        self.shrink_idle_windows(now);
        self.give_back_surplus(now);
    }

    fn site(&self) -> &Text {
        self.context.broker.site()
    }

    fn is_releasing(&self) -> bool {
        self.orders.mode == Mode::Release
    }

    /// Whether the connection is up, and is to stay.
    fn is_carrying(&self) -> bool {
        self.visit.as_ref().is_some_and(|visit| visit.phase == Phase::Up && visit.leave_by.is_none())
            && self.orders.mode == Mode::Run
    }

    fn has_business_there(&self) -> bool {
        let has_subscriptions = || match &self.key.takeover {
            Some(_) => self.has_given_up_any(),
            None => self.key.link.role == Role::Upstream && !self.subscribed.of(&self.key.link).is_empty(),
        };
        self.orders.mode == Mode::Run || (self.is_releasing() && (has_subscriptions() || !self.marks.is_settled()))
    }

    /// Says goodbye once nothing is left to do on this connection.
    fn leave_if_done(&mut self, now: Instant) {
        let (is_running, is_releasing) = (self.orders.mode == Mode::Run, self.is_releasing());
        let Some(visit) = self.visit.as_mut().filter(|visit| visit.phase != Phase::Leaving) else { return };
        if visit.leave_by.is_none() && visit.remote != self.orders.legs[0].link.remote {
            visit.leave_by = Some(now + DRAIN_LIMIT);
            self.flows.remind_all(now);
        }
        let is_replaced = visit.leave_by.is_some();
        if visit.leave_by.is_some_and(|limit| now >= limit)
            || (visit.phase != Phase::Up && !is_releasing && (is_replaced || !is_running))
        {
            return self.hang_up();
        }
        let is_done = self.batches.is_empty() && self.flows.are_idle(is_releasing && !is_replaced);
        if visit.phase == Phase::Up && is_done && (is_replaced || !is_running) {
            self.say_goodbye();
        }
    }

    /// Leaves nothing of a released channel in the store.
    fn erase_notes(&mut self, now: Instant) {
        self.marks.erase().for_each(|note| self.local.note(note));
        self.store_batches(now);
        self.local.client.flush();
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        for leg in &self.orders.legs {
            let key = self.key_for(leg);
            leg.board.lock().channels.remove(&key);
        }
    }
}
