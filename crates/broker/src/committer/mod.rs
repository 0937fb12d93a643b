//! The store's one owner, which turns whatever has arrived into one group commit.

mod dead_letters;
mod job;
mod ledger;
mod mailbox;
mod sends;
mod trail;

use std::collections::BTreeMap;
use std::mem;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use bytes::Bytes;
use towline_store::{Change, Error, List, Position, Query, Store};

pub(crate) use self::job::{Acknowledgements, Cause, Job, Send};
use self::ledger::Ledger;
pub(crate) use self::ledger::{Lifecycle, Stamp};
use self::mailbox::LINGER;
pub(crate) use self::mailbox::Mailbox;
use crate::broker::Shared;
use crate::directory::Parcel;
use crate::effects::Effects;
use crate::outbox::{Receipt, Ticket};
use crate::queue::Queue;

const TICK: Duration = Duration::from_secs(1);
/// How much of a queue is read from the store at a time.
const PAGE_BYTES: usize = 512 << 10;
/// The same, while the broker is short of memory.
const SCARCE_PAGE_BYTES: usize = 32 << 10;

/// Does all of the broker's work on the store, in the order it was asked for.
///
/// [`run`](Self::run) drives it on a thread of its own. A test or a simulation calls the steps itself.
pub struct Committer {
    shared: Arc<Shared>,
    store: Box<dyn Store>,
    ledger: Ledger,
    effects: Effects,
    jobs: Vec<Job>,
    /// The next write.
    changes: Vec<Change>,
    /// Changes to the catalog that found no room. No message is stored ahead of them.
    owed: Vec<Change>,
    group: Group,
    /// Queues with messages that were to be buried while the disk was full.
    unburied: BTreeMap<List, Arc<Queue>>,
    is_unsynced: bool,
    has_written_since_tick: bool,
    is_stopping: bool,
}

/// What is left to do for this turn's jobs once their writes are safe.
#[derive(Default)]
struct Group {
    needs_sync: bool,
    arrivals: Vec<(Parcel, Position)>,
    /// Each answer goes to the connection of the ticket with that index.
    answers: Vec<(usize, Receipt, Result<(), crate::Error>)>,
    tickets: Vec<Ticket>,
    loads: Vec<(Arc<Queue>, Range<Position>)>,
}

impl Group {
    fn answer(&mut self, receipt: Receipt, outcome: Result<(), crate::Error>) {
        self.answers.push((self.tickets.len() - 1, receipt, outcome));
    }
}

impl Committer {
    pub(crate) fn new(shared: Arc<Shared>, mut store: Box<dyn Store>) -> Result<Self, Error> {
        let mut changes = Vec::new();
        let ledger = Ledger::load(&mut *store, shared.clock.now(), &mut changes)?;
        let mut committer = Self {
            shared,
            store,
            ledger,
            effects: Effects::default(),
            jobs: Vec::new(),
            changes,
            owed: Vec::new(),
            group: Group::default(),
            unburied: BTreeMap::new(),
            is_unsynced: false,
            has_written_since_tick: false,
            is_stopping: false,
        };
        committer.write_bookkeeping()?;
        committer.watch_room();
        Ok(committer)
    }

    /// Works until the broker is [stopped](crate::Broker::stop), then closes the store.
    ///
    /// After an error nothing more is confirmed, and the broker must end.
    pub fn run(mut self) -> Result<(), Error> {
        let (mut next_tick, mut synced_at) = (Instant::now() + TICK, Instant::now());
        let mut has_housekeeping = false;
        while !self.is_stopping {
            if !has_housekeeping && !self.shared.mailbox.linger() && !self.is_unsynced {
                self.shared.mailbox.sleep_until(next_tick);
                self.shared.mailbox.linger();
            }
            self.turn()?;
            let now = Instant::now();
            if !self.is_unsynced || now - synced_at >= LINGER {
                self.sync()?;
                synced_at = now;
            }
            has_housekeeping = if now >= next_tick {
                next_tick = now + TICK;
                self.tick()?
            } else {
                self.maintain(false)?
            };
        }
        self.store.close()
    }

    /// Makes one group commit of the jobs that are waiting, and returns whether there were any.
    pub fn turn(&mut self) -> Result<bool, Error> {
        let mut jobs = mem::take(&mut self.jobs);
        self.shared.mailbox.collect(&mut jobs);
        let had_jobs = !jobs.is_empty();
        jobs.drain(..).try_for_each(|job| self.start(job))?;
        self.jobs = jobs;

        if mem::take(&mut self.group.needs_sync) {
            self.sync()?;
        }
        self.watch_room();
        for (parcel, position) in self.group.arrivals.drain(..) {
            parcel.arrive(position, &mut self.effects);
        }
        for (ticket, receipt, outcome) in self.group.answers.drain(..) {
            self.group.tickets[ticket].outbox.answer(receipt, outcome, &mut self.effects);
        }
        self.group.tickets.clear();
        self.effects.apply(&self.shared);

        // Reads come last, so that a page never shows a message before it is safe and has arrived.
        for (queue, range) in self.group.loads.drain(..) {
            let max_bytes = if self.shared.memory.is_spent() { SCARCE_PAGE_BYTES } else { PAGE_BYTES };
            let query = Query { list: queue.list, range, expired_by: None, max_bytes };
            queue.load(query.range.start, self.store.read(&query)?, &mut self.effects);
            self.effects.apply(&self.shared);
        }
        Ok(had_jobs)
    }

    /// Syncs the writes that nobody waits for.
    pub fn sync(&mut self) -> Result<(), Error> {
        if mem::take(&mut self.is_unsynced) { self.store.sync() } else { Ok(()) }
    }

    /// Does what is due by the clock; call it about once a second. Returns whether the store has more housekeeping.
    pub fn tick(&mut self) -> Result<bool, Error> {
        let now = self.shared.clock.now();
        let backlogs = self.shared.directory.read().backlogs();
        for queue in backlogs {
            if queue.sweep(now, &mut self.effects) {
                self.effects.submit(Job::Sweep(queue, Position::START));
            }
        }
        self.effects.apply(&self.shared);
        self.ledger.expire(now, self.shared.config.duplicate_window, &mut self.changes);
        self.write_bookkeeping()?;
        // A full store has nothing better to do than to look for room.
        let is_idle = !mem::take(&mut self.has_written_since_tick) || self.store.usage().full;
        self.maintain(is_idle)
    }

    fn maintain(&mut self, is_idle: bool) -> Result<bool, Error> {
        let has_more = self.store.maintain(is_idle)?;
        self.watch_room();
        self.effects.apply(&self.shared);
        Ok(has_more)
    }

    fn start(&mut self, job: Job) -> Result<(), Error> {
        match job {
            Job::Send { ticket, connection, sends } => {
                self.group.tickets.push(ticket);
                self.send(&connection, sends)?;
            }
            Job::Commit { ticket, connection, sends, acknowledgements, receipt } => {
                self.group.tickets.push(ticket);
                self.commit(&connection, sends, acknowledgements, receipt)?;
            }
            Job::Confirm { ticket, receipt, sync } => {
                self.group.tickets.push(ticket);
                self.group.answer(receipt, Ok(()));
                self.group.needs_sync |= sync;
            }
            Job::Remove(loans) => {
                self.changes.extend(loans.iter().map(|loan| Change::Remove(loan.queue.place(loan.position))));
                self.write()?;
                loans.iter().for_each(|loan| loan.settle());
            }
            Job::Recount(queue, position, redeliveries) => {
                self.changes.push(Change::Recount { place: queue.place(position), redeliveries });
                queue.recounted(position, redeliveries);
            }
            Job::Change(changes) => {
                let deleted =
                    |key: &Bytes| changes.iter().any(|change| matches!(change, Change::Delete(other) if other == key));
                self.owed.retain(|owed| !matches!(owed, Change::Put { key, .. } if deleted(key)));
                self.changes.clone_from(&changes);
                if !self.try_write()? {
                    self.owed.extend(changes);
                }
                self.group.needs_sync = true;
            }
            Job::Clear(list) => self.changes.push(Change::Clear(list)),
            Job::Record(connection, event) => {
                self.ledger.record(&connection, event, self.shared.clock.now(), &mut self.changes);
            }
            Job::Bury(queue, position, cause) => self.bury(&queue, position, &cause)?,
            Job::Sweep(queue, from) => self.sweep(queue, from)?,
            Job::Load(queue, range) => self.group.loads.push((queue, range)),
            Job::Stop => self.is_stopping = true,
        }
        self.write_bookkeeping()
    }

    /// Counts and closed producers are only an economy: on a disk without room even for them, they are left out.
    fn write_bookkeeping(&mut self) -> Result<(), Error> {
        self.try_write().map(drop)
    }

    fn write(&mut self) -> Result<(), Error> {
        if self.changes.is_empty() {
            return Ok(());
        }
        let written = self.store.write(&self.changes);
        self.changes.clear();
        self.is_unsynced |= written.is_ok();
        self.has_written_since_tick |= written.is_ok();
        written
    }

    /// Returns false, having written nothing, if the disk has no room.
    fn try_write(&mut self) -> Result<bool, Error> {
        if !self.owed.is_empty() {
            match self.store.write(&self.owed) {
                Ok(()) => (self.owed, self.is_unsynced) = (Vec::new(), true),
                Err(Error::Full) if self.changes.iter().any(|change| matches!(change, Change::Insert { .. })) => {
                    self.changes.clear();
                    return Ok(false);
                }
                Err(Error::Full) => {}
                Err(failure) => return Err(failure),
            }
        }
        match self.write() {
            Err(Error::Full) => Ok(false),
            other => other.map(|()| true),
        }
    }

    /// Publishes whether the store has room, and wakes the connections when that changes.
    fn watch_room(&mut self) {
        let (usage, limit) = (self.store.usage(), self.shared.config.store_limit_bytes);
        let was_at_limit = self.shared.at_store_limit.load(SeqCst);
        // Producers go on only once a good part is free, not for every message that is consumed.
        let is_at_limit = usage.live_bytes >= if was_at_limit { limit - limit / 20 } else { limit }.max(1);
        let was_full = self.shared.disk_full.load(SeqCst);
        if (is_at_limit, usage.full) == (was_at_limit, was_full) {
            return;
        }
        self.shared.at_store_limit.store(is_at_limit, SeqCst);
        self.shared.disk_full.store(usage.full, SeqCst);
        match (is_at_limit, usage.full) {
            (_, true) => tracing::error!("the disk is full: sends are refused until consumers make room"),
            (true, false) => {
                tracing::warn!("the store has reached its limit of {limit} bytes: producers are held back")
            }
            (false, false) => tracing::info!("the store has room again"),
        }
        if !usage.full {
            mem::take(&mut self.unburied).values().for_each(|queue| queue.rewind(&mut self.effects));
        }
        self.shared.roster.lock().wake_all();
    }
}
