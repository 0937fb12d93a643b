use crate::error::fail;
use crate::wire::{Memo, PREFIX_BYTES, ReadCache, Reader};
use crate::{DecodeCause, DecodeError, Format, Frame};

/// Reads the frames of one direction of one connection, in order.
pub struct Decoder {
    format: Format,
    frame_limit: usize,
    cache: ReadCache,
    memo: Memo,
}

impl Decoder {
    /// How much of a frame [`peek_request`](Self::peek_request) needs.
    pub const HEAD_BYTES: usize = 10;

    /// A decoder that has read nothing yet, and allocates nothing until it does.
    pub fn new(format: Format) -> Self {
        Self { format, frame_limit: format.max_frame_bytes, cache: ReadCache::default(), memo: Memo::default() }
    }

    /// The format that it reads.
    pub fn format(&self) -> Format {
        self.format
    }

    /// Refuses frames over `bytes`, for a peer that has not logged in. `None` restores the format's own limit, which is
    /// never exceeded.
    pub fn limit_frames(&mut self, bytes: Option<usize>) {
        self.frame_limit = bytes.unwrap_or(usize::MAX).min(self.format.max_frame_bytes);
    }

    /// How many bytes the frame at the start of `unread` takes, prefix included, as soon as its prefix is there.
    #[inline]
    pub fn frame_bytes(&self, unread: &[u8]) -> Result<Option<usize>, DecodeError> {
        let Some(&prefix) = unread.first_chunk() else { return Ok(None) };
        let (size, limit) = (i32::from_be_bytes(prefix), self.frame_limit);
        match usize::try_from(size) {
            Ok(0) | Err(_) => fail(DecodeCause::BadSize(size)),
            Ok(bytes) if bytes > limit => fail(DecodeCause::FrameTooLarge { bytes, limit }),
            Ok(bytes) => Ok(Some(PREFIX_BYTES + bytes)),
        }
    }

    /// The id of the loose frame at the start of `unread`, if it asks for a reply. That is all that can be learned of a
    /// frame that is too large to read. A Java client does not send such a frame in tight encoding.
    pub fn peek_request(&self, unread: &[u8]) -> Option<i32> {
        let &[_, _, _, _, _code, ref id @ .., response_required] = unread.first_chunk::<{ Self::HEAD_BYTES }>()?;
        (!self.format.tight && response_required == 1).then_some(i32::from_be_bytes(*id))
    }

    /// Reads the frame at the start of `unread` and tells how many bytes it took, or `None` while it is incomplete.
    ///
    /// The frame borrows nothing from `unread`. After an error, the decoder is of no further use.
    #[inline]
    pub fn decode(&mut self, unread: &[u8]) -> Result<Option<(Frame, usize)>, DecodeError> {
        let Some(end) = self.frame_bytes(unread)? else { return Ok(None) };
        let Some(bytes) = unread.get(PREFIX_BYTES..end) else { return Ok(None) };
        let frame = Reader::new(bytes, self.format, &mut self.cache, &mut self.memo).frame()?;
        Ok(Some((frame, end)))
    }
}
