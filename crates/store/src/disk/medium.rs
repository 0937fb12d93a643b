//! What a simulated disk holds, and what of it a power cut keeps.

use std::collections::BTreeMap;
use std::sync::Weak;

use fastrand::Rng;

/// The unit that a power cut keeps or loses whole.
const SECTOR_BYTES: usize = 512;

pub(super) type Inode = u64;

/// One file.
#[derive(Clone, Default)]
pub(super) struct Contents {
    /// What reads see.
    pub(super) cached: Vec<u8>,
    durable: Vec<u8>,
    /// Each state that a sector has had since the last sync, by offset, oldest first.
    unsynced: Vec<(usize, Vec<u8>)>,
    /// Lives while the file is pinned.
    pub(super) pin: Weak<()>,
}

impl Contents {
    pub(super) fn write(&mut self, offset: usize, bytes: &[u8]) {
        let end = offset + bytes.len();
        self.resize(end.max(self.cached.len()));
        self.cached[offset..end].copy_from_slice(bytes);
        for start in (offset - offset % SECTOR_BYTES..end).step_by(SECTOR_BYTES) {
            self.unsynced.push((start, self.cached[start..self.cached.len().min(start + SECTOR_BYTES)].to_vec()));
        }
    }

    pub(super) fn resize(&mut self, length: usize) {
        resize(&mut self.cached, length);
    }

    pub(super) fn sync(&mut self) {
        resize(&mut self.durable, self.cached.len());
        self.persist(|| true);
    }

    /// As on Linux, the sectors that a failed sync did not write stay readable, and no later sync writes them.
    pub(super) fn fail_sync(&mut self, rng: &mut Rng) {
        self.persist(|| rng.bool());
    }

    pub(super) fn flip_bit(&mut self, offset: usize, bit: u8) {
        let flip = |byte: &mut u8| *byte ^= 1 << bit;
        self.cached.get_mut(offset).map(flip);
        self.durable.get_mut(offset).map(flip);
    }

    fn persist(&mut self, mut survives: impl FnMut() -> bool) {
        for (start, sector) in self.unsynced.drain(..).filter(|_| survives()) {
            let length = sector.len().min(self.durable.len().saturating_sub(start));
            if length > 0 {
                self.durable[start..start + length].copy_from_slice(&sector[..length]);
            }
        }
    }
}

/// Unlike `Vec::resize`, this is quick in an unoptimised build.
fn resize(bytes: &mut Vec<u8>, length: usize) {
    bytes.truncate(length);
    bytes.extend_from_slice(&vec![0; length - bytes.len()]);
}

/// One folder.
#[derive(Clone, Default)]
pub(super) struct Medium {
    pub(super) names: BTreeMap<String, Inode>,
    pub(super) files: BTreeMap<Inode, Contents>,
    durable_names: BTreeMap<String, Inode>,
    /// The name that a file was given, or none if it was removed, oldest first.
    unsynced_names: Vec<(Inode, Option<String>)>,
    last_inode: Inode,
}

impl Medium {
    pub(super) fn create(&mut self, name: &str) -> Inode {
        self.last_inode += 1;
        self.files.insert(self.last_inode, Contents::default());
        self.set_name(self.last_inode, Some(name));
        self.last_inode
    }

    pub(super) fn set_name(&mut self, inode: Inode, name: Option<&str>) {
        set_name(&mut self.names, inode, name.map(Into::into));
        self.unsynced_names.push((inode, name.map(Into::into)));
    }

    pub(super) fn sync_names(&mut self) {
        self.unsynced_names.clear();
        self.durable_names.clone_from(&self.names);
        self.files.retain(|inode, file| file.pin.strong_count() > 0 || self.names.values().any(|named| named == inode));
    }

    pub(super) fn list(&self) -> Vec<(String, u64)> {
        self.names.iter().map(|(name, inode)| (name.clone(), self.files[inode].cached.len() as u64)).collect()
    }

    pub(super) fn used_bytes(&self) -> u64 {
        self.names.values().map(|inode| self.files[inode].cached.len() as u64).sum()
    }

    /// Keeps none, some, nearly all or all of what was not synced, whatever the order in which it was written.
    pub(super) fn cut_power(&mut self, rng: &mut Rng) {
        let kept_percent = [0, 50, 50, 90, 100][rng.usize(..5)];
        let mut survives = || rng.u8(..100) < kept_percent;
        for (inode, name) in self.unsynced_names.drain(..).filter(|_| survives()) {
            set_name(&mut self.durable_names, inode, name);
        }
        self.names.clone_from(&self.durable_names);
        self.sync_names();
        for file in self.files.values_mut() {
            if survives() {
                resize(&mut file.durable, file.cached.len());
            }
            file.persist(&mut survives);
            file.cached.clone_from(&file.durable);
        }
    }
}

fn set_name(names: &mut BTreeMap<String, Inode>, inode: Inode, name: Option<String>) {
    names.retain(|_, named| *named != inode);
    names.extend(name.map(|name| (name, inode)));
}
