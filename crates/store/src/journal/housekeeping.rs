//! Decides when to add segments, to checkpoint and to compact, and who may use the room that is left.

use std::mem;

use tracing::{info, warn};

use super::checkpoint::{Checkpoint, Publication};
use super::compaction::Sweep;
use super::error::Result;
use super::options::JournalOptions;
use super::segments::{Segment, Span};
use super::state::State;
use super::supply::Supply;
use crate::{Change, Disk};

/// Replaying a change takes about as long as checking this many bytes.
const CHANGE_BYTES: u64 = 256;
/// At least this many times a checkpoint's size is written before the next, so that many records cost little.
const MIN_CHECKPOINT_SPACING: u64 = 8;
/// How many segments' worth of unused space a busy journal puts up with, and keeps for recycling.
const SLACK_SEGMENTS: u64 = 4;
/// How many steps of housekeeping a write does itself before it is refused.
const MAX_RECLAIM_STEPS: usize = 256;

/// The room that something must leave in the log.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reserve {
    /// Enough for a checkpoint, which is what turns removals into room.
    Checkpoint,
    /// Enough for two checkpoints, and this many whole segments.
    Segments(usize),
}

impl Reserve {
    /// For compaction when the disk is full.
    const RESCUE: Self = Self::Segments(0);
    /// For writes that add no message.
    const BOOKKEEPING: Self = Self::Segments(1);
    /// Removals can fill one segment and go on in the other while a checkpoint frees the first.
    const MESSAGES: Self = Self::Segments(2);
    /// What is kept ready, so that a write need not wait for a file.
    const READY: Self = Self::Segments(3);
    /// With this much room, the last segment is not needed.
    const SURPLUS: Self = Self::Segments(5);

    /// How much room is lacking for `bytes` more.
    fn shortfall(self, state: &State<impl Disk>, bytes: u64) -> u64 {
        let reserved = match self {
            Self::Checkpoint => state.checkpoint_room(),
            Self::Segments(count) => 2 * state.checkpoint_room() + state.log.segments.last_bytes(count),
        };
        (bytes + reserved).saturating_sub(state.log.room())
    }

    fn is_kept(self, state: &State<impl Disk>, bytes: u64) -> bool {
        self.shortfall(state, bytes) == 0
    }

    /// Adds segments until `bytes` more fit, and returns whether they do.
    fn secure(self, state: &mut State<impl Disk>, supply: &mut Supply, bytes: u64) -> Result<bool> {
        loop {
            match self.shortfall(state, bytes) {
                0 => return Ok(true),
                lacking if !supply.grow_now(&mut state.log, lacking)? => return Ok(false),
                _ => {}
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mood {
    /// Commits are waiting: nothing may block, and only what pays well is done.
    Busy,
    /// Nothing has been written for a while.
    Idle,
    /// Room is running out, and the disk has no more.
    Starved,
}

/// What housekeeping has done since the journal was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Activity {
    /// Checkpoints written.
    pub checkpoints: u64,
    /// Sweeps of compaction that moved something.
    pub compactions: u64,
}

pub(super) struct Housekeeper {
    options: JournalOptions,
    supply: Supply,
    publication: Option<Publication>,
    sweep: Option<Sweep>,
    since: SinceCheckpoint,
    /// The head after the last write. Compaction leaves later segments alone, or it would chase its own copies.
    written: u64,
    is_idle: bool,
    /// Whether a busy journal should look for segments to compact.
    should_review: bool,
    /// While inserts are refused, the room that has to come free.
    awaited_bytes: Option<u64>,
    pub(super) activity: Activity,
}

/// What has happened since the last checkpoint.
struct SinceCheckpoint {
    start: u64,
    checkpoint_bytes: u64,
    changes: u64,
    most_live_bytes: u64,
    has_compacted: bool,
}

impl SinceCheckpoint {
    fn new(checkpoint: &Checkpoint, state: &State<impl Disk>) -> Self {
        Self {
            start: checkpoint.extent.end(),
            checkpoint_bytes: checkpoint.extent.bytes.into(),
            changes: 0,
            most_live_bytes: state.index.directory.live_bytes,
            has_compacted: false,
        }
    }
}

impl Housekeeper {
    pub(super) fn new(state: &State<impl Disk>, checkpoint: Checkpoint, options: JournalOptions) -> Result<Self> {
        let mut housekeeper = Self {
            options,
            supply: Supply::new(options),
            // Opening counts as a change, since it drops the volatile entries.
            since: SinceCheckpoint { changes: 1, ..SinceCheckpoint::new(&checkpoint, state) },
            publication: Some(checkpoint.publish(state)?),
            sweep: None,
            written: state.log.head(),
            is_idle: false,
            should_review: false,
            awaited_bytes: None,
            activity: Activity::default(),
        };
        if !Reserve::READY.is_kept(state, 0) {
            housekeeper.supply.grow_soon(&state.log)?;
        }
        Ok(housekeeper)
    }

    pub(super) fn is_full(&self) -> bool {
        self.awaited_bytes.is_some()
    }

    /// Returns whether a write that needs `bytes` of room may go ahead.
    pub(super) fn admit(&mut self, state: &mut State<impl Disk>, changes: &[Change], bytes: u64) -> Result<bool> {
        if changes.iter().any(|change| matches!(change, Change::Insert { .. })) {
            if !self.is_full() && !self.make_room(state, Reserve::MESSAGES, bytes, MAX_RECLAIM_STEPS)? {
                warn!("the disk of {} is full: messages are refused", state.log.segments.disk.folder().display());
                self.awaited_bytes = Some(bytes);
            }
            return Ok(!self.is_full());
        }
        let frees = |change: &Change| matches!(change, Change::Remove(_) | Change::Clear(_) | Change::Delete(_));
        Ok(self.make_room(state, Reserve::BOOKKEEPING, bytes, MAX_RECLAIM_STEPS)?
            || changes.iter().any(frees) && self.make_room(state, Reserve::Checkpoint, bytes, usize::MAX)?)
    }

    pub(super) fn note_write(&mut self, state: &State<impl Disk>, changes: u64) {
        self.since.changes += changes;
        self.since.most_live_bytes = self.since.most_live_bytes.max(state.index.directory.live_bytes);
        (self.written, self.is_idle) = (state.log.head(), false);
    }

    pub(super) fn maintain(&mut self, state: &mut State<impl Disk>, idle: bool) -> Result<bool> {
        if idle {
            state.log.sync()?;
            self.supply.end_pause();
            self.is_idle = true;
            // One write that is too large for the disk must not shut out the others for good.
            self.awaited_bytes = self.awaited_bytes.map(|_| 0);
        }
        self.supply.collect(&mut state.log.segments, false)?;
        let is_starved = self.is_full() || self.supply.is_failing() && !Reserve::READY.is_kept(state, 0);
        let mood = match (is_starved, self.is_idle) {
            (true, _) => Mood::Starved,
            (false, true) => Mood::Idle,
            (false, false) => Mood::Busy,
        };
        let is_more_due = self.step(state, mood)?;
        self.reopen_if_possible(state)?;
        self.tend_supply(state)?;
        Ok(is_more_due)
    }

    /// Leaves a checkpoint at the end of the log, and no file that is not needed.
    pub(super) fn close(&mut self, state: &mut State<impl Disk>) -> Result<()> {
        state.log.sync()?;
        self.finish_publication(true)?;
        if self.has_changed() && self.can_afford_checkpoint(state) {
            self.checkpoint(state)?;
            self.finish_publication(true)?;
        }
        self.supply.collect(&mut state.log.segments, true)?;
        if Reserve::MESSAGES.is_kept(state, 0) {
            self.supply.discard_soon(&state.log.segments, 0)?;
        }
        self.supply.collect(&mut state.log.segments, true)
    }

    fn make_room(&mut self, state: &mut State<impl Disk>, reserve: Reserve, bytes: u64, steps: usize) -> Result<bool> {
        for _ in 0..steps {
            if reserve.secure(state, &mut self.supply, bytes)? {
                return Ok(true);
            }
            if !self.step(state, Mood::Starved)? {
                break;
            }
        }
        Ok(reserve.is_kept(state, bytes))
    }

    fn reopen_if_possible(&mut self, state: &mut State<impl Disk>) -> Result<()> {
        let Some(awaited_bytes) = self.awaited_bytes else { return Ok(()) };
        // Half a segment more than is needed keeps the state from flapping.
        let bytes = awaited_bytes + state.log.segments.last_bytes(1) / 2;
        if Reserve::MESSAGES.secure(state, &mut self.supply, bytes)? {
            info!("the disk of {} has room again", state.log.segments.disk.folder().display());
            self.awaited_bytes = None;
        }
        Ok(())
    }

    /// Space is given back only when the reserve is whole, since others on the same disk may take it at once.
    fn tend_supply(&mut self, state: &mut State<impl Disk>) -> Result<()> {
        if !Reserve::READY.is_kept(state, 0) {
            return self.supply.grow_soon(&state.log);
        }
        if self.is_idle && Reserve::SURPLUS.is_kept(state, 0) {
            self.supply.shrink_soon(&mut state.log.segments)?;
        }
        self.supply.discard_soon(&state.log.segments, if self.is_idle { 0 } else { SLACK_SEGMENTS as usize })
    }

    /// Does one step towards freeing segments, and returns whether another is due.
    fn step(&mut self, state: &mut State<impl Disk>, mood: Mood) -> Result<bool> {
        if self.finish_publication(mood != Mood::Busy)? {
            return Ok(true);
        }
        if self.publication.is_none() && self.is_checkpoint_due(state, mood) && self.checkpoint(state)? {
            return Ok(mood != Mood::Busy);
        }
        if self.sweep.is_none() && (mem::take(&mut self.should_review) || mood != Mood::Busy) {
            let victims = self.choose_victims(state, mood);
            self.sweep = (!victims.is_empty()).then(|| Sweep::new(victims));
        }
        let Some(sweep) = &mut self.sweep else { return Ok(false) };
        // Only a sweep that is sure to free a segment may dip into the reserve.
        let reserve = if mood == Mood::Starved && sweep.victims() == 1 { Reserve::RESCUE } else { Reserve::MESSAGES };
        if !sweep.step(state, |state, bytes| reserve.secure(state, &mut self.supply, bytes))? {
            return Ok(true);
        }
        let (made_progress, is_worth_another) = (sweep.made_progress, sweep.made_progress || sweep.victims() > 1);
        self.sweep = None;
        self.activity.compactions += u64::from(made_progress);
        self.since.has_compacted |= made_progress;
        self.should_review = made_progress;
        Ok(made_progress || is_worth_another && mood == Mood::Starved)
    }

    /// Returns whether one has just finished.
    fn finish_publication(&mut self, wait: bool) -> Result<bool> {
        let Some(publication) = self.publication.take_if(|task| wait || task.is_finished()) else { return Ok(false) };
        self.supply.accept(publication.wait()?);
        self.should_review = true;
        Ok(true)
    }

    /// Returns whether there was room.
    fn checkpoint(&mut self, state: &mut State<impl Disk>) -> Result<bool> {
        let Some(checkpoint) = Checkpoint::write(state)? else { return Ok(false) };
        self.since = SinceCheckpoint::new(&checkpoint, state);
        self.publication = Some(checkpoint.publish(state)?);
        self.activity.checkpoints += 1;
        Ok(true)
    }

    fn has_changed(&self) -> bool {
        self.since.changes > 0 || self.since.has_compacted
    }

    /// Whether a checkpoint would leave room for the next, or make some.
    fn can_afford_checkpoint(&self, state: &State<impl Disk>) -> bool {
        Reserve::RESCUE.is_kept(state, 0) || has_unneeded_segment(state)
    }

    fn is_checkpoint_due(&self, state: &State<impl Disk>, mood: Mood) -> bool {
        let (since, directory) = (&self.since, &state.index.directory);
        let replay_bytes = state.log.head() - since.start + since.changes * CHANGE_BYTES;
        let spacing = self.options.checkpoint_bytes.max(MIN_CHECKPOINT_SPACING * since.checkpoint_bytes);
        let removed_bytes = since.most_live_bytes.saturating_sub(directory.live_bytes);
        let is_overdue = directory.found_damage
            || replay_bytes >= spacing
            || removed_bytes >= spacing.max(SLACK_SEGMENTS * self.options.segment_bytes);
        let is_useful = match mood {
            Mood::Busy => since.has_compacted && self.sweep.is_none() && has_unneeded_segment(state),
            Mood::Idle => self.sweep.is_none() && (replay_bytes >= spacing / 32 || has_unneeded_segment(state)),
            Mood::Starved => has_unneeded_segment(state),
        };
        (is_overdue || is_useful && self.has_changed()) && self.can_afford_checkpoint(state)
    }

    fn choose_victims(&self, state: &State<impl Disk>, mood: Mood) -> Vec<Span> {
        let segments = state.log.segments.before(self.written);
        let at_most = |eighths: u64| {
            let is_movable = |it: &&Segment| it.weight() > 0 && it.weight() != it.immovable_weight;
            segments.iter().filter(is_movable).filter(move |it| it.weight() * 8 <= it.span.bytes() * eighths)
        };
        if mood == Mood::Starved {
            // A shared message weighs less than it takes to copy, so there must be room for the whole segment.
            let fitting = at_most(if self.is_full() { 7 } else { 4 })
                .filter(|it| Reserve::RESCUE.is_kept(state, it.span.bytes().min(2 * it.weight())));
            return fitting.max_by_key(|it| it.span.bytes() - it.weight()).map(|it| it.span).into_iter().collect();
        }
        // A backlog that is being drained has few thin segments, so it stays under this bar and is not copied.
        let gain: u64 = at_most(4).map(|it| it.span.bytes() - it.weight()).sum();
        let live: u64 = segments.iter().map(|it| it.weight().min(it.span.bytes())).sum();
        match mood {
            _ if gain > live.max(SLACK_SEGMENTS * self.options.segment_bytes) => at_most(4).map(|it| it.span).collect(),
            Mood::Idle => at_most(2).map(|it| it.span).collect(),
            _ => Vec::new(),
        }
    }
}

fn has_unneeded_segment(state: &State<impl Disk>) -> bool {
    state.log.segments.before(state.log.head()).iter().any(|segment| segment.weight() == 0)
}
