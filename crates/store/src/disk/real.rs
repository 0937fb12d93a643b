use std::fs::{self, File, OpenOptions, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use rustix::fs::FallocateFlags;
use rustix::io::Errno;

use super::{Disk, DiskFile, Task, write_zeros};

const LOCK_FILE: &str = "lock";

/// A folder of the machine's file system.
#[derive(Clone, Debug)]
pub struct RealDisk {
    path: Arc<Path>,
    folder: Arc<File>,
    lock: Option<Arc<File>>,
}

impl RealDisk {
    /// Opens the folder, and makes it first if need be.
    pub fn new(path: &Path) -> io::Result<Self> {
        let absolute = std::path::absolute(path)?;
        let missing = absolute.ancestors().take_while(|folder| !folder.exists()).count();
        fs::create_dir_all(&absolute)?;
        for parent in absolute.ancestors().skip(1).take(missing) {
            File::open(parent)?.sync_all()?;
        }
        Self::existing(path)
    }

    /// Opens a folder that is there.
    pub fn existing(path: &Path) -> io::Result<Self> {
        Ok(Self { path: path.into(), folder: Arc::new(File::open(path)?), lock: None })
    }

    /// What [`new`](Self::new) and [`lock`](Disk::lock) are going to make at `path`.
    pub(crate) fn traces_to_come(path: &Path) -> Traces {
        Traces(path.join(LOCK_FILE).ancestors().take_while(|it| !it.exists()).map(Into::into).collect())
    }

    fn open_with(&self, name: &str, options: &mut OpenOptions) -> io::Result<File> {
        options.read(true).write(true).open(self.path.join(name))
    }
}

/// A lock file and the folders above it, innermost first.
pub(crate) struct Traces(Vec<PathBuf>);

impl Traces {
    /// Call this while the lock is held. A folder that has anything else in it stays.
    pub(crate) fn remove(&self) {
        for path in &self.0 {
            drop(fs::remove_file(path).or_else(|_| fs::remove_dir(path)));
        }
    }
}

impl Disk for RealDisk {
    type File = File;

    fn folder(&self) -> &Path {
        &self.path
    }

    fn lock(&mut self) -> io::Result<()> {
        // An old lock file could still be opened in a folder that allows no new files.
        rustix::fs::access(&*self.path, rustix::fs::Access::WRITE_OK)?;
        let file = self.open_with(LOCK_FILE, File::options().create(true))?;
        file.try_lock()?;
        // Its last holder has removed it meanwhile, so it would keep nobody out.
        if file.metadata()?.nlink() == 0 {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        self.lock = Some(Arc::new(file));
        Ok(())
    }

    fn list(&self) -> io::Result<Vec<(String, u64)>> {
        let describe = |entry: fs::DirEntry| Ok((entry.file_name().to_string_lossy().into(), entry.metadata()?.len()));
        let is_gone = |found: &io::Result<_>| found.as_ref().is_err_and(|it| it.kind() == io::ErrorKind::NotFound);
        fs::read_dir(&self.path)?.map(|entry| describe(entry?)).filter(|found| !is_gone(found)).collect()
    }

    fn create(&self, name: &str) -> io::Result<File> {
        self.open_with(name, File::options().create(true).truncate(true))
    }

    fn open(&self, name: &str) -> io::Result<File> {
        self.open_with(name, &mut File::options())
    }

    fn pin(&self, name: &str) -> io::Result<File> {
        let path = self.path.join(name);
        let file = File::open(&path)?;
        // It may have been recycled between opening and locking.
        if is_granted(file.try_lock_shared())? && fs::exists(&path)? { Ok(file) } else { Err(Errno::NOENT.into()) }
    }

    fn recycle(&self, from: &str, to: &str) -> io::Result<bool> {
        let file = self.open(from)?;
        let is_free = is_granted(file.try_lock())?;
        if is_free {
            let renamed = self.rename(from, to);
            // A child process that is just starting shares the lock, which closing the file would leave in its hands.
            file.unlock().and(renamed)?;
        }
        Ok(is_free)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path.join(from), self.path.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.path.join(name))
    }

    fn sync_folder(&self) -> io::Result<()> {
        self.folder.sync_all()
    }

    fn available_bytes(&self) -> io::Result<u64> {
        let status = rustix::fs::fstatvfs(&self.folder)?;
        // A file system with no set size reports no blocks at all.
        Ok(if status.f_blocks == 0 { u64::MAX } else { status.f_bavail.saturating_mul(status.f_frsize) })
    }

    fn random(&self) -> u64 {
        RandomState::new().hash_one(())
    }

    fn spawn<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> io::Result<Box<dyn Task<T>>> {
        Ok(Box::new(Thread(Some(thread::Builder::new().name("journal-disk".into()).spawn(work)?))))
    }
}

fn is_granted(attempt: Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

impl DiskFile for File {
    fn read(&self, mut offset: u64, mut bytes: &mut [u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match self.read_at(bytes, offset) {
                Ok(0) => break,
                Ok(count) => (offset, bytes) = (offset + count as u64, &mut bytes[count..]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        bytes.fill(0);
        Ok(())
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    fn allocate(&self, length: u64) -> io::Result<()> {
        match rustix::io::retry_on_intr(|| rustix::fs::fallocate(self, FallocateFlags::empty(), 0, length)) {
            Err(Errno::OPNOTSUPP) => write_zeros(self, self.metadata()?.len()..length),
            other => Ok(other?),
        }
    }

    fn truncate(&self, length: u64) -> io::Result<()> {
        self.set_len(length)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }
}

struct Thread<T>(Option<JoinHandle<T>>);

impl<T: Send> Task<T> for Thread<T> {
    fn is_finished(&mut self) -> bool {
        self.0.as_ref().is_none_or(JoinHandle::is_finished)
    }

    fn wait(mut self: Box<Self>) -> T {
        let thread = self.0.take().expect("only waiting or dropping takes the thread");
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl<T> Drop for Thread<T> {
    fn drop(&mut self) {
        drop(self.0.take().map(JoinHandle::join));
    }
}
