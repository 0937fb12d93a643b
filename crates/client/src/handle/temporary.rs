use std::ops::Deref;

use super::{Handle, Lease};
use crate::{Destination, Result};

/// A queue or topic that only its own connection can consume from. Dropping this deletes it.
///
/// It is made again after a failover, without the messages that it had.
#[derive(Debug)]
pub struct TemporaryDestination {
    pub(super) lease: Lease,
    pub(super) handle: Handle,
    pub(super) destination: Destination,
}

impl TemporaryDestination {
    /// Deletes it, and waits for the broker. Close its consumers first.
    pub async fn delete(self) -> Result<()> {
        self.handle.close(&self.lease, "the destination to be deleted").await
    }
}

impl Deref for TemporaryDestination {
    type Target = Destination;

    fn deref(&self) -> &Destination {
        &self.destination
    }
}

impl From<&TemporaryDestination> for Destination {
    fn from(temporary: &TemporaryDestination) -> Self {
        temporary.destination.clone()
    }
}
