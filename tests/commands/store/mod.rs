//! `towline store`, on the folders and databases of real brokers.

mod backups;
mod damage;
mod full_disk;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use towline_testbed::{Broker, Builder, Kind};

use crate::run::{piped, towline};

/// A temporary folder, whose paths are text, as arguments are.
struct Home(TempDir);

impl Home {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().into()
    }

    /// Every file and folder within, with its contents.
    fn tree(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let (mut tree, mut left) = (BTreeMap::new(), vec![self.0.path().to_owned()]);
        while let Some(path) = left.pop() {
            left.extend(fs::read_dir(&path).into_iter().flatten().map(|entry| entry.unwrap().path()));
            tree.insert(path.clone(), fs::read(path).unwrap_or_default());
        }
        tree
    }
}

fn broker_on(store: &str) -> Builder {
    Broker::builder(Kind::Towline).flags(&[if store.starts_with("postgres://") { "--store" } else { "--data" }, store])
}

fn send(broker: &Broker, destination: &str, lines: &[String]) {
    piped(lines.join("\n"), &["send", &broker.url(), destination]).succeeded();
}

fn check(store: &str) -> String {
    towline(&["store", "check", store]).succeeded()
}

/// Flips a bit of the byte that comes `offset` after the last place where the folder's segments have `text`.
fn flip_after(folder: impl AsRef<Path>, text: &str, offset: usize) {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let found = paths.into_iter().rev().find_map(|path| {
        let bytes = fs::read(&path).unwrap();
        bytes.windows(text.len()).rposition(|window| window == text.as_bytes()).map(|start| (path, bytes, start))
    });
    let (path, mut bytes, start) = found.unwrap();
    bytes[start + offset] ^= 4;
    fs::write(path, bytes).unwrap();
}
