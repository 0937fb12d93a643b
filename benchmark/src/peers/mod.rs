//! The load of `towline perf`, for brokers that do not speak OpenWire.

mod nats;
mod rabbitmq;

use std::cell::Cell;
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use futures_util::future::try_join_all;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use tokio::time::timeout;
use towline_testbed::Daemon;

pub(crate) use self::nats::Nats;
pub(crate) use self::rabbitmq::RabbitMq;
use crate::workload::{Outcome, Workload};

/// As `towline perf` has it.
const PREFETCH: u16 = 1000;
/// The longest silence while confirmed messages are still missing.
const PATIENCE: Duration = Duration::from_secs(30);

/// A broker with one durable queue.
pub(crate) trait Peer {
    type Producer;

    fn daemon(&self) -> &Daemon;

    /// On a connection of its own.
    async fn producer(&self, in_flight: usize) -> Result<Self::Producer>;

    /// Ends when the broker has confirmed the message.
    async fn send(producer: &Self::Producer, body: Bytes) -> Result<()>;

    /// Acknowledges what arrives, and yields how many messages that was.
    async fn consumer(&self) -> Result<impl Stream<Item = Result<u64>>>;
}

pub(crate) async fn load<P: Peer>(peer: &P, workload: &Workload) -> Result<Outcome> {
    let mut arrivals = pin!(peer.consumer().await?);
    let producers = try_join_all((0..workload.producers).map(|_| peer.producer(workload.in_flight))).await?;
    let start = Instant::now() + workload.warm_up;
    let measured = start..start + workload.duration;
    let (body, confirmed) = (Bytes::from(vec![b'x'; workload.body_bytes]), Cell::new(0));

    let sending = try_join_all(producers.iter().map(|producer| {
        let bodies = stream::repeat(&body).take_while(|_| std::future::ready(Instant::now() < measured.end));
        bodies.map(Ok).try_for_each_concurrent(workload.in_flight, |body| async {
            P::send(producer, body.clone()).await.map(|()| confirmed.set(confirmed.get() + 1))
        })
    }));
    let (mut sending, mut is_sending, mut total, mut in_time) = (pin!(sending), true, 0, 0);
    while is_sending || total < confirmed.get() {
        tokio::select! {
            outcome = &mut sending, if is_sending => is_sending = outcome.map(|_| false)?,
            arrival = timeout(PATIENCE, arrivals.next()) => {
                let Ok(arrival) = arrival else { bail!("only {total} of {} messages arrived", confirmed.get()) };
                let count = arrival.context("the broker closed the consumer")??;
                total += count;
                in_time += if measured.contains(&Instant::now()) { count } else { 0 };
            }
        }
    }
    Ok(Outcome {
        per_second: in_time as f64 / workload.duration.as_secs_f64(),
        total,
        sent_per_second: None,
        p99_micros: None,
    })
}
