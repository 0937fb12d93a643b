//! Reads the log from front to back, for recovery and inspection.

use memchr::memmem;

use super::error::Result;
use super::log::{BUFFER_BYTES, Log};
use super::record::{Extent, HEADER_BYTES, Header, Kind, Salt};
use crate::Disk;

/// A commit's payload.
pub(super) struct Commit<'a> {
    /// The log was durable up to here before the commit was written.
    pub(super) synced: u64,
    pub(super) edits: &'a [u8],
}

/// A window that moves along the log.
pub(super) struct Scanner {
    window: Vec<u8>,
    window_start: u64,
    /// The files hold every address from the start of the scan up to here.
    end: u64,
}

impl Scanner {
    pub(super) fn new(end: u64) -> Self {
        Self { window: Vec::new(), window_start: 0, end }
    }

    pub(super) fn header(&mut self, log: &mut Log<impl Disk>, address: u64) -> Result<Option<Header>> {
        let salt = log.salt;
        Ok(salt.header(self.bytes(log, address, HEADER_BYTES)?, address))
    }

    /// Checks a payload of any size without holding all of it.
    pub(super) fn is_whole(&mut self, log: &mut Log<impl Disk>, header: Header, address: u64) -> Result<bool> {
        let end = header.extent(address).end();
        let mut checksum = crc32fast::Hasher::new();
        for start in (address + HEADER_BYTES as u64..end).step_by(BUFFER_BYTES) {
            checksum.update(self.bytes(log, start, BUFFER_BYTES.min((end - start) as usize))?);
        }
        Ok(checksum.finalize() == header.payload_checksum)
    }

    /// The commit at `extent`, if it is whole.
    pub(super) fn commit(&mut self, log: &mut Log<impl Disk>, extent: Extent) -> Result<Option<Commit<'_>>> {
        let salt = log.salt;
        let record = self.bytes(log, extent.address, extent.bytes as usize)?;
        let parts = salt.verify(record, extent.address, Kind::Commit).and_then(|(_, it)| it.split_first_chunk());
        Ok(parts.map(|(synced, edits)| Commit { synced: u64::from_le_bytes(*synced), edits }))
    }

    /// Whether any later commit states that the log had been synced beyond `bad`.
    pub(super) fn was_synced(&mut self, log: &mut Log<impl Disk>, bad: u64) -> Result<bool> {
        let mut from = bad;
        while let Some((address, header)) = self.find(log, Kind::Commit, from)? {
            if self.commit(log, header.extent(address))?.is_some_and(|commit| commit.synced > bad) {
                return Ok(true);
            }
            from = address + 1;
        }
        Ok(false)
    }

    /// Searches for the first record of a kind whose header is sound, and that ends within the files.
    pub(super) fn find(
        &mut self,
        log: &mut Log<impl Disk>,
        kind: Kind,
        mut from: u64,
    ) -> Result<Option<(u64, Header)>> {
        while let Some(address) = self.find_tag(log, kind, from)? {
            match self.header(log, address)? {
                Some(header) if header.extent(address).end() <= self.end => return Ok(Some((address, header))),
                _ => from = address + 1,
            }
        }
        Ok(None)
    }

    /// Works out a lost salt from the first whole commit or checkpoint. Only the log's end holds older contents.
    pub(super) fn deduce_salt(&mut self, log: &mut Log<impl Disk>) -> Result<Option<Salt>> {
        for kind in [Kind::Commit, Kind::Checkpoint] {
            let mut from = 0;
            while let Some(address) = self.find_tag(log, kind, from)? {
                let bytes = self.bytes(log, address, HEADER_BYTES)?;
                let salt = Salt::behind(bytes.first_chunk().expect("that many were read"), address);
                if let Some(header) = salt.header(bytes, address)
                    && header.extent(address).end() <= self.end
                    && self.is_whole(log, header, address)?
                {
                    return Ok(Some(salt));
                }
                from = address + 1;
            }
        }
        Ok(None)
    }

    /// Has the next call read the files again.
    pub(super) fn forget(&mut self) {
        self.window.clear();
    }

    /// The first address with the tag, and room for a header.
    fn find_tag(&mut self, log: &mut Log<impl Disk>, kind: Kind, mut from: u64) -> Result<Option<u64>> {
        let tag = kind.tag();
        loop {
            from = log.segments.skip_gap(from);
            if from + HEADER_BYTES as u64 > self.end {
                return Ok(None);
            }
            self.bytes(log, from, HEADER_BYTES)?;
            let rest = &self.window[(from - self.window_start) as usize..];
            match memmem::find(rest, tag) {
                Some(0) => return Ok(Some(from)),
                Some(offset) => from += offset as u64,
                None => from += (rest.len() - tag.len()) as u64,
            }
        }
    }

    /// A segment is durable before anything is written to it, so a record that runs off the files is never a torn one.
    fn bytes(&mut self, log: &mut Log<impl Disk>, address: u64, length: usize) -> Result<&[u8]> {
        let end = address + length as u64;
        if end > self.end {
            return Err(log.segments.missing(self.end));
        }
        if address < self.window_start || end > self.window_start + self.window.len() as u64 {
            let window_bytes = length.max(BUFFER_BYTES).min((self.end - address) as usize);
            if self.window.len() != window_bytes {
                self.window = vec![0; window_bytes];
            }
            self.window_start = address;
            log.segments.read(address, &mut self.window)?;
        }
        Ok(&self.window[(address - self.window_start) as usize..][..length])
    }
}
