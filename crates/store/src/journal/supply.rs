//! Makes, recycles and removes segment files, off the path of commits.
//!
//! A segment is given its name, and so its addresses, ahead of use. The unused ones at the end are the log's room.

use std::io;
use std::mem;

use tracing::warn;

use super::control::DRAFT_FILE;
use super::error::{Context, Result};
use super::log::Log;
use super::options::JournalOptions;
use super::record::HEADER_BYTES;
use super::segments::{Segment, Segments, Span};
use crate::disk::write_zeros;
use crate::{Disk, DiskFile, Task};

/// No segment takes more than one part in this many of the space that the journal could have.
const MIN_SEGMENTS_PER_DISK: u64 = 32;
/// From syncs of this size on, writing zeros first costs more than the file system's bookkeeping that it saves.
const BULK_SYNC_BYTES: u64 = 128 << 10;
/// After a failure, this many requests for a new segment are refused without asking the file system.
const PAUSE_REQUESTS: u32 = 64;

/// What became of a change to the end of the log.
enum Outcome {
    Added(Span),
    NotAdded { cause: io::Error, unused: Option<Span> },
    Shortened,
}

pub(super) struct Supply {
    options: JournalOptions,
    /// Files that no checkpoint needs any more.
    free: Vec<Span>,
    /// Changes to the end of the log are made one at a time, so that a crash leaves no gap.
    changing: Option<Box<dyn Task<Result<Outcome>>>>,
    removing: Option<Box<dyn Task<Result<()>>>>,
    is_failing: bool,
    pause: u32,
}

impl Supply {
    pub(super) fn new(options: JournalOptions) -> Self {
        Self { options, free: Vec::new(), changing: None, removing: None, is_failing: false, pause: 0 }
    }

    /// Whether the last attempt to make a new file failed.
    pub(super) fn is_failing(&self) -> bool {
        self.is_failing
    }

    /// Lets the next request try the file system again.
    pub(super) fn end_pause(&mut self) {
        self.pause = 0;
    }

    pub(super) fn accept(&mut self, retired: Vec<Span>) {
        self.free.extend(retired);
        self.free.sort_by_key(|span| span.bytes());
    }

    /// Takes in the work that has finished or, with `wait`, all of it.
    pub(super) fn collect(&mut self, segments: &mut Segments<impl Disk>, wait: bool) -> Result<()> {
        if let Some(task) = self.removing.take_if(|task| wait || task.is_finished()) {
            task.wait()?;
            self.end_pause();
        }
        self.collect_change(segments, wait).map(drop)
    }

    /// Starts to add a segment, unless the end of the log is being changed already.
    pub(super) fn grow_soon(&mut self, log: &Log<impl Disk>) -> Result<()> {
        self.start_growing(&log.segments, log.bytes_per_sync < BULK_SYNC_BYTES)
    }

    /// Adds a segment towards `wanted_bytes` more room, and returns whether it could.
    pub(super) fn grow_now(&mut self, log: &mut Log<impl Disk>, wanted_bytes: u64) -> Result<bool> {
        if self.collect_change(&mut log.segments, true)? {
            return Ok(true);
        }
        let (segments, free_bytes) = (&mut log.segments, self.free.iter().map(|span| span.bytes()).sum());
        if wanted_bytes > self.options.segment_bytes || self.is_failing {
            self.collect(segments, true)?;
            // Do not fill the disk for a write that cannot fit.
            if wanted_bytes > available_bytes(&segments.disk).saturating_add(free_bytes) && self.free.is_empty() {
                return Ok(false);
            }
        }
        let is_bulk = wanted_bytes > self.options.segment_bytes || log.bytes_per_sync >= BULK_SYNC_BYTES;
        self.start_growing(segments, !is_bulk)?;
        self.collect_change(segments, true)
    }

    /// Starts to remove the last segment, which is unused.
    pub(super) fn shrink_soon(&mut self, segments: &mut Segments<impl Disk>) -> Result<()> {
        if self.changing.is_none() {
            let end = segments.end();
            let (last, disk) = (segments.retire(|segment| segment.span.end == end), segments.disk.clone());
            let work = move || remove(&disk, &last).map(|()| Outcome::Shortened);
            self.changing = Some(segments.disk.spawn(work).context("start work on", &segments.disk, "")?);
        }
        Ok(())
    }

    /// Starts to remove the free files, but for the `kept` largest if they are worth recycling.
    pub(super) fn discard_soon(&mut self, segments: &Segments<impl Disk>, kept: usize) -> Result<()> {
        let outgrown = self.free.partition_point(|span| span.bytes() < segments.last_bytes(1));
        let count = outgrown.max(self.free.len().saturating_sub(kept));
        if count > 0 && self.removing.is_none() {
            let (spans, disk): (Vec<_>, _) = (self.free.drain(..count).collect(), segments.disk.clone());
            let task = segments.disk.spawn(move || remove(&disk, &spans));
            self.removing = Some(task.context("start work on", &segments.disk, "")?);
        }
        Ok(())
    }

    /// Returns whether a segment was added.
    fn collect_change(&mut self, segments: &mut Segments<impl Disk>, wait: bool) -> Result<bool> {
        let Some(task) = self.changing.take_if(|task| wait || task.is_finished()) else { return Ok(false) };
        match task.wait()? {
            Outcome::Added(span) => {
                segments.table.push(Segment::new(span));
                self.is_failing = false;
                return Ok(true);
            }
            Outcome::NotAdded { cause, unused } => {
                if !mem::replace(&mut self.is_failing, true) && cause.kind() != io::ErrorKind::StorageFull {
                    warn!("cannot make a segment in {}: {cause}", segments.disk.folder().display());
                }
                self.pause = PAUSE_REQUESTS;
                self.accept(unused.into_iter().collect());
            }
            Outcome::Shortened => {}
        }
        Ok(false)
    }

    fn start_growing(&mut self, segments: &Segments<impl Disk>, writes_zeros: bool) -> Result<()> {
        if self.changing.is_some() {
            return Ok(());
        }
        if self.free.is_empty() && self.pause > 0 {
            self.pause -= 1;
            return Ok(());
        }
        let (disk, start, recycled) = (segments.disk.clone(), segments.end(), self.free.pop());
        let span = Span { start, end: start + recycled.map_or_else(|| self.next_bytes(segments), Span::bytes) };
        let work = move || {
            let named = match recycled {
                Some(old) => replace_segment(&disk, old, span, writes_zeros),
                None => make_segment(&disk, span, writes_zeros),
            };
            match named {
                Ok(()) => disk.sync_folder().context("sync", &disk, "").map(|()| Outcome::Added(span)),
                Err(cause) => Ok(Outcome::NotAdded { cause, unused: recycled }),
            }
        };
        self.changing = Some(segments.disk.spawn(work).context("start work on", &segments.disk, "")?);
        Ok(())
    }

    /// Segments double in size as the log lengthens, so that a journal that is hardly used stays small.
    fn next_bytes(&self, segments: &Segments<impl Disk>) -> u64 {
        let space = available_bytes(&segments.disk).saturating_add(segments.last_bytes(usize::MAX));
        let bytes = segments.end().min(space / MIN_SEGMENTS_PER_DISK).max(1);
        (1 << bytes.ilog2()).clamp(self.options.first_segment_bytes(), self.options.segment_bytes)
    }
}

/// If the file system will not say, making a file will tell.
fn available_bytes(disk: &impl Disk) -> u64 {
    disk.available_bytes().unwrap_or(u64::MAX)
}

/// Makes a file of zeros that has its name only once it is whole. The caller syncs the folder.
pub(super) fn make_segment(disk: &impl Disk, span: Span, writes_zeros: bool) -> io::Result<()> {
    let file = disk.create(DRAFT_FILE)?;
    let made = file
        .allocate(span.bytes())
        .and_then(|()| write_zeros(&file, 0..if writes_zeros { span.bytes() } else { 0 }))
        .and_then(|()| file.sync())
        .and_then(|()| disk.rename(DRAFT_FILE, &span.to_string()));
    // If this fails too, the next draft replaces the file.
    made.inspect_err(|_| drop(disk.remove(DRAFT_FILE)))
}

/// Gives `old`'s file to `span`. A snapshot that has pinned the file keeps it, unless the disk has no room for another.
fn replace_segment(disk: &impl Disk, old: Span, span: Span, writes_zeros: bool) -> io::Result<()> {
    let (old_name, name) = (old.to_string(), span.to_string());
    if disk.recycle(&old_name, &name)? {
        return Ok(());
    }
    match make_segment(disk, span, writes_zeros) {
        Ok(()) => {
            // If this fails, the file is found to be unneeded when the journal is next opened.
            drop(disk.remove(&old_name));
            Ok(())
        }
        Err(_) => disk.rename(&old_name, &name),
    }
}

/// Sees to it that the empty commit which starts an epoch fits at `address`.
pub(super) fn ensure_room_to_open(segments: &mut Segments<impl Disk>, address: u64) -> Result<()> {
    let (disk, start) = (&segments.disk, segments.end());
    if start < address + 3 * HEADER_BYTES as u64 {
        let span = Span { start, end: start + (4 << 10) };
        make_segment(disk, span, true).and_then(|()| disk.sync_folder()).context("create", disk, span)?;
        segments.table.push(Segment::new(span));
    }
    Ok(())
}

fn remove(disk: &impl Disk, spans: &[Span]) -> Result<()> {
    spans.iter().try_for_each(|span| disk.remove(&span.to_string()).context("remove", disk, span))?;
    disk.sync_folder().context("sync", disk, "")
}
