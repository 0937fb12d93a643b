//! The stored form of a message, for a store that lives in another crate.

use bytes::Bytes;
use towline_message::Message;

use crate::encoding::{Decoder, encode};

/// Adds the stored form of a message, which states its own version, to `bytes`.
pub fn append_message(message: &Message, bytes: &mut Vec<u8>) {
    encode(message, &mut Vec::with_capacity(256)).into_iter().for_each(|part| bytes.extend_from_slice(part));
}

/// Reads what [`append_message`] wrote. Messages from one decoder share the names that they have in common.
#[derive(Default)]
pub struct MessageDecoder(Decoder);

impl MessageDecoder {
    /// None if the bytes are not exactly one message.
    pub fn decode(&mut self, stored: &[u8]) -> Option<Message> {
        self.0.decode(stored, Bytes::copy_from_slice).ok()
    }
}
