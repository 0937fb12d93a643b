use std::collections::VecDeque;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::Instant;

use super::control::Command;
use super::lists::Lists;
use super::machine::{Action, Machine};
use super::plan::{Plan, Vetting};
use super::pool::{News, Pool};
use super::search::LinkId;
use super::{Control, Event, Status};
use crate::alarm::{Alarm, LONGEST};
use crate::{Connector, Error, ErrorKind, Link, Uri};

/// Timers, dials and spare links are looked at when the link falls quiet, or after this many frames.
const FRAMES_PER_TURN: u32 = 1024;

/// How long a close waits for a peer that does not read, or does not hang up.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// Keeps one link open to some member of a list. It replays nothing: that is its owner's to do on [`Event::Opened`].
///
/// It works only while it is polled. Whenever its task wakes, it calls [`poll_event`](Self::poll_event) until that is
/// pending, then [`send`](Self::send), then [`poll_flush`](Self::poll_flush). Dropping it closes every link at once.
pub struct Failover<F> {
    machine: Machine,
    current: Option<(LinkId, Link<F>)>,
    /// The link whose `Opened` is still among the events.
    next: Option<(LinkId, Link<F>)>,
    /// Ends the current link once its frames have been read: they may be replies, or the reason why the peer hung up.
    write_error: Option<Error>,
    pool: Pool<F>,
    lists: Lists,
    vetting: Arc<Vetting>,
    commands: (mpsc::UnboundedSender<Command>, mpsc::UnboundedReceiver<Command>),
    events: VecDeque<Event<F>>,
    observers: Vec<Observer>,
    warnings: Vec<String>,
    alarm: Alarm,
    frames_this_turn: u32,
    has_started: bool,
    closing: Option<Closing>,
    /// Woken when the owner's call leaves something to poll.
    task: Waker,
}

type Observer = Box<dyn FnMut(&Status) + Send>;

struct Closing {
    deadline: Instant,
    is_shut_down: bool,
}

impl<F: fmt::Debug + Send + 'static> Failover<F> {
    pub(crate) fn new(connector: Connector<F>, plan: Plan, seed: u64) -> Self {
        let vetting = Arc::new(plan.vetting);
        Self {
            machine: Machine::new(plan.policy, plan.members, seed),
            current: None,
            next: None,
            write_error: None,
            pool: Pool::new(connector),
            lists: Lists::new(plan.list_url, plan.live_lists, Arc::clone(&vetting)),
            vetting,
            commands: mpsc::unbounded_channel(),
            events: VecDeque::new(),
            observers: Vec::new(),
            warnings: plan.warnings,
            alarm: Alarm::default(),
            frames_this_turn: 0,
            has_started: false,
            closing: None,
            task: Waker::noop().clone(),
        }
    }

    /// Tells `observer` of each change of [`Status`]. It runs on the owner's task, so it must not block.
    pub fn observe(&mut self, observer: impl FnMut(&Status) + Send + 'static) {
        self.observers.push(Box::new(observer));
    }

    /// Announces each planned move by [`Event::Moving`], and waits this long at most for [`drained`](Self::drained).
    pub fn drain_before_moving(&mut self, limit: Duration) {
        self.machine.policy.drain_timeout = limit.min(LONGEST);
    }

    /// A handle that changes the members.
    pub fn control(&self) -> Control {
        Control { commands: self.commands.0.clone(), vetting: Arc::clone(&self.vetting) }
    }

    /// Whether a lost link is ever replaced, so that the protocol has cause to keep state for a replay.
    pub fn reconnects(&self) -> bool {
        self.machine.policy.max_rounds != Some(0)
    }

    /// The URI's `timeout`: how long a send should wait for a link. It is the protocol's to apply.
    pub fn send_timeout(&self) -> Option<Duration> {
        self.machine.policy.send_timeout
    }

    /// One line for each option that was accepted and has no effect. They have been logged.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The member that the current link leads to.
    pub fn uri(&self) -> Option<&Uri> {
        self.machine.current()
    }

    /// Why no link is established, with the last cause for each URI, or `None` if one is.
    pub fn outage(&self) -> Option<Error> {
        self.machine.outage()
    }

    /// The next event. After [`Event::Failed`] or a close, it is pending for ever.
    ///
    /// Under a flood of frames it is now and then pending with the task already woken, so that writes get their turn.
    pub fn poll_event(&mut self, cx: &mut Context<'_>) -> Poll<Event<F>> {
        if let Some(event) = self.next_event() {
            return Poll::Ready(event);
        }
        if self.closing.is_some() {
            return Poll::Pending;
        }
        if let Poll::Ready(frame) = self.poll_frame(cx) {
            return Poll::Ready(Event::Frame(frame));
        }
        self.frames_this_turn = 0;
        self.task.clone_from(cx.waker());
        while self.act() || self.poll_inputs(cx).is_ready() {
            // The owner hears of a loss before anything is dialled.
            if let Some(event) = self.next_event() {
                return Poll::Ready(event);
            }
        }
        Poll::Pending
    }

    /// Whether there is a link, announced by [`Event::Opened`], with room in its batch.
    pub fn has_room(&self) -> bool {
        self.write_error.is_none() && self.current.as_ref().is_some_and(|(_, link)| link.has_room())
    }

    /// Adds a frame to the current link's batch, room or not. An error means that the frame was not added: it cannot be
    /// encoded, or there is no link.
    pub fn send(&mut self, frame: &F) -> Result<(), Error> {
        match &mut self.current {
            Some((_, link)) => link.send(frame),
            None => Err(self.outage().unwrap_or_else(Error::closed)),
        }
    }

    /// Writes the batch, and runs the keep-alive timer. Ready when nothing is left to write. A failure comes as an event.
    pub fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if let (Some((_, link)), None) = (&mut self.current, &self.write_error)
            && let Err(error) = ready!(link.poll_flush(cx))
        {
            self.write_error = Some(error);
            cx.waker().wake_by_ref();
        }
        Poll::Ready(())
    }

    /// Says that the peer has accepted the current link. Until then the attempt may still fail or time out, back-off
    /// goes on growing, and observers hear nothing.
    pub fn established(&mut self) {
        if let Some((id, _)) = self.current {
            self.machine.established(id, Instant::now());
            self.react();
        }
    }

    /// Gives the current link up; [`Event::Lost`] follows. An error of kind [`ErrorKind::Refused`] ends all retries.
    pub fn abandon(&mut self, error: Error) {
        while self.events.pop_front_if(|event| matches!(event, Event::Frame(_))).is_some() {}
        match &self.current {
            _ if error.kind() == ErrorKind::Refused => self.machine.fail(error),
            Some((id, _)) => self.machine.link_failed(*id, error, Instant::now()),
            None => {}
        }
        self.react();
    }

    /// Answers [`Event::Moving`]: nothing is in flight any more. At any other time it does nothing.
    pub fn drained(&mut self) {
        if self.machine.drained(Instant::now()) {
            self.react();
        }
    }

    /// Passes on the peer's comma-separated list of members, which replaces its last one. Configured members stay.
    ///
    /// Only hosts and ports are taken from it: options, and TLS if it is in use, are those of the current link. An
    /// empty, unchanged or wrong list does nothing, and so does any under `updateURIsSupported=false`.
    pub fn learn(&mut self, list: &str, rebalance: bool) {
        if let Some(uris) = self.learned(list) {
            self.machine.learn(uris, rebalance, Instant::now());
            self.react();
        }
    }

    /// Passes on the peer's request to move to `uri`, which is read as in [`learn`](Self::learn). It does nothing under
    /// `reconnectSupported=false`.
    pub fn redirect(&mut self, uri: &str) {
        if let Some(uri) = self.learned(uri).and_then(|uris| uris.into_iter().next()) {
            self.machine.redirect(uri, Instant::now());
            self.react();
        }
    }

    /// Stops reconnecting, writes the batch, and waits for the peer to hang up. It takes a second at most.
    pub fn poll_close(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let closing = self.closing.get_or_insert_with(|| {
            self.machine.close();
            self.pool.clear();
            self.lists.clear();
            self.events.clear();
            Closing { deadline: Instant::now() + CLOSE_TIMEOUT, is_shut_down: false }
        });
        if let Some((_, link)) = &mut self.current
            && self.alarm.poll(Some(closing.deadline), cx).is_pending()
        {
            closing.is_shut_down = closing.is_shut_down || link.poll_shutdown(cx).is_ready();
            // Closing a socket with unread bytes resets it, and the peer may then lose our last frames.
            while ready!(link.poll_receive(cx)).is_ok() && Instant::now() < closing.deadline {}
        }
        (self.current, self.next) = (None, None);
        Poll::Ready(())
    }

    /// Tells the machine if the current link has failed.
    fn poll_frame(&mut self, cx: &mut Context<'_>) -> Poll<F> {
        let Some((id, link)) = &mut self.current else { return Poll::Pending };
        let received = if self.frames_this_turn < FRAMES_PER_TURN {
            link.poll_receive(cx)
        } else {
            cx.waker().wake_by_ref();
            Poll::Pending
        };
        let failure = match received {
            Poll::Ready(Ok(frame)) => {
                self.frames_this_turn += 1;
                return Poll::Ready(frame);
            }
            Poll::Ready(Err(error)) => Some(error),
            Poll::Pending => self.write_error.take(),
        };
        if let Some(error) = failure {
            self.machine.link_failed(*id, error, Instant::now());
        }
        Poll::Pending
    }

    /// A link becomes current only as the owner hears of it, so nothing meant for the last one can be sent on it.
    fn next_event(&mut self) -> Option<Event<F>> {
        let event = self.events.pop_front()?;
        if matches!(event, Event::Opened { .. }) {
            self.current = self.next.take();
        }
        Some(event)
    }

    fn learned(&self, list: &str) -> Option<Vec<Uri>> {
        let learned = self.vetting.learned(list, self.machine.current()?);
        learned.inspect_err(|error| tracing::warn!(%error, "ignoring the URIs that the peer sent")).ok()
    }

    fn react(&mut self) {
        self.act();
        self.task.wake_by_ref();
    }

    /// Gives the machine one input.
    fn poll_inputs(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.machine.has_ended() {
            return Poll::Pending;
        }
        if !std::mem::replace(&mut self.has_started, true) {
            self.machine.advance(Instant::now());
        } else if let Poll::Ready(Some(command)) = self.commands.1.poll_recv(cx) {
            match command {
                Command::Add(uris) => self.machine.add(uris, Instant::now()),
                Command::Remove(uris) => self.machine.remove(&uris, Instant::now()),
                Command::Hurry => self.machine.hurry(Instant::now()),
                Command::Rebalance => self.machine.rebalance(Instant::now()),
            }
        } else if let Poll::Ready(news) = self.pool.poll(cx) {
            match news {
                News::Dialled(id) => self.machine.dialled(id, Instant::now()),
                News::Failed(id, error) => self.machine.link_failed(id, error, Instant::now()),
            }
        } else if let Poll::Ready((source, list)) = self.lists.poll(cx) {
            self.machine.listed(source, list, Instant::now());
        } else {
            ready!(self.alarm.poll(self.machine.deadline(), cx));
            self.machine.advance(Instant::now());
        }
        Poll::Ready(())
    }

    /// Carries out what the machine has decided, and tells if there was anything.
    fn act(&mut self) -> bool {
        let mut has_acted = false;
        while let Some(action) = self.machine.next_action() {
            has_acted = true;
            match action {
                Action::Dial(id, uri) => self.pool.dial(id, uri),
                Action::Discard(id) => self.pool.discard(id),
                Action::ReadList => self.lists.read(),
                Action::Open { link, uri, is_reconnect } => {
                    let (transport, early_frames) = self.pool.take(link);
                    self.next = Some((link, transport));
                    self.events.push_back(Event::Opened { uri, is_reconnect });
                    self.events.extend(early_frames.into_iter().map(Event::Frame));
                }
                Action::Moving => self.events.push_back(Event::Moving),
                Action::Staying => self.events.push_back(Event::Staying),
                Action::Lose(error) => {
                    (self.current, self.next, self.write_error) = (None, None, None);
                    self.events.push_back(Event::Lost(error));
                }
                Action::Report(status) => self.report(status),
            }
        }
        has_acted
    }

    fn report(&mut self, status: Status) {
        for observer in &mut self.observers {
            if catch_unwind(AssertUnwindSafe(|| observer(&status))).is_err() {
                tracing::error!("a connection's observer panicked");
            }
        }
        match status {
            Status::Connected(uri) => tracing::debug!(%uri, "connected"),
            Status::Interrupted(uri, cause) => tracing::warn!(%uri, %cause, "connection interrupted"),
            Status::Resumed(uri) => tracing::info!(%uri, "connection resumed"),
            Status::Failed(error) => {
                self.pool.clear();
                self.lists.clear();
                self.events.push_back(Event::Failed(error));
            }
        }
    }
}

impl<F> fmt::Debug for Failover<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Failover").field("uri", &self.machine.current()).finish_non_exhaustive()
    }
}
