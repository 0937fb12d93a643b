//! Messages that wait for their time. They lie only in the store, ranked by when they are due.

mod cron;
mod plan;
mod request;

use std::fmt;
use std::sync::Arc;

use smallvec::smallvec;
use towline_message::{Destination, Message, Millis, Value};
use towline_store::{List, Position};

pub(crate) use self::plan::Plan;
pub(crate) use self::request::Request;
use crate::broker::Shared;
use crate::directory::{Keep, Parcel, Target};
use crate::error::{Error, ErrorKind};
use crate::memory::Budget;
use crate::queue::{Backlog, Queue, Role};

const JOB_ID: &str = "scheduledJobId";
const SCHEDULER: &str = "ID:towline-scheduler";

/// The lists of waiting messages. Their numbers are part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sheet {
    Once = 1,
    /// An entry's redelivery count is the index of its next delivery within the series.
    Repeating = 2,
    /// Rejected messages on their way back.
    Redeliveries = 3,
}

impl Sheet {
    pub(crate) const ALL: [Self; 3] = [Self::Once, Self::Repeating, Self::Redeliveries];

    /// Where a parcel is to wait and until when, if it is scheduled.
    pub(crate) fn of(parcel: &Parcel) -> Option<(Self, Millis)> {
        let target = parcel.targets.first()?;
        Some((Self::ALL.into_iter().find(|sheet| sheet.list() == target.queue.list)?, target.rank.cast_signed()))
    }

    pub(crate) fn list(self) -> List {
        List(self as u64)
    }
}

/// Lets a scheduled message be stored, recognised as a repeat and committed just as any other is.
pub(crate) struct Agenda([Arc<Queue>; 3]);

impl Agenda {
    pub(crate) fn new(memory: &Arc<Budget>) -> Self {
        let name = Destination::queue("the schedule");
        let queue = |list| Queue::new(list, name.clone(), Role::Schedule, Backlog::default(), Arc::default(), memory);
        Self(Sheet::ALL.map(|sheet| queue(sheet.list())))
    }

    pub(crate) fn parcel(&self, sheet: Sheet, message: Arc<Message>, due: Millis) -> Parcel {
        let queue = self.0[sheet as usize - 1].clone();
        Parcel::new(message, smallvec![Target { queue, keep: Keep::Durably, rank: due.max(1).cast_unsigned() }])
    }
}

/// Says where a job lies, so that removing it needs no index. One that repeats moves, and is known by its sequence.
#[derive(Clone, Copy, Debug)]
pub(crate) enum JobId {
    Once(Position),
    Repeating(u64),
}

impl JobId {
    pub(crate) fn at(sheet: Sheet, position: Position) -> Self {
        if sheet == Sheet::Repeating { Self::Repeating(position.sequence) } else { Self::Once(position) }
    }

    fn parse(text: &str) -> Option<Self> {
        let (rank, sequence) = text.strip_prefix(SCHEDULER)?.strip_prefix(":0:")?.split_once(':')?;
        let position = Position { rank: rank.parse().ok()?, sequence: sequence.parse().ok()? };
        Some(if position.rank == 0 { Self::Repeating(position.sequence) } else { Self::Once(position) })
    }

    /// The message as it is delivered. Its time to live starts now, and each of a series has an id of its own.
    pub(crate) fn delivery(self, message: &Message, now: Millis, shared: &Shared) -> Message {
        let mut delivery = self.mark(message);
        delivery.arrival = now;
        delivery.properties = delivery.properties.without(&plan::PROPERTIES);
        if matches!(self, Self::Repeating(_)) {
            delivery.id = shared.next_message_id();
        }
        if (1..message.expiration).contains(&message.timestamp) && message.timestamp < now {
            (delivery.timestamp, delivery.expiration) =
                (now, now.saturating_add(message.expiration - message.timestamp));
        }
        delivery
    }

    /// The message as a browse shows it.
    pub(crate) fn listing(self, message: &Message, reply_to: &Destination, shared: &Shared) -> Message {
        Message {
            id: shared.next_message_id(),
            destination: reply_to.clone(),
            original_destination: Some(message.destination.clone()),
            persistent: false,
            expiration: 0,
            jms_type: Some("Advisory".into()),
            ..self.mark(message)
        }
    }

    fn mark(self, message: &Message) -> Message {
        let properties = message.properties.with(JOB_ID, Value::String(self.to_string().into()));
        Message { properties, ..message.clone() }
    }
}

/// It has the form of a message id, as ActiveMQ's have.
impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Once(Position { rank, sequence }) => write!(f, "{SCHEDULER}:0:{rank}:{sequence}"),
            Self::Repeating(sequence) => write!(f, "{SCHEDULER}:0:0:{sequence}"),
        }
    }
}

/// A whole number, which protocols without types send as text.
fn number(message: &Message, name: &str) -> Result<Option<i64>, Error> {
    let number = match message.properties.get(name) {
        None | Some(Value::Null) => return Ok(None),
        Some(Value::Byte(number)) => Some(number.into()),
        Some(Value::Short(number)) => Some(number.into()),
        Some(Value::Int(number)) => Some(number.into()),
        Some(Value::Long(number)) => Some(number),
        Some(Value::String(text)) => text.trim().parse().ok(),
        Some(_) => None,
    };
    number.map(Some).ok_or_else(|| invalid(name, "it must be a whole number"))
}

fn invalid(property: &str, cause: &str) -> Error {
    Error::new(ErrorKind::InvalidMessage, format!("the property {property} is wrong: {cause}"))
}
