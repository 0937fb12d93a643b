//! What a name in a selector stands for: a header, or else a property.

use std::cell::{OnceCell, RefCell};
use std::fmt::Display;
use std::io::Write;

use smallvec::SmallVec;
use towline_message::{Message, Text, Value};

/// A message that selectors are tried on. It remembers some of what one has read, for the next.
pub struct Scope<'a> {
    message: &'a Message,
    redeliveries: u32,
    id: Rendered,
    destination: Rendered,
    reply_to: Rendered,
    /// The name and the value. The selectors of one destination mostly start with the same property.
    last_property: RefCell<Option<(Name, Value<'a>)>>,
}

type Name = SmallVec<[u8; 32]>;

impl<'a> Scope<'a> {
    /// A message that has been delivered `redeliveries` times before.
    pub fn new(message: &'a Message, redeliveries: u32) -> Self {
        Self {
            message,
            redeliveries,
            id: Rendered::new(),
            destination: Rendered::new(),
            reply_to: Rendered::new(),
            last_property: RefCell::new(None),
        }
    }

    /// The message.
    pub fn message(&self) -> &'a Message {
        self.message
    }

    fn property(&self, name: &str) -> Value<'a> {
        let mut last = self.last_property.borrow_mut();
        last.take_if(|(last, _)| **last != *name.as_bytes());
        let read = || (Name::from_slice(name.as_bytes()), self.message.properties.get(name).unwrap_or(Value::Null));
        last.get_or_insert_with(read).1.clone()
    }
}

/// The text of a header that is kept in parts. It is written on first use, on the stack if it is of a usual length.
struct Rendered(OnceCell<SmallVec<[u8; 128]>>);

impl Rendered {
    fn new() -> Self {
        Self(OnceCell::new())
    }

    fn of(&self, header: &impl Display) -> Value<'_> {
        let bytes = self.0.get_or_init(|| {
            let mut bytes = SmallVec::new();
            write!(bytes, "{header}").expect("writing to memory succeeds");
            bytes
        });
        Value::String(String::from_utf8_lossy(bytes))
    }
}

type ReadHeader = for<'a> fn(&'a Scope<'_>) -> Value<'a>;

pub(crate) enum Field {
    Header(ReadHeader),
    Property(Box<str>),
}

impl Field {
    pub(crate) fn named(name: &str) -> Self {
        Self::Header(match name {
            "JMSCorrelationID" => |scope| optional(&scope.message.correlation_id),
            "JMSDeliveryMode" => {
                |scope| Value::String(if scope.message.persistent { "PERSISTENT" } else { "NON_PERSISTENT" }.into())
            }
            "JMSDestination" => |scope| {
                scope.destination.of(scope.message.original_destination.as_ref().unwrap_or(&scope.message.destination))
            },
            "JMSExpiration" => |scope| Value::Long(scope.message.expiration),
            "JMSMessageID" => |scope| scope.id.of(&scope.message.id),
            "JMSPriority" => |scope| Value::Int(scope.message.priority.into()),
            "JMSRedelivered" => |scope| Value::Bool(scope.redeliveries > 0),
            "JMSReplyTo" => |scope| scope.message.reply_to.as_ref().map_or(Value::Null, |to| scope.reply_to.of(to)),
            "JMSTimestamp" => |scope| Value::Long(scope.message.timestamp),
            "JMSType" => |scope| optional(&scope.message.jms_type),
            "JMSXDeliveryCount" => |scope| Value::Int(1_i32.saturating_add_unsigned(scope.redeliveries)),
            "JMSXGroupID" => |scope| optional(&scope.message.group_id),
            "JMSXGroupSeq" => |scope| Value::Int(scope.message.group_sequence),
            "JMSXUserID" => |scope| match &scope.message.user_id {
                None => scope.property("JMSXUserID"),
                user_id => optional(user_id),
            },
            "JMSActiveMQBrokerInTime" => |scope| Value::Long(scope.message.arrival),
            "JMSActiveMQBrokerPath" => |scope| broker_path(&scope.message.broker_path),
            // These two are stamped on a delivery, which comes after selection.
            "JMSActiveMQBrokerOutTime" => |_| Value::Long(0),
            "JMSXGroupFirstForConsumer" => |_| Value::Bool(false),
            _ => return Self::Property(name.into()),
        })
    }

    pub(crate) fn read<'a>(&self, scope: &'a Scope<'_>) -> Value<'a> {
        match self {
            Self::Header(read) => read(scope),
            Self::Property(name) => scope.property(name),
        }
    }
}

fn optional(header: &Option<Text>) -> Value<'_> {
    header.as_deref().map_or(Value::Null, |text| Value::String(text.into()))
}

/// The path as Java prints an array that may be null.
fn broker_path(path: &[Text]) -> Value<'static> {
    let brokers: Vec<_> = path.iter().map(Text::as_str).collect();
    Value::String(if brokers.is_empty() { "null".into() } else { format!("[{}]", brokers.join(", ")).into() })
}
