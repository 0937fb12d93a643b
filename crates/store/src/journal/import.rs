//! Fills a new journal, all or nothing.
//!
//! Its control file has another name until it is complete. Segments beside such a file, and no real one, are no
//! journal: whoever opens the folder next removes them.

use std::path::Path;

use super::control::{CONTROL_FILE, IMPORT_FILE};
use super::error::{Context, JournalError, unusable};
use super::recovery::{self, segment_lengths};
use super::{Journal, JournalOptions, Snapshot};
use crate::{Disk, Error, RealDisk, Store};

impl Journal {
    /// Starts a journal in `folder` with what `fill` writes. The folder is made if need be, and must hold no entry and
    /// no record. Unless this succeeds, it is as empty as before, even if the process is killed or the power is cut.
    pub fn import<T, E: From<Error>>(folder: &Path, fill: impl FnOnce(&mut dyn Store) -> Result<T, E>) -> Result<T, E> {
        let traces = RealDisk::traces_to_come(folder);
        let mut disk = RealDisk::new(folder).map_err(unusable(folder))?;
        recovery::lock(&mut disk).map_err(Error::from)?;
        fill_locked(&disk, JournalOptions::default(), fill).inspect_err(|_| traces.remove())
    }
}

impl<D: Disk> Journal<D> {
    /// Does as [`import`](Journal::import) does, on `disk`.
    pub fn import_on<T, E: From<Error>>(
        mut disk: D,
        options: JournalOptions,
        fill: impl FnOnce(&mut dyn Store) -> Result<T, E>,
    ) -> Result<T, E> {
        options.check().and_then(|()| recovery::lock(&mut disk)).map_err(Error::from)?;
        fill_locked(&disk, options, fill)
    }
}

fn fill_locked<D: Disk, T, E: From<Error>>(
    disk: &D,
    options: JournalOptions,
    fill: impl FnOnce(&mut dyn Store) -> Result<T, E>,
) -> Result<T, E> {
    make_way(disk, options)?;
    let filled = Journal::open_locked(disk.clone(), options, IMPORT_FILE).map_err(Error::from).map_err(E::from);
    let outcome = filled.and_then(|mut journal| {
        let result = fill(&mut journal)?;
        journal.close()?;
        let named = disk.rename(IMPORT_FILE, CONTROL_FILE).and_then(|()| disk.sync_folder());
        named.context("create", disk, CONTROL_FILE).map_err(Error::from)?;
        Ok(result)
    });
    // If this fails too, the next to open the folder does it.
    outcome.inspect_err(|_| drop(discard_unfinished(disk)))
}

/// Leaves the folder without a journal, unless the one there holds anything.
fn make_way(disk: &impl Disk, options: JournalOptions) -> Result<(), Error> {
    if has(disk, CONTROL_FILE)? {
        let mut present = Snapshot::open_on(disk.clone(), options)?;
        let (lists, records) = (present.lists()?, present.records(b"")?);
        if !lists.is_empty() || !records.is_empty() || !present.flaws().is_empty() {
            return Err(JournalError::NotEmpty(disk.folder().into()).into());
        }
        let renamed = disk.rename(CONTROL_FILE, IMPORT_FILE).and_then(|()| disk.sync_folder());
        renamed.context("rename", disk, CONTROL_FILE)?;
    }
    Ok(discard_unfinished(disk).map(drop)?)
}

/// Removes what an import has left, if it did not finish. Returns whether there was such a thing.
pub(super) fn discard_unfinished(disk: &impl Disk) -> Result<bool, JournalError> {
    if has(disk, CONTROL_FILE)? || !has(disk, IMPORT_FILE)? {
        return Ok(false);
    }
    for span in segment_lengths(&disk.list().context("list", disk, "")?).keys() {
        disk.remove(&span.to_string()).context("remove", disk, span)?;
    }
    let removed = disk.sync_folder().and_then(|()| disk.remove(IMPORT_FILE)).and_then(|()| disk.sync_folder());
    removed.context("remove", disk, IMPORT_FILE).map(|()| true)
}

fn has(disk: &impl Disk, wanted: &str) -> Result<bool, JournalError> {
    Ok(disk.list().context("list", disk, "")?.iter().any(|(name, _)| name == wanted))
}
