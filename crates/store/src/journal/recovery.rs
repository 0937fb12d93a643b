//! Opens a folder. Every [`Case`] is decided before anything is written, so a refusal leaves the data untouched.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;

use tracing::{info, warn};

use super::checkpoint::Checkpoint;
use super::control::{CONTROL_FILE, Control, DRAFT_FILE};
use super::edit::Edit;
use super::error::{Context, JournalError, Result};
use super::log::Log;
use super::options::JournalOptions;
use super::record::{Extent, HEADER_BYTES, Kind, Salt};
use super::scan::Scanner;
use super::segments::{Segments, Span};
use super::state::State;
use super::supply;
use crate::codec::Source;
use crate::{Disk, DiskFile};

/// Progress is logged each time that this much has been read, which an ordinary restart never reaches.
const PROGRESS_BYTES: u64 = 128 << 20;
/// More than a new journal's checkpoint and end mark take.
const NEW_LOG_BYTES: usize = 2 * HEADER_BYTES + 3;

/// How the log ends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Case {
    /// An end mark follows the last commit.
    Clean,
    /// An end mark follows messages or pages that no commit refers to. They are dropped.
    Uncommitted,
    /// A record is invalid, and nothing shows that it was ever synced. It is cut, with all that follows.
    TornTail,
    /// A record is invalid, and a later commit states that it had been synced. The journal does not open.
    Damage,
}

/// What a first, read-only pass has found.
struct Survey<D: Disk> {
    /// As of the checkpoint.
    state: State<D>,
    checkpoint: Checkpoint,
    epoch: u32,
    /// Where the last commit or checkpoint ends.
    committed: u64,
    /// How much is known to be durable.
    synced: u64,
    /// The index pages that replay will read, by address.
    pages: BTreeSet<(u64, u32)>,
}

pub(super) fn lock(disk: &mut impl Disk) -> Result<()> {
    match disk.lock() {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Err(JournalError::Locked(disk.folder().into())),
        other => other.context("write to the data folder", disk, ""),
    }
}

/// Returns the state after replay, and the checkpoint that replay started from, which has yet to be published.
pub(super) fn recover<D: Disk>(disk: D, options: JournalOptions, control_file: &str) -> Result<(State<D>, Checkpoint)> {
    let mut files = disk.list().context("list", &disk, "")?;
    if !files.iter().any(|(name, _)| name == control_file) {
        create(&disk, options, control_file, &segment_lengths(&files))?;
        files = disk.list().context("list", &disk, "")?;
    }
    let lengths = segment_lengths(&files);
    let control = Control::read(&disk, control_file)?;
    let load = |checkpoint| {
        let log = Log::new(Segments::new(disk.clone(), lengths.keys().copied()), control.salt);
        Survey::from_checkpoint(State::new(log, options), checkpoint)
    };

    let mut survey = load(control.checkpoint)?;
    let mut scanner = Scanner::new(readable_end(&survey, &lengths)?);
    let (case, stop) = survey.scan(&mut scanner, load)?;
    let segments = &survey.state.log.segments;
    let (file, offset) = segments.locate(survey.committed);
    match case {
        Case::Damage => return Err(segments.damaged(stop, "a record that had been synced fails its checksum")),
        _ => survey.verify_pages()?,
    }
    match case {
        Case::TornTail => warn!("cut a torn write or stray bytes from {} at offset {offset}", file.display()),
        Case::Uncommitted => info!("dropped {} bytes that were never committed", stop - survey.committed),
        Case::Clean | Case::Damage => {}
    }

    if files.iter().any(|(name, _)| name == DRAFT_FILE) {
        disk.remove(DRAFT_FILE).context("remove", &disk, DRAFT_FILE)?;
    }
    restore_lengths(&disk, &lengths, survey.committed)?;
    // The last process may have been killed between naming a file and syncing the folder.
    disk.sync_folder().context("sync", &disk, "")?;
    survey.replay(&mut scanner)
}

pub(super) fn segment_lengths(files: &[(String, u64)]) -> BTreeMap<Span, u64> {
    files.iter().filter_map(|(name, length)| Some((Span::parse(name)?, *length))).collect()
}

/// Whether there is more than an unused first segment, which is all that precedes a new journal's control file.
pub(super) fn has_been_used(disk: &impl Disk, segments: &BTreeMap<Span, u64>) -> Result<bool> {
    let Some(span) = segments.keys().next() else { return Ok(false) };
    let mut following = [0; 4 * HEADER_BYTES];
    let read = disk.pin(&span.to_string()).and_then(|file| file.read(NEW_LOG_BYTES as u64, &mut following));
    read.context("read", disk, span)?;
    Ok(segments.len() > 1 || span.start > 0 || following.iter().any(|&byte| byte != 0))
}

fn create<D: Disk>(
    disk: &D,
    options: JournalOptions,
    control_file: &str,
    existing: &BTreeMap<Span, u64>,
) -> Result<()> {
    if has_been_used(disk, existing)? {
        return Err(JournalError::Missing(disk.folder().join(CONTROL_FILE)));
    }
    for span in existing.keys() {
        disk.remove(&span.to_string()).context("remove", disk, span)?;
    }
    let span = Span { start: 0, end: options.first_segment_bytes() };
    supply::make_segment(disk, span, true).and_then(|()| disk.sync_folder()).context("create", disk, span)?;
    let salt = Salt(disk.random());
    let mut state = State::new(Log::new(Segments::new(disk.clone(), [span]), salt), options);
    let checkpoint = Checkpoint::write(&mut state)?.expect("an empty checkpoint fits in any segment");
    Control::new(salt, checkpoint.extent).create(disk, control_file)
}

/// Checks that segments follow each other from the checkpoint on, and finds where the first short one ends.
fn readable_end(survey: &Survey<impl Disk>, lengths: &BTreeMap<Span, u64>) -> Result<u64> {
    let (segments, start) = (&survey.state.log.segments, survey.checkpoint.extent.address);
    let end = segments.unbroken_end(start, u64::MAX);
    if end < segments.end() {
        return Err(segments.missing(end));
    }
    let short = lengths.iter().find(|(span, length)| span.end > start && **length < span.bytes());
    Ok(short.map_or(end, |(span, length)| span.start + length))
}

/// Cuts what was appended to any segment, and gives back what an unused part of one has lost.
fn restore_lengths(disk: &impl Disk, lengths: &BTreeMap<Span, u64>, log_end: u64) -> Result<()> {
    for (&span, &length) in lengths.iter().filter(|(span, length)| span.bytes() != **length) {
        let (path, bytes) = (disk.folder().join(span.to_string()), span.bytes());
        let restored = disk.open(&span.to_string()).and_then(|file| {
            if length > bytes {
                warn!("cut {} stray bytes from the end of {}", length - bytes, path.display());
                file.truncate(bytes)?;
            } else {
                let loss = if span.end > log_end { "no records" } else { "any messages there are damaged" };
                warn!("{} has lost its last {} bytes ({loss})", path.display(), bytes - length);
                file.allocate(bytes)?;
            }
            file.sync()
        });
        restored.context("restore the length of", disk, span)?;
    }
    Ok(())
}

impl<D: Disk> Survey<D> {
    fn from_checkpoint(mut state: State<D>, extent: Extent) -> Result<Self> {
        let (checkpoint, epoch) = Checkpoint::load(&mut state, extent)?;
        Ok(Self { state, checkpoint, epoch, committed: extent.end(), synced: extent.end(), pages: BTreeSet::new() })
    }

    /// Verifies each record after the checkpoint, and returns how and where they stop.
    fn scan(&mut self, scanner: &mut Scanner, load: impl Fn(Extent) -> Result<Self>) -> Result<(Case, u64)> {
        let mut address = self.committed;
        let mut progress = Progress::new("checking", address);
        while let Some(header) = scanner.header(&mut self.state.log, address)? {
            let (log, extent) = (&mut self.state.log, header.extent(address));
            match header.kind {
                _ if !header.follows(self.epoch) => break,
                Kind::End if address == self.committed => return Ok((Case::Clean, address)),
                Kind::End => return Ok((Case::Uncommitted, address)),
                Kind::Commit => {
                    let Some(commit) = scanner.commit(log, extent)? else { break };
                    if commit.synced > address {
                        return Err(log.segments.damaged(address, "a commit states a sync that lies beyond it"));
                    }
                    self.note_pages(commit.edits, address)?;
                    (self.epoch, self.committed) = (header.epoch, extent.end());
                    self.synced = self.synced.max(commit.synced);
                }
                _ if !scanner.is_whole(log, header, address)? => break,
                // The control file had not caught up. Starting here saves writing it again, on a disk that may be full.
                Kind::Checkpoint => *self = Self { synced: self.synced, ..load(extent)? },
                Kind::Message | Kind::Damaged | Kind::Page => {}
            }
            address = extent.end();
            progress.reach(address);
        }
        let was_synced = scanner.was_synced(&mut self.state.log, address)?;
        Ok((if was_synced { Case::Damage } else { Case::TornTail }, address))
    }

    fn note_pages(&mut self, edits: &[u8], address: u64) -> Result<()> {
        let (source, directory) = (&mut Source(edits), &self.state.index.directory);
        while !source.is_empty() {
            let key = next_edit(source, &self.state.log, address)?.place().and_then(|place| directory.key_at(place));
            let stored = key.and_then(|key| directory.pages()[&key].stored.as_ref());
            self.pages.extend(stored.map(|stored| (stored.extent.address, stored.extent.bytes)));
        }
        Ok(())
    }

    fn verify_pages(&mut self) -> Result<()> {
        let Log { segments, salt, .. } = &mut self.state.log;
        for &(address, bytes) in &self.pages {
            let mut record = vec![0; bytes as usize];
            segments.read(address, &mut record)?;
            if salt.verify(&record, address, Kind::Page).is_none() {
                return Err(segments.damaged(address, "an index page that recovery needs fails its checksum"));
            }
        }
        Ok(())
    }

    /// Reopens the log for appending, since replay may evict pages into it, and then applies the commits.
    fn replay(self, scanner: &mut Scanner) -> Result<(State<D>, Checkpoint)> {
        let Self { mut state, checkpoint, epoch, committed, synced, .. } = self;
        supply::ensure_room_to_open(&mut state.log.segments, committed)?;
        state.log.resume(synced, committed, epoch.wrapping_add(1))?;
        state.log.segments.retire(|segment| checkpoint.retired.binary_search(&segment.span).is_ok());
        let mut address = checkpoint.extent.end();
        let mut progress = Progress::new("replaying", address);
        while address < committed {
            let changed = |log: &Log<D>| log.segments.damaged(address, "a record changed during recovery");
            let header = scanner.header(&mut state.log, address)?.ok_or_else(|| changed(&state.log))?;
            if header.kind == Kind::Commit {
                let commit = scanner.commit(&mut state.log, header.extent(address))?;
                let source = &mut Source(commit.ok_or_else(|| changed(&state.log))?.edits);
                while !source.is_empty() {
                    state.replay(next_edit(source, &state.log, address)?)?;
                }
            }
            address = header.extent(address).end();
            progress.reach(address);
        }
        Ok((state, checkpoint))
    }
}

fn next_edit<'a>(source: &mut Source<'a>, log: &Log<impl Disk>, commit_address: u64) -> Result<Edit<'a>> {
    let edit = Edit::decode(source, commit_address);
    edit.map_err(|_| log.segments.damaged(commit_address, "a commit holds an unknown or impossible edit"))
}

struct Progress {
    activity: &'static str,
    start: u64,
    reported: u64,
}

impl Progress {
    fn new(activity: &'static str, start: u64) -> Self {
        Self { activity, start, reported: start }
    }

    fn reach(&mut self, address: u64) {
        if address - self.reported >= PROGRESS_BYTES {
            self.reported = address;
            info!("{} the journal: {} MiB so far", self.activity, (address - self.start) >> 20);
        }
    }
}
