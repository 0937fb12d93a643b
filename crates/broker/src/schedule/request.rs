//! What a client asks of the scheduler, by a message to `ActiveMQ.Scheduler.Management`.

use std::ops::Range;

use towline_message::{Destination, Message, Value};
use towline_store::Position;

use super::{JOB_ID, JobId, invalid, number};
use crate::error::Error;

const DESTINATION: &str = "ActiveMQ.Scheduler.Management";
const ACTION: &str = "AMQ_SCHEDULER_ACTION";

pub(crate) enum Request {
    /// Copies the jobs that are due within a range to a destination.
    Browse(Range<Position>, Destination),
    RemoveAll(Range<Position>),
    /// Removes a job; none if its id is not one of ours.
    Remove(Option<JobId>),
}

impl Request {
    /// The topic whose write right a request needs, however its destination is spelt.
    pub(crate) fn topic() -> Destination {
        Destination::topic(DESTINATION)
    }

    pub(crate) fn is_addressed(message: &Message) -> bool {
        message.destination.name.eq_ignore_ascii_case(DESTINATION)
    }

    pub(crate) fn of(message: &Message) -> Result<Self, Error> {
        let text = |name| match message.properties.get(name) {
            Some(Value::String(text)) => Ok(text),
            _ => Err(invalid(name, "the scheduler needs it, as text")),
        };
        let rank = |name| number(message, name).map(|time| time.map(|time| time.max(0).cast_unsigned()));
        let start = Position { rank: rank("ACTION_START_TIME")?.unwrap_or(0), sequence: 0 };
        let end = rank("ACTION_END_TIME")?.map_or(Position::END, |rank| Position { rank: rank + 1, sequence: 0 });
        let range = start..end.max(start);
        match &*text(ACTION)? {
            "BROWSE" => {
                let reply_to = message.reply_to.clone().ok_or_else(|| invalid(ACTION, "BROWSE needs a JMSReplyTo"))?;
                Ok(Self::Browse(range, reply_to))
            }
            "REMOVEALL" => Ok(Self::RemoveAll(range)),
            "REMOVE" => Ok(Self::Remove(JobId::parse(&text(JOB_ID)?))),
            _ => Err(invalid(ACTION, "it must be BROWSE, REMOVE or REMOVEALL")),
        }
    }
}
