//! Waits for messages, and tells silence from an outage.

use std::time::Duration;

use tokio::time::sleep;
use towline_client::{Consumer, Delivery, Event, Events};

use crate::failure::Failure;

pub(super) struct Inbox {
    pub(super) consumer: Consumer,
    events: Events,
    /// What ended the link, while there is none.
    outage: Option<String>,
    idle: Option<Duration>,
    /// How long an outage may last.
    patience: Duration,
}

impl Inbox {
    pub(super) fn new(consumer: Consumer, events: Events, idle: Option<Duration>, patience: Duration) -> Self {
        Self { consumer, events, outage: None, idle, patience }
    }

    /// The next message, or none after the idle time, which starts again after an outage.
    pub(super) async fn next(&mut self) -> Result<Option<Delivery>, Failure> {
        loop {
            let limit = if self.outage.is_some() { Some(self.patience) } else { self.idle };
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
                () = sleep(limit.unwrap_or_default()), if limit.is_some() => {
                    let Some(cause) = &self.outage else { return Ok(None) };
                    let patience = humantime::format_duration(self.patience);
                    return Err(Failure::failed(format_args!("no broker for {patience} after losing {cause}")));
                }
            }
        }
    }
}
