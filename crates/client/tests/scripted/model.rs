//! A broker of a few queues that checks its client strictly, and may fail at any frame.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use towline_message::{ConsumerId, Destination, Message, ProducerId};
use towline_openwire::*;

use crate::peer::{Network, Peer};

/// What outlives a link.
#[derive(Default)]
pub(crate) struct Store {
    /// All that was ever stored, in order.
    pub(crate) messages: Vec<Arc<Message>>,
    /// Indexes into `messages`.
    pub(crate) consumed: HashSet<usize>,
    newest: HashMap<ProducerId, i64>,
    /// Faults in a thousand frames.
    pub(crate) fault_rate: u32,
}

impl Store {
    fn add(&mut self, message: Arc<Message>) {
        let newest = self.newest.entry(message.id.producer.clone()).or_default();
        if message.id.sequence > *newest {
            *newest = message.id.sequence;
            self.messages.push(message);
        }
    }
}

struct Consumer {
    id: ConsumerId,
    queue: Destination,
    prefetch: usize,
    /// Counted as ActiveMQ counts it.
    extension: usize,
    is_pulling: bool,
    in_flight: Vec<usize>,
}

impl Consumer {
    fn settle(&mut self, indexes: &[usize]) {
        self.in_flight.retain(|index| !indexes.contains(index));
        self.extension = self.extension.saturating_sub(indexes.len());
    }
}

#[derive(Default)]
struct Transaction {
    messages: Vec<Arc<Message>>,
    acks: Vec<(i64, Vec<usize>)>,
}

#[derive(Default)]
struct Link {
    producers: HashSet<ProducerId>,
    consumers: BTreeMap<i64, Consumer>,
    transactions: HashMap<TransactionId, Transaction>,
    /// Acknowledgements that a crash would undo.
    unsynced: Vec<usize>,
}

pub(crate) async fn serve(mut network: Network, store: Arc<Mutex<Store>>, mut random: fastrand::Rng) {
    loop {
        let (mut peer, mut link) = (network.accept().await, Link::default());
        if peer.shake_hands(Duration::ZERO).await.is_some() {
            link.serve(&mut peer, &store, &mut random).await;
        }
        let kept = random.usize(..=link.unsynced.len());
        store.lock().consumed.retain(|index| !link.unsynced[kept..].contains(index));
    }
}

impl Link {
    async fn serve(&mut self, peer: &mut Peer, store: &Mutex<Store>, random: &mut fastrand::Rng) {
        while let Some(frame) = peer.read().await {
            let fault = (random.u32(..1000) < store.lock().fault_rate).then(|| random.u8(..4));
            match (fault, &frame.command) {
                (Some(0), _) => return,
                (Some(1), Command::Message(_)) => {
                    peer.refuse(frame.id, ExceptionKind::ResourceAllocation).await;
                    continue;
                }
                (Some(2), _) => tokio::time::sleep(Duration::from_millis(random.u64(..300))).await,
                _ => {}
            }
            self.apply(frame.command, frame.response_required, &mut store.lock());
            if fault == Some(3) {
                return;
            }
            if frame.response_required {
                peer.confirm(frame.id).await;
            }
            let dispatches = self.dispatches(&store.lock());
            for (consumer, message) in dispatches {
                peer.dispatch_message(&consumer, Message::clone(&message)).await;
            }
        }
    }

    fn apply(&mut self, command: Command, is_request: bool, store: &mut Store) {
        match command {
            Command::ProducerInfo(info) => assert!(self.producers.insert(info.producer_id)),
            Command::ConsumerInfo(ConsumerInfo { consumer_id: id, destination: queue, prefetch_size, .. }) => {
                let (key, prefetch) = (id.value, prefetch_size as usize);
                let consumer = Consumer { id, queue, prefetch, extension: 0, is_pulling: false, in_flight: Vec::new() };
                assert!(self.consumers.insert(key, consumer).is_none());
            }
            Command::RemoveInfo(info) => match info.object_id {
                ObjectId::Consumer(id) => assert!(self.consumers.remove(&id.value).is_some()),
                ObjectId::Producer(id) => assert!(self.producers.remove(&id)),
                _ => self.unsynced.clear(),
            },
            Command::ConsumerControl(control) => {
                self.consumer(&control.consumer_id).prefetch = control.prefetch as usize
            }
            Command::MessagePull(pull) => self.consumer(&pull.consumer_id).is_pulling = true,
            Command::Message(envelope) => {
                assert!(self.producers.contains(&envelope.producer_id.unwrap()));
                match envelope.transaction_id {
                    Some(id) => self.transactions.get_mut(&id).unwrap().messages.push(envelope.message),
                    None => store.add(envelope.message),
                }
            }
            Command::MessageAck(ack) => self.acknowledge(ack, is_request, store),
            Command::TransactionInfo(info) => self.transact(info.transaction_id.unwrap(), info.operation, store),
            _ => {}
        }
    }

    fn consumer(&mut self, id: &ConsumerId) -> &mut Consumer {
        self.consumers.get_mut(&id.value).expect("the consumer should be open on this link")
    }

    fn acknowledge(&mut self, ack: MessageAck, is_request: bool, store: &mut Store) {
        let consumer = self.consumer(&ack.consumer_id);
        let [first, last] = [ack.first_message_id, ack.last_message_id].map(|id| {
            let place = consumer.in_flight.iter().position(|&index| Some(&store.messages[index].id) == id.as_ref());
            place.expect("an acknowledgement should name a message in flight")
        });
        let indexes = consumer.in_flight[first..=last].to_vec();
        assert_eq!(indexes.len(), ack.message_count as usize);
        match (ack.kind, ack.transaction_id) {
            (AckKind::Delivered, None) => consumer.extension += indexes.len(),
            (AckKind::Standard, Some(id)) => {
                self.transactions.get_mut(&id).unwrap().acks.push((ack.consumer_id.value, indexes));
            }
            (AckKind::Standard, None) => {
                consumer.settle(&indexes);
                store.consumed.extend(&indexes);
                self.unsynced.extend(indexes.into_iter().filter(|_| !is_request));
            }
            other => panic!("unexpected acknowledgement {other:?}"),
        }
    }

    fn transact(&mut self, id: TransactionId, operation: TransactionOperation, store: &mut Store) {
        if operation == TransactionOperation::Begin {
            return assert!(self.transactions.insert(id, Transaction::default()).is_none());
        }
        let transaction = self.transactions.remove(&id).expect("the transaction should have begun on this link");
        if operation == TransactionOperation::CommitOnePhase {
            transaction.messages.into_iter().for_each(|message| store.add(message));
            for (consumer, indexes) in transaction.acks {
                self.consumers.get_mut(&consumer).unwrap().settle(&indexes);
                store.consumed.extend(indexes);
            }
        }
    }

    /// Each queue has one consumer at most.
    fn dispatches(&mut self, store: &Store) -> Vec<(ConsumerId, Arc<Message>)> {
        let mut dispatches = Vec::new();
        for consumer in self.consumers.values_mut() {
            for (index, message) in store.messages.iter().enumerate() {
                let has_room = consumer.is_pulling || consumer.in_flight.len() < consumer.prefetch + consumer.extension;
                let is_waiting = !store.consumed.contains(&index) && !consumer.in_flight.contains(&index);
                if has_room && is_waiting && message.destination == consumer.queue {
                    consumer.is_pulling = false;
                    consumer.in_flight.push(index);
                    dispatches.push((consumer.id.clone(), message.clone()));
                }
            }
        }
        dispatches
    }
}
