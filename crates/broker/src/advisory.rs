//! The broker's own news, published as ActiveMQ does under `ActiveMQ.Advisory`.

use std::sync::Arc;

use towline_message::{Body, ConsumerId, Destination, DestinationKind, Message, ProducerId, Text, Value};

use crate::broker::Shared;
use crate::client::Subscribe;
use crate::queue::Waiting;
use crate::roster::Identity;

const PREFIX: &str = "ActiveMQ.Advisory.";

/// What an advisory is about.
#[derive(Clone, Debug)]
pub enum Subject {
    /// A connection has logged in.
    Connected(Arc<Identity>),
    /// A connection has ended.
    Disconnected(Arc<Identity>),
    /// That connection has opened a consumer.
    ConsumerOpened(Arc<Identity>, Subscribe),
    /// A consumer has closed.
    ConsumerClosed(ConsumerId),
    /// A durable subscription has been removed.
    Unsubscribed {
        /// The client id that it belonged to.
        client_id: Text,
        /// Its name.
        name: Text,
    },
    /// A producer has opened for that destination.
    ProducerOpened(ProducerId, Destination),
    /// A producer has closed.
    ProducerClosed(ProducerId),
    /// A destination has been made.
    Made(Destination),
    /// A destination has been removed.
    Removed(Destination),
    /// A message has expired or become a dead letter. Its body is left out.
    Message(Arc<Message>),
}

/// The topics of advisories, most of which go on with a destination's name.
#[derive(Clone, Copy)]
pub(crate) enum Channel<'a> {
    Connections,
    Consumers(&'a Destination),
    Producers(&'a Destination),
    Destinations(DestinationKind),
    Expired(&'a Destination),
    DeadLetters(&'a Destination),
}

impl Channel<'_> {
    pub(crate) fn topic(self) -> Destination {
        let family = |about: &Destination| if about.kind.is_queue() { "Queue" } else { "Topic" };
        Destination::topic(match self {
            Self::Connections => format!("{PREFIX}Connection"),
            Self::Consumers(about) => format!("{PREFIX}Consumer.{}.{}", family(about), about.name),
            Self::Producers(about) => format!("{PREFIX}Producer.{}.{}", family(about), about.name),
            Self::Destinations(kind) => format!("{PREFIX}{}", kind_name(kind)),
            Self::Expired(about) => format!("{PREFIX}Expired.{}.{}", family(about), about.name),
            Self::DeadLetters(about) => format!("{PREFIX}MessageDLQd.{}.{}", kind_name(about.kind), about.name),
        })
    }
}

/// An advisory's subject, and the property that goes with it.
pub(crate) struct News(Subject, Option<(&'static str, Value<'static>)>);

impl From<Subject> for News {
    fn from(subject: Subject) -> Self {
        Self(subject, None)
    }
}

impl News {
    pub(crate) fn of_consumers(subject: Subject, count: usize) -> Self {
        Self(subject, Some(("consumerCount", Value::Int(count as i32))))
    }

    pub(crate) fn of_producers(subject: Subject, count: usize) -> Self {
        Self(subject, Some(("producerCount", Value::Int(count as i32))))
    }

    pub(crate) fn of_message(message: &Message) -> Self {
        let body = Body { kind: message.body.kind.clone(), ..Body::default() };
        // Misspelt as in ActiveMQ.
        let id = ("orignalMessageId", Value::String(message.id.to_string().into()));
        Self(Subject::Message(Arc::new(Message { body, ..message.clone() })), Some(id))
    }

    /// The advisory, and its sequence.
    pub(crate) fn publish(self, topic: Destination, shared: &Shared) -> (Waiting, u64) {
        let (Self(subject, detail), sequence) = (self, shared.next_sequence());
        let origin = [("originBrokerName", &shared.config.name), ("originBrokerId", &shared.config.id)];
        let origin = origin.into_iter().map(|(name, text)| (name, Value::String(text.as_str().into())));
        let message = Message {
            id: shared.next_message_id(),
            destination: topic,
            jms_type: Some("Advisory".into()),
            arrival: shared.clock.now(),
            properties: origin.chain(detail).collect(),
            ..Message::default()
        };
        let mut waiting = Waiting::unstored(Arc::new(message));
        waiting.bytes +=
            if let Subject::Message(about) = &subject { about.memory_bytes() } else { size_of::<Subject>() };
        waiting.subject = Some(Arc::new(subject));
        (waiting, sequence)
    }
}

pub(crate) fn is_advisory(destination: &Destination) -> bool {
    destination.kind == DestinationKind::Topic && destination.name.starts_with(PREFIX)
}

/// Whether it is one of the two topics that every Java connection subscribes to.
pub(crate) fn is_about_temporaries(topic: &Destination) -> bool {
    is_advisory(topic) && matches!(&topic.name[PREFIX.len()..], "TempQueue" | "TempTopic")
}

/// The pattern of all topics under a segment such as `Consumer`.
pub(crate) fn topics_under(segment: &str) -> Destination {
    Destination::topic(format!("{PREFIX}{segment}.>"))
}

fn kind_name(kind: DestinationKind) -> &'static str {
    match kind {
        DestinationKind::Queue => "Queue",
        DestinationKind::Topic => "Topic",
        DestinationKind::TempQueue => "TempQueue",
        DestinationKind::TempTopic => "TempTopic",
    }
}
