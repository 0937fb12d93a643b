//! One connection to the other broker: its login, its requests and its end.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;
use towline_message::{ConsumerId, ProducerId, Text};
use towline_openwire::{
    BrokerInfo, Command, ConnectionId, ConnectionInfo, Frame, ProducerInfo, RemoveInfo, Secret, SessionId, SessionInfo,
    ShutdownInfo, TransactionId, TransactionInfo, TransactionOperation,
};

use super::flow::FlowId;
use super::survey::Survey;
use super::{Channel, Signal};
use crate::Remote;

/// A broker that keeps the connection alive and answers nothing for this long is dialled anew.
const PATIENCE: Duration = Duration::from_secs(60);
const SESSION: i64 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    LoggingIn,
    /// Waits for the outcome of the last visit's write, and until this time.
    Pausing(Instant),
    Recovering,
    /// Waits for its first mark to be stored, so that a restart knows of the visit.
    Marking,
    Up,
    Leaving,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Product {
    Towline,
    Artemis,
    /// ActiveMQ Classic, or whatever else speaks OpenWire.
    Other,
}

pub(super) struct Peer {
    pub(super) site: Text,
    pub(super) product: Product,
}

/// What a request was for.
pub(super) enum Purpose {
    Login,
    /// It must succeed, and nothing follows from it.
    Setup,
    /// It may fail.
    Attempt,
    Recover,
    Resolve,
    /// Rolls back a branch that may not exist.
    Sweep,
    Open(FlowId),
    Close(FlowId),
    Unsubscribe(FlowId),
    /// Part of the batch with this number.
    Work(u64, Option<FlowId>),
    Vote(u64),
    Commit(u64),
    List,
    Demand,
    /// Each flow, with how many of its messages had arrived when the question was asked.
    Appetite(Vec<(FlowId, u64)>),
    Goodbye,
}

pub(super) struct Visit {
    pub(super) remote: Remote,
    pub(super) phase: Phase,
    pub(super) peer: Option<Peer>,
    pub(super) number: u64,
    /// It is to be replaced, by this time at the latest.
    pub(super) leave_by: Option<Instant>,
    pub(super) survey: Survey,
    pub(super) next_recovery: Instant,
    /// The requests of a recovery that have yet to be answered.
    pub(super) unresolved: usize,
    /// When a request was last answered, or first awaited.
    pub(super) heard_at: Instant,
    pub(super) awaited: BTreeMap<i32, Purpose>,
    pub(super) sent_messages: i64,
    is_logged_in: bool,
    connection_id: ConnectionId,
    last_request: i32,
}

impl Visit {
    pub(super) fn consumer_id(&self, value: i64) -> ConsumerId {
        ConsumerId { connection: self.connection_id.value.clone(), session: SESSION, value }
    }

    /// New for each visit, since Classic drops a message whose id it has seen, even in a branch that was rolled back.
    pub(super) fn producer_id(&self) -> ProducerId {
        ProducerId { connection: self.connection_id.value.clone(), session: SESSION, value: self.number.cast_signed() }
    }

    pub(super) fn connection_id(&self) -> ConnectionId {
        self.connection_id.clone()
    }

    pub(super) fn product(&self) -> Product {
        self.peer.as_ref().map_or(Product::Other, |peer| peer.product)
    }
}

impl Channel {
    /// A connection has opened.
    pub(crate) fn visit(&mut self, now: Instant) {
        let (remote, id) = (self.orders.legs[0].link.remote.clone(), self.key.connection_id(self.site()));
        let login = ConnectionInfo {
            connection_id: ConnectionId { value: id.clone() },
            client_id: Some(self.client_id()),
            user_name: remote.user.clone(),
            password: remote.password.clone().map(Secret),
            ..ConnectionInfo::default()
        };
        self.visit = Some(Visit {
            remote,
            phase: Phase::LoggingIn,
            peer: None,
            number: 0,
            leave_by: None,
            survey: Survey::default(),
            next_recovery: now,
            unresolved: 0,
            heard_at: now,
            awaited: BTreeMap::new(),
            sent_messages: 0,
            is_logged_in: false,
            connection_id: login.connection_id.clone(),
            last_request: 0,
        });
        self.request(login, Purpose::Login);
    }

    /// The connection has ended.
    pub(crate) fn lose(&mut self, cause: &str) {
        if self.visit.as_ref().is_some_and(|visit| visit.phase == Phase::Leaving) {
            return self.hang_up();
        }
        self.blame_all(cause);
        self.end_visit();
    }

    pub(super) fn client_id(&self) -> Text {
        self.borrowed_client_id().cloned().unwrap_or_else(|| self.key.connection_id(self.site()))
    }

    pub(super) fn request(&mut self, command: impl Into<Command>, purpose: Purpose) {
        let Some(visit) = &mut self.visit else { return };
        visit.last_request = visit.last_request.wrapping_add(1);
        visit.awaited.insert(visit.last_request, purpose);
        self.frames.push_back(Frame::request(visit.last_request, command));
    }

    pub(super) fn tell(&mut self, command: impl Into<Command>) {
        self.frames.push_back(Frame::one_way(command));
    }

    pub(super) fn transact(&mut self, operation: TransactionOperation, xid: Option<TransactionId>, purpose: Purpose) {
        let Some(connection_id) = self.visit.as_ref().map(Visit::connection_id) else { return };
        self.request(TransactionInfo { connection_id, transaction_id: xid, operation }, purpose);
    }

    pub(super) fn meet(&mut self, info: &BrokerInfo) {
        let id = info.broker_id.as_ref().map_or("unknown", |id| &id.value);
        let (site, product) = match info.towline_site() {
            Some(site) => (site, Product::Towline),
            // Artemis names no product. Its id is a bare UUID, where Classic's starts with `ID:`.
            None if id.split('-').map(str::len).eq([8, 4, 4, 4, 12]) => (id, Product::Artemis),
            None => (id, Product::Other),
        };
        if site == &**self.site() {
            return self.abandon("it leads to this broker itself, or to one with a copy of its store");
        }
        let name = info.broker_name.as_ref().map(Text::to_string);
        self.orders.legs.iter().for_each(|leg| leg.board.lock().peer.clone_from(&name));
        if let Some(visit) = &mut self.visit {
            visit.peer.get_or_insert(Peer { site: site.replace(',', ";").into(), product });
        }
    }

    pub(super) fn logged_in(&mut self) {
        let Some(visit) = &mut self.visit else { return };
        visit.is_logged_in = true;
        let session_id = SessionId { connection: visit.connection_id.value.clone(), value: SESSION };
        self.request(SessionInfo { session_id }, Purpose::Setup);
    }

    pub(super) fn advance_visit(&mut self, now: Instant) {
        let Some(visit) = &mut self.visit else { return };
        if visit.phase == Phase::LoggingIn && visit.is_logged_in && visit.peer.is_some() {
            visit.phase = Phase::Pausing(now + super::recovery::pause(visit.product(), &self.marks));
        }
        if matches!(visit.phase, Phase::Pausing(until) if now >= until) && !self.batches.is_storing() {
            visit.phase = Phase::Recovering;
            self.recover(now);
        }
    }

    /// The visit's first mark is on disk.
    pub(super) fn establish(&mut self, number: u64, now: Instant) {
        let Some(visit) = self.visit.as_mut().filter(|visit| (visit.phase, visit.number) == (Phase::Marking, number))
        else {
            return;
        };
        visit.phase = Phase::Up;
        let producer = ProducerInfo { producer_id: visit.producer_id(), ..ProducerInfo::default() };
        self.request(producer, Purpose::Setup);
        tracing::info!("link {} is up", self.key);
        if self.key.takeover.is_none() {
            self.orders.legs.iter().for_each(|leg| leg.board.lock().connections += 1);
        }
        self.batches.in_doubt_there = 0;
        (self.signal, self.needs_plan) = (Some(Signal::Established), true);
        self.renew_mirrors();
        self.flows.remind_all(now);
    }

    pub(super) fn watch_visit(&mut self, now: Instant) {
        let Some(visit) = &mut self.visit else { return };
        if visit.awaited.values().all(|purpose| matches!(purpose, Purpose::Demand)) {
            visit.heard_at = now;
        }
        if now - visit.heard_at >= PATIENCE {
            self.abandon(&format!("the other broker has answered nothing for {PATIENCE:?}; it may be full"));
        } else if visit.phase == Phase::Up && now >= visit.next_recovery && visit.unresolved == 0 {
            self.recover(now);
        }
    }

    pub(super) fn say_goodbye(&mut self) {
        let Some(visit) = &mut self.visit else { return };
        visit.phase = Phase::Leaving;
        let object_id = visit.connection_id().into();
        self.request(
            RemoveInfo { object_id, last_delivered_sequence_id: RemoveInfo::NONE_DELIVERED },
            Purpose::Goodbye,
        );
        self.tell(ShutdownInfo {});
    }

    pub(super) fn hang_up(&mut self) {
        self.end_visit();
        self.signal = Some(Signal::HangUp);
    }

    /// Whatever goes wrong with a batch, the cure is a new connection, whose recovery sorts out the branches.
    pub(super) fn abandon(&mut self, cause: &str) {
        if self.visit.is_some() {
            self.signal = Some(Signal::Abandon(cause.to_owned()));
            self.lose(cause);
        }
    }

    fn end_visit(&mut self) {
        let Some(visit) = self.visit.take() else { return };
        self.frames.clear();
        if matches!(visit.phase, Phase::Up | Phase::Leaving) && self.batches.is_empty() {
            self.marks.settle(visit.number).into_iter().for_each(|note| self.local.note(note));
        }
        self.batches.abandon();
        self.drop_consumers(Instant::now());
        self.needs_plan = true;
    }
}
