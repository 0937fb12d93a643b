//! A checkpoint: one record that lists the segments, the index pages and the keyed records.

use super::control::Control;
use super::edit::{decode_place, encode_place};
use super::error::{Context, JournalError, Result};
use super::page::{IndexPage, Stored};
use super::record::{Extent, HEADER_BYTES, Kind};
use super::segments::{Load, Segment, Span};
use super::state::State;
use crate::codec::{Malformed, Sink, Source};
use crate::{Disk, Task};

/// A checkpoint that is durable in the log.
pub(super) struct Checkpoint {
    pub(super) extent: Extent,
    /// The segments that only earlier checkpoints need.
    pub(super) retired: Vec<Span>,
}

/// Yields the retired segments, once the control file points past them.
pub(super) type Publication = Box<dyn Task<Result<Vec<Span>>>>;

/// The segments that a checkpoint needs, with their saved loads.
type Needs = Vec<(Span, Load)>;

impl Checkpoint {
    /// Writes and syncs a checkpoint, unless there is no room.
    pub(super) fn write(state: &mut State<impl Disk>) -> Result<Option<Self>> {
        state.log.commit_beyond(0)?;
        if !state.index.directory.write_all(&mut state.log)? {
            return Ok(None);
        }
        let head = state.log.head();
        let is_unneeded = |segment: &Segment| segment.span.end <= head && segment.weight() == 0;
        let payload = encode(state, |segment| segment.span.start < head && !is_unneeded(segment));
        if state.log.room() < (HEADER_BYTES + payload.len()) as u64 {
            return Ok(None);
        }
        let extent = state.log.append(Kind::Checkpoint, &[&payload])?;
        state.log.sync()?;
        state.index.directory.lost.clear();
        Ok(Some(Self { extent, retired: state.log.segments.retire(is_unneeded) }))
    }

    /// Fills an empty state from the checkpoint at `extent`, and returns it with its epoch. The retired segments stay
    /// in the table, since the control file may point at an older checkpoint whose log runs through them.
    pub(super) fn load(state: &mut State<impl Disk>, extent: Extent) -> Result<(Self, u32)> {
        state.log.segments.require(extent)?;
        let mut record = vec![0; extent.bytes as usize];
        state.log.segments.read(extent.address, &mut record)?;
        let loaded = Self::parse(state, &record, extent.address);
        let segments = &mut state.log.segments;
        let (epoch, needed) = loaded.ok_or_else(|| segments.damaged(extent.address, "the checkpoint is unreadable"))?;
        for &(span, load) in &needed {
            let Ok(index) = segments.table.binary_search_by_key(&span, |segment| segment.span) else {
                return Err(JournalError::Missing(segments.disk.folder().join(span.to_string())));
            };
            segments.table[index].saved = load;
        }
        let is_listed = |span: Span| needed.binary_search_by_key(&span, |(span, _)| *span).is_ok();
        let unlisted = segments.before(extent.address).iter().filter(|it| !is_listed(it.span));
        let mut pages = state.index.directory.pages().values().filter_map(|page| page.stored.as_ref());
        if unlisted.clone().any(|it| it.weight() > 0) || !pages.all(|page| segments.holds(page.extent)) {
            return Err(segments.damaged(extent.address, "the checkpoint lacks a segment that it needs"));
        }
        Ok((Self { extent, retired: unlisted.map(|it| it.span).collect() }, epoch))
    }

    /// Fills the state from a checkpoint's record, and returns its epoch and needs. A bad one may leave it half filled.
    pub(super) fn parse(state: &mut State<impl Disk>, record: &[u8], address: u64) -> Option<(u32, Needs)> {
        let (header, payload) = state.log.salt.verify(record, address, Kind::Checkpoint)?;
        Some((header.epoch, decode(state, payload, address).ok()?))
    }

    /// Starts to point the control file, which has that name, at this checkpoint.
    pub(super) fn publish(self, state: &State<impl Disk>, name: &'static str) -> Result<Publication> {
        let (control, disk) = (Control::new(state.log.salt, self.extent), &state.log.segments.disk);
        let own_disk = disk.clone();
        disk.spawn(move || control.overwrite(&own_disk, name).map(|()| self.retired)).context("start work on", disk, "")
    }
}

fn encode(state: &State<impl Disk>, is_needed: impl Fn(&Segment) -> bool) -> Vec<u8> {
    let directory = &state.index.directory;
    let mut sink = Vec::with_capacity(directory.pages().len() * Stored::MAX_BYTES / 2 + state.records.log_bytes());

    let segments = state.log.segments.table.iter().filter(|segment| is_needed(segment));
    sink.count(segments.clone().count());
    for segment in segments {
        sink.unsigned(segment.span.start);
        sink.unsigned(segment.span.end);
        sink.unsigned(segment.saved.weight);
        sink.unsigned(segment.saved.bytes);
    }

    let pages = directory.pages().iter().map(|(key, page)| (key, page.stored.as_ref().expect("all were written")));
    let pages = pages.filter(|(_, stored)| stored.lasting.entries > 0);
    sink.count(pages.clone().count());
    for (key, stored) in pages {
        encode_place(*key, &mut sink);
        stored.encode(&mut sink);
    }

    sink.count(state.records.len());
    for (key, value) in state.records.starting_with(b"") {
        sink.sized(key);
        sink.sized(value);
    }
    sink
}

fn decode(state: &mut State<impl Disk>, payload: &[u8], address: u64) -> Result<Needs, Malformed> {
    let source = &mut Source(payload);
    let mut segments = Vec::new();
    for _ in 0..source.unsigned::<usize>()? {
        let span = Span { start: source.unsigned()?, end: source.unsigned()? };
        segments.push((span, Load::stated(source.unsigned()?, source.unsigned()?)));
    }
    for _ in 0..source.unsigned::<usize>()? {
        let (key, stored) = (decode_place(source)?, Stored::decode(source, address)?);
        if state.index.directory.pages().last_key_value().is_some_and(|(last, _)| *last >= key) {
            return Err(Malformed);
        }
        state.log.segments.claim(stored.claim());
        state.index.directory.live_bytes += stored.all.bytes;
        state.index.directory.insert(key, IndexPage { stored: Some(stored), resident: None });
    }
    for _ in 0..source.unsigned::<usize>()? {
        state.records.put(source.sized()?, source.sized()?);
    }
    Ok(segments)
}
