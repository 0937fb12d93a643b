//! The control file, which states the format and points at a checkpoint.
//!
//! It is overwritten in place, so a full disk cannot stand in the way. Each of its two copies lies within one sector,
//! which a power cut keeps or loses whole, and either one is enough.

use super::error::{Context, JournalError, Result};
use super::record::{Extent, Salt};
use crate::codec::{Malformed, Source};
use crate::{Disk, DiskFile};

pub(super) const CONTROL_FILE: &str = "control";
/// The control file's name while an import fills the journal.
pub(super) const IMPORT_FILE: &str = "control.importing";
/// The name of any file until it is complete.
pub(super) const DRAFT_FILE: &str = "draft";

const MAGIC: &[u8; 8] = b"TOWLINEJ";
const VERSION: u32 = 1;
const COPY_OFFSETS: [usize; 2] = [0, 4096];
/// Every version keeps a copy's length, its magic and version at the start, and its checksum at the end.
const COPY_BYTES: usize = 64;
const FILE_BYTES: usize = COPY_OFFSETS[1] + COPY_BYTES;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Control {
    pub(super) salt: Salt,
    pub(super) checkpoint: Extent,
    /// The offset of a copy that failed its checksum when the file was read.
    pub(super) damaged_copy: Option<u64>,
}

impl Control {
    pub(super) fn new(salt: Salt, checkpoint: Extent) -> Self {
        Self { salt, checkpoint, damaged_copy: None }
    }

    pub(super) fn read(disk: &impl Disk, name: &str) -> Result<Self> {
        let mut bytes = [0; FILE_BYTES];
        disk.pin(name).and_then(|file| file.read(0, &mut bytes)).context("read", disk, name)?;
        let copies = COPY_OFFSETS.map(|offset| Self::decode(&bytes[offset..][..COPY_BYTES]).ok());
        let damaged_copy = copies.iter().position(Option::is_none).map(|index| COPY_OFFSETS[index] as u64);
        let file = disk.folder().join(name);
        match copies.into_iter().flatten().max_by_key(|(version, copy)| (*version, copy.checkpoint.address)) {
            Some((found, _)) if found > VERSION => Err(JournalError::NewerFormat { file, found, known: VERSION }),
            Some((_, newest)) => Ok(Self { damaged_copy, ..newest }),
            None => Err(JournalError::Damaged { file, offset: 0, cause: "neither copy passes its checksum" }),
        }
    }

    pub(super) fn create(self, disk: &impl Disk, name: &str) -> Result<()> {
        let drafted = disk.create(DRAFT_FILE).and_then(|file| self.write(&file));
        let named = drafted.and_then(|()| disk.rename(DRAFT_FILE, name));
        named.and_then(|()| disk.sync_folder()).context("create", disk, name)
    }

    pub(super) fn overwrite(self, disk: &impl Disk, name: &str) -> Result<()> {
        disk.open(name).and_then(|file| self.write(&file)).context("write", disk, name)
    }

    fn write(self, file: &impl DiskFile) -> std::io::Result<()> {
        let Self { salt, checkpoint: Extent { address, bytes }, .. } = self;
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
        Ok((version, Self::new(salt, Extent { address, bytes })))
    }
}
