//! Messages as applications see them.

mod address;
mod body;
mod value;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use towline_message as inner;
use towline_message::{BodyKind, Millis};

pub use self::address::{Destination, MessageId};
pub use self::body::Body;
use self::body::{MAX_INFLATED_BYTES, body_error};
pub use self::value::Value;
use crate::cluster::MemberId;
use crate::{Error, ErrorKind, Result};

const DEFAULT_PRIORITY: u8 = 4;
const MAX_PRIORITY: u8 = 9;

/// A message to send, or one that was received. It is cheap to clone, and persistent unless it says otherwise.
///
/// ```
/// use towline_client::{Message, Value};
///
/// let message = Message::from("2 crates").with_property("region", "eu").with_priority(7);
/// assert_eq!(message.text()?, "2 crates");
/// assert_eq!(message.property("region"), Some(Value::from("eu")));
/// # Ok::<(), towline_client::Error>(())
/// ```
///
/// Building one cannot fail. What cannot be written, such as values nested over 100 deep, fails its send.
#[derive(Clone, Debug)]
pub struct Message {
    pub(crate) inner: Arc<inner::Message>,
    pub(crate) time_to_live: Option<Duration>,
    pub(crate) keeps_id: bool,
    pub(crate) flaw: Option<Error>,
    /// The broker of a cluster that it came from, and the one that it must go to.
    pub(crate) source: Option<MemberId>,
    pub(crate) broker: Option<MemberId>,
}

impl Message {
    /// A message with this body. Text and bytes also convert to a message directly.
    pub fn new(body: Body) -> Self {
        Self::encoded(body.encode())
    }

    fn encoded(body: Result<inner::Body>) -> Self {
        let (body, flaw) = body.map_or_else(|flaw| (inner::Body::default(), Some(flaw)), |body| (body, None));
        let inner = inner::Message { body, persistent: true, priority: DEFAULT_PRIORITY, ..<_>::default() };
        Self { flaw, ..Self::wrap(inner.into()) }
    }

    pub(crate) fn wrap(inner: Arc<inner::Message>) -> Self {
        Self { inner, time_to_live: None, keeps_id: false, flaw: None, source: None, broker: None }
    }

    fn edit(mut self, change: impl FnOnce(&mut inner::Message)) -> Self {
        change(Arc::make_mut(&mut self.inner));
        self
    }

    fn flawed(self, flaw: Error) -> Self {
        Self { flaw: self.flaw.or(Some(flaw)), ..self }
    }

    /// Sets a property. As in Java, `JMSXGroupID` and `JMSXGroupSeq` set the [group](Self::with_group).
    #[must_use]
    pub fn with_property(self, name: &str, value: impl Into<Value>) -> Self {
        match (name, value.into()) {
            ("JMSXGroupID", Value::String(group)) => self.with_group(&group),
            ("JMSXGroupSeq", Value::Int(sequence)) => self.with_group_sequence(sequence),
            (name, value) => match value::check_name(name).and_then(|_| value.encode(0)) {
                Ok(value) => self.edit(|message| message.properties = message.properties.with(name, value)),
                Err(flaw) => self.flawed(flaw),
            },
        }
    }

    /// Sets whether the message must survive the broker. The default is that it must.
    #[must_use]
    pub fn with_persistence(self, persistent: bool) -> Self {
        self.edit(|message| message.persistent = persistent)
    }

    /// Sets the priority, from 0 to 9. The default is 4.
    #[must_use]
    pub fn with_priority(self, priority: u8) -> Self {
        if priority > MAX_PRIORITY {
            let problem = format_args!("the priority {priority} is over {MAX_PRIORITY}");
            return self.flawed(Error::new(ErrorKind::InvalidMessage, problem));
        }
        self.edit(|message| message.priority = priority)
    }

    /// Has the message expire this long after it is sent. As in JMS, zero means never.
    #[must_use]
    pub fn with_time_to_live(self, time: Duration) -> Self {
        Self { time_to_live: Some(time), ..self }
    }

    /// Sets `JMSCorrelationID`.
    #[must_use]
    pub fn with_correlation_id(self, id: &str) -> Self {
        self.edit(|message| message.correlation_id = Some(id.into()))
    }

    /// Sets `JMSReplyTo`.
    #[must_use]
    pub fn with_reply_to(self, destination: impl Into<Destination>) -> Self {
        self.edit(|message| message.reply_to = Some(destination.into().0))
    }

    /// Sets `JMSType`.
    #[must_use]
    pub fn with_jms_type(self, name: &str) -> Self {
        self.edit(|message| message.jms_type = Some(name.into()))
    }

    /// Puts the message in a group, all of which goes to one consumer.
    #[must_use]
    pub fn with_group(self, group: &str) -> Self {
        self.edit(|message| message.group_id = Some(group.into()))
    }

    /// Numbers the message within its group. A negative number closes the group.
    #[must_use]
    pub fn with_group_sequence(self, sequence: i32) -> Self {
        self.edit(|message| message.group_sequence = sequence)
    }

    /// Has the message sent under this id instead of a new one, to forward it or to repeat a send of unknown outcome.
    ///
    /// Towline and ActiveMQ take any id up to the newest that they have stored from its producer for a repeat, and
    /// confirm it without storing it. So repeat sends in their first order, before that producer sends anything new.
    /// Towline recognises only the ids that the same connection gave out. A cluster refuses such a message.
    #[must_use]
    pub fn with_id(self, id: MessageId) -> Self {
        Self { keeps_id: true, ..self.edit(|message| message.id = id.0) }
    }

    /// Compresses the body with zlib. Receivers inflate it without being asked.
    #[must_use]
    pub fn compressed(self) -> Self {
        match self.inner.body.compress() {
            Ok(body) => self.edit(|message| message.body = body),
            Err(error) => self.flawed(body_error(error)),
        }
    }

    /// Decodes the body. A compressed one may inflate to 256 MiB.
    pub fn body(&self) -> Result<Body> {
        Body::decode(&self.inner.body).map_err(body_error)
    }

    /// The text of a text message, borrowed where possible. A null text reads as empty.
    pub fn text(&self) -> Result<Cow<'_, str>> {
        Ok(self.content(&BodyKind::Text, "text")?.into_text().map_err(body_error)?.unwrap_or_default())
    }

    /// The payload of a bytes message, shared unless it was compressed.
    pub fn bytes(&self) -> Result<Bytes> {
        Ok(self.content(&BodyKind::Bytes, "bytes")?.into_bytes())
    }

    fn content(&self, kind: &BodyKind, name: &str) -> Result<inner::Content<'_>> {
        if self.inner.body.kind != *kind {
            return Err(Error::new(ErrorKind::InvalidMessage, format_args!("the body is not {name}")));
        }
        self.inner.body.open(MAX_INFLATED_BYTES).map_err(body_error)
    }

    /// One property.
    pub fn property(&self, name: &str) -> Option<Value> {
        Value::decode(self.inner.properties.get(name)?).ok()
    }

    /// All properties.
    pub fn properties(&self) -> Result<BTreeMap<String, Value>> {
        value::decode_entries(self.inner.properties.iter()).map_err(|error| {
            Error::new(ErrorKind::InvalidMessage, format_args!("the properties are malformed: {error}"))
        })
    }

    /// The id of a message that was received, or [given one](Self::with_id).
    pub fn id(&self) -> Option<MessageId> {
        (self.inner.id != inner::MessageId::default()).then(|| MessageId(self.inner.id.clone()))
    }

    /// Where a received message was sent.
    pub fn destination(&self) -> Option<Destination> {
        (!self.inner.destination.name.is_empty()).then(|| Destination(self.inner.destination.clone()))
    }

    /// Where it was first sent, if a broker has moved it since, as to the dead-letter queue.
    pub fn original_destination(&self) -> Option<Destination> {
        self.inner.original_destination.clone().map(Destination)
    }

    /// Whether it must survive the broker.
    pub fn is_persistent(&self) -> bool {
        self.inner.persistent
    }

    /// The priority, from 0 to 9.
    pub fn priority(&self) -> u8 {
        self.inner.priority
    }

    /// When a received message was sent, by its sender's clock.
    pub fn timestamp(&self) -> Option<SystemTime> {
        system_time(self.inner.timestamp)
    }

    /// When a received message expires, by its sender's clock.
    pub fn expiration(&self) -> Option<SystemTime> {
        system_time(self.inner.expiration)
    }

    /// `JMSCorrelationID`.
    pub fn correlation_id(&self) -> Option<&str> {
        self.inner.correlation_id.as_deref()
    }

    /// `JMSReplyTo`.
    pub fn reply_to(&self) -> Option<Destination> {
        self.inner.reply_to.clone().map(Destination)
    }

    /// `JMSType`.
    pub fn jms_type(&self) -> Option<&str> {
        self.inner.jms_type.as_deref()
    }

    /// `JMSXGroupID`.
    pub fn group(&self) -> Option<&str> {
        self.inner.group_id.as_deref()
    }

    /// `JMSXGroupSeq`.
    pub fn group_sequence(&self) -> i32 {
        self.inner.group_sequence
    }

    /// `JMSXUserID`: the sender's login, where the broker is set to record it.
    pub fn user_id(&self) -> Option<&str> {
        self.inner.user_id.as_deref()
    }
}

fn system_time(millis: Millis) -> Option<SystemTime> {
    UNIX_EPOCH.checked_add(Duration::from_millis(millis.try_into().ok().filter(|&millis| millis > 0)?))
}

impl From<Body> for Message {
    fn from(body: Body) -> Self {
        Self::new(body)
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        Self::encoded(inner::Body::text(text).map_err(body_error))
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<Bytes> for Message {
    fn from(bytes: Bytes) -> Self {
        Self::new(Body::Bytes(bytes))
    }
}

impl From<Vec<u8>> for Message {
    fn from(bytes: Vec<u8>) -> Self {
        Bytes::from(bytes).into()
    }
}

#[cfg(feature = "unstable-internals")]
#[doc(hidden)]
impl Message {
    /// A message that is sent as it is, under its own id.
    pub fn from_internal(message: Arc<inner::Message>) -> Self {
        Self { keeps_id: true, ..Self::wrap(message) }
    }

    pub fn as_internal(&self) -> &Arc<inner::Message> {
        &self.inner
    }
}
