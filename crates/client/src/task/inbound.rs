//! What the link brings.

use std::task::{Context, Poll};

use towline_openwire::{Command, ConnectionControl};
use towline_transport::{self as transport, Event};

use super::{Link, Task};
use crate::session::Signal;
use crate::session::clock::{Clock, RuntimeClock};
use crate::{Error, ErrorKind, Result};

impl Task {
    pub(super) fn read(&mut self, cx: &mut Context<'_>) {
        while self.ending.is_none()
            && let Poll::Ready(event) = self.failover.poll_event(cx)
        {
            match event {
                Event::Frame(frame) => self.receive(frame.0.command),
                Event::Opened { is_reconnect, .. } => self.shared.session.lock().link_opened(is_reconnect),
                Event::Moving if self.link == Link::Up => self.link = Link::Draining,
                Event::Staying if self.link == Link::Draining => self.link = Link::Up,
                Event::Lost(cause) => self.lose_link(&cause, cx),
                Event::Failed(error) => self.ending = Some(Err(Error::of_transport(&error))),
                _ => {}
            }
        }
        self.hand_over_dispatches();
    }

    fn receive(&mut self, command: Command) {
        match command {
            Command::MessageDispatch(dispatch) => self.dispatches.push(dispatch),
            Command::ExceptionResponse(response) => {
                self.answer(response.correlation_id, Err(Error::refusal(&response.exception)));
            }
            Command::ConnectionControl(control) => self.steer(&control),
            Command::ConsumerControl(control) => {
                self.hand_over_dispatches();
                self.shared.session.lock().control_consumer(&control, RuntimeClock.now());
            }
            Command::ConnectionError(report) => {
                tracing::warn!(error = %Error::refusal(&report.exception), "a command that wanted no reply failed");
            }
            other => other.correlation_id().into_iter().for_each(|id| self.answer(id, Ok(()))),
        }
    }

    pub(super) fn answer(&mut self, id: i32, outcome: Result<()>) {
        if let Some(entry) = self.pending.get(id.cast_unsigned()).filter(|entry| entry.was_sent()) {
            let outcome = outcome.map_err(|error| error.with_outcome(entry.request().outcome_if_refused()));
            entry.complete(outcome);
            return;
        }
        let signal = self.shared.session.lock().answer(id.cast_unsigned(), outcome, RuntimeClock.now());
        match signal {
            Some(Signal::LoggedIn) => {
                self.link = Link::Up;
                self.failover.established();
            }
            Some(Signal::LoginRefused(error)) => {
                // Any other refusal, such as a stopping broker's, may not be repeated by the next member.
                let is_final = matches!(error.kind(), ErrorKind::Unauthorized | ErrorKind::ClientIdInUse);
                let kind = if is_final { transport::ErrorKind::Refused } else { transport::ErrorKind::Protocol };
                self.failover.abandon(error.into_transport(kind));
            }
            Some(Signal::Left) => self.ending = Some(Ok(())),
            None => {}
        }
    }

    fn steer(&mut self, control: &ConnectionControl) {
        if let Some(uri) = control.reconnect_to.as_deref().filter(|uri| !uri.trim().is_empty()) {
            self.failover.redirect(uri);
        }
        if let Some(list) = &control.connected_brokers {
            self.failover.learn(list, control.rebalance_connection);
        }
    }

    fn hand_over_dispatches(&mut self) {
        if !self.dispatches.is_empty() {
            let mut session = self.shared.session.lock();
            self.dispatches.drain(..).for_each(|dispatch| session.dispatch(dispatch, &RuntimeClock));
        }
    }

    fn lose_link(&mut self, cause: &transport::Error, cx: &mut Context<'_>) {
        let now = RuntimeClock.now();
        // A reply, or the end of a browse, would not come again.
        self.hand_over_dispatches();
        self.pending.rewind();
        if !matches!(self.link, Link::Down { .. }) {
            self.link = Link::Down { since: now, next_check: now };
        }
        let kind = if self.failover.reconnects() { ErrorKind::Interrupted } else { ErrorKind::Disconnected };
        let error = Error::new(kind, format_args!("the link to the broker was lost: {cause}"));
        self.shared.session.lock().link_lost(&error, now);
        if !self.shared.settings.replays {
            let error = error.into_transport(cause.kind());
            while self.pending.poll_expired(cx, || None).is_ready() {}
            self.pending.for_each(|entry| drop(entry.fail(error.clone())));
        }
    }
}
