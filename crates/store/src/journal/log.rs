//! Appends records, and makes them durable.

use std::mem;

use super::edit::Edit;
use super::error::{JournalError, Result};
use super::record::{Extent, HEADER_BYTES, Header, Kind, MAX_PAYLOAD_BYTES, Salt};
use super::segments::{SCRATCH, Segments};
use crate::Disk;

/// Records gather up to this size before they are written, and a larger one is written from where it lies. It is
/// small enough to stay in the processor's cache on its way to the kernel.
pub(super) const BUFFER_BYTES: usize = 256 << 10;

/// What a commit takes besides its edits, with the end mark after it.
const COMMIT_BYTES: usize = 2 * HEADER_BYTES + size_of::<u64>();

pub(super) struct Log<D: Disk> {
    pub(super) segments: Segments<D>,
    pub(super) salt: Salt,
    epoch: u32,
    /// The records from `written` on, which no file has yet.
    buffer: Vec<u8>,
    written: u64,
    /// The edits for the next commit.
    edits: Vec<u8>,
    /// Where the last commit or checkpoint ends. Recovery has no use for what follows.
    committed: u64,
    /// What `committed` was at the last sync.
    synced: u64,
    /// Whether a commit or checkpoint awaits a sync. A witness alone does not.
    needs_sync: bool,
    /// Whether there are edits that no later commit has stated to be synced.
    lacks_witness: bool,
    /// A moving average of the bytes that a sync covers.
    pub(super) bytes_per_sync: u64,
}

impl<D: Disk> Log<D> {
    /// A log to read from, and to append to from address 0.
    pub(super) fn new(segments: Segments<D>, salt: Salt) -> Self {
        let (buffer, edits) = (Vec::new(), Vec::new());
        Self {
            segments,
            salt,
            epoch: 0,
            buffer,
            written: 0,
            edits,
            committed: 0,
            synced: 0,
            needs_sync: false,
            lacks_witness: false,
            bytes_per_sync: 0,
        }
    }

    /// A log over pinned segments, whose salt has yet to be set. The pages that it is given stay in memory, where they
    /// take about as much as they have in the log since the checkpoint.
    pub(super) fn detached(segments: Segments<D>) -> Self {
        // No page bears this epoch, so none keeps its volatile entries.
        Self { epoch: u32::MAX, written: SCRATCH.start, ..Self::new(segments, Salt(0)) }
    }

    /// Goes on from `end` in a new epoch, of which the log's durable part is known only up to `synced`.
    pub(super) fn resume(&mut self, synced: u64, end: u64, epoch: u32) -> Result<()> {
        // After a failed sync the kernel keeps pages that it will never write, so a sync alone would not do.
        for address in (synced..end).step_by(BUFFER_BYTES) {
            let mut bytes = vec![0; (end - address).min(BUFFER_BYTES as u64) as usize];
            self.segments.read(address, &mut bytes)?;
            self.segments.write(address, &bytes)?;
        }
        (self.synced, self.written, self.epoch) = (synced, end, epoch);
        // No other record may bear this epoch until the next recovery is sure to see that it was used.
        self.commit()?;
        self.lacks_witness = synced < end;
        self.sync()?;
        self.bytes_per_sync = 0;
        Ok(())
    }

    pub(super) fn epoch(&self) -> u32 {
        self.epoch
    }

    /// The address of the next record.
    pub(super) fn head(&self) -> u64 {
        self.written + self.buffer.len() as u64
    }

    /// How much can be appended, besides the commit that is under way.
    pub(super) fn room(&self) -> u64 {
        self.segments.end().saturating_sub(self.head() + (self.edits.len() + COMMIT_BYTES) as u64)
    }

    /// Appends the record whose payload is `parts` joined. The caller has seen to it that there is room.
    pub(super) fn append(&mut self, kind: Kind, parts: &[&[u8]]) -> Result<Extent> {
        let payload_bytes = parts.iter().map(|part| part.len()).sum();
        if payload_bytes > MAX_PAYLOAD_BYTES {
            return Err(JournalError::TooLarge(payload_bytes));
        }
        if !self.buffer.is_empty() && self.buffer.len() + payload_bytes + 2 * HEADER_BYTES > BUFFER_BYTES {
            self.flush()?;
        }
        let address = self.head();
        let mut header = Header { kind, epoch: self.epoch, payload_bytes: payload_bytes as u32, payload_checksum: 0 };
        if payload_bytes < BUFFER_BYTES {
            let start = self.buffer.len();
            self.buffer.extend_from_slice(&[0; HEADER_BYTES]);
            parts.iter().for_each(|part| self.buffer.extend_from_slice(part));
            let (sealed, payload) = self.buffer[start..].split_at_mut(HEADER_BYTES);
            header.payload_checksum = crc32fast::hash(payload);
            sealed.copy_from_slice(&self.salt.seal(header, address));
        } else {
            let mut checksum = crc32fast::Hasher::new();
            parts.iter().for_each(|part| checksum.update(part));
            header.payload_checksum = checksum.finalize();
            for part in [&self.salt.seal(header, address)[..]].iter().chain(parts) {
                self.segments.write(self.written, part)?;
                self.written += part.len() as u64;
            }
            self.flush()?;
        }
        if let Kind::Commit | Kind::Checkpoint = kind {
            (self.committed, self.needs_sync) = (self.head(), true);
        }
        Ok(header.extent(address))
    }

    /// Adds an edit to the next commit.
    pub(super) fn note(&mut self, edit: Edit) {
        edit.encode(&mut self.edits);
    }

    /// Commits the edits so far, if they take more than `max_bytes`. Only whole writes may be committed.
    pub(super) fn commit_beyond(&mut self, max_bytes: usize) -> Result<()> {
        if self.edits.len() > max_bytes { self.commit() } else { Ok(()) }
    }

    pub(super) fn sync(&mut self) -> Result<()> {
        self.commit_beyond(0)?;
        if self.needs_sync {
            self.flush()?;
            self.segments.sync()?;
            self.bytes_per_sync = (7 * self.bytes_per_sync + (self.committed - self.synced)) / 8;
            self.synced = self.committed;
            self.witness()?;
            self.needs_sync = false;
        }
        Ok(())
    }

    /// Syncs the last witness too, which a power cut could otherwise take.
    pub(super) fn sync_with_witness(&mut self) -> Result<()> {
        self.sync()?;
        self.needs_sync = self.synced < self.committed;
        self.sync()
    }

    /// Reads into `bytes`, whether or not the addresses have reached a file.
    pub(super) fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<()> {
        let in_files = self.written.saturating_sub(address).min(bytes.len() as u64) as usize;
        let (from_files, from_buffer) = bytes.split_at_mut(in_files);
        let start = address.saturating_sub(self.written) as usize;
        let buffered = self.buffer.get(start..start + from_buffer.len());
        from_buffer.copy_from_slice(buffered.ok_or_else(|| self.segments.missing(address))?);
        self.segments.read(address, from_files)
    }

    /// The bytes of one record, not yet verified.
    pub(super) fn fetch(&mut self, extent: Extent) -> Result<Vec<u8>> {
        self.segments.require(extent)?;
        let mut record = vec![0; extent.bytes as usize];
        self.read(extent.address, &mut record)?;
        Ok(record)
    }

    /// States the sync that has just ended in an empty commit, without which recovery would take damage to the last
    /// writes for a tear. The kernel has it before anything is confirmed, so it outlives a kill.
    fn witness(&mut self) -> Result<()> {
        if self.lacks_witness && self.room() >= COMMIT_BYTES as u64 {
            self.commit()?;
            self.flush()?;
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        let mut edits = mem::take(&mut self.edits);
        self.append(Kind::Commit, &[&self.synced.to_le_bytes(), &edits])?;
        self.lacks_witness = !edits.is_empty();
        edits.clear();
        edits.shrink_to(BUFFER_BYTES);
        self.edits = edits;
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        if self.segments.is_pinned() {
            return Ok(());
        }
        let head = self.head();
        let end = Header { kind: Kind::End, epoch: self.epoch, payload_bytes: 0, payload_checksum: 0 };
        self.buffer.extend_from_slice(&self.salt.seal(end, head));
        self.segments.write(self.written, &self.buffer)?;
        self.buffer.clear();
        self.written = head;
        Ok(())
    }
}
