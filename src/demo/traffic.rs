//! The demo's two applications. They use the client as any would, and know nothing of the kills.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep};
use towline_client::{Consumer, Producer};

use super::ledger::Ledger;
use crate::failure::Failure;

/// Orders go out in this many bursts a second.
const BURSTS: u32 = 50;
/// After this long without a message, those that are missing count as lost.
const PATIENCE: Duration = Duration::from_secs(30);

type SharedLedger = Arc<Mutex<Ledger>>;

pub(super) struct Traffic {
    ledger: SharedLedger,
    is_sending: watch::Sender<bool>,
    applications: JoinSet<Result<Infallible, Failure>>,
}

impl Traffic {
    pub(super) async fn start(from: &str, to: &str, rate: u32) -> Result<Self, Failure> {
        let (sender, receiver) = (towline_client::connect(from).await?, towline_client::connect(to).await?);
        let (producer, consumer) = (sender.producer("orders").await?, receiver.consumer("orders").await?);
        let (ledger, is_sending) = (SharedLedger::default(), watch::Sender::new(true));
        let mut applications = JoinSet::new();
        applications.spawn(send(producer, rate, ledger.clone(), is_sending.subscribe()));
        applications.spawn(receive(consumer, ledger.clone()));
        Ok(Self { ledger, is_sending, applications })
    }

    pub(super) fn ledger(&self) -> Ledger {
        self.ledger.lock().clone()
    }

    /// Lets the orders flow, and returns only if an application fails.
    pub(super) async fn flow(&mut self) -> Failure {
        self.is_sending.send_replace(true);
        match self.applications.join_next().await {
            Some(Ok(Err(failure))) => failure,
            _ => Failure::failed("an application has ended"),
        }
    }

    /// Stops sending, and waits for the orders that are on their way.
    pub(super) async fn settle(&mut self) {
        self.is_sending.send_replace(false);
        let (mut received, mut deadline) = (0, Instant::now() + PATIENCE);
        while let ledger = self.ledger()
            && (ledger.missing() > 0 || ledger.confirmed < ledger.sent)
            && Instant::now() < deadline
        {
            if ledger.received > received {
                (received, deadline) = (ledger.received, Instant::now() + PATIENCE);
            }
            sleep(Duration::from_secs(1) / BURSTS).await;
        }
    }
}

async fn send(
    producer: Producer,
    rate: u32,
    ledger: SharedLedger,
    mut is_sending: watch::Receiver<bool>,
) -> Result<Infallible, Failure> {
    let mut bursts = interval(Duration::from_secs(1) / BURSTS);
    bursts.set_missed_tick_behavior(MissedTickBehavior::Delay);
    // Counts in parts of an order, so that any rate comes out even.
    let mut owed = 0;
    loop {
        bursts.tick().await;
        owed += rate;
        while owed >= BURSTS {
            owed -= BURSTS;
            is_sending.wait_for(|is_sending| *is_sending).await.map_err(Failure::failed)?;
            let number = ledger.lock().next_number();
            let order = json!({ "order": number, "item": "crate of apples", "quantity": number % 9 + 1 });
            let ledger = ledger.clone();
            let report =
                move |outcome: towline_client::Result<()>| ledger.lock().confirmed += u64::from(outcome.is_ok());
            producer.send_with(order.to_string(), report).await?;
        }
    }
}

async fn receive(mut consumer: Consumer, ledger: SharedLedger) -> Result<Infallible, Failure> {
    while let Some(delivery) = consumer.next().await.transpose()? {
        let order: Value = serde_json::from_str(&delivery.text()?).unwrap_or_default();
        let mut ledger = ledger.lock();
        // Anyone may send to the queue from the console.
        if let Some(number) = order["order"].as_u64().filter(|number| *number < ledger.sent) {
            ledger.receive(number);
        }
    }
    Err(Failure::failed("the receiver's connection has closed"))
}
