//! Runs a [`Channel`] on a socket and a clock.

use std::future::{pending, poll_fn};
use std::mem;
use std::sync::Arc;
use std::task::{self, Poll};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};
use towline_broker::Demand;
use towline_client::Frame;
use towline_client::internals::{unwrap, wrap};
use towline_transport::{Error, ErrorKind, Event, Failover};

use crate::Remote;
use crate::channel::{Channel, Signal};
use crate::names::ChannelKey;
use crate::orders::{Context, Orders};

/// A URL may limit its attempts, but a link never gives up: it starts over after this long.
const REST: Duration = Duration::from_secs(5);

/// A dial that has had no answer for this long shows in the status.
const SLOW_DIAL: Duration = Duration::from_secs(5);

/// Following the demand costs time for each destination, so a channel spends no more than one part in this many on it.
const DEMAND_SHARE: u32 = 10;
/// A turn may also have been slow because the machine stood still.
const LONGEST_DEAFNESS: Duration = Duration::from_secs(2);

/// Returns once the channel has carried out an order to end.
pub(crate) async fn run(
    context: &Arc<Context>,
    key: &ChannelKey,
    orders: &mut watch::Receiver<Orders>,
    mut demand: watch::Receiver<Arc<Demand>>,
) {
    let first = (orders.borrow_and_update().clone(), demand.borrow_and_update().clone());
    let mut channel = Channel::open(context.clone(), key.clone(), first.0, first.1).await;
    let bell = channel.bell();
    let mut line = Line { context, dialled: None, rest_until: None, down_since: None };
    let (mut has_new_demand, mut deaf_until) = (false, None);
    loop {
        let now = Instant::now();
        channel.turn(now);
        if mem::take(&mut has_new_demand) {
            deaf_until = Some(now + (now.elapsed() * DEMAND_SHARE).min(LONGEST_DEAFNESS));
        }
        deaf_until.take_if(|until| *until <= now);
        line.follow(&mut channel, now);
        if channel.has_ended(now) {
            return;
        }
        let alarm = line.rest_until.into_iter().chain(deaf_until).fold(channel.next_turn(), Instant::min);
        tokio::select! {
            biased;
            Ok(()) = orders.changed() => {
                channel.obey(orders.borrow_and_update().clone());
                // Orders may follow from a change of demand, which tells a channel that ends what to remove.
                channel.observe(demand.borrow().clone());
            }
            Ok(()) = demand.changed(), if deaf_until.is_none() => {
                channel.observe(demand.borrow_and_update().clone());
                has_new_demand = true;
            }
            () = line.exchange(&mut channel) => {}
            () = bell.rung() => {}
            () = sleep_until(alarm) => {}
        }
    }
}

/// The channel's one reconnect loop.
struct Line<'a> {
    context: &'a Context,
    dialled: Option<(Remote, Failover<Frame>)>,
    rest_until: Option<Instant>,
    down_since: Option<Instant>,
}

impl Line<'_> {
    /// Passes on the channel's verdict on its connection, and dials whom it wants now.
    fn follow(&mut self, channel: &mut Channel, now: Instant) {
        match (channel.take_signal(), &mut self.dialled) {
            (Some(Signal::Established), Some((_, failover))) => failover.established(),
            (Some(Signal::Abandon(cause)), Some((_, failover))) => {
                failover.abandon(Error::new(ErrorKind::Protocol, cause))
            }
            (Some(Signal::HangUp), Some(_)) | (_, None) => self.dialled = None,
            (None, Some(_)) => {}
        }
        self.rest_until.take_if(|until| *until <= now);
        self.dialled.take_if(|(remote, _)| channel.remote() != Some(remote));
        if let (None, None, Some(remote)) = (&self.dialled, self.rest_until, channel.remote().cloned()) {
            let seed = self.context.random.lock().u64(..);
            match remote.failover(self.context.schemes.clone(), seed) {
                Ok(failover) => self.dialled = Some((remote, failover)),
                Err(error) => self.give_up(channel, &error.to_string()),
            }
        }
        let Some(outage) = self.dialled.as_ref().and_then(|(_, failover)| failover.outage()) else {
            self.down_since = None;
            return;
        };
        // An attempt that is under way is reported as timed out too.
        let is_refused = outage.attempts().iter().any(|(_, cause)| cause.kind() != ErrorKind::TimedOut);
        if now - *self.down_since.get_or_insert(now) >= SLOW_DIAL || is_refused {
            channel.note_outage(&outage);
        }
    }

    /// Writes what the channel has to say, and returns once it has been told something.
    async fn exchange(&mut self, channel: &mut Channel) {
        let Some((_, failover)) = &mut self.dialled else { return pending().await };
        if let Err(cause) = poll_fn(|cx| poll_exchange(failover, channel, cx)).await {
            self.give_up(channel, &cause.to_string());
        }
    }

    fn give_up(&mut self, channel: &mut Channel, cause: &str) {
        channel.lose(cause);
        (self.dialled, self.rest_until) = (None, Some(Instant::now() + REST));
    }
}

fn poll_exchange(
    failover: &mut Failover<Frame>,
    channel: &mut Channel,
    cx: &mut task::Context,
) -> Poll<Result<(), Error>> {
    let mut has_news = transmit(failover, channel, cx);
    let now = Instant::now();
    while !channel.has_signal()
        && let Poll::Ready(event) = failover.poll_event(cx)
    {
        match event {
            Event::Opened { .. } => channel.visit(now),
            Event::Frame(frame) => channel.receive(unwrap(frame), now),
            Event::Lost(cause) => channel.lose(&cause.to_string()),
            Event::Failed(cause) => return Poll::Ready(Err(cause)),
            _ => {}
        }
        has_news = true;
    }
    // Reading may have queued the answer to a keep-alive.
    if has_news || transmit(failover, channel, cx) { Poll::Ready(Ok(())) } else { Poll::Pending }
}

/// Returns whether a frame could not be sent.
fn transmit(failover: &mut Failover<Frame>, channel: &mut Channel, cx: &mut task::Context) -> bool {
    loop {
        while failover.has_room()
            && let Some(frame) = channel.next_frame().map(wrap)
        {
            if let Err(error) = failover.send(&frame) {
                channel.unsendable(unwrap(frame), &error);
                return true;
            }
        }
        let was_full = !failover.has_room();
        if failover.poll_flush(cx).is_pending() || !was_full || !failover.has_room() {
            return false;
        }
    }
}
