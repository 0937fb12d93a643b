//! One page of the index: a sorted run of a list's entries, in memory, in the log, or both.

use std::collections::VecDeque;
use std::mem;

use towline_message::Millis;

use super::options::MAX_PAGE_ENTRIES;
use super::record::{Extent, HEADER_BYTES};
use super::segments::{Claim, Span};
use crate::Position;
use crate::codec::{Malformed, Sink, Source, pack, unpack};

/// An entry, as the index knows it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Item {
    pub(super) position: Position,
    /// Where its message lies, as an [`Extent`] would say with more padding.
    pub(super) address: u64,
    pub(super) bytes: u32,
    /// Its share of those bytes, when other entries hold the same message.
    pub(super) weight: u32,
    pub(super) expiration: Millis,
    pub(super) redeliveries: u32,
    pub(super) is_volatile: bool,
}

impl Item {
    pub(super) const MAX_BYTES: usize = 56;

    pub(super) fn extent(&self) -> Extent {
        Extent { address: self.address, bytes: self.bytes }
    }

    pub(super) fn claim(&self) -> Claim {
        Claim { extent: self.extent(), weight: self.weight, is_saved: !self.is_volatile }
    }

    pub(super) fn expires(&self) -> Option<Millis> {
        (self.expiration > 0).then_some(self.expiration)
    }

    /// Writes how this item differs from the one before it.
    pub(super) fn encode(&self, previous: &Self, sink: &mut Vec<u8>) {
        let (is_shared, expires, came_back) = (self.weight != self.bytes, self.expiration > 0, self.redeliveries > 0);
        sink.unsigned(pack([self.is_volatile, is_shared, expires, came_back]));
        sink.unsigned(self.position.rank - previous.position.rank);
        sink.signed(self.position.sequence.wrapping_sub(previous.position.sequence).cast_signed());
        sink.signed(self.address.wrapping_sub(previous.address).cast_signed());
        sink.unsigned(self.bytes);
        if is_shared {
            sink.unsigned(self.weight);
        }
        if expires {
            sink.signed(self.expiration);
        }
        if came_back {
            sink.unsigned(self.redeliveries);
        }
    }

    /// Reads an item of the page or commit at `holder`.
    pub(super) fn decode(previous: &Self, source: &mut Source, holder: u64) -> Result<Self, Malformed> {
        let [is_volatile, is_shared, expires, came_back] = unpack(source.unsigned()?)?;
        let rank = previous.position.rank.checked_add(source.unsigned()?).ok_or(Malformed)?;
        let sequence = previous.position.sequence.wrapping_add_signed(source.signed()?);
        let address = previous.address.wrapping_add_signed(source.signed()?);
        let bytes = source.unsigned()?;
        let item = Self {
            position: Position { rank, sequence },
            address,
            bytes,
            weight: if is_shared { source.unsigned()? } else { bytes },
            expiration: if expires { source.signed()? } else { 0 },
            redeliveries: if came_back { source.unsigned()? } else { 0 },
            is_volatile,
        };
        if item.extent().precedes(holder) && (1..=bytes).contains(&item.weight) { Ok(item) } else { Err(Malformed) }
    }
}

pub(super) fn encode_items(items: &VecDeque<Item>, sink: &mut Vec<u8>) {
    sink.count(items.len());
    let mut previous = &Item::default();
    for item in items {
        item.encode(previous, sink);
        previous = item;
    }
}

pub(super) fn decode_items(payload: &[u8], address: u64) -> Result<VecDeque<Item>, Malformed> {
    let source = &mut Source(payload);
    let count: usize = source.unsigned()?;
    let mut items = VecDeque::with_capacity(count.min(payload.len()));
    let mut item = Item::default();
    for _ in 0..count {
        item = Item::decode(&item, source, address)?;
        items.push_back(item);
    }
    Ok(items)
}

/// What can be said of some entries without reading them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Summary {
    pub(super) entries: u32,
    pub(super) bytes: u64,
    pub(super) last_sequence: u64,
    /// 0 if none of them expires.
    expiration: Millis,
}

impl Summary {
    pub(super) fn of<'a>(items: impl IntoIterator<Item = &'a Item>) -> Self {
        items.into_iter().fold(Self::default(), |sum, item| Self {
            entries: sum.entries + 1,
            bytes: sum.bytes + u64::from(item.bytes),
            last_sequence: sum.last_sequence.max(item.position.sequence),
            expiration: earliest(sum.next_expiration(), item.expires()).unwrap_or(0),
        })
    }

    pub(super) fn next_expiration(&self) -> Option<Millis> {
        (self.expiration > 0).then_some(self.expiration)
    }
}

pub(super) fn earliest(a: Option<Millis>, b: Option<Millis>) -> Option<Millis> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.min(b)),
        _ => a.or(b),
    }
}

/// A page's copy in the log.
#[derive(Clone, Copy)]
pub(super) struct Stored {
    pub(super) extent: Extent,
    pub(super) all: Summary,
    /// Of the entries that are not volatile.
    pub(super) lasting: Summary,
    /// No entry has a higher rank.
    last_rank: u64,
    /// Covers the messages of all the entries.
    pub(super) messages: Span,
}

impl Stored {
    /// The most that a page takes in a checkpoint, with its place.
    pub(super) const MAX_BYTES: usize = 100;

    pub(super) fn new(extent: Extent, items: &VecDeque<Item>) -> Self {
        let start = items.iter().map(|item| item.address).min().unwrap_or(0);
        let end = items.iter().map(|item| item.extent().end()).max().unwrap_or(0);
        let lasting = Summary::of(items.iter().filter(|item| !item.is_volatile));
        let last_rank = items.back().map_or(0, |item| item.position.rank);
        Self { extent, all: Summary::of(items), lasting, last_rank, messages: Span { start, end } }
    }

    pub(super) fn claim(&self) -> Claim {
        Claim { extent: self.extent, weight: self.extent.bytes, is_saved: false }
    }

    /// Writes the page as it will be when the journal is next opened.
    pub(super) fn encode(&self, sink: &mut Vec<u8>) {
        let Self { extent, lasting, messages, .. } = self;
        sink.unsigned(extent.address);
        sink.unsigned(extent.bytes);
        sink.unsigned(lasting.entries);
        sink.unsigned(lasting.bytes);
        sink.unsigned(lasting.last_sequence);
        sink.signed(lasting.expiration);
        sink.unsigned(messages.start);
        sink.unsigned(messages.bytes());
    }

    /// Reads a page of the checkpoint at `holder`.
    pub(super) fn decode(source: &mut Source, holder: u64) -> Result<Self, Malformed> {
        let extent = Extent { address: source.unsigned()?, bytes: source.unsigned()? };
        let lasting = Summary {
            entries: source.unsigned()?,
            bytes: source.unsigned()?,
            last_sequence: source.unsigned()?,
            expiration: source.signed()?,
        };
        let is_possible = (1..=MAX_PAGE_ENTRIES).contains(&(lasting.entries as usize))
            && lasting.bytes <= u64::from(lasting.entries) * u64::from(u32::MAX);
        if !is_possible || !extent.precedes(holder) {
            return Err(Malformed);
        }
        let start: u64 = source.unsigned()?;
        let messages = Span { start, end: start.checked_add(source.unsigned()?).ok_or(Malformed)? };
        Ok(Self { extent, all: lasting, lasting, last_rank: u64::MAX, messages })
    }
}

/// A page's entries in memory.
#[derive(Default)]
pub(super) struct Resident {
    pub(super) items: VecDeque<Item>,
    /// No less than the items would take in the log, without the record's own overhead.
    pub(super) encoded_bytes: usize,
    /// When it was last used, by the index's own count.
    pub(super) used: u64,
}

impl Resident {
    pub(super) fn search(&self, position: Position) -> Result<usize, usize> {
        // Queues are added to at the back and taken from at the front.
        match (self.items.front(), self.items.back()) {
            (_, Some(last)) if last.position < position => Err(self.items.len()),
            (Some(first), _) if first.position == position => Ok(0),
            _ => self.items.binary_search_by_key(&position, |item| item.position),
        }
    }

    /// Returns the item that this one replaces.
    pub(super) fn set(&mut self, item: Item) -> Option<Item> {
        self.encoded_bytes += Item::MAX_BYTES;
        match self.search(item.position) {
            Ok(index) => return Some(mem::replace(&mut self.items[index], item)),
            Err(index) if index == self.items.len() => self.items.push_back(item),
            Err(index) => self.items.insert(index, item),
        }
        None
    }
}

/// A page is never empty, so it is stored, resident or both. A change drops the stored copy.
#[derive(Default)]
pub(super) struct IndexPage {
    pub(super) stored: Option<Stored>,
    pub(super) resident: Option<Box<Resident>>,
}

impl IndexPage {
    /// A record's header, and the count of items.
    pub(super) const OVERHEAD_BYTES: usize = HEADER_BYTES + 2;

    pub(super) fn entries(&self) -> usize {
        match &self.resident {
            Some(resident) => resident.items.len(),
            None => self.summary().entries as usize,
        }
    }

    /// Whether it is out of memory, is no smaller than `min_entries`, and surely ends before `position`.
    pub(super) fn is_left_behind(&self, position: Position, min_entries: usize) -> bool {
        self.resident.is_none()
            && self.stored.as_ref().is_some_and(|Stored { all, last_rank, .. }| {
                all.entries as usize >= min_entries
                    && Position { rank: *last_rank, sequence: all.last_sequence } < position
            })
    }

    pub(super) fn summary(&self) -> Summary {
        match &self.stored {
            Some(stored) => stored.all,
            None => Summary::of(self.resident.iter().flat_map(|resident| &resident.items)),
        }
    }

    pub(super) fn memory_bytes(&self) -> usize {
        self.resident.as_ref().map_or(0, |it| size_of::<Resident>() + it.items.capacity() * size_of::<Item>())
    }

    /// No less than it would take to write the page again.
    pub(super) fn log_bytes(&self) -> usize {
        match (&self.stored, &self.resident) {
            (Some(stored), _) => stored.extent.bytes as usize,
            (None, Some(resident)) => Self::OVERHEAD_BYTES + resident.encoded_bytes,
            (None, None) => 0,
        }
    }
}
