//! The store's one owner, which turns whatever has arrived into one group commit.

mod agenda;
mod dead_letters;
mod errands;
mod inquiry;
mod job;
mod ledger;
mod mailbox;
mod prepared;
mod resolved;
mod room;
mod scan;
mod search;
mod sends;
mod trail;
mod writes;

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use towline_store::{Change, Error, List, ListSummary, Page, Position, Query, Store};

use self::agenda::Alarms;
pub use self::dead_letters::FAILURE_CAUSE_PROPERTY;
pub(crate) use self::dead_letters::dead_letter_for_link;
use self::errands::Reply;
pub(crate) use self::inquiry::Inquiry;
pub(crate) use self::job::{Acknowledgements, Cause, Job, Send};
use self::ledger::Ledger;
pub(crate) use self::ledger::{Lifecycle, Stamp};
use self::mailbox::LINGER;
pub(crate) use self::mailbox::Mailbox;
use self::prepared::Prepared;
pub(crate) use self::prepared::{Decision, Proposal};
use crate::HashMap;
use crate::branches::Xid;
use crate::broker::Shared;
use crate::directory::{Parcel, Routes};
use crate::effects::Effects;
use crate::outbox::{Event, Receipt, Ticket};
use crate::queue::Queue;
use crate::schedule::Sheet;

const TICK: Duration = Duration::from_secs(1);
/// How much of a queue is read from the store at a time.
const PAGE_BYTES: usize = 512 << 10;
/// The same, while the broker is short of memory.
const SCARCE_PAGE_BYTES: usize = 32 << 10;
/// A page of the schedule ends early once its messages have made this many copies.
const PAGE_ENTRIES: usize = 50_000;
/// Dispatching so many takes longer than a write, so their senders are answered first.
const LARGE_GROUP_MESSAGES: usize = 32;

/// Does all of the broker's work on the store, in the order it was asked for. Only a consumer's page may go first.
///
/// [`run`](Self::run) drives it on a thread of its own. A test or a simulation calls the steps itself.
pub struct Committer {
    shared: Arc<Shared>,
    store: Box<dyn Store>,
    ledger: Ledger,
    prepared: BTreeMap<Xid, Prepared>,
    alarms: Alarms,
    routes: Routes,
    effects: Effects,
    /// Collected, and not yet started.
    jobs: VecDeque<Job>,
    /// The next write.
    changes: Vec<Change>,
    /// The parcels of its own that the next write stores.
    staged: Vec<(Parcel, u64)>,
    /// How many targets they have.
    staged_entries: usize,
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
    arrivals: Vec<(Parcel, u64)>,
    /// Each answer goes to the connection of the ticket with that index.
    answers: Vec<(usize, Event)>,
    tickets: Vec<Ticket>,
    replies: Vec<Reply>,
    loads: Vec<(Arc<Queue>, Range<Position>)>,
}

impl Group {
    fn answer(&mut self, receipt: Receipt, outcome: Result<(), crate::Error>) {
        if receipt != Receipt::None || outcome.is_err() {
            self.tell(Event::Outcome(receipt, outcome));
        }
    }

    fn tell(&mut self, event: Event) {
        self.answers.push((self.tickets.len() - 1, event));
    }
}

impl Committer {
    /// Takes from `lists` those of the schedule and of prepared branches.
    pub(crate) fn new(
        shared: Arc<Shared>,
        mut store: Box<dyn Store>,
        lists: &mut HashMap<List, ListSummary>,
    ) -> Result<Self, Error> {
        let mut changes = Vec::new();
        let ledger = Ledger::load(&mut *store, shared.clock.now(), &mut changes)?;
        let mut committer = Self {
            shared,
            store,
            ledger,
            prepared: BTreeMap::new(),
            alarms: Alarms::default(),
            routes: Routes::default(),
            effects: Effects::default(),
            jobs: VecDeque::new(),
            changes,
            staged: Vec::new(),
            staged_entries: 0,
            owed: Vec::new(),
            group: Group::default(),
            unburied: BTreeMap::new(),
            is_unsynced: false,
            has_written_since_tick: false,
            is_stopping: false,
        };
        committer.write_bookkeeping()?;
        committer.load_prepared()?;
        for branch in committer.prepared.values() {
            lists.remove(&branch.list);
        }
        for sheet in Sheet::ALL.into_iter().filter(|sheet| lists.remove(&sheet.list()).is_some()) {
            committer.alarms.set(sheet, 0);
        }
        committer.watch_room();
        Ok(committer)
    }

    /// Works until the broker is [stopped](crate::Broker::stop), then closes the store.
    ///
    /// After an error nothing more is confirmed, and the broker must end.
    pub fn run(mut self) -> Result<(), Error> {
        let (mut next_tick, mut synced_at) = (Instant::now() + TICK, Instant::now());
        let mut has_more = false;
        while !self.is_stopping {
            if !has_more && !self.shared.mailbox.linger() && !self.is_unsynced {
                self.shared.mailbox.sleep_until(next_tick.min(Instant::now() + self.until_due().min(TICK)));
                self.shared.mailbox.linger();
            }
            self.turn()?;
            let now = Instant::now();
            if !self.is_unsynced || now - synced_at >= LINGER {
                self.sync()?;
                synced_at = now;
            }
            has_more = if now >= next_tick {
                next_tick = now + TICK;
                self.tick()?
            } else {
                self.maintain(false)?
            };
            has_more |= !self.jobs.is_empty() || self.until_due().is_zero();
        }
        self.shared.drops.lock().report();
        self.store.close()
    }

    /// Makes one group commit of the waiting jobs and the messages that are due, and returns whether there were any.
    pub fn turn(&mut self) -> Result<bool, Error> {
        let had_work = self.start_group()? | self.deliver_due()?;

        if mem::take(&mut self.group.needs_sync) {
            self.sync()?;
        }
        self.watch_room();
        let is_large = self.group.arrivals.len() >= LARGE_GROUP_MESSAGES;
        for (parcel, sequence) in self.group.arrivals.drain(..) {
            match Sheet::of(&parcel) {
                Some((sheet, due)) => self.alarms.set(sheet, due),
                None => parcel.arrive(sequence, &self.shared, &mut self.effects),
            }
        }
        for (ticket, event) in self.group.answers.drain(..) {
            self.group.tickets[ticket].outbox.push(event, &mut self.effects);
        }
        self.group.tickets.clear();
        if is_large {
            self.effects.flush_outboxes();
        }
        self.effects.apply(&self.shared);
        self.group.replies.drain(..).for_each(|reply| reply());

        // Reads come last, so that a page never shows a message before it is safe and has arrived.
        for (queue, range) in mem::take(&mut self.group.loads) {
            let (start, page) = (range.start, self.read(queue.list, range, self.page_bytes())?);
            queue.load(start, page, &mut self.effects);
            self.effects.apply(&self.shared);
        }
        Ok(had_work)
    }

    /// Syncs the writes that nobody waits for.
    pub fn sync(&mut self) -> Result<(), Error> {
        if mem::take(&mut self.is_unsynced) {
            let start = Instant::now();
            self.store.sync()?;
            self.shared.syncs.lock().record(start.elapsed());
        }
        Ok(())
    }

    /// Does what is due by the clock; call it about once a second. Returns whether the store has more housekeeping.
    pub fn tick(&mut self) -> Result<bool, Error> {
        let now = self.shared.clock.now();
        let backlogs = self.shared.directory.read().backlogs();
        for queue in backlogs {
            if queue.inspect(now) {
                self.shared.directory.write().retire(&self.shared, &queue, now, &mut self.effects);
            } else if queue.sweep(now, &mut self.effects) {
                self.effects.submit(Job::Sweep(queue, Position::START));
            }
        }
        self.shared.directory.write().forget_idle_topics(&self.shared, now, &mut self.effects);
        self.effects.apply(&self.shared);
        self.alert_the_impatient();
        self.shared.drops.lock().report_if_due(now);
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

    /// Starts the jobs of one group, and returns whether there were any.
    fn start_group(&mut self) -> Result<bool, Error> {
        self.shared.mailbox.collect(&mut self.jobs);
        let (had_jobs, mut bytes) = (!self.jobs.is_empty(), 0);
        while !self.keeps_consumers_waiting(bytes)
            && let Some(job) = self.jobs.pop_front()
        {
            bytes += job.message_bytes();
            self.start(job)?;
        }
        let loads = self.shared.mailbox.collect_loads();
        let had_loads = !loads.is_empty();
        loads.into_iter().try_for_each(|load| self.start(load))?;
        Ok(had_jobs || had_loads)
    }

    /// A group ends at half the size of the pages that wait for it, so that under overload consumers gain on producers.
    fn keeps_consumers_waiting(&self, group_bytes: usize) -> bool {
        let pages = group_bytes / (self.page_bytes() / 2);
        pages > 0 && (1..=pages).contains(&self.shared.mailbox.count_loads())
    }

    fn page_bytes(&self) -> usize {
        if self.shared.memory.is_spent() { SCARCE_PAGE_BYTES } else { PAGE_BYTES }
    }

    /// The messages from this sequence on are in the store, if at all, but have not reached their queues.
    fn horizon(&self) -> u64 {
        self.group.arrivals.first().map_or_else(|| self.shared.next_sequence(), |(_, sequence)| *sequence)
    }

    fn start(&mut self, job: Job) -> Result<(), Error> {
        match job {
            Job::Send { ticket, connection, sends } => {
                self.group.tickets.push(ticket);
                self.send(&connection, sends)?;
            }
            Job::Commit { ticket, connection, sends, acknowledgements, notes, receipt } => {
                self.group.tickets.push(ticket);
                self.commit(&connection, sends, acknowledgements, notes, receipt)?;
            }
            Job::Prepare { ticket, proposal, receipt } => {
                self.group.tickets.push(ticket);
                self.prepare(*proposal, receipt)?;
            }
            Job::Decide { ticket, connection, xid, decision, was_open, receipt } => {
                self.group.tickets.push(ticket);
                let outcome = self.decide(&connection, &xid, decision, was_open)?;
                self.group.answer(receipt, outcome);
            }
            Job::Recover { ticket, receipt } => self.list_prepared(&ticket, receipt)?,
            Job::Inquire { ticket, inquiry, receipt } => self.inquire(ticket, inquiry, receipt)?,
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
            Job::Catalog => self.write_catalog()?,
            Job::Clear(list) => self.changes.push(Change::Clear(list)),
            Job::Record(connection, event) => {
                self.ledger.record(&connection, event, self.shared.clock.now(), &mut self.changes);
            }
            Job::Bury(queue, position, cause) => self.bury(&queue, position, &cause)?,
            Job::Sweep(queue, from) => self.sweep(queue, from)?,
            Job::Load(queue, range) => self.group.loads.push((queue, range)),
            Job::Errand(errand) => {
                let reply = errand(self)?;
                self.group.replies.push(reply);
            }
            Job::Stop => self.is_stopping = true,
        }
        self.write_bookkeeping()
    }

    fn read(&mut self, list: List, range: Range<Position>, max_bytes: usize) -> Result<Page, Error> {
        self.store.read(&Query { list, range, expired_by: None, max_bytes })
    }
}

impl Drop for Committer {
    fn drop(&mut self) {
        self.shared.mailbox.close();
    }
}
