//! The little that the journal asks of a file system.

#[cfg(feature = "simulation")]
mod faulty;
#[cfg(feature = "simulation")]
mod medium;
mod real;

use std::io;
use std::path::Path;

#[cfg(feature = "simulation")]
pub use faulty::FaultyDisk;
pub use real::RealDisk;

/// One folder of files. Clones refer to the same folder.
///
/// A file's contents and length are durable after [`DiskFile::sync`]. Making, renaming and removing a file are each
/// atomic, and durable after [`sync_folder`](Self::sync_folder).
pub trait Disk: Clone + Send + 'static {
    /// An open file.
    type File: DiskFile;

    /// The folder, for messages.
    fn folder(&self) -> &Path;

    /// Takes the folder until this handle and its later clones are dropped. Fails with
    /// [`io::ErrorKind::WouldBlock`] if it is taken.
    fn lock(&mut self) -> io::Result<()>;

    /// The name and length of each file.
    fn list(&self) -> io::Result<Vec<(String, u64)>>;

    /// Makes an empty file, in place of any with that name.
    fn create(&self, name: &str) -> io::Result<Self::File>;

    /// Opens a file for reading and writing.
    fn open(&self, name: &str) -> io::Result<Self::File>;

    /// Opens a file for reading only, which needs no lock on the folder. While it is open, it keeps its contents if it
    /// is removed, and [`recycle`](Self::recycle) leaves it alone.
    fn pin(&self, name: &str) -> io::Result<Self::File>;

    /// Renames a file that is to be overwritten, unless it is pinned. Returns whether it did.
    fn recycle(&self, from: &str, to: &str) -> io::Result<bool>;

    /// Renames a file, in place of any with the new name.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;

    /// Removes a file.
    fn remove(&self, name: &str) -> io::Result<()>;

    /// Makes the folder's names durable.
    fn sync_folder(&self) -> io::Result<()>;

    /// How much more could be stored.
    fn available_bytes(&self) -> io::Result<u64>;

    /// A number that no sender of messages can guess.
    fn random(&self) -> u64;

    /// Starts slow work on this disk without holding up the caller.
    fn spawn<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> io::Result<Box<dyn Task<T>>>;
}

/// An open file of a [`Disk`].
pub trait DiskFile: Send + 'static {
    /// Fills `bytes` from `offset` on. What lies beyond the end of the file reads as zeros.
    fn read(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()>;

    /// Writes all of `bytes` at `offset`.
    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;

    /// Lengthens the file with zeros, and takes the space for them.
    fn allocate(&self, length: u64) -> io::Result<()>;

    /// Shortens the file.
    fn truncate(&self, length: u64) -> io::Result<()>;

    /// Makes the file's contents and length durable.
    fn sync(&self) -> io::Result<()>;
}

/// Work that [`Disk::spawn`] started. Once this is dropped, the work no longer touches the disk.
pub trait Task<T>: Send {
    /// Whether [`wait`](Self::wait) would return at once.
    fn is_finished(&mut self) -> bool;

    /// The result of the work.
    fn wait(self: Box<Self>) -> T;
}

/// Writes zeros over `range`, so that a later write there changes none of the file system's own records.
pub(crate) fn write_zeros(file: &impl DiskFile, range: std::ops::Range<u64>) -> io::Result<()> {
    // Larger writes make Linux cache the file in larger units, which slows every small sync there.
    static ZEROS: [u8; 16 << 10] = [0; _];
    let end = range.end;
    range.step_by(ZEROS.len()).try_for_each(|at| file.write(at, &ZEROS[..(end - at).min(ZEROS.len() as u64) as usize]))
}
