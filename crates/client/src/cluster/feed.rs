//! A consumer on every member, read as one.

use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;
use std::{fmt, mem};

use futures_util::future::join_all;
use parking_lot::Mutex;
use towline_openwire::ConsumerInfo;

use super::member::{Member, MemberId};
use crate::handle::{Handle, Tap};
use crate::session::{Answer, Key, Rules};
use crate::{AckMode, Delivery, Error, Result};

/// How many messages in a row come from one member while others have some too. Runs keep acknowledgements in ranges.
const RUN: u32 = 32;

pub(crate) struct Feed {
    info: ConsumerInfo,
    rules: Rules,
    /// That of the handle which opened it, for its acknowledgements and its close.
    timeout: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The first has the turn.
    parts: Vec<Part>,
    run: u32,
    /// The last message that each part but the first has handed out. It is made once for each run.
    marks: Option<Arc<[Mark]>>,
    /// How it ends.
    end: Option<Option<Error>>,
    waker: Option<Waker>,
}

struct Part {
    member: MemberId,
    tap: Tap,
    last_serial: Option<u64>,
}

/// How far one member's consumer had got when a message came from another, whose acknowledgement covers that too.
#[derive(Debug)]
pub(crate) struct Mark {
    pub(crate) handle: Handle,
    pub(crate) consumer: Key,
    pub(crate) serial: u64,
}

impl Feed {
    pub(super) fn new(info: ConsumerInfo, rules: Rules, timeout: Duration) -> Self {
        Self { info, rules, timeout, state: Mutex::default() }
    }

    /// Opens its consumer on a member, now or when that connects.
    pub(super) fn attach(&self, member: &Member) -> Result<Answer> {
        let mut state = self.state.lock();
        if state.end.is_some() {
            return Err(Error::closed("consumer"));
        }
        let handle = member.connection.handle.with_timeout(self.timeout);
        let (tap, answer) = Tap::open(&handle, self.info.clone(), self.rules.clone())?;
        state.parts.push(Part { member: member.id, tap, last_serial: None });
        state.wake();
        Ok(answer)
    }

    pub(super) fn detach(&self, member: MemberId) {
        let mut state = self.state.lock();
        state.parts.retain(|part| part.member != member);
        state.marks = None;
    }

    /// Hands out nothing more. What the application holds can still be settled.
    pub(super) fn end(&self, error: Option<Error>) {
        let mut state = self.state.lock();
        state.end.get_or_insert(error);
        state.wake();
    }

    pub(crate) fn poll_take(&self, patience: Duration, waker: &Waker) -> Poll<Option<Result<Delivery>>> {
        let mut state = self.state.lock();
        if let Some(end) = &mut state.end {
            return Poll::Ready(end.take().map(Err));
        }
        if state.run >= RUN {
            state.pass_turn();
        }
        for _ in 0..state.parts.len() {
            let tap = &state.parts[0].tap;
            match tap.poll_take(patience, waker) {
                Poll::Ready(Some(Ok(delivery))) => {
                    return Poll::Ready(Some(Ok(state.hand_over(delivery, self.rules.ack_mode))));
                }
                // The broker has refused or closed the consumer. To go on would leave its messages unread, unnoticed.
                Poll::Ready(Some(Err(error))) if tap.handle.session().check_open().is_ok() => {
                    state.end = Some(None);
                    return Poll::Ready(Some(Err(error)));
                }
                // The end of a member's whole connection is the router's to judge.
                Poll::Ready(_) | Poll::Pending => state.pass_turn(),
            }
        }
        state.waker = Some(waker.clone());
        Poll::Pending
    }

    pub(crate) async fn close(&self) -> Result<()> {
        self.end(None);
        let parts = mem::take(&mut self.state.lock().parts);
        join_all(parts.into_iter().map(|part| part.tap.close())).await.into_iter().collect()
    }
}

impl State {
    fn pass_turn(&mut self) {
        let by = self.parts.len().min(1);
        self.parts.rotate_left(by);
        (self.run, self.marks) = (0, None);
    }

    fn hand_over(&mut self, mut delivery: Delivery, ack_mode: AckMode) -> Delivery {
        let (part, others) = self.parts.split_first_mut().expect("a part has just given the message");
        self.run += 1;
        delivery.message.source = Some(part.member);
        if ack_mode == AckMode::Client {
            // A retried message keeps its first place in the order, so it must not cover what came after that.
            let is_new = part.last_serial < Some(delivery.serial);
            part.last_serial = part.last_serial.max(Some(delivery.serial));
            let mark = |other: &Part| Some(other.tap.mark(other.last_serial?));
            let marks = self.marks.get_or_insert_with(|| others.iter().filter_map(mark).collect());
            delivery.covers = Some(if is_new { marks.clone() } else { Arc::default() });
        }
        delivery
    }

    fn wake(&mut self) {
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
    }
}

impl fmt::Debug for Feed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Feed").field("destination", &self.info.destination).finish_non_exhaustive()
    }
}
