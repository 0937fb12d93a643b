//! Reads the parts of a request, and names what is wrong with them.

use std::fmt::Display;
use std::str::FromStr;

use axum::extract::{FromRequestParts, Path, Query};
use axum::http::request::Parts;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use towline_broker::Source;
use towline_message::{Destination, DestinationKind, Text};

use crate::answer::Refusal;

/// Of a name or a header, which has to fit OpenWire's short strings in any encoding.
const MAX_NAME_BYTES: usize = 8 << 10;

/// Some of the query's parameters. `document` refuses those that the route does not take.
pub(super) struct Parameters<T>(pub(super) T);

/// Some of the path's parameters.
pub(super) struct Segments<T>(pub(super) T);

/// The queue that the path names.
pub(super) struct QueueName(pub(super) Destination);

/// The topic that the path names.
pub(super) struct TopicName(pub(super) Destination);

/// The durable subscription that the query names. A path could not hold every name.
pub(super) struct SubscriptionName {
    pub(super) client_id: Text,
    pub(super) name: Text,
}

/// Needs no name.
pub(super) struct Schedule;

/// A string, read with `FromStr`.
pub(super) struct Parsed<T>(pub(super) T);

/// A whole number in a range.
#[derive(Clone, Copy)]
pub(super) struct Within<const MIN: u64, const MAX: u64>(pub(super) u64);

/// A name or a header.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Short(pub(super) String);

#[derive(Deserialize)]
struct Named {
    name: String,
}

/// Reads a JSON object. No body counts as an empty one.
pub(super) fn object<T: DeserializeOwned>(body: &[u8]) -> Result<T, Refusal> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let body = match body.trim_ascii_start().first() {
        None => b"{}",
        Some(b'{') => body,
        // A list would be read as the fields in their order.
        Some(_) => return Err(Refusal::invalid("the body must be a JSON object")),
    };
    let wrong = |cause: &dyn Display| Refusal::invalid(format_args!("wrong body: {cause}"));
    let mut reader = serde_json::Deserializer::from_slice(body);
    let object = serde_path_to_error::deserialize(&mut reader).map_err(|error| wrong(&error))?;
    reader.end().map_err(|error| wrong(&error))?;
    Ok(object)
}

/// For a field that may be left out, but not `null`: a script's unset variable must not select every message.
pub(super) fn given<'de, D: Deserializer<'de>, T: Deserialize<'de>>(field: D) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}

/// One destination, of the kind `bare` unless it has a prefix.
pub(super) fn destination(text: &str, bare: DestinationKind) -> Result<Destination, Refusal> {
    let destination = Destination::parse(text, bare);
    if destination.name.is_empty() || destination.name.len() > MAX_NAME_BYTES {
        Err(Refusal::invalid(format_args!("a destination's name has 1 to {MAX_NAME_BYTES} bytes")))
    } else if destination.name.contains(',') {
        Err(Refusal::invalid(format_args!("{text:?} has a comma, so it is not the name of one destination")))
    } else {
        Ok(destination)
    }
}

async fn named_in_path(head: &mut Parts, kind: DestinationKind) -> Result<Destination, Refusal> {
    let Segments(Named { name }) = Segments::from_request_parts(head, &()).await?;
    let destination = destination(&name, kind)?;
    if destination.kind.is_queue() != kind.is_queue() {
        let wanted = if kind.is_queue() { "queue" } else { "topic" };
        return Err(Refusal::invalid(format_args!("{destination} is not a {wanted}")));
    }
    Ok(destination)
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Parameters<T> {
    type Rejection = Refusal;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self, Refusal> {
        Query::try_from_uri(&head.uri).map(|Query(parameters)| Self(parameters)).map_err(|rejection| {
            let cause = std::error::Error::source(&rejection).unwrap_or(&rejection);
            Refusal::invalid(format_args!("wrong query: {cause}"))
        })
    }
}

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Segments<T> {
    type Rejection = Refusal;

    async fn from_request_parts(head: &mut Parts, state: &S) -> Result<Self, Refusal> {
        Ok(Self(Path::from_request_parts(head, state).await?.0))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for QueueName {
    type Rejection = Refusal;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self, Refusal> {
        named_in_path(head, DestinationKind::Queue).await.map(Self)
    }
}

impl<S: Send + Sync> FromRequestParts<S> for TopicName {
    type Rejection = Refusal;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self, Refusal> {
        named_in_path(head, DestinationKind::Topic).await.map(Self)
    }
}

impl<S: Send + Sync> FromRequestParts<S> for SubscriptionName {
    type Rejection = Refusal;

    async fn from_request_parts(head: &mut Parts, state: &S) -> Result<Self, Refusal> {
        #[derive(Deserialize)]
        struct Written {
            client_id: String,
            name: String,
        }
        let Parameters(Written { client_id, name }) = Parameters::from_request_parts(head, state).await?;
        Ok(Self { client_id: client_id.into(), name: name.into() })
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Schedule {
    type Rejection = Refusal;

    async fn from_request_parts(_: &mut Parts, _: &S) -> Result<Self, Refusal> {
        Ok(Self)
    }
}

impl From<QueueName> for Source {
    fn from(QueueName(queue): QueueName) -> Self {
        Self::Queue(queue)
    }
}

impl From<SubscriptionName> for Source {
    fn from(SubscriptionName { client_id, name }: SubscriptionName) -> Self {
        Self::Subscription { client_id, name }
    }
}

impl From<Schedule> for Source {
    fn from(_: Schedule) -> Self {
        Self::Schedule
    }
}

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(field: D) -> Result<Self, D::Error> {
        String::deserialize(field)?.parse().map(Self).map_err(D::Error::custom)
    }
}

impl<'de, const MIN: u64, const MAX: u64> Deserialize<'de> for Within<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(field: D) -> Result<Self, D::Error> {
        match u64::deserialize(field)? {
            number if number < MIN => Err(D::Error::custom(format_args!("the least is {MIN}"))),
            number if number > MAX => Err(D::Error::custom(format_args!("the most is {MAX}"))),
            number => Ok(Self(number)),
        }
    }
}

impl<'de> Deserialize<'de> for Short {
    fn deserialize<D: Deserializer<'de>>(field: D) -> Result<Self, D::Error> {
        let text = Some(String::deserialize(field)?).filter(|text| text.len() <= MAX_NAME_BYTES);
        text.map(Self).ok_or_else(|| D::Error::custom(format_args!("the most is {MAX_NAME_BYTES} bytes")))
    }
}
