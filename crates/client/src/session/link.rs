//! The session as its task sees it: links come and go, frames leave, and replies arrive.

use std::mem;
use std::task::Waker;
use std::time::Instant;

use towline_openwire::{ConnectionInfo, Frame, RemoveInfo, SessionId, SessionInfo};

use super::{Link, Purpose, SESSION, Session, tell};
use crate::{Error, Outcome, Result};

/// Frames taken under one hold of the lock.
const BATCH_FRAMES: usize = 64;

/// What a reply means for the link itself.
pub(crate) enum Signal {
    LoggedIn,
    LoginRefused(Error),
    /// The broker has dealt with everything, the goodbye included.
    Left,
}

impl Session {
    /// Has the task woken when there is something to send, or a deadline changes.
    pub(crate) fn watch(&mut self, task: &Waker) {
        self.task = Some(task.clone());
    }

    pub(crate) fn link_opened(&mut self, is_reconnect: bool) {
        self.link = Link::LoggingIn;
        self.queue(ConnectionInfo { failover_reconnect: is_reconnect, ..self.login.clone() }, Some(Purpose::Login));
    }

    pub(crate) fn set_outage(&mut self, outage: Option<towline_transport::Error>) {
        self.outage = outage;
    }

    pub(crate) fn outage(&self) -> Option<towline_transport::Error> {
        self.outage.clone()
    }

    pub(crate) fn link_lost(&mut self, error: &Error, now: Instant) {
        self.drop_link(error);
        self.retire_replies();
        if !self.replays {
            self.forget_resources(error, now);
        }
    }

    /// Ends everything. `error` is what calls get from now on; consumers end quietly if the application closed.
    pub(crate) fn end(&mut self, error: Error, now: Instant) {
        self.replays = false;
        self.drop_link(&error);
        self.forget_resources(&error, now);
        self.fail_replies(|_| true, &error);
        self.end.get_or_insert(error);
    }

    fn drop_link(&mut self, error: &Error) {
        self.link = Link::Down;
        self.reopenings.clear();
        let unsent = self.outbox.drain(..).filter_map(|(_, purpose)| Some((purpose?, Outcome::NotDone)));
        let unanswered = std::mem::take(&mut self.awaited).into_values().map(|purpose| (purpose, Outcome::Unknown));
        for (purpose, outcome) in unsent.chain(unanswered) {
            if let Purpose::Call(caller) = purpose {
                tell(caller, Err(error.clone().with_outcome(outcome)));
            }
        }
        self.subscriptions().for_each(|subscription| subscription.link_lost());
        self.interrupt_transactions(error);
    }

    fn restore(&mut self) {
        (self.link, self.outage) = (Link::Up, None);
        let session_id = SessionId { connection: self.connection_id().value.clone(), value: SESSION };
        self.queue(SessionInfo { session_id }, None);
        self.announce_resources();
        self.subscriptions().for_each(|subscription| subscription.link_restored());
        self.resume_commits();
    }

    /// Adds the next frames to `batch`. None means that there is nothing more to send.
    pub(crate) fn transmit(&mut self, mut fresh_id: impl FnMut() -> u32, batch: &mut Vec<Frame>) {
        while batch.len() < BATCH_FRAMES {
            match self.outbox.pop_front() {
                Some((_, Some(Purpose::Commit(number)))) if !self.pass_point_of_no_return(number) => {}
                Some((command, Some(purpose))) => {
                    let id = fresh_id();
                    self.awaited.insert(id, purpose);
                    batch.push(Frame::request(id.cast_signed(), command));
                }
                Some((command, None)) => batch.push(Frame::one_way(command)),
                None => match self.next_consumer_command() {
                    Some(command) => batch.push(Frame::one_way(command)),
                    None => break,
                },
            }
        }
    }

    /// Takes the reply to a command. One that matches none is dropped, as Artemis sends such.
    pub(crate) fn answer(&mut self, id: u32, outcome: Result<()>, now: Instant) -> Option<Signal> {
        match (self.awaited.remove(&id)?, outcome) {
            (Purpose::Login, Ok(())) => {
                self.restore();
                return Some(Signal::LoggedIn);
            }
            (Purpose::Login, Err(error)) => return Some(Signal::LoginRefused(error)),
            (Purpose::Goodbye, _) => return Some(Signal::Left),
            (Purpose::Open(key), outcome) => self.opened(key, outcome, now),
            (Purpose::Stage(number), outcome) => self.staged(number, outcome, now),
            (Purpose::Commit(number), outcome) => self.commit_answered(number, outcome, now),
            (Purpose::Call(caller), outcome) => tell(caller, outcome),
        }
        None
    }

    /// Whether no command waits to be sent or answered.
    pub(crate) fn is_quiet(&self) -> bool {
        self.outbox.is_empty() && self.awaited.is_empty()
    }

    /// Takes no more calls and hands out no more messages. What is under way goes on until `deadline`.
    pub(crate) fn close(&mut self, deadline: Instant) {
        self.close_deadline = Some(self.close_deadline.map_or(deadline, |earlier| earlier.min(deadline)));
        if self.end.is_none() {
            self.end = Some(Error::closed("connection"));
            self.subscriptions().for_each(|subscription| subscription.stop(None));
        }
        self.wake_task();
    }

    pub(crate) fn close_deadline(&self) -> Option<Instant> {
        self.close_deadline
    }

    /// Says goodbye once no commit is under way. Without a link, it gives the outcome of the close at once.
    pub(crate) fn leave(&mut self) -> Option<Result<()>> {
        match self.link {
            _ if self.is_committing() => None,
            Link::Down | Link::LoggingIn => Some(self.check_acks_without_link()),
            Link::Leaving => None,
            Link::Up => {
                // Artemis numbers deliveries for each consumer, so each says for itself how far it got.
                for (key, slot) in mem::take(&mut self.resources) {
                    if let Some(removal) = slot.is_consumer().then(|| self.withdraw(key, slot)).flatten() {
                        self.queue(removal, None);
                    }
                }
                let object_id = self.connection_id().clone().into();
                let removal = RemoveInfo { object_id, last_delivered_sequence_id: RemoveInfo::NONE_DELIVERED };
                self.queue(removal, Some(Purpose::Goodbye));
                self.link = Link::Leaving;
                None
            }
        }
    }
}
