//! The files that hold the log, and how much of each is still needed.
//!
//! The log is one run of addresses. Each segment holds a span of it, and a record may cross from one to the next.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::path::PathBuf;

use super::error::{Context, JournalError, Result};
use super::record::Extent;
use crate::{Disk, DiskFile};

/// Keeps a deep backlog from using up the process's file descriptors.
const MAX_OPEN_FILES: usize = 64;

/// More than any segment's claims add up to, yet far from overflowing. It keeps a segment whose load is not known.
const UNKNOWN_LOAD: u64 = 1 << 60;

/// Addresses that no log reaches, where a snapshot keeps the pages that it has changed.
pub(super) const SCRATCH: Span = Span { start: 1 << 62, end: 1 << 63 };

/// A range of the log's addresses. It displays as the name of the segment that holds them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Span {
    pub(super) start: u64,
    pub(super) end: u64,
}

impl Span {
    pub(super) fn parse(name: &str) -> Option<Self> {
        let (start, end) = name.strip_suffix(".segment")?.split_once('-')?;
        let span = Self { start: u64::from_str_radix(start, 16).ok()?, end: u64::from_str_radix(end, 16).ok()? };
        (span.start < span.end && span.to_string() == name).then_some(span)
    }

    pub(super) fn bytes(self) -> u64 {
        self.end - self.start
    }
}

impl From<Extent> for Span {
    fn from(extent: Extent) -> Self {
        Self { start: extent.address, end: extent.end() }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}-{:016x}.segment", self.start, self.end)
    }
}

/// A reason to keep the segments that a record lies in.
#[derive(Clone, Copy)]
pub(super) struct Claim {
    pub(super) extent: Extent,
    /// The bytes that moving the record would cost, or this claim's share of them. Never 0.
    pub(super) weight: u32,
    /// Whether checkpoints carry the claim. Those of pages are worked out again, and those of volatile entries lapse.
    pub(super) is_saved: bool,
}

/// The sum of some claims. With shared messages, what they need lies somewhere between the two figures.
#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    pub(super) weight: u64,
    /// Counts a record in full for each claim.
    pub(super) bytes: u64,
}

impl Load {
    /// A load as a checkpoint states it.
    pub(super) fn stated(weight: u64, bytes: u64) -> Self {
        Self { weight: weight.min(UNKNOWN_LOAD), bytes: bytes.min(UNKNOWN_LOAD) }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Segment {
    pub(super) span: Span,
    pub(super) saved: Load,
    unsaved: Load,
    /// The weight at which compaction found nothing that it could move: the claims of a damaged page.
    pub(super) immovable_weight: u64,
}

impl Segment {
    pub(super) fn new(span: Span) -> Self {
        Self { span, ..Self::default() }
    }

    pub(super) fn weight(&self) -> u64 {
        self.saved.weight + self.unsaved.weight
    }

    /// The most that is needed of this segment.
    pub(super) fn max_live_bytes(&self) -> u64 {
        (self.saved.bytes + self.unsaved.bytes).min(self.span.bytes())
    }
}

struct OpenFile<F> {
    span: Span,
    file: F,
    is_synced: bool,
}

pub(super) struct Segments<D: Disk> {
    pub(super) disk: D,
    /// In order of address. There are gaps where segments have been retired, but none from the last checkpoint on.
    pub(super) table: Vec<Segment>,
    open: Vec<OpenFile<D::File>>,
    /// A snapshot's files. Its table has no gaps: segments without a file fill them, and read as zeros.
    pinned: Option<BTreeMap<Span, D::File>>,
}

impl<D: Disk> Segments<D> {
    pub(super) fn new(disk: D, spans: impl IntoIterator<Item = Span>) -> Self {
        Self { disk, table: spans.into_iter().map(Segment::new).collect(), open: Vec::new(), pinned: None }
    }

    pub(super) fn pinned(disk: D, mut files: BTreeMap<Span, D::File>) -> Self {
        let (mut spans, mut end) = (Vec::new(), 0);
        files.retain(|&span, _| {
            let fits = end <= span.start && span.end <= SCRATCH.start;
            if fits {
                spans.extend([Span { start: end, end: span.start }, span]);
                end = span.end;
            }
            fits
        });
        spans.push(Span { start: end, end: SCRATCH.end });
        Self { pinned: Some(files), ..Self::new(disk, spans.into_iter().filter(|span| span.bytes() > 0)) }
    }

    pub(super) fn is_pinned(&self) -> bool {
        self.pinned.is_some()
    }

    /// The address at which the last segment that has a file ends.
    pub(super) fn files_end(&self) -> u64 {
        self.table.iter().rev().find(|it| self.has_file(it.span)).map_or(0, |last| last.span.end)
    }

    /// The end of the segment without a file that `address` lies in, or else that address.
    pub(super) fn skip_gap(&self, address: u64) -> u64 {
        self.span_at(address).filter(|&span| !self.has_file(span)).map_or(address, |gap| gap.end)
    }

    /// Fails if a running journal has given up a pinned file within `span`, whose "damage" may then be reuse.
    pub(super) fn require_current(&self, span: Span) -> Result<()> {
        let touched = self.table[self.before(span.start).len()..].iter().take_while(|it| it.span.start < span.end);
        let mut names = touched.filter(|it| self.has_file(it.span)).map(|it| it.span.to_string());
        match names.find(|name| self.disk.pin(name).is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)) {
            Some(name) => Err(JournalError::Overtaken(self.disk.folder().join(name))),
            None => Ok(()),
        }
    }

    /// The address at which the last segment ends.
    pub(super) fn end(&self) -> u64 {
        self.table.last().map_or(0, |last| last.span.end)
    }

    /// The total size of the last `count` segments.
    pub(super) fn last_bytes(&self, count: usize) -> u64 {
        self.table.iter().rev().take(count).map(|segment| segment.span.bytes()).sum()
    }

    /// The segments that end by `address`.
    pub(super) fn before(&self, address: u64) -> &[Segment] {
        &self.table[..self.table.partition_point(|segment| segment.span.end <= address)]
    }

    /// The first address from `start` on that no segment holds.
    pub(super) fn unbroken_end(&self, start: u64, limit: u64) -> u64 {
        let mut end = start;
        for segment in &self.table[self.before(start).len()..] {
            if segment.span.start > end || end >= limit {
                break;
            }
            end = segment.span.end;
        }
        end.min(limit)
    }

    pub(super) fn holds(&self, extent: Extent) -> bool {
        self.unbroken_end(extent.address, extent.end()) - extent.address == u64::from(extent.bytes)
    }

    /// Fails unless the segments hold all of `extent`. It goes before any allocation of a size that a record states.
    pub(super) fn require(&self, extent: Extent) -> Result<()> {
        if self.holds(extent) { Ok(()) } else { Err(self.missing(self.unbroken_end(extent.address, extent.end()))) }
    }

    pub(super) fn claim(&mut self, claim: Claim) {
        for load in self.loads(claim) {
            load.weight += u64::from(claim.weight);
            load.bytes += u64::from(claim.extent.bytes);
        }
    }

    /// Recovery does not read every page, so only here does a checkpoint that stated too small a load show.
    pub(super) fn release(&mut self, claim: Claim) {
        for load in self.loads(claim) {
            load.weight = load.weight.checked_sub(claim.weight.into()).unwrap_or(UNKNOWN_LOAD);
            load.bytes = load.bytes.checked_sub(claim.extent.bytes.into()).unwrap_or(UNKNOWN_LOAD);
        }
    }

    fn loads(&mut self, claim: Claim) -> impl Iterator<Item = &mut Load> {
        let first = self.before(claim.extent.address).len();
        let touched = self.table[first..].iter_mut().take_while(move |it| it.span.start < claim.extent.end());
        touched.map(move |it| if claim.is_saved { &mut it.saved } else { &mut it.unsaved })
    }

    /// Takes segments out of the log, and leaves their files to the caller.
    pub(super) fn retire(&mut self, mut is_unneeded: impl FnMut(&Segment) -> bool) -> Vec<Span> {
        let retired: Vec<_> = self.table.extract_if(.., |it| is_unneeded(it)).map(|segment| segment.span).collect();
        self.open.retain(|open| retired.binary_search(&open.span).is_err());
        retired
    }

    pub(super) fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<()> {
        self.each_part(address, bytes.len(), |this, span, offset, part| {
            let read = match this.pinned.as_ref().map(|files| files.get(&span)) {
                Some(Some(file)) => file.read(offset, &mut bytes[part]),
                Some(None) => {
                    bytes[part].fill(0);
                    Ok(())
                }
                None => this.file(span)?.file.read(offset, &mut bytes[part]),
            };
            read.context("read", &this.disk, span)
        })
    }

    pub(super) fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        assert!(!self.is_pinned(), "a snapshot never writes");
        self.each_part(address, bytes.len(), |this, span, offset, part| {
            let open = this.file(span)?;
            open.is_synced = false;
            open.file.write(offset, &bytes[part]).context("write", &this.disk, span)
        })
    }

    pub(super) fn sync(&mut self) -> Result<()> {
        for open in self.open.iter_mut().filter(|open| !open.is_synced) {
            open.file.sync().context("sync", &self.disk, open.span)?;
            open.is_synced = true;
        }
        Ok(())
    }

    /// The file and the offset in it of an address.
    pub(super) fn locate(&self, address: u64) -> (PathBuf, u64) {
        let folder = self.disk.folder();
        self.file_at(address).map_or((folder.into(), address), |it| (folder.join(it.to_string()), address - it.start))
    }

    pub(super) fn damaged(&self, address: u64, cause: &'static str) -> JournalError {
        let (file, offset) = self.locate(address);
        JournalError::Damaged { file, offset, cause }
    }

    pub(super) fn missing(&self, address: u64) -> JournalError {
        match self.file_at(address) {
            Some(span) => JournalError::Missing(self.disk.folder().join(span.to_string())),
            None => JournalError::MissingSegment { folder: self.disk.folder().into(), address },
        }
    }

    fn has_file(&self, span: Span) -> bool {
        self.pinned.as_ref().is_none_or(|files| files.contains_key(&span))
    }

    fn file_at(&self, address: u64) -> Option<Span> {
        self.span_at(address).filter(|&span| self.has_file(span))
    }

    fn span_at(&self, address: u64) -> Option<Span> {
        self.table.get(self.before(address).len()).map(|segment| segment.span).filter(|span| span.start <= address)
    }

    fn each_part(
        &mut self,
        start: u64,
        length: usize,
        mut act: impl FnMut(&mut Self, Span, u64, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let mut done = 0;
        while done < length {
            let address = start + done as u64;
            let span = self.span_at(address).ok_or_else(|| self.missing(address))?;
            let part = done..(span.end - start).min(length as u64) as usize;
            done = part.end;
            act(self, span, address - span.start, part)?;
        }
        Ok(())
    }

    fn file(&mut self, span: Span) -> Result<&mut OpenFile<D::File>> {
        if let Some(index) = self.open.iter().rposition(|open| open.span == span) {
            return Ok(&mut self.open[index]);
        }
        // A written file stays open until it is synced: only that descriptor is sure to be told of a lost write.
        while self.open.len() >= MAX_OPEN_FILES
            && let Some(oldest) = self.open.iter().position(|open| open.is_synced)
        {
            self.open.remove(oldest);
        }
        let file = self.disk.open(&span.to_string()).context("open", &self.disk, span)?;
        Ok(self.open.push_mut(OpenFile { span, file, is_synced: true }))
    }
}
