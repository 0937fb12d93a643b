//! When a message with `AMQ_SCHEDULED_*` properties is due.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use towline_message::{Message, Millis, Value};

use super::cron::Cron;
use super::{JOB_ID, invalid, number};
use crate::config::Clock;
use crate::error::Error;

const DELAY: &str = "AMQ_SCHEDULED_DELAY";
const PERIOD: &str = "AMQ_SCHEDULED_PERIOD";
const REPEAT: &str = "AMQ_SCHEDULED_REPEAT";
const CRON: &str = "AMQ_SCHEDULED_CRON";
pub(super) const PROPERTIES: [&str; 4] = [DELAY, PERIOD, REPEAT, CRON];

/// Without a period all repeats come at once, so one send must not ask for any number.
const MAX_INSTANT_REPEATS: i64 = 1000;

/// A series of deliveries, which starts when the message is sent, or at each time of a cron expression.
#[derive(Debug)]
pub(crate) struct Plan {
    delay: Millis,
    period: Millis,
    /// How many deliveries follow the first of a series; any number if negative.
    repeat: i64,
    cron: Option<Cron>,
}

impl Plan {
    /// The message's plan, if it has one.
    pub(crate) fn of(message: &Message) -> Result<Option<Self>, Error> {
        static MARKER: LazyLock<Finder> = LazyLock::new(|| Finder::new("AMQ_SCHEDULED_"));
        let properties = &message.properties;
        // A job's id marks a message that has been through a scheduler, and is only passed on.
        if properties.encoded().is_none_or(|bytes| MARKER.find(bytes).is_none()) || properties.get(JOB_ID).is_some() {
            return Ok(None);
        }
        let cron = match properties.get(CRON) {
            None | Some(Value::Null) => None,
            Some(Value::String(text)) if text.trim().is_empty() => None,
            Some(Value::String(text)) => Some(text.parse().map_err(|cause: String| invalid(CRON, &cause))?),
            Some(_) => return Err(invalid(CRON, "it must be text")),
        };
        let (delay, period) = (number(message, DELAY)?, number(message, PERIOD)?);
        if delay.is_none() && period.is_none() && cron.is_none() {
            return Ok(None);
        }
        let (delay, period) = (delay.unwrap_or(0).max(0), period.unwrap_or(0).max(0));
        let repeat = number(message, REPEAT)?.unwrap_or(0);
        if period == 0 && !(0..=MAX_INSTANT_REPEATS).contains(&repeat) {
            return Err(invalid(REPEAT, &format!("without {PERIOD} it must be from 0 to {MAX_INSTANT_REPEATS}")));
        }
        Ok(Some(Self { delay, period, repeat, cron }))
    }

    /// Checks that the message's plan, if it has one, can be carried out.
    pub(crate) fn check(message: &Message, clock: &Clock) -> Result<(), Error> {
        Self::of(message)?.map_or(Ok(()), |plan| plan.start(clock.now(), clock).map(drop))
    }

    pub(crate) fn repeats(&self) -> bool {
        self.repeat != 0 || self.cron.is_some()
    }

    /// When the next series has its first delivery. As in ActiveMQ, the period stands in for a missing delay.
    pub(crate) fn start(&self, now: Millis, clock: &Clock) -> Result<Millis, Error> {
        let start = self.cron.map_or(Some(now), |cron| cron.next(now, &clock.zone()));
        let start = start.ok_or_else(|| invalid(CRON, "that day never comes"))?;
        Ok(start.saturating_add(if self.delay > 0 { self.delay } else { self.period }))
    }

    /// The delivery after the one that was `due` and had that `index` in its series, with its own index.
    /// Times that were missed are not made up for.
    pub(crate) fn after(&self, due: Millis, index: u32, now: Millis, clock: &Clock) -> Option<(Millis, u32)> {
        if self.repeat < 0 || i64::from(index) < self.repeat {
            let on_time = due.saturating_add(self.period);
            Some((if on_time > now { on_time } else { now.saturating_add(self.period) }, index.saturating_add(1)))
        } else {
            self.cron.and_then(|_| Some((self.start(now, clock).ok()?, 0)))
        }
    }
}
