//! The producers and consumers of a trial, and what they count.

use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use towline_client::{Consumer, Error, Message, Producer};

use super::pace::Pace;
use super::roll::Roll;
use crate::failure::Failure;

/// When a trial starts, and which part of it counts.
#[derive(Clone)]
pub(super) struct Schedule {
    pub(super) start: Instant,
    pub(super) measured: Range<Instant>,
}

/// Confirmations or receipts.
pub(super) struct Meter {
    pub(super) total: u64,
    /// How many came in the measured time.
    pub(super) measured: u64,
    /// In microseconds. Those that end after the measured time are here too, or a stall at its end would be hidden.
    pub(super) latencies: Histogram<u64>,
}

impl Meter {
    pub(super) fn new() -> Self {
        Self { total: 0, measured: 0, latencies: Histogram::new(3).expect("three digits are allowed") }
    }

    fn record(&mut self, schedule: &Schedule, began: Instant, now: Instant) {
        self.total += 1;
        self.measured += u64::from(schedule.measured.contains(&now));
        if now >= schedule.measured.start {
            self.latencies.record((now - began).as_micros() as u64).expect("the histogram grows");
        }
    }

    pub(super) fn merge(mut self, other: &Self) -> Self {
        self.total += other.total;
        self.measured += other.measured;
        self.latencies += &other.latencies;
        self
    }
}

/// Says who sent a message and when. It travels as the correlation id, so that all messages share one body.
struct Stamp {
    producer: usize,
    sequence: u64,
    since_start: Duration,
}

impl Stamp {
    fn write(&self, text: &mut String) {
        text.clear();
        write!(text, "{:x} {:x} {:x}", self.producer, self.sequence, self.since_start.as_micros() as u64).ok();
    }

    fn read(text: &str) -> Option<Self> {
        let mut fields = text.split(' ').map(|field| u64::from_str_radix(field, 16).ok());
        let (producer, sequence, micros) = (fields.next()??, fields.next()??, fields.next()??);
        Some(Self { producer: producer as usize, sequence, since_start: Duration::from_micros(micros) })
    }
}

/// One producer's window and its confirmations.
pub(super) struct Sender {
    number: usize,
    schedule: Schedule,
    in_flight: u32,
    /// The client has a window too, but waiting inside it would count as latency.
    room: Semaphore,
    pub(super) confirmed: Mutex<Meter>,
    failure: Mutex<Option<Error>>,
    /// Whether the link was lost since the last confirmation.
    interrupted: AtomicBool,
    /// The longest that a send took which was the first to be confirmed after a failover.
    pub(super) failover_pause: Mutex<Option<Duration>>,
}

impl Sender {
    pub(super) fn new(number: usize, schedule: Schedule, in_flight: u32) -> Arc<Self> {
        Arc::new(Self {
            number,
            schedule,
            in_flight,
            room: Semaphore::new(in_flight as usize),
            confirmed: Mutex::new(Meter::new()),
            failure: Mutex::default(),
            interrupted: AtomicBool::new(false),
            failover_pause: Mutex::default(),
        })
    }

    pub(super) fn note_interruption(&self) {
        self.interrupted.store(true, Relaxed);
    }

    /// Sends until the measured time is over, and then waits for every confirmation.
    pub(super) async fn run(
        self: Arc<Self>,
        producer: Producer,
        message: Message,
        pace: Option<Arc<Pace>>,
    ) -> Result<(), Failure> {
        let mut stamp = String::new();
        for sequence in 0.. {
            let planned = pace.as_ref().map(|pace| pace.planned(self.number, sequence));
            if let (Some(pace), Some(planned)) = (&pace, planned) {
                if planned >= self.schedule.measured.end {
                    break;
                }
                pace.wait_until(self.number, planned).await;
            }
            self.take_room(1).await?;
            let now = Instant::now();
            if now >= self.schedule.measured.end {
                self.room.add_permits(1);
                break;
            }
            let began = planned.unwrap_or(now);
            Stamp { producer: self.number, sequence, since_start: began - self.schedule.start }.write(&mut stamp);
            let sender = self.clone();
            let message = message.clone().with_correlation_id(&stamp);
            producer.send_with(message, move |outcome| sender.complete(began, outcome)).await.map_err(send_failed)?;
        }
        self.take_room(self.in_flight).await
    }

    async fn take_room(&self, sends: u32) -> Result<(), Failure> {
        let closed = |_| send_failed(self.failure.lock().take().expect("only a failure closes the window"));
        self.room.acquire_many(sends).await.map_err(closed)?.forget();
        Ok(())
    }

    fn complete(&self, began: Instant, outcome: Result<(), Error>) {
        match outcome {
            Ok(()) => {
                let now = Instant::now();
                self.confirmed.lock().record(&self.schedule, began, now);
                if self.interrupted.swap(false, Relaxed) {
                    let mut pause = self.failover_pause.lock();
                    *pause = pause.max(Some(now - began));
                }
                self.room.add_permits(1);
            }
            Err(error) => {
                self.failure.lock().get_or_insert(error);
                self.room.close();
            }
        }
    }
}

fn send_failed(error: Error) -> Failure {
    Failure::failed(format_args!("a send failed: {error}"))
}

/// Those who should get each message once: all the consumers of a queue, or one of a topic.
pub(super) struct Audience {
    rolls: Vec<Roll>,
    /// First arrivals only.
    pub(super) received: Meter,
    pub(super) repeats: u64,
}

impl Audience {
    pub(super) fn new(producers: usize) -> Self {
        Self { rolls: vec![Roll::default(); producers], received: Meter::new(), repeats: 0 }
    }

    fn record(&mut self, schedule: &Schedule, message: &Message, now: Instant) -> Result<(), Failure> {
        let stamp = message.correlation_id().and_then(Stamp::read).filter(|stamp| stamp.producer < self.rolls.len());
        let stamp = stamp.ok_or_else(|| Failure::failed("a message arrived that this run did not send"))?;
        if self.rolls[stamp.producer].mark(stamp.sequence) {
            self.received.record(schedule, schedule.start + stamp.since_start, now);
        } else {
            self.repeats += 1;
        }
        Ok(())
    }
}

/// Receives until the connection fails.
pub(super) async fn consume(mut consumer: Consumer, schedule: Schedule, audience: Arc<Mutex<Audience>>) -> Failure {
    loop {
        let Some(first) = consumer.next().await else { return Failure::failed("the broker closed a consumer") };
        let (mut audience, now) = (audience.lock(), Instant::now());
        let mut batch = [first].into_iter().chain(std::iter::from_fn(|| consumer.try_receive().transpose()));
        if let Err(failure) = batch.try_for_each(|delivery| audience.record(&schedule, delivery?.message(), now)) {
            return failure;
        }
    }
}
