use std::sync::Arc;

use towline_message::Message;
use towline_store::{Entry, stored_bytes};

use crate::advisory::Subject;

/// A message in memory.
#[derive(Clone, Debug)]
pub(crate) struct Waiting {
    pub(crate) message: Arc<Message>,
    /// What it is about, if it is an advisory. Those are never stored.
    pub(crate) subject: Option<Arc<Subject>>,
    pub(crate) bytes: usize,
    /// Its size in the store; 0 if only memory has it.
    pub(crate) stored_bytes: u32,
    pub(crate) redeliveries: u32,
}

impl Waiting {
    pub(crate) fn unstored(message: Arc<Message>) -> Self {
        Self { bytes: message.memory_bytes(), message, subject: None, stored_bytes: 0, redeliveries: 0 }
    }

    pub(crate) fn stored(message: Arc<Message>) -> Self {
        Self { stored_bytes: stored_bytes(&message), ..Self::unstored(message) }
    }

    pub(crate) fn read(entry: Entry) -> Self {
        Self { redeliveries: entry.redeliveries, ..Self::stored(entry.message) }
    }

    pub(crate) fn is_stored(&self) -> bool {
        self.stored_bytes > 0
    }
}
