use std::collections::VecDeque;
use std::io::IoSlice;

use bytes::{Buf, Bytes};

/// From this size on, a payload gets a slot of its own in a vectored write instead of being copied.
const SHARE_FROM_BYTES: usize = 16 << 10;

/// Encoded frames that wait to be written. Read them through [`Buf`]; the room that they took is then used again.
///
/// More frames may be added while some are only partly written.
#[derive(Debug, Default)]
pub struct Output {
    copied: Vec<u8>,
    /// How much of `copied` has been read.
    read: usize,
    /// Large payloads, each with the place in `copied` where it belongs.
    shared: VecDeque<(usize, Bytes)>,
    shared_bytes: usize,
}

/// The end of an output at some moment during the writing of one frame.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    copied: usize,
    shared: usize,
    shared_bytes: usize,
}

impl Output {
    /// An empty output, which allocates nothing until it is used.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether everything has been read.
    pub fn is_empty(&self) -> bool {
        !self.has_remaining()
    }

    /// Gives back spare room beyond `bytes`, for when a connection falls idle.
    pub fn shrink_to(&mut self, bytes: usize) {
        self.copied.shrink_to(bytes);
        self.shared.shrink_to_fit();
    }

    /// Appends a copy of the bytes.
    #[inline(always)]
    pub fn put(&mut self, bytes: &[u8]) {
        self.copied.extend_from_slice(bytes);
    }

    /// Appends a payload, which is copied only if it is small.
    #[inline(always)]
    pub fn put_or_share(&mut self, bytes: &Bytes) {
        if bytes.len() < SHARE_FROM_BYTES {
            return self.put(bytes);
        }
        self.shared.push_back((self.copied.len(), bytes.clone()));
        self.shared_bytes += bytes.len();
    }

    pub(crate) fn mark(&self) -> Mark {
        Mark { copied: self.copied.len(), shared: self.shared.len(), shared_bytes: self.shared_bytes }
    }

    pub(crate) fn bytes_since(&self, mark: Mark) -> usize {
        (self.copied.len() - mark.copied) + (self.shared_bytes - mark.shared_bytes)
    }

    pub(crate) fn overwrite(&mut self, at: Mark, bytes: &[u8]) {
        self.copied[at.copied..][..bytes.len()].copy_from_slice(bytes);
    }

    /// Moves what follows the mark, and returns the gap for the caller to fill.
    pub(crate) fn open_gap(&mut self, at: Mark, bytes: usize) -> &mut [u8] {
        let end = self.copied.len();
        self.copied.resize(end + bytes, 0);
        self.copied.copy_within(at.copied..end, at.copied + bytes);
        self.shared.range_mut(at.shared..).for_each(|(place, _)| *place += bytes);
        &mut self.copied[at.copied..][..bytes]
    }

    pub(crate) fn roll_back(&mut self, to: Mark) {
        self.copied.truncate(to.copied);
        self.shared.truncate(to.shared);
        self.shared_bytes = to.shared_bytes;
    }

    /// The unread bytes in order. Some pieces are empty.
    fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        let mut from = self.read;
        let last = self.shared.back().map_or(from, |(place, _)| *place);
        let pairs = self.shared.iter().flat_map(move |(place, shared)| {
            let before = &self.copied[from..*place];
            from = *place;
            [before, shared]
        });
        pairs.chain([&self.copied[last..]])
    }

    /// Drops the bytes that were read once they outweigh the rest, so that each byte moves at most once on average.
    fn reclaim(&mut self) {
        if self.read >= self.copied.len() - self.read {
            self.copied.drain(..self.read);
            self.shared.iter_mut().for_each(|(place, _)| *place -= self.read);
            self.read = 0;
        }
    }
}

impl Buf for Output {
    fn remaining(&self) -> usize {
        self.copied.len() - self.read + self.shared_bytes
    }

    fn chunk(&self) -> &[u8] {
        self.pieces().find(|piece| !piece.is_empty()).unwrap_or_default()
    }

    fn chunks_vectored<'a>(&'a self, slices: &mut [IoSlice<'a>]) -> usize {
        let pieces = self.pieces().filter(|piece| !piece.is_empty());
        slices.iter_mut().zip(pieces).map(|(slice, piece)| *slice = IoSlice::new(piece)).count()
    }

    fn advance(&mut self, mut count: usize) {
        assert!(count <= self.remaining(), "advanced past the end of the output");
        while let Some((place, shared)) = self.shared.front_mut()
            && count > *place - self.read
        {
            count -= *place - self.read;
            self.read = *place;
            let taken = count.min(shared.len());
            shared.advance(taken);
            self.shared_bytes -= taken;
            count -= taken;
            if shared.is_empty() {
                self.shared.pop_front();
            }
        }
        self.read += count;
        self.reclaim();
    }
}
