use super::consumer::take_within;
use super::{Handle, Tap};
use crate::{Delivery, Message, Result};

/// Shows a queue's messages without consuming them. See [`Connection::browse`](crate::Connection::browse).
#[derive(Debug)]
pub struct Browser {
    pub(super) handle: Handle,
    /// One for each broker that has yet to show all it has.
    pub(super) taps: Vec<Tap>,
}

impl Browser {
    /// The next message, or none after the last. A browse cannot go on across a failover, and then fails.
    pub async fn next(&mut self) -> Result<Option<Message>> {
        while let Some(tap) = self.taps.last() {
            match take_within(self.handle.call_timeout(), |patience, waker| tap.poll_take(patience, waker)).await {
                Some(Some(taken)) => return taken.map(Delivery::into_message).map(Some),
                Some(None) => tap.handle.session().check_open()?,
                None => return Err(tap.handle.session().timeout("the next message of a browse")),
            }
            self.taps.pop();
        }
        self.handle.session().check_open().map(|()| None)
    }
}
