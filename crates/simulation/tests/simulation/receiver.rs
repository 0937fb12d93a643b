//! An application that reads an inbox, and settles its messages in each of the ways that the client has.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep};
use towline_client::{AckMode, Connection, Consumer, ConsumerOptions, Delivery, Result};

use crate::application::Application;
use crate::chance::{any_of, millis, one_in};
use crate::history::{Kind, MessageNumber};
use crate::plan::Inbox;
use crate::trace;

type Batch = Vec<(MessageNumber, Delivery)>;

pub(crate) async fn run(application: Arc<Application>, inbox: Arc<Inbox>) {
    let receiver = Receiver { application: &application, inbox: &inbox };
    let client_id = receiver.is_durable().then_some(inbox.name.as_str());
    application.live(client_id, |connection| receiver.receive(connection)).await;
}

struct Receiver<'a> {
    application: &'a Application,
    inbox: &'a Inbox,
}

impl Receiver<'_> {
    fn is_durable(&self) -> bool {
        self.inbox.destination.starts_with("topic://")
    }

    async fn receive(&self, connection: Connection) -> bool {
        loop {
            if let Err(error) = self.consume(&connection).await {
                trace::note("consumer failed", format_args!("{}: {error}", self.application.address));
                return false;
            }
            if fastrand::bool() {
                return false;
            }
        }
    }

    /// The life of one consumer.
    async fn consume(&self, connection: &Connection) -> Result<()> {
        let Self { application, inbox } = self;
        let is_automatic = inbox.relays_to.is_none() && one_in(8);
        let mode = if is_automatic { AckMode::Auto } else { AckMode::Individual };
        let options = ConsumerOptions::new().ack_mode(mode).prefetch(any_of([0, 1, 5, 100, 100]));
        // Until the broker has noticed a crash, the dead consumer would share the queue with this one.
        let options = options.exclusive(inbox.consumers.len() == 1);
        let options = if self.is_durable() { options.durable(&inbox.name) } else { options };
        let mut consumer = application.call("consumer", connection.consumer_with(inbox.destination, options)).await?;
        application.history.subscribe(application.address);
        while !one_in(30) {
            let batch = self.take(&mut consumer, is_automatic).await?;
            if one_in(10) {
                // A backlog builds up, and the link may change under the batch.
                sleep(millis(0..=200)).await;
            }
            if is_automatic {
                continue;
            } else if inbox.relays_to.is_some() || one_in(3) {
                self.transact(connection, batch).await;
            } else if one_in(4) {
                for (number, delivery) in batch {
                    self.note_unconfirmed_ack(number);
                    delivery.ack();
                }
            } else {
                self.confirm(batch).await;
            }
        }
        application.call("close consumer", consumer.close()).await
    }

    async fn take(&self, consumer: &mut Consumer, is_automatic: bool) -> Result<Batch> {
        let (mut batch, most) = (Batch::new(), fastrand::usize(1..=8));
        while batch.len() < most {
            let patience = Duration::from_millis(if batch.is_empty() { 250 } else { 2 });
            match self.application.call_by(Instant::now() + patience, "receive", consumer.receive(patience)).await? {
                Some(delivery) => {
                    let number = self.application.history.deliver(self.inbox, &delivery);
                    if is_automatic {
                        self.note_unconfirmed_ack(number);
                    }
                    batch.push((number, delivery));
                }
                None if batch.is_empty() => {}
                None => break,
            }
        }
        Ok(batch)
    }

    fn note_unconfirmed_ack(&self, number: MessageNumber) {
        let history = &self.application.history;
        history.acknowledge(history.begin(), self.inbox, number);
    }

    async fn confirm(&self, batch: Batch) {
        let history = &self.application.history;
        let confirm = async |(number, delivery): (_, Delivery)| {
            let work = history.begin();
            history.acknowledge(work, self.inbox, number);
            history.end(work, self.application.call("ack", delivery.ack_confirmed()).await);
        };
        join_all(batch.into_iter().map(confirm)).await;
    }

    /// Leaves out the messages whose link is gone, which come again.
    async fn transact(&self, connection: &Connection, mut batch: Batch) {
        let Application { history, address, .. } = self.application;
        let mut transaction = connection.transaction();
        batch.retain(|(_, delivery)| transaction.ack(delivery).is_ok());
        if one_in(8) {
            return transaction.rollback();
        }
        let work = history.begin();
        let outcome = async {
            for (number, _) in &batch {
                history.acknowledge(work, self.inbox, *number);
                if let Some(route) = &self.inbox.relays_to {
                    transaction.send(route.destination, history.send(work, *address, route, Kind::Persistent))?;
                }
            }
            self.application.call("commit", transaction.commit()).await
        };
        history.end(work, outcome.await);
    }
}
