use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::task::{Context, Poll};

use bytes::Bytes;
use parking_lot::{Mutex, RwLock};
use towline_message::{Destination, MessageId, Millis, ProducerId, Text};
use towline_store::Store;

use crate::HashMap;
use crate::branches::Branches;
use crate::catalog::Catalog;
use crate::client::Client;
use crate::committer::{Committer, Job, Mailbox};
use crate::config::{Clock, Config};
use crate::directory::Directory;
use crate::drops::{DropCause, Drops};
use crate::effects::Effects;
use crate::error::Error;
use crate::links::{self, Appetite, Changes, Demand, Notes};
use crate::memory::Budget;
use crate::operator::{Operator, SyncTimes};
use crate::outbox::{Outbox, Peer};
use crate::roster::{Identity, Roster};
use crate::rules::Rules;
use crate::schedule::Agenda;

/// Sequences start at the time shifted by this much, so that a client never sees one twice across a restart.
const SEQUENCES_PER_MILLISECOND_LOG2: u32 = 20;
/// With this much waiting for the committer, each connection hands over one batch at a time. More would only queue.
const INTAKE_BYTES: usize = 8 << 20;

/// A handle to the broker, cheap to clone.
#[derive(Clone)]
pub struct Broker(Arc<Shared>);

/// What connections and the committer share. A message's way takes none of its locks but the mailbox's, once a batch.
pub(crate) struct Shared {
    pub(crate) config: Config,
    pub(crate) clock: Clock,
    pub(crate) memory: Arc<Budget>,
    pub(crate) transaction_memory: Arc<Budget>,
    /// The part of `memory` that waits for the committer.
    pub(crate) intake: Arc<Budget>,
    pub(crate) mailbox: Mailbox,
    pub(crate) directory: RwLock<Directory>,
    /// Changes whenever a route may have.
    pub(crate) routes_version: AtomicU64,
    pub(crate) roster: Mutex<Roster>,
    pub(crate) branches: Mutex<Branches>,
    pub(crate) agenda: Agenda,
    pub(crate) drops: Mutex<Drops>,
    pub(crate) notes: Mutex<Notes>,
    pub(crate) demand: Changes,
    pub(crate) at_store_limit: AtomicBool,
    pub(crate) disk_full: AtomicBool,
    pub(crate) store_bytes: AtomicU64,
    pub(crate) syncs: Mutex<SyncTimes>,
    pub(crate) started_at: Millis,
    site: Text,
    sequence: AtomicU64,
    own_messages: AtomicU64,
}

impl Shared {
    /// A number that no message, list or consumer has had.
    pub(crate) fn next_sequence(&self) -> u64 {
        self.next_sequences(1)
    }

    /// Names a message that the broker makes. A Java client's check for duplicates takes time for each number that a
    /// producer skips, so each run of the broker is a new producer, and counts from 1.
    pub(crate) fn next_message_id(&self) -> MessageId {
        let producer = ProducerId { connection: self.config.id.clone(), session: 0, value: 0 };
        MessageId { producer, sequence: self.own_messages.fetch_add(1, Ordering::Relaxed).cast_signed(), text: None }
    }

    /// The first of `count` sequences in a row.
    pub(crate) fn next_sequences(&self, count: usize) -> u64 {
        self.sequence.fetch_add(count as u64, Ordering::Relaxed)
    }

    /// Keeps a stored number from being given out again, as it could be after the clock was set back.
    pub(crate) fn pass_sequence(&self, used: u64) {
        self.sequence.fetch_max(used + 1, Ordering::Relaxed);
    }

    pub(crate) async fn connect(self: &Arc<Self>, identity: Identity, peer: Arc<dyn Peer>) -> Result<Client, Error> {
        let outbox = Outbox::new(peer, &self.memory);
        poll_fn(|cx| self.roster.lock().poll_enter(&identity, &outbox, self.clock.now(), cx)).await?;
        Ok(Client::new(self.clone(), identity, outbox))
    }
}

impl Broker {
    /// Takes up what the store holds. Nothing is confirmed until the committer is [run](Committer::run).
    pub fn open(
        config: Config,
        clock: Clock,
        mut store: Box<dyn Store>,
    ) -> Result<(Self, Committer), towline_store::Error> {
        let catalog = Catalog::load(&mut *store)?;
        let lists = store.lists()?;
        let in_lists = lists.iter().flat_map(|summary| [summary.list.0, summary.last_sequence]);
        let highest = in_lists.chain(catalog.lists().map(|list| list.0)).max();
        let by_time = clock.now().max(0).cast_unsigned() << SEQUENCES_PER_MILLISECOND_LOG2;
        let memory = Budget::new(config.memory_limit_bytes);
        let shared = Arc::new(Shared {
            notes: Mutex::new(Notes::load(&mut *store)?),
            site: links::site(&mut *store, &config.id)?,
            demand: Changes::default(),
            agenda: Agenda::new(&memory),
            memory,
            transaction_memory: Budget::new(config.transaction_limit_bytes),
            intake: Budget::new(INTAKE_BYTES),
            started_at: clock.now(),
            config,
            clock,
            mailbox: Mailbox::default(),
            directory: RwLock::default(),
            routes_version: AtomicU64::new(0),
            roster: Mutex::default(),
            branches: Mutex::default(),
            drops: Mutex::default(),
            at_store_limit: AtomicBool::new(false),
            disk_full: AtomicBool::new(false),
            store_bytes: AtomicU64::new(0),
            syncs: Mutex::default(),
            own_messages: AtomicU64::new(1),
            sequence: AtomicU64::new(by_time.max(highest.unwrap_or(0)) + 1),
        });
        tracing::info!(
            "recovered {} messages in {} queues and {} durable subscriptions",
            lists.iter().map(|list| list.entries).sum::<u64>(),
            catalog.queues.len(),
            catalog.subscriptions.len()
        );
        let mut unclaimed: HashMap<_, _> = lists.into_iter().map(|summary| (summary.list, summary)).collect();
        shared.directory.write().recover(&shared, catalog, &mut unclaimed)?;
        let committer = Committer::new(shared.clone(), store, &mut unclaimed)?;
        for (list, summary) in unclaimed {
            tracing::warn!(
                "list {} has {} messages but no destination; they are left as they are",
                list.0,
                summary.entries
            );
        }
        let broker = Self(shared);
        broker.apply(broker.0.config.rules.clone());
        Ok((broker, committer))
    }

    /// Replaces the rules. Consumers that they forbid are closed, and whatever they allow goes on.
    pub fn apply(&self, rules: Rules) {
        let mut effects = Effects::default();
        self.0.directory.write().apply(&self.0, Arc::new(rules), &mut effects);
        effects.apply(&self.0);
        self.0.roster.lock().alert_all();
    }

    /// What tells this run of this broker from all others.
    pub fn id(&self) -> &Text {
        &self.0.config.id
    }

    /// What other brokers know this one by. It stays with the store.
    pub fn site(&self) -> &Text {
        &self.0.site
    }

    /// What is wanted now.
    pub fn demand(&self) -> Demand {
        self.0.directory.read().demand()
    }

    /// Gives a number other than `seen` once the demand may have changed. Only the last task to ask is woken.
    pub fn poll_demand(&self, seen: u64, cx: &Context) -> Poll<u64> {
        self.0.demand.poll(seen, cx)
    }

    /// How a queue's consumers with this selector are doing, but for those that lead to the site `from`.
    pub fn appetite(&self, queue: &Destination, selector: Option<&Text>, from: &Text) -> Option<Appetite> {
        let queue = self.0.directory.read().existing_queue(queue);
        queue.map(|queue| queue.appetite(selector, from))
    }

    /// The links' notes whose keys start with `prefix`. They are on disk once any later hand-over is.
    pub fn notes(&self, prefix: &str) -> Vec<(Text, Bytes)> {
        self.0.notes.lock().under(prefix)
    }

    /// How many messages have been dropped since the start.
    pub fn dropped(&self) -> BTreeMap<DropCause, u64> {
        self.0.drops.lock().totals.clone()
    }

    /// Logs a connection in. If one with the same id is still there, it is displaced first.
    pub async fn connect(&self, identity: Identity, peer: Arc<dyn Peer>) -> Result<Client, Error> {
        self.0.connect(identity, peer).await
    }

    /// The broker as this user, who has logged in, may see and change it.
    pub fn operator(&self, user: Option<Text>, is_viewer: bool) -> Operator {
        Operator::new(self.0.clone(), user, is_viewer)
    }

    /// Whether the committer has so much work that front ends should bring theirs in small batches.
    pub fn is_behind(&self) -> bool {
        self.0.intake.is_spent()
    }

    /// The broker's clock.
    pub fn clock(&self) -> &Clock {
        &self.0.clock
    }

    /// Has the committer finish what it was given and close the store. Drop every client first.
    pub fn stop(&self) {
        self.0.mailbox.post_one(Job::Stop);
    }
}
