//! What an advisory is about, as XStream's elements for the command that ActiveMQ would attach to it.

use towline_broker::{Identity, Subject, Subscribe};
use towline_message::{BodyKind, Destination, DestinationKind, Message, ProducerId, Text};

use super::Node;

pub(super) fn node(subject: &Subject) -> Node {
    match subject {
        Subject::Connected(who) => {
            let texts = [text("clientIp", &who.address), text("userName", &who.user)].into_iter().flatten();
            let ids = [connection_id("connectionId", who), Node::leaf("clientId", &who.client_id)];
            Node::parent("ConnectionInfo", ids.into_iter().chain(texts))
        }
        Subject::Disconnected(who) => removal("ConnectionId", connection_id("objectId", who)),
        Subject::ConsumerOpened(who, request) => consumer(who, request),
        Subject::ConsumerClosed(id) => removal("ConsumerId", part("objectId", &id.connection, id.session, id.value)),
        Subject::Unsubscribed { client_id, name } => Node::parent(
            "RemoveSubscriptionInfo",
            [Node::leaf("clientId", client_id), Node::leaf("subscriptionName", name)],
        ),
        Subject::ProducerOpened(id, to) => {
            Node::parent("ProducerInfo", [producer_id("producerId", id), destination(to)])
        }
        Subject::ProducerClosed(id) => removal("ProducerId", producer_id("objectId", id)),
        Subject::Made(made) => change(made, 0),
        Subject::Removed(removed) => change(removed, 1),
        Subject::Message(about) => message(about),
    }
}

fn consumer(who: &Identity, request: &Subscribe) -> Node {
    let fields = [
        part("consumerId", &request.id.connection, request.id.session, request.id.value),
        destination(&request.destination),
        Node::leaf("prefetchSize", request.prefetch),
        Node::leaf("maximumPendingMessageLimit", request.pending_limit.unwrap_or(0)),
        Node::leaf("browser", request.browser),
        Node::leaf("clientId", &who.client_id),
        Node::leaf("noLocal", request.no_local),
        Node::leaf("exclusive", request.exclusive),
        Node::leaf("retroactive", request.retroactive),
        Node::leaf("priority", request.priority),
    ];
    let texts = [text("selector", &request.selector), text("subscriptionName", &request.durable_name)];
    Node::parent("ConsumerInfo", fields.into_iter().chain(texts.into_iter().flatten()))
}

fn message(about: &Message) -> Node {
    let class = match about.body.kind {
        BodyKind::Empty => "ActiveMQMessage",
        BodyKind::Bytes => "ActiveMQBytesMessage",
        BodyKind::Map => "ActiveMQMapMessage",
        BodyKind::Object => "ActiveMQObjectMessage",
        BodyKind::Stream => "ActiveMQStreamMessage",
        BodyKind::Text => "ActiveMQTextMessage",
        BodyKind::Blob(_) => "ActiveMQBlobMessage",
    };
    let id = [producer_id("producerId", &about.id.producer), Node::leaf("producerSequenceId", about.id.sequence)];
    let fields = [
        Node::parent("messageId", id),
        destination(&about.destination),
        Node::leaf("expiration", about.expiration),
        Node::leaf("timestamp", about.timestamp),
        Node::leaf("persistent", about.persistent),
        Node::leaf("priority", about.priority),
    ];
    let texts = [text("correlationId", &about.correlation_id), text("type", &about.jms_type)];
    Node::parent(class, fields.into_iter().chain(texts.into_iter().flatten()))
}

fn change(changed: &Destination, operation: u8) -> Node {
    Node::parent("DestinationInfo", [destination(changed), Node::leaf("operationType", operation)])
}

fn removal(class: &'static str, id: Node) -> Node {
    Node::parent("RemoveInfo", [Node { class: Some(class), ..id }])
}

fn destination(destination: &Destination) -> Node {
    let class = match destination.kind {
        DestinationKind::Queue => "ActiveMQQueue",
        DestinationKind::Topic => "ActiveMQTopic",
        DestinationKind::TempQueue => "ActiveMQTempQueue",
        DestinationKind::TempTopic => "ActiveMQTempTopic",
    };
    let name_and_options = [Node::leaf("string", &destination.name), Node::parent("null", [])];
    Node { class: Some(class), ..Node::parent("destination", name_and_options) }
}

fn connection_id(name: &str, who: &Identity) -> Node {
    Node::parent(name, [Node::leaf("value", &who.connection_id)])
}

fn producer_id(name: &str, id: &ProducerId) -> Node {
    part(name, &id.connection, id.session, id.value)
}

/// The id of a part of a connection.
fn part(name: &str, connection: &str, session: i64, value: i64) -> Node {
    let (session, value) = (Node::leaf("sessionId", session), Node::leaf("value", value));
    Node::parent(name, [Node::leaf("connectionId", connection), session, value])
}

fn text(name: &str, text: &Option<Text>) -> Option<Node> {
    text.as_ref().map(|text| Node::leaf(name, text))
}
