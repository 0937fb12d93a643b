//! Waits for messages, and tells silence from an outage.

use std::time::Duration;

use tokio::time::sleep;
use towline_client::{Connection, Consumer, Delivery, Event, Events};

use crate::failure::Failure;

pub(super) struct Inbox {
    pub(super) consumer: Consumer,
    connection: Connection,
    events: Events,
    /// What ended the link, while there is none.
    outage: Option<String>,
    idle: Option<Duration>,
}

impl Inbox {
    pub(super) fn new(consumer: Consumer, connection: Connection, idle: Option<Duration>) -> Self {
        Self { consumer, events: connection.events(), connection, outage: None, idle }
    }

    /// The next message, or none after the idle time, which starts again after an outage.
    pub(super) async fn next(&mut self) -> Result<Option<Delivery>, Failure> {
        loop {
            let idle = self.idle.filter(|_| self.outage.is_none());
            tokio::select! {
                biased;
                delivery = self.consumer.next() => {
                    return Ok(Some(delivery.ok_or_else(|| Failure::failed("the broker closed the subscription"))??));
                }
                Some(event) = self.events.next() => match event {
                    Event::Interrupted { uri, cause, .. } => self.outage = Some(format!("{uri}: {cause}")),
                    Event::Resumed { .. } => self.outage = None,
                    _ => {}
                },
                () = sleep(idle.unwrap_or_default()), if idle.is_some() => return Ok(None),
                Err(error) = self.connection.connected(), if self.outage.is_some() => {
                    let lost = self.outage.as_deref().unwrap_or_default();
                    return Err(Failure::failed(format_args!("lost {lost}, then {error}")));
                }
            }
        }
    }
}
