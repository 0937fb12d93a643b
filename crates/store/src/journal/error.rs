use std::io;
use std::path::{Path, PathBuf};

use crate::{Disk, Error};

pub(super) type Result<T, E = JournalError> = std::result::Result<T, E>;

/// Why a journal could not be opened, or can no longer be used. [`Error::Failed`] holds one of these.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum JournalError {
    /// Another process has the folder.
    #[error("the data folder {0} is locked by another process")]
    Locked(PathBuf),
    /// A later release wrote the folder.
    #[error("{file} has format version {found}, which is newer than version {known} that this release reads")]
    NewerFormat {
        /// The file that states the version.
        file: PathBuf,
        /// The version that it states.
        found: u32,
        /// The version that this release reads.
        known: u32,
    },
    /// Bytes that were once durable have changed.
    #[error("{file} is damaged at offset {offset}: {cause}")]
    Damaged {
        /// The file.
        file: PathBuf,
        /// Where in the file the damaged record starts.
        offset: u64,
        /// What is wrong there.
        cause: &'static str,
    },
    /// A file is gone, or shorter than what was written to it.
    #[error("{0} is missing or has been cut short")]
    Missing(PathBuf),
    /// No file holds a part of the log that is needed.
    #[error("a segment is missing from {folder}: the one whose name covers {address:016x}")]
    MissingSegment {
        /// The data folder.
        folder: PathBuf,
        /// An address that the segment held.
        address: u64,
    },
    /// The journal does not open because of damage, which the store tools can get past.
    #[error(
        "{cause}; `towline store check {folder}` lists the damage, and `towline store salvage {folder}` saves the rest"
    )]
    Unopenable {
        /// The data folder.
        folder: PathBuf,
        /// The first damage that was found.
        cause: Box<JournalError>,
    },
    /// There is nothing to read.
    #[error("there is no journal in {0}")]
    NoJournal(PathBuf),
    /// An import was aimed at a journal that holds something.
    #[error("the store in {0} is not empty")]
    NotEmpty(PathBuf),
    /// A running journal has changed a file that a snapshot needs.
    #[error("the running broker has moved on from {0}, and overwrites such files when its disk is full; try again")]
    Overtaken(PathBuf),
    /// The file system refused.
    #[error("cannot {action} {path}: {cause}")]
    Io {
        /// What was tried.
        action: &'static str,
        /// The file or folder.
        path: PathBuf,
        /// The file system's answer.
        cause: io::Error,
    },
    /// A message, or the other changes of one write, would not fit in a record.
    #[error("{0} bytes are too many for one record of the journal, whose limit is 2 GiB")]
    TooLarge(usize),
    /// An option is out of range.
    #[error("the journal's {0}")]
    InvalidOption(&'static str),
    /// An earlier call failed, or closed the journal.
    #[error("the journal has stopped: {0}")]
    Stopped(String),
}

impl JournalError {
    /// Adds what to do about it, if it is damage.
    pub(super) fn advised(self, folder: &Path) -> Self {
        match self {
            Self::Damaged { .. } | Self::Missing(_) | Self::MissingSegment { .. } => {
                Self::Unopenable { folder: folder.into(), cause: self.into() }
            }
            other => other,
        }
    }
}

impl From<JournalError> for Error {
    fn from(error: JournalError) -> Self {
        Self::Failed(error.into())
    }
}

pub(super) fn unusable(folder: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| JournalError::Io { action: "open the data folder", path: folder.into(), cause }.into()
}

/// Says what was being done, and to which file.
pub(super) trait Context<T> {
    /// An empty `name` stands for the folder.
    fn context(self, action: &'static str, disk: &impl Disk, name: impl ToString) -> Result<T>;
}

impl<T> Context<T> for io::Result<T> {
    fn context(self, action: &'static str, disk: &impl Disk, name: impl ToString) -> Result<T> {
        self.map_err(|cause| JournalError::Io { action, path: disk.folder().join(name.to_string()), cause })
    }
}
