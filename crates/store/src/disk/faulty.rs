use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::{Arc, Weak};

use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};

use super::medium::{Contents, Inode, Medium};
use super::{Disk, DiskFile, Task};

/// A disk in memory that fails on demand. It starts no thread, and all that it does follows from its seed.
///
/// Keep a clone to cause faults with. After a power cut or a kill, the journal that was open fails, and a new one can
/// be opened at once. An *operation* is a call that changes or syncs a file or the folder.
#[derive(Clone)]
pub struct FaultyDisk {
    state: Arc<Mutex<State>>,
    /// Stands for the process that locked the folder through this handle.
    process: Option<Arc<()>>,
}

#[derive(Clone)]
struct State {
    medium: Medium,
    rng: Rng,
    lock_holder: Weak<()>,
    capacity_bytes: u64,
    operations: u64,
    written_bytes: u64,
    /// The number of the operation that is not to complete, and why.
    crash: Option<(u64, Crash)>,
    fail_next_write: bool,
    fail_next_sync: bool,
    ignores_syncs: bool,
}

#[derive(Clone, Copy)]
enum Crash {
    PowerCut,
    Kill,
}

impl FaultyDisk {
    /// An empty disk of unlimited size.
    pub fn new(seed: u64) -> Self {
        Self::with_state(State {
            medium: Medium::default(),
            rng: Rng::with_seed(seed),
            lock_holder: Weak::new(),
            capacity_bytes: u64::MAX,
            operations: 0,
            written_bytes: 0,
            crash: None,
            fail_next_write: false,
            fail_next_sync: false,
            ignores_syncs: false,
        })
    }

    /// A separate, unlocked disk in the same state, whose future follows from `seed`.
    #[must_use]
    pub fn fork(&self, seed: u64) -> Self {
        let mut state = State { rng: Rng::with_seed(seed), lock_holder: Weak::new(), ..self.state.lock().clone() };
        state.medium.files.values_mut().for_each(|file| file.pin = Weak::new());
        Self::with_state(state)
    }

    /// Ends the process, and loses any of the sectors, lengths and names that were not synced.
    pub fn cut_power(&self) {
        self.state.lock().crash(Crash::PowerCut);
    }

    /// Lets that many more operations complete, and cuts the power during the next.
    pub fn cut_power_after(&self, operations: u64) {
        self.crash_after(operations, Crash::PowerCut);
    }

    /// Ends the process. What it wrote stays readable, though a later power cut can still lose it.
    pub fn kill(&self) {
        self.state.lock().crash(Crash::Kill);
    }

    /// Lets that many more operations complete, and kills the process during the next.
    pub fn kill_after(&self, operations: u64) {
        self.crash_after(operations, Crash::Kill);
    }

    /// Limits the total length of the files.
    pub fn set_capacity(&self, bytes: u64) {
        self.state.lock().capacity_bytes = bytes;
    }

    /// Makes the next write to a segment or the control file stop part way, with an error.
    pub fn fail_next_write(&self) {
        self.state.lock().fail_next_write = true;
    }

    /// Makes the next sync of a segment or the control file fail. No later sync saves the sectors that it missed.
    pub fn fail_next_sync(&self) {
        self.state.lock().fail_next_sync = true;
    }

    /// Makes syncs of files succeed without doing anything, to show that a test depends on them.
    pub fn ignore_syncs(&self) {
        self.state.lock().ignores_syncs = true;
    }

    /// Flips bit 0 to 7 of one byte.
    ///
    /// # Panics
    /// If there is no such file.
    pub fn flip_bit(&self, name: &str, offset: u64, bit: u8) {
        let medium = &mut self.state.lock().medium;
        medium.files.get_mut(&medium.names[name]).expect("a name has a file").flip_bit(offset as usize, bit);
    }

    /// How many operations have begun.
    pub fn operations(&self) -> u64 {
        self.state.lock().operations
    }

    /// How many bytes have been written.
    pub fn written_bytes(&self) -> u64 {
        self.state.lock().written_bytes
    }

    /// The total length of the files.
    pub fn used_bytes(&self) -> u64 {
        self.state.lock().medium.used_bytes()
    }

    fn with_state(state: State) -> Self {
        Self { state: Arc::new(Mutex::new(state)), process: None }
    }

    fn crash_after(&self, operations: u64, crash: Crash) {
        let mut state = self.state.lock();
        state.crash = Some((state.operations + operations + 1, crash));
    }

    fn alive(&self) -> io::Result<MutexGuard<'_, State>> {
        let state = self.state.lock();
        match &self.process {
            Some(process) if Arc::as_ptr(process) != state.lock_holder.as_ptr() => Err(crashed()),
            _ => Ok(state),
        }
    }

    /// Runs one operation, which is told whether a crash interrupts it.
    fn operate<T>(&self, operation: impl FnOnce(&mut State, bool) -> io::Result<T>) -> io::Result<T> {
        let state = &mut *self.alive()?;
        state.operations += 1;
        let crash = state.crash.filter(|(at, _)| *at == state.operations);
        let result = operation(state, crash.is_some());
        let Some((_, crash)) = crash else { return result };
        state.crash(crash);
        Err(crashed())
    }

    fn set_name(&self, old: &str, new: Option<&str>) -> io::Result<()> {
        self.operate(|state, _| state.inode(old).map(|inode| state.medium.set_name(inode, new)))
    }
}

fn crashed() -> io::Error {
    io::Error::other("the simulated machine has crashed")
}

impl State {
    fn crash(&mut self, crash: Crash) {
        (self.lock_holder, self.crash) = (Weak::new(), None);
        if let Crash::PowerCut = crash {
            self.medium.cut_power(&mut self.rng);
        }
    }

    fn inode(&self, name: &str) -> io::Result<Inode> {
        Ok(*self.medium.names.get(name).ok_or(ErrorKind::NotFound)?)
    }

    fn file(&mut self, inode: Inode) -> io::Result<&mut Contents> {
        Ok(self.medium.files.get_mut(&inode).ok_or(ErrorKind::NotFound)?)
    }

    fn available_bytes(&self) -> u64 {
        self.capacity_bytes.saturating_sub(self.medium.used_bytes())
    }

    fn grow(&mut self, inode: Inode, length: u64) -> io::Result<()> {
        match length.saturating_sub(self.file(inode)?.cached.len() as u64) {
            0 => Ok(()),
            growth if growth > self.available_bytes() => Err(ErrorKind::StorageFull.into()),
            _ => self.file(inode).map(|file| file.resize(length as usize)),
        }
    }
}

impl Disk for FaultyDisk {
    type File = FaultyFile;

    fn folder(&self) -> &Path {
        Path::new("simulated")
    }

    fn lock(&mut self) -> io::Result<()> {
        let mut state = self.state.lock();
        if state.lock_holder.strong_count() > 0 {
            return Err(ErrorKind::WouldBlock.into());
        }
        state.lock_holder = Arc::downgrade(self.process.insert(Arc::new(())));
        Ok(())
    }

    fn list(&self) -> io::Result<Vec<(String, u64)>> {
        Ok(self.alive()?.medium.list())
    }

    fn create(&self, name: &str) -> io::Result<FaultyFile> {
        let inode = self.operate(|state, _| Ok(state.medium.create(name)))?;
        Ok(FaultyFile { disk: self.clone(), inode, is_draft: true, pin: None })
    }

    fn open(&self, name: &str) -> io::Result<FaultyFile> {
        Ok(FaultyFile { disk: self.clone(), inode: self.alive()?.inode(name)?, is_draft: false, pin: None })
    }

    fn pin(&self, name: &str) -> io::Result<FaultyFile> {
        let file = self.open(name)?;
        let mut state = self.alive()?;
        let contents = state.file(file.inode)?;
        let pin = contents.pin.upgrade().unwrap_or_default();
        contents.pin = Arc::downgrade(&pin);
        Ok(FaultyFile { pin: Some(pin), ..file })
    }

    fn recycle(&self, from: &str, to: &str) -> io::Result<bool> {
        let inode = self.alive()?.inode(from)?;
        let is_pinned = self.alive()?.file(inode)?.pin.strong_count() > 0;
        if is_pinned { Ok(false) } else { self.rename(from, to).map(|()| true) }
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.set_name(from, Some(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.set_name(name, None)
    }

    fn sync_folder(&self) -> io::Result<()> {
        self.operate(|state, interrupted| {
            if !interrupted {
                state.medium.sync_names();
            }
            Ok(())
        })
    }

    fn available_bytes(&self) -> io::Result<u64> {
        Ok(self.alive()?.available_bytes())
    }

    fn random(&self) -> u64 {
        self.state.lock().rng.u64(..)
    }

    fn spawn<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> io::Result<Box<dyn Task<T>>> {
        let polls_left = self.alive()?.rng.u8(..4);
        Ok(Box::new(Deferred { work, polls_left }))
    }
}

/// An open file of a [`FaultyDisk`].
pub struct FaultyFile {
    disk: FaultyDisk,
    inode: Inode,
    /// A file that is still being made is spared the failures on demand, which would only cost a retry.
    is_draft: bool,
    pin: Option<Arc<()>>,
}

impl DiskFile for FaultyFile {
    fn read(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let mut state = self.disk.alive()?;
        let stored = state.file(self.inode)?.cached.get(offset as usize..).unwrap_or_default();
        let (found, beyond) = bytes.split_at_mut(stored.len().min(bytes.len()));
        found.copy_from_slice(&stored[..found.len()]);
        beyond.fill(0);
        Ok(())
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        assert!(self.pin.is_none(), "a pinned file is only for reading");
        self.disk.operate(|state, interrupted| {
            let fails = !self.is_draft && std::mem::take(&mut state.fail_next_write);
            // The kernel copies page by page, so a write can stop at any boundary, but not within a sector.
            let stop = (offset + state.rng.u64(..=bytes.len() as u64)).next_multiple_of(512) - offset;
            let bytes = if fails || interrupted { &bytes[..bytes.len().min(stop as usize)] } else { bytes };
            state.grow(self.inode, offset + bytes.len() as u64)?;
            state.file(self.inode)?.write(offset as usize, bytes);
            state.written_bytes += bytes.len() as u64;
            if fails { Err(io::Error::other("a simulated write failure")) } else { Ok(()) }
        })
    }

    fn allocate(&self, length: u64) -> io::Result<()> {
        self.disk.operate(|state, _| state.grow(self.inode, length))
    }

    fn truncate(&self, length: u64) -> io::Result<()> {
        self.disk.operate(|state, _| state.file(self.inode).map(|file| file.resize(length as usize)))
    }

    fn sync(&self) -> io::Result<()> {
        self.disk.operate(|state, interrupted| {
            if !self.is_draft && std::mem::take(&mut state.fail_next_sync) {
                let mut rng = state.rng.fork();
                state.file(self.inode)?.fail_sync(&mut rng);
                return Err(io::Error::other("a simulated sync failure"));
            }
            if !interrupted && !state.ignores_syncs {
                state.file(self.inode)?.sync();
            }
            Ok(())
        })
    }
}

/// Work that seems to take a seeded number of polls, and is done by whoever waits for it.
struct Deferred<F> {
    work: F,
    polls_left: u8,
}

impl<T, F: FnOnce() -> T + Send> Task<T> for Deferred<F> {
    fn is_finished(&mut self) -> bool {
        self.polls_left = self.polls_left.saturating_sub(1);
        self.polls_left == 0
    }

    fn wait(self: Box<Self>) -> T {
        (self.work)()
    }
}
