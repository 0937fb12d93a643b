//! The control file, which states the format and points at a checkpoint.
//!
//! It is overwritten in place, so a full disk cannot stand in the way. Each of its two copies lies within one sector,
//! which a power cut keeps or loses whole, and either one is enough.

use super::error::{Context, JournalError, Result};
use super::record::{Extent, Salt};
use crate::codec::{Malformed, Source};
use crate::{Disk, DiskFile};

pub(super) const CONTROL_FILE: &str = "control";
/// The name of any file until it is complete.
pub(super) const DRAFT_FILE: &str = "draft";

const MAGIC: &[u8; 8] = b"TOWLINEJ";
const VERSION: u32 = 1;
const COPY_OFFSETS: [usize; 2] = [0, 4096];
/// Every version keeps a copy's length, its magic and version at the start, and its checksum at the end.
const COPY_BYTES: usize = 64;
const FILE_BYTES: usize = COPY_OFFSETS[1] + COPY_BYTES;

#[derive(Clone, Copy)]
pub(super) struct Control {
    pub(super) salt: Salt,
    pub(super) checkpoint: Extent,
}

impl Control {
    pub(super) fn read(disk: &impl Disk) -> Result<Self> {
        let mut bytes = [0; FILE_BYTES];
        disk.open(CONTROL_FILE).and_then(|file| file.read(0, &mut bytes)).context("read", disk, CONTROL_FILE)?;
        let copies = COPY_OFFSETS.map(|offset| Self::decode(&bytes[offset..][..COPY_BYTES]).ok());
        let file = disk.folder().join(CONTROL_FILE);
        match copies.into_iter().flatten().max_by_key(|(version, copy)| (*version, copy.checkpoint.address)) {
            Some((found, _)) if found > VERSION => Err(JournalError::NewerFormat { file, found, known: VERSION }),
            Some((_, newest)) => Ok(newest),
            None => Err(JournalError::Damaged { file, offset: 0, cause: "neither copy passes its checksum" }),
        }
    }

    pub(super) fn create(self, disk: &impl Disk) -> Result<()> {
        let drafted = disk.create(DRAFT_FILE).and_then(|file| self.write(&file));
        let named = drafted.and_then(|()| disk.rename(DRAFT_FILE, CONTROL_FILE));
        named.and_then(|()| disk.sync_folder()).context("create", disk, CONTROL_FILE)
    }

    pub(super) fn overwrite(self, disk: &impl Disk) -> Result<()> {
        disk.open(CONTROL_FILE).and_then(|file| self.write(&file)).context("write", disk, CONTROL_FILE)
    }

    fn write(self, file: &impl DiskFile) -> std::io::Result<()> {
        let Self { salt, checkpoint: Extent { address, bytes } } = self;
        let mut copy =
            [MAGIC, &VERSION.to_le_bytes()[..], &salt.0.to_le_bytes(), &address.to_le_bytes(), &bytes.to_le_bytes()]
                .concat();
        copy.resize(COPY_BYTES - 4, 0);
        copy.extend(crc32fast::hash(&copy).to_le_bytes());
        let mut both = [0; FILE_BYTES];
        for offset in COPY_OFFSETS {
            both[offset..][..COPY_BYTES].copy_from_slice(&copy);
        }
        file.write(0, &both)?;
        file.sync()
    }

    fn decode(copy: &[u8]) -> Result<(u32, Self), Malformed> {
        let (fields, checksum) = copy.split_last_chunk().ok_or(Malformed)?;
        let mut source = Source(fields);
        if crc32fast::hash(fields) != u32::from_le_bytes(*checksum) || source.array()? != *MAGIC {
            return Err(Malformed);
        }
        let version = u32::from_le_bytes(source.array()?);
        let salt = Salt(u64::from_le_bytes(source.array()?));
        let (address, bytes) = (u64::from_le_bytes(source.array()?), u32::from_le_bytes(source.array()?));
        Ok((version, Self { salt, checkpoint: Extent { address, bytes } }))
    }
}
