//! Works out what a journal holds without changing it. Where recovery would refuse, this notes a flaw and goes on.

use std::collections::BTreeMap;
use std::fmt;

use super::checkpoint::Checkpoint;
use super::control::{CONTROL_FILE, Control};
use super::directory::LostPage;
use super::edit::Edit;
use super::error::{Context, JournalError, Result};
use super::log::Log;
use super::options::JournalOptions;
use super::record::{Extent, HEADER_BYTES, Header, Kind, Salt};
use super::recovery::segment_lengths;
use super::scan::Scanner;
use super::segments::{Segments, Span};
use super::state::State;
use crate::codec::Source;
use crate::{Disk, List};

/// Something that is wrong with a journal's own structures. It displays as where it lies and what is wrong there.
#[derive(Debug)]
pub struct Flaw {
    cause: JournalError,
    /// What it costs.
    pub loss: Loss,
}

/// What a [`Flaw`] costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// Nothing: the journal mends it when it is next opened.
    Harmless,
    /// Only the messages that are reported as damaged when they are read, if any.
    Messages,
    /// Up to this many entries of a list.
    Entries(List, u32),
    /// Some writes, perhaps: entries and records may be absent, or be there though they were removed.
    Writes,
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}

pub(super) struct Inspection<D: Disk> {
    state: State<D>,
    options: JournalOptions,
    scanner: Scanner,
    /// The length of each segment's file.
    lengths: BTreeMap<Span, u64>,
    flaws: Vec<Flaw>,
    /// The epoch that the next record must bear, unless damage has hidden it.
    epoch: Option<u32>,
}

impl<D: Disk> Inspection<D> {
    pub(super) fn run(
        segments: Segments<D>,
        control: Result<Control>,
        lengths: BTreeMap<Span, u64>,
        options: JournalOptions,
    ) -> Result<(State<D>, Vec<Flaw>)> {
        let (scanner, state) = (Scanner::new(segments.files_end()), State::new(Log::detached(segments), options));
        let mut inspection = Self { state, options, scanner, lengths, flaws: Vec::new(), epoch: None };
        let stated = inspection.take_control(control)?;
        let start = inspection.load_checkpoint(stated)?;
        inspection.note_gaps(start);
        inspection.replay(start, stated)?;
        inspection.verify_index()?;
        Ok((inspection.state, inspection.flaws))
    }

    fn note(&mut self, cause: JournalError, loss: Loss) {
        self.flaws.push(Flaw { cause, loss });
    }

    fn note_damage(&mut self, span: Span, cause: &'static str, loss: Loss) -> Result<()> {
        let segments = &self.state.log.segments;
        segments.require_current(span)?;
        let lacking = self.first_lacking(span).map(|address| segments.missing(address));
        self.note(lacking.unwrap_or_else(|| segments.damaged(span.start, cause)), loss);
        Ok(())
    }

    /// The first address of `span` that no file holds.
    fn first_lacking(&self, span: Span) -> Option<u64> {
        let mut address = span.start;
        while address < span.end {
            let holder = self.lengths.range(..=Span { start: address, end: u64::MAX }).next_back();
            match holder.map(|(it, length)| it.start + it.bytes().min(*length)) {
                Some(end) if end > address => address = end,
                _ => return Some(address),
            }
        }
        None
    }

    /// Sets the salt, and returns where the control file says that the checkpoint is.
    fn take_control(&mut self, control: Result<Control>) -> Result<Option<Extent>> {
        let control = match control {
            Ok(control) => control,
            Err(cause) => {
                self.note(cause, Loss::Messages);
                self.state.log.salt = self.scanner.deduce_salt(&mut self.state.log)?.unwrap_or(Salt(0));
                return Ok(None);
            }
        };
        if let Some(offset) = control.damaged_copy {
            let file = self.state.log.segments.disk.folder().join(CONTROL_FILE);
            let cause = "one of its two copies fails its checksum";
            self.note(JournalError::Damaged { file, offset, cause }, Loss::Harmless);
        }
        self.state.log.salt = control.salt;
        Ok(Some(control.checkpoint))
    }

    /// Takes the stated checkpoint, or else the latest that can be read, or else none. Returns where replay starts.
    fn load_checkpoint(&mut self, stated: Option<Extent>) -> Result<u64> {
        if let Some(extent) = stated {
            if self.try_checkpoint(extent)? {
                return Ok(extent.end());
            }
            // Compaction's moves are in no commit, so an earlier checkpoint may name copies that are gone.
            self.note_damage(extent.into(), "the checkpoint is unreadable", Loss::Writes)?;
        }
        let (mut candidates, mut from) = (Vec::new(), 0);
        while let Some((address, header)) = self.scanner.find(&mut self.state.log, Kind::Checkpoint, from)? {
            candidates.push(header.extent(address));
            from = address + 1;
        }
        for extent in candidates.into_iter().rev() {
            if self.try_checkpoint(extent)? {
                return Ok(extent.end());
            }
        }
        let first = self.scanner.find(&mut self.state.log, Kind::Commit, 0)?;
        let start = first.map_or(self.state.log.segments.files_end(), |(address, _)| address);
        self.note(self.state.log.segments.damaged(start, "no checkpoint comes before this"), Loss::Writes);
        Ok(start)
    }

    fn try_checkpoint(&mut self, extent: Extent) -> Result<bool> {
        if self.first_lacking(extent.into()).is_some() {
            return Ok(false);
        }
        // All else hangs on this record, and the log that led up to it may be gone, so it is worth mending.
        let mut record = self.state.log.fetch(extent)?;
        let was_mended = self.state.log.salt.mend(&mut record, extent.address, Kind::Checkpoint);
        let Some((epoch, needed)) = Checkpoint::parse(&mut self.state, &record, extent.address) else {
            self.state.forget(self.options);
            return Ok(false);
        };
        if was_mended {
            self.note_damage(
                extent.into(),
                "the checkpoint has one flipped bit, which a salvage mends",
                Loss::Messages,
            )?;
        }
        self.epoch = Some(epoch);
        for (span, _) in needed {
            if !self.lengths.contains_key(&span) {
                let file = self.state.log.segments.disk.folder().join(span.to_string());
                self.note(JournalError::Missing(file), Loss::Messages);
            }
        }
        Ok(true)
    }

    /// Recovery refuses a gap after the checkpoint even where the log has yet to reach it.
    fn note_gaps(&mut self, start: u64) {
        let spans: Vec<_> = self.lengths.keys().copied().filter(|span| span.end >= start).collect();
        for pair in spans.windows(2).filter(|pair| pair[0].end < pair[1].start) {
            self.note(self.state.log.segments.missing(pair[0].end), Loss::Messages);
        }
    }

    /// Applies every commit from `address` on that is whole, and either follows a sound record or was synced.
    fn replay(&mut self, mut address: u64, stated: Option<Extent>) -> Result<()> {
        let mut was_synced = None;
        loop {
            // Only replay from an earlier checkpoint gets there, and the damage has been noted.
            address = stated.filter(|it| it.address == address).map_or(address, Extent::end);
            let header = self.header(address)?;
            let span =
                Span::from(header.map_or(Extent { address, bytes: HEADER_BYTES as u32 }, |it| it.extent(address)));
            let is_held = self.first_lacking(span).is_none();
            match header {
                Some(Header { kind: Kind::End, .. }) if is_held => return Ok(()),
                Some(header) if is_held && self.apply(header, address)? => {
                    (address, was_synced) = (span.end, None);
                    continue;
                }
                _ => {}
            }
            // A running journal may have been writing just there. It has finished if a later commit says so.
            let Some(is_damage) = was_synced.take() else {
                was_synced = Some(self.scanner.was_synced(&mut self.state.log, address)?);
                self.scanner.forget();
                continue;
            };
            if !is_held && self.is_outgrown(span)? {
                return Ok(());
            }
            if is_held && !is_damage {
                return self.note_damage(span, "the log ends in an unfinished write", Loss::Harmless);
            }
            let is_passive = header.is_some_and(|it| matches!(it.kind, Kind::Message | Kind::Damaged | Kind::Page));
            let loss = if is_passive && is_held { Loss::Messages } else { Loss::Writes };
            self.note_damage(span, "a record that had been synced fails its checksum", loss)?;
            address = span.end;
            if header.is_none() || !is_held {
                let next = self.scanner.find(&mut self.state.log, Kind::Commit, span.start + 1)?;
                let Some((next, _)) = next else { return Ok(()) };
                (address, self.epoch) = (next, None);
            } else {
                self.epoch = header.map(|it| it.epoch);
            }
        }
    }

    /// The header at `address`, if it is sound and carries the log on.
    fn header(&mut self, address: u64) -> Result<Option<Header>> {
        if address + HEADER_BYTES as u64 > self.state.log.segments.files_end() {
            return Ok(None);
        }
        let header = self.scanner.header(&mut self.state.log, address)?;
        Ok(header.filter(|header| self.epoch.is_none_or(|epoch| header.follows(epoch))))
    }

    /// Returns whether the record is whole.
    fn apply(&mut self, header: Header, address: u64) -> Result<bool> {
        if header.kind != Kind::Commit {
            return self.scanner.is_whole(&mut self.state.log, header, address);
        }
        let Some(commit) = self.scanner.commit(&mut self.state.log, header.extent(address))? else { return Ok(false) };
        let (source, mut is_possible) = (&mut Source(commit.edits), commit.synced <= address);
        while is_possible && !source.is_empty() {
            match Edit::decode(source, address) {
                Ok(edit) => self.state.replay(edit)?,
                Err(_) => is_possible = false,
            }
        }
        if !is_possible {
            self.note_damage(header.extent(address).into(), "a commit states the impossible", Loss::Writes)?;
        }
        self.epoch = Some(header.epoch);
        Ok(true)
    }

    /// Whether a running journal has gone on into segments that it made after the others were pinned.
    fn is_outgrown(&self, span: Span) -> Result<bool> {
        let segments = &self.state.log.segments;
        let end = segments.files_end();
        let files = segments.disk.list().context("list", &segments.disk, "")?;
        let has_grown = segment_lengths(&files).keys().any(|newer| newer.end > end);
        Ok(has_grown && self.first_lacking(span) == Some(end))
    }

    /// Reads every index page, and takes out the entries that stand in for the damaged ones.
    fn verify_index(&mut self) -> Result<()> {
        let State { log, index, .. } = &mut self.state;
        for key in index.directory.pages().keys().copied().collect::<Vec<_>>() {
            index.directory.load(log, key)?;
            index.directory.trim(log, 0)?;
        }
        for LostPage { key, extent, entries } in std::mem::take(&mut index.directory.lost) {
            let State { log, index, .. } = &mut self.state;
            if index.get(log, key)?.is_some_and(|item| item.extent() == extent) {
                index.remove(log, key)?;
            }
            self.note_damage(extent.into(), "an index page is unreadable", Loss::Entries(key.list, entries))?;
        }
        Ok(())
    }
}
