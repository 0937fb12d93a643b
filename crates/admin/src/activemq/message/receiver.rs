//! A consumer that takes one message for each request, and none in between.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::Response;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::{Instant, sleep_until, timeout_at};
use towline_broker::{
    Ack, AckKind, Client, Delivery, Event, Flow, LastDelivered, OperatorError, Outbox, Peer, Pull, Receipt, Subscribe,
};
use towline_message::{ConsumerId, Destination, Text};

use super::outgoing;
use crate::answer::{Refusal, aside};
use crate::visit::Visit;

/// How long a receiver that is kept waits for its next request.
const IDLE_LIMIT: Duration = Duration::from_mins(10);
/// How long it waits for the store. Its request has been given up by then.
const STORE_LIMIT: Duration = Duration::from_secs(30);

/// One request for a message.
pub(super) struct Ask {
    pub(super) deadline: Instant,
    pub(super) content_type: Option<&'static str>,
    /// Once the other end is dropped, no message is consumed for it.
    pub(super) reply: oneshot::Sender<Result<Option<Response>, Refusal>>,
}

/// The broker's way to a receiver.
struct Inbox {
    events: mpsc::UnboundedSender<Event>,
    alert: Notify,
}

impl Peer for Inbox {
    fn flush(&self, outbox: &Outbox) {
        let mut events = Vec::new();
        outbox.take(usize::MAX, &mut events);
        events.into_iter().for_each(|event| _ = self.events.send(event));
    }

    fn wake(&self) {
        self.alert.notify_one();
    }
}

struct Receiver {
    client: Client,
    consumer: ConsumerId,
    inbox: Arc<Inbox>,
    /// With no prefetch, there is at most one for each pull and each acknowledgement.
    events: mpsc::UnboundedReceiver<Event>,
    /// A message that came for a request which had gone.
    unclaimed: Option<Delivery>,
}

/// Opens a consumer, which lasts until the sender is dropped or has long been idle.
pub(super) async fn open(
    visit: &Visit,
    destination: Destination,
    selector: Option<Text>,
) -> Result<mpsc::Sender<Ask>, Refusal> {
    let ((sender, events), (asker, asks)) = (mpsc::unbounded_channel(), mpsc::channel(1));
    let inbox = Arc::new(Inbox { events: sender, alert: Notify::new() });
    let client = visit.operator.connect(None, format!("http://{}", visit.peer).into(), inbox.clone()).await?;
    let consumer = ConsumerId { connection: client.identity().connection_id.clone(), session: 1, value: 1 };
    let request = Subscribe { id: consumer.clone(), destination, selector, ..Subscribe::default() };
    let mut receiver = Receiver { client, consumer, inbox, events, unclaimed: None };
    receiver.client.open_consumer(request).map_err(OperatorError::from)?;
    tokio::spawn(receiver.run(asks));
    Ok(asker)
}

impl Receiver {
    async fn run(mut self, mut asks: mpsc::Receiver<Ask>) {
        loop {
            let mut ask = tokio::select! {
                biased;
                // An operator may close the connection, and a reload may take its right away.
                _ = self.next_event(Instant::now() + IDLE_LIMIT) => return,
                ask = asks.recv() => match ask { Some(ask) => ask, None => return },
            };
            let outcome = self.serve(&mut ask).await;
            if outcome.as_ref().is_err_and(|refusal| refusal.status() != StatusCode::UNPROCESSABLE_ENTITY)
                || (asks.is_closed() && asks.is_empty())
            {
                // Whoever has the answer finds the consumer gone.
                drop((self, asks));
                return drop(ask.reply.send(outcome));
            }
            _ = ask.reply.send(outcome);
        }
    }

    async fn serve(&mut self, ask: &mut Ask) -> Result<Option<Response>, Refusal> {
        let delivery = match self.unclaimed.take() {
            None => self.pull(ask).await?,
            unclaimed => unclaimed,
        };
        let Some(delivery) = delivery else { return Ok(None) };
        let content_type = ask.content_type;
        let (answer, delivery) = aside(move || (outgoing::answer(&delivery, content_type), delivery)).await?;
        if ask.reply.is_closed() {
            self.unclaimed = Some(delivery);
            return Ok(None);
        }
        match answer {
            Ok(answer) => self.acknowledge(&delivery, AckKind::Consumed).await.map(|()| Some(answer)),
            Err(cause) => {
                let cause = format!("message {} was rejected, as HTTP cannot carry it: {cause}", delivery.message.id);
                self.acknowledge(&delivery, AckKind::Rejected(Some(cause.as_str().into()))).await?;
                Err(Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, cause))
            }
        }
    }

    async fn pull(&mut self, ask: &mut Ask) -> Result<Option<Delivery>, Refusal> {
        // However short the wait, a message that is there is found, even if it has to be read from the store.
        self.client.pull(&self.consumer, Pull::Now);
        let mut event = self.next_event(Instant::now() + STORE_LIMIT).await?;
        if matches!(event, Event::Nothing(_)) && Instant::now() < ask.deadline {
            self.client.pull(&self.consumer, Pull::UntilEnded);
            event = tokio::select! {
                event = self.next_event(ask.deadline + STORE_LIMIT) => event?,
                _ = timeout_at(ask.deadline, ask.reply.closed()) => {
                    self.client.end_pull(&self.consumer);
                    self.next_event(Instant::now() + STORE_LIMIT).await?
                }
            };
        }
        Ok(if let Event::Delivery(delivery) = event { Some(delivery) } else { None })
    }

    /// Returns once it is on disk.
    async fn acknowledge(&mut self, delivery: &Delivery, kind: AckKind) -> Result<(), Refusal> {
        let ack = Ack { kind, first: None, last: delivery.message.id.clone(), count: 1 };
        self.client.acknowledge(&self.consumer, &ack, None, Receipt::Reply(0));
        self.next_event(Instant::now() + STORE_LIMIT).await.map(drop)
    }

    /// Whatever ends the receiver is an error.
    async fn next_event(&mut self, deadline: Instant) -> Result<Event, Refusal> {
        loop {
            if !matches!(self.client.flush(), Flow::Open | Flow::Paused) {
                return Err(Refusal::new(StatusCode::CONFLICT, "the broker has closed this consumer's connection"));
            }
            tokio::select! {
                biased;
                Some(event) = self.events.recv() => return match event {
                    Event::Closed(_, error) | Event::Outcome(_, Err(error)) => Err(OperatorError::from(error).into()),
                    event => Ok(event),
                },
                () = self.inbox.alert.notified() => {}
                () = sleep_until(deadline) => return Err(OperatorError::Stopped.into()),
            }
        }
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.client.close(LastDelivered::Nothing);
    }
}
