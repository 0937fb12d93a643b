//! Decides when to add segments, to checkpoint and to compact.

use std::mem;

use tracing::{info, warn};

use super::checkpoint::{Checkpoint, Publication};
use super::compaction::Sweep;
use super::error::Result;
use super::options::JournalOptions;
use super::reserve::Reserve;
use super::state::State;
use super::supply::Supply;
use super::victims::{self, unneeded_bytes};
use crate::{Change, Disk};

/// Replaying a change takes about as long as checking this many bytes.
const CHANGE_BYTES: u64 = 256;
/// At least this many times a checkpoint's size is written before the next, so that many records cost little.
const MIN_CHECKPOINT_SPACING: u64 = 8;
/// How many segments' worth of unused space a busy journal puts up with.
const SLACK_SEGMENTS: u64 = 4;
/// How many steps of housekeeping a write does itself before it is refused.
const MAX_RECLAIM_STEPS: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mood {
    /// Commits are waiting: nothing may block, and only what pays well is done.
    Busy,
    /// Nothing has been written for a while.
    Idle,
    /// Room is running out, and the disk has no more.
    Starved,
    /// Even a removal is about to be refused, so anything is worth a try.
    Cornered,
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
    control_file: &'static str,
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
    pub(super) fn new(
        state: &State<impl Disk>,
        checkpoint: Checkpoint,
        options: JournalOptions,
        control_file: &'static str,
    ) -> Result<Self> {
        let mut housekeeper = Self {
            options,
            control_file,
            supply: Supply::new(options),
            // Opening counts as a change, since it drops the volatile entries.
            since: SinceCheckpoint { changes: 1, ..SinceCheckpoint::new(&checkpoint, state) },
            publication: Some(checkpoint.publish(state, control_file)?),
            sweep: None,
            written: state.log.head(),
            is_idle: false,
            should_review: false,
            awaited_bytes: None,
            activity: Activity::default(),
        };
        if !Reserve::Ready.is_kept(state, 0) {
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
            if !self.is_full() && !self.make_room(state, Reserve::Messages, bytes)? {
                warn!("the disk of {} is full: messages are refused", state.log.segments.disk.folder().display());
                self.awaited_bytes = Some(bytes);
            }
            return Ok(!self.is_full());
        }
        let only_adds = || changes.iter().all(|change| matches!(change, Change::Link { .. } | Change::Put { .. }));
        Ok(self.make_room(state, Reserve::Bookkeeping, bytes)?
            || !only_adds() && self.make_room(state, Reserve::Removals, bytes)?)
    }

    pub(super) fn note_write(&mut self, state: &State<impl Disk>, changes: u64) {
        self.since.changes += changes;
        self.since.most_live_bytes = self.since.most_live_bytes.max(state.index.directory.live_bytes);
        (self.written, self.is_idle) = (state.log.head(), false);
    }

    pub(super) fn maintain(&mut self, state: &mut State<impl Disk>, idle: bool) -> Result<bool> {
        if idle {
            state.log.sync_with_witness()?;
            self.supply.end_pause();
            self.is_idle = true;
            // One write that is too large for the disk must not shut out the others for good.
            self.awaited_bytes = self.awaited_bytes.map(|_| 0);
        }
        self.supply.collect(&mut state.log.segments, false)?;
        let is_starved = self.is_full() || self.supply.is_failing() && !Reserve::Ready.is_kept(state, 0);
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
        if self.has_changed() && can_afford_checkpoint(state) {
            self.checkpoint(state)?;
            self.finish_publication(true)?;
        }
        state.log.sync_with_witness()?;
        self.supply.collect(&mut state.log.segments, true)?;
        if Reserve::Messages.is_kept(state, 0) {
            self.supply.discard_soon(&state.log.segments, 0)?;
        }
        self.supply.collect(&mut state.log.segments, true)
    }

    fn make_room(&mut self, state: &mut State<impl Disk>, reserve: Reserve, bytes: u64) -> Result<bool> {
        let (mood, steps) = if reserve == Reserve::Removals {
            (Mood::Cornered, usize::MAX)
        } else {
            (Mood::Starved, MAX_RECLAIM_STEPS)
        };
        for _ in 0..steps {
            if reserve.secure(state, &mut self.supply, bytes)? {
                return Ok(true);
            }
            if !self.step(state, mood)? {
                break;
            }
        }
        Ok(reserve.is_kept(state, bytes))
    }

    fn reopen_if_possible(&mut self, state: &mut State<impl Disk>) -> Result<()> {
        let Some(awaited_bytes) = self.awaited_bytes else { return Ok(()) };
        // Half a segment more than is needed keeps the state from flapping.
        let bytes = awaited_bytes + state.log.segments.last_bytes(1) / 2;
        if Reserve::Messages.secure(state, &mut self.supply, bytes)? {
            info!("the disk of {} has room again", state.log.segments.disk.folder().display());
            self.awaited_bytes = None;
        }
        Ok(())
    }

    /// Space is given back only when the reserve is whole, since others on the same disk may take it at once.
    fn tend_supply(&mut self, state: &mut State<impl Disk>) -> Result<()> {
        if !Reserve::Ready.is_kept(state, 0) {
            return self.supply.grow_soon(&state.log);
        }
        if self.is_idle && Reserve::Surplus.is_kept(state, 0) {
            self.supply.shrink_soon(&mut state.log.segments)?;
        }
        // Steady traffic needs again what each checkpoint frees.
        let recycled = (self.options.checkpoint_bytes / self.options.segment_bytes) as usize + 2;
        self.supply.discard_soon(&state.log.segments, if self.is_idle { 0 } else { recycled })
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
            self.sweep = self.plan_sweep(state, mood);
        }
        let Some(sweep) = &mut self.sweep else { return Ok(false) };
        if !sweep.step(state, &mut self.supply)? {
            return Ok(true);
        }
        let made_progress = sweep.made_progress;
        // An ordinary sweep stops where the reserve begins, and one that may use it has yet to be tried.
        let is_cut_short = sweep.reserve == Reserve::Messages && matches!(mood, Mood::Starved | Mood::Cornered);
        self.sweep = None;
        self.activity.compactions += u64::from(made_progress);
        self.since.has_compacted |= made_progress;
        self.should_review = made_progress;
        Ok(made_progress || is_cut_short)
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
        self.publication = Some(checkpoint.publish(state, self.control_file)?);
        self.activity.checkpoints += 1;
        Ok(true)
    }

    fn has_changed(&self) -> bool {
        self.since.changes > 0 || self.since.has_compacted
    }

    fn is_checkpoint_due(&self, state: &State<impl Disk>, mood: Mood) -> bool {
        let (since, directory) = (&self.since, &state.index.directory);
        let replay_bytes = state.log.head() - since.start + since.changes * CHANGE_BYTES;
        let spacing = self.options.checkpoint_bytes.max(MIN_CHECKPOINT_SPACING * since.checkpoint_bytes);
        let removed_bytes = since.most_live_bytes.saturating_sub(directory.live_bytes);
        let is_overdue = !directory.lost.is_empty()
            || replay_bytes >= spacing
            || removed_bytes >= spacing.max(SLACK_SEGMENTS * self.options.segment_bytes);
        let is_useful = match mood {
            _ if self.sweep.is_some() || !self.has_changed() => false,
            Mood::Busy => since.has_compacted && unneeded_bytes(state) > 0,
            Mood::Idle => replay_bytes >= spacing / 32 || unneeded_bytes(state) > 0,
            Mood::Starved => unneeded_bytes(state) >= state.checkpoint_room(),
            Mood::Cornered => return unneeded_bytes(state) > 0,
        };
        (is_overdue || is_useful) && can_afford_checkpoint(state)
    }

    fn plan_sweep(&self, state: &State<impl Disk>, mood: Mood) -> Option<Sweep> {
        let wasteful = || victims::when_wasteful(state, self.written, SLACK_SEGMENTS * self.options.segment_bytes);
        let (victims, reserve) = match mood {
            Mood::Idle if wasteful().is_empty() => (victims::when_idle(state, self.written), Reserve::Messages),
            Mood::Idle | Mood::Busy => (wasteful(), Reserve::Messages),
            Mood::Starved => (victims::when_starved(state, self.written, state.checkpoint_room()), Reserve::Removals),
            Mood::Cornered => (victims::when_starved(state, self.written, 0), Reserve::Removals),
        };
        (!victims.is_empty()).then(|| Sweep::new(victims, reserve))
    }
}

/// Whether a checkpoint would leave room for the next, or make as much as it takes.
fn can_afford_checkpoint(state: &State<impl Disk>) -> bool {
    let price_bytes = state.checkpoint_room();
    Reserve::Removals.is_kept(state, price_bytes) || unneeded_bytes(state) >= price_bytes
}
