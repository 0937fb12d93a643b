use crate::wire::{WriteCache, Writer};
use crate::{EncodeError, Format, Frame, Output};

/// Writes the frames of one direction of one connection.
///
/// A frame may refer to values cached by earlier ones, so all that it encodes must be sent, in order, to the one peer.
pub struct Encoder {
    format: Format,
    cache: WriteCache,
    bits: Vec<u8>,
}

impl Encoder {
    /// An encoder that has written nothing yet, and allocates nothing until it does.
    pub fn new(format: Format) -> Self {
        Self { format, cache: WriteCache::new(format.cache_slots), bits: Vec::new() }
    }

    /// The format that it writes.
    pub fn format(&self) -> Format {
        self.format
    }

    /// Appends the frame to `output`. On an error, neither the output nor the encoder has changed.
    pub fn encode(&mut self, frame: &Frame, output: &mut Output) -> Result<(), EncodeError> {
        Writer::new(output, self.format, &mut self.cache, &mut self.bits).frame(frame)
    }
}
