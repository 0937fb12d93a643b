//! Persistent 1 KiB messages, through the Rust client.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use towline_client::{Connection, Consumer, Message, Producer};
use towline_testbed::PATIENCE;

fn message() -> Message {
    Message::from(vec![b'x'; 1024])
}

/// A queue with one producer and one consumer.
pub(super) struct Lane {
    producer: Producer,
    consumer: Consumer,
}

impl Lane {
    pub(super) async fn open(sending: &Connection, receiving: &Connection, queue: String) -> Result<Self> {
        Ok(Self { producer: sending.producer(&*queue).await?, consumer: receiving.consumer(&*queue).await? })
    }

    /// Keeps so many messages between the two ends for a time, and returns how many went through.
    pub(super) async fn run(&mut self, in_flight: usize, duration: Duration) -> Result<usize> {
        let (message, end) = (message(), Instant::now() + duration);
        let (mut sent, mut received) = (0, 0);
        loop {
            if sent - received < in_flight && Instant::now() < end {
                // A failed send shows as a message that does not come.
                self.producer.send_with(message.clone(), drop).await?;
                sent += 1;
            } else if received < sent {
                receive(&mut self.consumer).await?;
                received += 1;
            } else {
                return Ok(received);
            }
        }
    }
}

pub(super) async fn fill(connection: &Connection, queue: &str, count: usize) -> Result<()> {
    let (producer, message) = (connection.producer(queue).await?, message());
    for _ in 0..count {
        producer.send_with(message.clone(), drop).await?;
    }
    Ok(producer.flush().await?)
}

pub(super) async fn drain(connection: &Connection, queue: &str, count: usize) -> Result<()> {
    let mut consumer = connection.consumer(queue).await?;
    for _ in 0..count {
        receive(&mut consumer).await?;
    }
    Ok(consumer.close().await?)
}

async fn receive(consumer: &mut Consumer) -> Result<()> {
    consumer.receive(PATIENCE).await?.map(drop).context("a message was lost")
}
