use super::Consumer;
use crate::{Delivery, Message, Result};

/// Shows a queue's messages without consuming them. See [`Connection::browse`](crate::Connection::browse).
#[derive(Debug)]
pub struct Browser(pub(super) Consumer);

impl Browser {
    /// The next message, or none after the last. A browse cannot go on across a failover, and then fails.
    pub async fn next(&mut self) -> Result<Option<Message>> {
        let timeout = self.0.handle.timeout.unwrap_or(self.0.handle.settings().call_timeout);
        match self.0.take_within(timeout).await {
            Some(Some(taken)) => taken.map(Delivery::into_message).map(Some),
            Some(None) => self.0.handle.session().check_open().map(|()| None),
            None => Err(self.0.handle.session().timeout("the next message of a browse")),
        }
    }
}
