//! The frame around everything in the log.

use std::iter;

use crate::codec::Source;

pub(super) const HEADER_BYTES: usize = 20;
pub(super) const MAX_PAYLOAD_BYTES: usize = 2 << 30;

/// That of CRC-32, lowest bit first.
const POLYNOMIAL: u32 = 0xEDB8_8320;

/// What a record holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// One message. It counts for nothing until an edit or a page refers to it.
    Message,
    /// What compaction found in place of a message, kept for salvage.
    Damaged,
    /// One index page.
    Page,
    /// How far the log had been synced, then the edits of one or more whole writes.
    Commit,
    /// All that the edits before it amount to.
    Checkpoint,
    /// Marks where the log ends. The next record overwrites it.
    End,
}

impl Kind {
    const ALL: [Self; 6] = [Self::Message, Self::Commit, Self::Page, Self::End, Self::Checkpoint, Self::Damaged];

    pub(super) fn tag(self) -> &'static [u8; 4] {
        match self {
            Self::Message => b"MESG",
            Self::Damaged => b"DMGD",
            Self::Page => b"PAGE",
            Self::Commit => b"CMIT",
            Self::Checkpoint => b"CHKP",
            Self::End => b"END.",
        }
    }
}

/// Where a whole record lies in the log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Extent {
    pub(super) address: u64,
    pub(super) bytes: u32,
}

impl Extent {
    pub(super) fn end(self) -> u64 {
        self.address.saturating_add(self.bytes.into())
    }

    /// Whether this can be a record that was written before the one at `address`, as all that a record names are.
    pub(super) fn precedes(self, address: u64) -> bool {
        self.bytes as usize >= HEADER_BYTES && self.end() <= address
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Header {
    pub(super) kind: Kind,
    /// Counts the times that the journal has been opened, which tells a record from one that was cut off at the same
    /// address.
    pub(super) epoch: u32,
    pub(super) payload_bytes: u32,
    pub(super) payload_checksum: u32,
}

impl Header {
    pub(super) fn extent(self, address: u64) -> Extent {
        Extent { address, bytes: self.payload_bytes + HEADER_BYTES as u32 }
    }

    /// Whether it may come next in a log that has reached `epoch`. Only a commit starts a new one.
    pub(super) fn follows(self, epoch: u32) -> bool {
        self.epoch == epoch || self.kind == Kind::Commit && self.epoch == epoch.wrapping_add(1)
    }
}

/// A journal's secret. With the address, it goes into each header's checksum, so that neither the old contents of a
/// recycled segment nor a message's body can pass for a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Salt(pub(super) u64);

impl Salt {
    pub(super) fn seal(self, header: Header, address: u64) -> [u8; HEADER_BYTES] {
        let mut bytes = [0; HEADER_BYTES];
        bytes[..4].copy_from_slice(header.kind.tag());
        bytes[4..8].copy_from_slice(&header.epoch.to_le_bytes());
        bytes[8..12].copy_from_slice(&header.payload_bytes.to_le_bytes());
        bytes[12..16].copy_from_slice(&header.payload_checksum.to_le_bytes());
        let mut covered = [0; 32];
        covered[..8].copy_from_slice(&self.0.to_le_bytes());
        covered[8..16].copy_from_slice(&address.to_le_bytes());
        covered[16..].copy_from_slice(&bytes[..16]);
        bytes[16..].copy_from_slice(&crc32fast::hash(&covered).to_le_bytes());
        bytes
    }

    /// A salt that seals just as the one did that made `header` at `address`. Only 32 bits of a salt tell, and running
    /// the checksum backwards gives four bytes with the same effect.
    pub(super) fn behind(header: &[u8; HEADER_BYTES], address: u64) -> Self {
        let [fields @ .., a, b, c, d] = *header;
        let mut state = !u32::from_le_bytes([a, b, c, d]);
        for &byte in [&[0; 8], &address.to_le_bytes(), &fields[..]].concat().iter().rev() {
            for _ in 0..u8::BITS {
                state = if state >> 31 == 1 { (state ^ POLYNOMIAL) << 1 | 1 } else { state << 1 };
            }
            state ^= u32::from(byte);
        }
        Self((!state).into())
    }

    /// The header at the start of `bytes`, if it was written for this address.
    pub(super) fn header(self, bytes: &[u8], address: u64) -> Option<Header> {
        let mut source = Source(bytes);
        let tag = source.array().ok()?;
        let kind = Kind::ALL.into_iter().find(|kind| *kind.tag() == tag)?;
        let mut number = || source.array().ok().map(u32::from_le_bytes);
        let header = Header { kind, epoch: number()?, payload_bytes: number()?, payload_checksum: number()? };
        let is_sound = bytes.starts_with(&self.seal(header, address));
        (is_sound && header.payload_bytes as usize <= MAX_PAYLOAD_BYTES).then_some(header)
    }

    /// Flips the one bit that keeps `record` from being whole, and returns whether there was such a bit. Other damage
    /// passes for that once in 2^32 times for each bit of the record, so no message may be mended.
    pub(super) fn mend(self, record: &mut [u8], address: u64, kind: Kind) -> bool {
        let suspects = match self.header(record, address) {
            None => 0..8 * HEADER_BYTES.min(record.len()),
            Some(header) => {
                // What a flip does to the checksum depends only on its distance from the end.
                let difference = header.payload_checksum ^ crc32fast::hash(&record[HEADER_BYTES..]);
                let effects = iter::successors(Some(POLYNOMIAL), |it| Some(it >> 1 ^ ((it & 1) * POLYNOMIAL)));
                let found = (8 * HEADER_BYTES..8 * record.len()).rev().zip(effects).find(|it| it.1 == difference);
                found.map_or(0..0, |(bit, _)| bit..bit + 1)
            }
        };
        for bit in suspects {
            record[bit / 8] ^= 1 << (bit % 8);
            if self.verify(record, address, kind).is_some() {
                return true;
            }
            record[bit / 8] ^= 1 << (bit % 8);
        }
        false
    }

    /// The header and payload of `record`, if it is whole and of the expected kind.
    pub(super) fn verify(self, record: &[u8], address: u64, kind: Kind) -> Option<(Header, &[u8])> {
        let header = self.header(record, address)?;
        let payload = &record[HEADER_BYTES..];
        let is_whole =
            payload.len() == header.payload_bytes as usize && crc32fast::hash(payload) == header.payload_checksum;
        (is_whole && header.kind == kind).then_some((header, payload))
    }
}
