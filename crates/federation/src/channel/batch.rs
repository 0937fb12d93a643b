//! The hand-over: a batch is prepared there, stored here with its mark, and then committed there.

use std::collections::VecDeque;
use std::mem;
use std::time::Duration;

use tokio::time::Instant;
use towline_broker::{Handover, Import};
use towline_message::DestinationKind;
use towline_openwire::{Command, TransactionOperation};

use super::Channel;
use super::flow::{Direction, FlowId};
use super::marks::{Branch, Mark};
use super::visit::{Phase, Product, Purpose};
use crate::Counts;
use crate::names::LinkKey;
use crate::seen::Fingerprint;

/// How many batches may be begun and not yet stored. Recovery relies on it, so it may never shrink.
pub(super) const MAX_UNSTORED: usize = 16;
/// The same, with those whose commit is under way.
const MAX_UNCOMMITTED: usize = 4 * MAX_UNSTORED;
/// The vote of a branch that had no work, and has ended.
const XA_RDONLY: i32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// Its sends are under way. A broker that is short of room holds sends back, and would let a prepare pass them.
    Sending,
    Preparing,
    Prepared,
    Storing,
    Committing,
}

/// One flow's part of a batch.
pub(super) struct Share {
    pub(super) flow: FlowId,
    pub(super) messages: u64,
    pub(super) counts: Counts,
    pub(super) imports: Vec<Import>,
}

pub(super) struct Batch {
    pub(super) number: u64,
    pub(super) stage: Stage,
    /// Its requests that have yet to be answered.
    pub(super) awaited: usize,
    pub(super) shares: Vec<Share>,
    /// Its acknowledgements here.
    pub(super) handover: Handover,
    pub(super) cut_at: Instant,
    /// If so, a vote of [`XA_RDONLY`] means that its acknowledgements were lost, which Classic tells in no other way.
    pub(super) takes_from_classic: bool,
    pub(super) is_read_only: bool,
    pub(super) failure: Option<String>,
}

/// The write that is under way.
struct Write {
    /// The mark that it stores, and for which visit.
    mark: Option<(u64, Mark)>,
    fingerprints: Vec<Fingerprint>,
    /// What it adds to each link, even if the visit is over by then.
    counts: Vec<(LinkKey, Counts)>,
}

#[derive(Default)]
pub(super) struct Batches {
    /// In order of number.
    pub(super) open: VecDeque<Batch>,
    pub(super) last_number: u64,
    /// From a cut until it is stored, smoothed.
    pub(super) latency: Duration,
    /// When messages that wait are next worth a look.
    pub(super) next_cut: Option<Instant>,
    /// How many branches an earlier visit may have left.
    pub(super) in_doubt_there: u64,
    write: Option<Write>,
}

impl Batches {
    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub(super) fn is_storing(&self) -> bool {
        self.write.as_ref().is_some_and(|write| write.mark.is_some())
    }

    pub(super) fn unstored(&self) -> impl DoubleEndedIterator<Item = &Batch> {
        self.open.iter().filter(|batch| batch.stage != Stage::Committing)
    }

    pub(super) fn has_room(&self) -> bool {
        self.unstored().count() < MAX_UNSTORED
            && self.open.len() < MAX_UNCOMMITTED
            && self.open.iter().all(|batch| batch.failure.is_none())
            // A restarted Classic reads ahead at the first rollback, past the messages of any other prepared branch.
            && !self.unstored().any(|batch| batch.takes_from_classic)
    }

    pub(super) fn get(&mut self, number: u64) -> Option<&mut Batch> {
        self.open.iter_mut().find(|batch| batch.number == number)
    }

    /// Leaves them to the next visit's recovery.
    pub(super) fn abandon(&mut self) {
        self.in_doubt_there += mem::take(&mut self.open).len() as u64;
        (self.last_number, self.next_cut) = (0, None);
    }
}

impl Channel {
    pub(super) fn batch_xid(&self, number: u64) -> Option<towline_openwire::TransactionId> {
        self.visit.as_ref().map(|visit| self.marks.xid(Branch { visit: visit.number, number }))
    }

    pub(super) fn prepare(&mut self, number: u64) {
        let Some(batch) = self.batches.get(number) else { return };
        batch.stage = Stage::Preparing;
        batch.awaited += 2;
        self.transact(TransactionOperation::End, self.batch_xid(number), Purpose::Work(number, None));
        self.transact(TransactionOperation::Prepare, self.batch_xid(number), Purpose::Vote(number));
    }

    pub(super) fn voted(&mut self, number: u64, reply: Result<Command, String>) {
        let Some(batch) = self.batches.get(number) else { return };
        let vote = reply.and_then(|reply| match reply {
            Command::IntegerResponse(vote) if vote.result == XA_RDONLY && batch.takes_from_classic => {
                Err("the other broker has ignored an acknowledgement".to_owned())
            }
            Command::IntegerResponse(vote) if matches!(vote.result, 0 | XA_RDONLY) => Ok(vote.result),
            // Artemis answers whatever is pending with a bare success when it closes a connection.
            other => Err(format!("a prepare was answered with {}, and not with a vote to commit", other.name())),
        });
        batch.is_read_only = vote == Ok(XA_RDONLY);
        self.worked(number, vote.map(drop));
    }

    pub(super) fn worked(&mut self, number: u64, outcome: Result<(), String>) {
        let Some(batch) = self.batches.get(number) else { return };
        batch.awaited -= 1;
        batch.failure = batch.failure.take().or(outcome.err());
        match batch.stage {
            _ if batch.awaited > 0 || batch.failure.is_some() => {}
            Stage::Sending => self.prepare(number),
            _ => batch.stage = Stage::Prepared,
        }
    }

    /// Starts the next write, with all the batches that are ready. One at a time, so that none can pass one that fails.
    pub(super) fn store_batches(&mut self, now: Instant) {
        // Every refusal is heard first, so that all the flows to blame are rested at once.
        let is_quiet = self.batches.open.iter().all(|batch| batch.awaited == 0);
        if let Some(cause) = self.batches.open.front().and_then(|batch| batch.failure.clone()).filter(|_| is_quiet) {
            self.abandon(&cause);
        }
        if !self.local.may_write(now) {
            return;
        }
        let (mut handover, mut write) =
            (Handover::default(), Write { mark: None, fingerprints: Vec::new(), counts: Vec::new() });
        let (visit, phase) = self.visit.as_ref().map_or((0, None), |visit| (visit.number, Some(visit.phase)));
        // When a subscription's cache runs out, Classic reads its store from the last acknowledgement on.
        let is_classic = self.visit.as_ref().is_some_and(|visit| visit.product() == Product::Other);
        let unstored = self.batches.open.iter_mut().skip_while(|batch| batch.stage == Stage::Committing);
        for batch in unstored.take_while(|batch| batch.stage == Stage::Prepared) {
            batch.stage = Stage::Storing;
            write.mark = Some((visit, Mark { stored: batch.number, is_settled: false }));
            handover.acknowledgements.append(&mut batch.handover.acknowledgements);
            for share in &mut batch.shares {
                let flow = &self.flows[share.flow];
                if flow.key.direction == Direction::In && flow.key.source.0.kind == DestinationKind::Topic {
                    let (mut seen, before) = (self.context.seen.lock(), share.imports.len());
                    let (link, admitted) = (&flow.key.link, &mut write.fingerprints);
                    share.imports.retain(|import| seen.admit(import, link, is_classic, now, admitted));
                    let repeats = (before - share.imports.len()) as u64;
                    share.counts.moved -= repeats;
                    share.counts.skipped += repeats;
                }
                handover.imports.append(&mut share.imports);
                write.counts.push((flow.key.link.clone(), share.counts));
            }
        }
        if phase == Some(Phase::Marking) {
            write.mark = Some((visit, Mark::default()));
        }
        if write.mark.is_some() || self.local.has_notes() {
            handover.notes.extend(write.mark.map(|(visit, mark)| self.marks.note(visit, Some(mark))));
            self.batches.write = Some(write);
            self.local.write(handover);
        }
    }

    /// The write has ended.
    pub(super) fn stored(&mut self, outcome: Result<(), towline_broker::Error>, now: Instant) {
        let Some(Write { mark, fingerprints, counts }) = self.batches.write.take() else { return };
        self.local.end_write(outcome.is_ok(), now);
        if let Err(error) = outcome {
            self.context.seen.lock().forget(&fingerprints);
            let cause = format!("this broker could not store a batch: {error}");
            return if mark.is_some() && self.visit.is_some() { self.abandon(&cause) } else { self.blame_all(&cause) };
        }
        counts.into_iter().for_each(|(link, counts)| self.count(&link, counts));
        let Some((visit, mark)) = mark else { return };
        self.marks.set(visit, mark).into_iter().for_each(|note| self.local.note(note));
        if mark.stored == 0 {
            return self.establish(visit, now);
        }
        let mut stored = Vec::new();
        for batch in self.batches.open.iter_mut().filter(|batch| batch.stage == Stage::Storing) {
            batch.stage = Stage::Committing;
            self.batches.latency = (self.batches.latency * 3 + (now - batch.cut_at)) / 4;
            batch.shares.iter().for_each(|share| self.flows.land(share, Direction::In));
            stored.push((batch.number, batch.is_read_only));
        }
        for (number, is_read_only) in stored {
            match is_read_only {
                true => self.committed(number, now),
                false => {
                    self.transact(TransactionOperation::CommitTwoPhase, self.batch_xid(number), Purpose::Commit(number))
                }
            }
        }
    }

    pub(super) fn committed(&mut self, number: u64, now: Instant) {
        let place = self.batches.open.iter().position(|batch| batch.number == number);
        for share in place.and_then(|place| self.batches.open.remove(place)).into_iter().flat_map(|batch| batch.shares)
        {
            self.flows.land(&share, Direction::Out);
            self.flows.settle(share.flow, now);
        }
    }
}
