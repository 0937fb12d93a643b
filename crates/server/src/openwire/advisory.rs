//! What an advisory is about, as the command that ActiveMQ would attach to it.

use towline_broker::{Identity, Subject, Subscribe};
use towline_message::Destination;
use towline_openwire::{
    ConnectionId, ConnectionInfo, ConsumerInfo, DataStructure, DestinationInfo, DestinationOperation, Envelope,
    ObjectId, ProducerInfo, RemoveInfo, RemoveSubscriptionInfo,
};

pub(super) fn data_structure(subject: &Subject) -> DataStructure {
    match subject {
        Subject::Connected(who) => DataStructure::command(ConnectionInfo {
            connection_id: connection_id(who),
            client_id: Some(who.client_id.clone()),
            user_name: who.user.clone(),
            client_ip: who.address.clone(),
            ..ConnectionInfo::default()
        }),
        Subject::Disconnected(who) => removal(ObjectId::Connection(connection_id(who))),
        Subject::ConsumerOpened(who, request) => DataStructure::command(consumer(who, request)),
        Subject::ConsumerClosed(id) => removal(ObjectId::Consumer(id.clone())),
        Subject::Unsubscribed { client_id, name } => DataStructure::command(RemoveSubscriptionInfo {
            connection_id: None,
            subscription_name: Some(name.clone()),
            client_id: Some(client_id.clone()),
        }),
        Subject::ProducerOpened(id, destination) => DataStructure::command(ProducerInfo {
            producer_id: id.clone(),
            destination: Some(destination.clone()),
            ..ProducerInfo::default()
        }),
        Subject::ProducerClosed(id) => removal(ObjectId::Producer(id.clone())),
        Subject::Made(destination) => change(destination, DestinationOperation::Add),
        Subject::Removed(destination) => change(destination, DestinationOperation::Remove),
        Subject::Message(message) => DataStructure::command(Envelope::new(message.clone())),
    }
}

fn connection_id(who: &Identity) -> ConnectionId {
    ConnectionId { value: who.connection_id.clone() }
}

fn consumer(who: &Identity, request: &Subscribe) -> ConsumerInfo {
    ConsumerInfo {
        consumer_id: request.id.clone(),
        browser: request.browser,
        destination: request.destination.clone(),
        prefetch_size: request.prefetch.try_into().unwrap_or(i32::MAX),
        selector: request.selector.clone(),
        client_id: Some(who.client_id.clone()),
        subscription_name: request.durable_name.clone(),
        no_local: request.no_local,
        exclusive: request.exclusive,
        retroactive: request.retroactive,
        priority: request.priority,
        ..ConsumerInfo::default()
    }
}

fn removal(object_id: ObjectId) -> DataStructure {
    DataStructure::command(RemoveInfo { object_id, ..RemoveInfo::default() })
}

fn change(destination: &Destination, operation: DestinationOperation) -> DataStructure {
    DataStructure::command(DestinationInfo {
        destination: destination.clone(),
        operation,
        ..DestinationInfo::default()
    })
}
