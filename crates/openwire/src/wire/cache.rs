//! The two ends of OpenWire's cache. The sender chooses the slots; each table grows only as they are used.

use std::hash::BuildHasher;
use std::mem;

use foldhash::HashMap;
use towline_message::{ConsumerId, Destination, ProducerId};

use super::{Code, Decoded, Object};
use crate::error::fail;
use crate::limits::MAX_CACHE_BYTES;
use crate::{BrokerId, ConnectionId, DecodeCause, ObjectId, SessionId, TransactionId};

/// The slot of a value that is sent in full and not kept.
pub(super) const NOT_STORED: i16 = -1;

/// The most slots that we fill, whatever was agreed: Java's default.
const MAX_WRITE_SLOTS: usize = 1024;

/// We send a larger value in full each time, so that a full table stays within the peer's limit.
const MAX_WRITE_VALUE_BYTES: usize = MAX_CACHE_BYTES / MAX_WRITE_SLOTS;

/// A type that a cached field can have.
pub(crate) trait Cacheable: Object {
    fn key(&self) -> Key<'_>;
    fn from_value(value: &Value) -> Option<Self>;
}

macro_rules! cacheable {
    ($($type:ident),*) => {
        /// What a slot holds. A copy shares its text, so a hit costs no memory.
        pub(crate) enum Value {
            $($type($type),)*
        }

        /// A borrowed value, for lookups that touch no reference count.
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub(crate) enum Key<'a> {
            $($type(&'a $type),)*
        }

        impl Value {
            fn key(&self) -> Key<'_> {
                match self {
                    $(Self::$type(value) => Key::$type(value),)*
                }
            }

            fn code(&self) -> Code {
                match self {
                    $(Self::$type(value) => value.code(),)*
                }
            }
        }

        impl Key<'_> {
            fn to_value(self) -> Value {
                match self {
                    $(Self::$type(value) => Value::$type(value.clone()),)*
                }
            }
        }

        $(impl Cacheable for $type {
            fn key(&self) -> Key<'_> {
                Key::$type(self)
            }

            fn from_value(value: &Value) -> Option<Self> {
                if let Value::$type(value) = value { Some(value.clone()) } else { None }
            }
        })*
    };
}

cacheable!(BrokerId, ConnectionId, SessionId, ConsumerId, ProducerId, Destination, TransactionId);

/// An id that was cached as one of the four may come back as the object to remove, and the other way round.
impl Cacheable for ObjectId {
    fn key(&self) -> Key<'_> {
        match self {
            Self::Connection(id) => id.key(),
            Self::Session(id) => id.key(),
            Self::Consumer(id) => id.key(),
            Self::Producer(id) => id.key(),
        }
    }

    fn from_value(value: &Value) -> Option<Self> {
        match value {
            Value::ConnectionId(id) => Some(id.clone().into()),
            Value::SessionId(id) => Some(id.clone().into()),
            Value::ConsumerId(id) => Some(id.clone().into()),
            Value::ProducerId(id) => Some(id.clone().into()),
            _ => None,
        }
    }
}

impl Key<'_> {
    /// The size of the parts whose length the sender chooses.
    fn bytes(self) -> usize {
        let text = match self {
            Self::BrokerId(id) => &id.value,
            Self::ConnectionId(id) => &id.value,
            Self::SessionId(id) => &id.connection,
            Self::ConsumerId(id) => &id.connection,
            Self::ProducerId(id) => &id.connection,
            Self::Destination(destination) => &destination.name,
            Self::TransactionId(TransactionId::Local(id)) => &id.connection_id.value,
            Self::TransactionId(TransactionId::Xa(id)) => {
                return id.global_transaction_id.len() + id.branch_qualifier.len();
            }
        };
        text.java_bytes().len()
    }
}

/// What the peer has put in its slots.
#[derive(Default)]
pub(crate) struct ReadCache {
    slots: Vec<Option<Value>>,
    bytes: usize,
}

impl ReadCache {
    /// A slot that was never filled holds null. Java relies on that: it caches the fields of a message, the null
    /// transaction among them, before it finds the message too large to send.
    #[inline]
    pub(super) fn get<T: Cacheable>(&self, slot: usize) -> Decoded<Option<T>> {
        let Some(Some(value)) = self.slots.get(slot) else { return Ok(None) };
        match T::from_value(value) {
            None => fail(DecodeCause::WrongType(value.code().name())),
            found => Ok(found),
        }
    }

    pub(super) fn set(&mut self, slot: usize, value: Option<&impl Cacheable>) -> Decoded<()> {
        if slot >= self.slots.len() {
            self.slots.resize_with(slot + 1, || None);
        }
        let key = value.map(Cacheable::key);
        let evicted = mem::replace(&mut self.slots[slot], key.map(Key::to_value));
        self.bytes += key.map_or(0, Key::bytes);
        self.bytes -= evicted.map_or(0, |value| value.key().bytes());
        if self.bytes > MAX_CACHE_BYTES { fail(DecodeCause::CacheTooLarge) } else { Ok(()) }
    }
}

/// What we have put in the peer's slots. They are reused in turn, oldest first.
#[derive(Default)]
pub(crate) struct WriteCache {
    capacity: usize,
    slots: Vec<Option<Value>>,
    next: usize,
    /// Where a value with that hash was put. It is only a hint, checked against the slot.
    by_hash: HashMap<u64, u16>,
    /// Null is the commonest value by far, so it is found without hashing.
    null_slot: Option<u16>,
    /// The slots that the current frame has filled, each with what it held before, if it was in use.
    undo: Vec<(usize, Option<Option<Value>>)>,
}

impl WriteCache {
    pub(crate) fn new(slots: u16) -> Self {
        Self { capacity: MAX_WRITE_SLOTS.min(slots.into()), ..Self::default() }
    }

    /// The value's slot, and whether the value must be sent along.
    #[inline]
    pub(super) fn slot_for(&mut self, value: Option<&impl Cacheable>) -> (i16, bool) {
        let key = value.map(Cacheable::key);
        let hint = key.map_or(self.null_slot, |key| self.by_hash.get(&self.hash(key)).copied());
        match hint {
            Some(slot) if self.slots[usize::from(slot)].as_ref().map(Value::key) == key => (slot as i16, false),
            _ => (self.insert(key), true),
        }
    }

    fn insert(&mut self, key: Option<Key>) -> i16 {
        // A local transaction's id holds a cached connection id. With a single slot, the two would claim the same one.
        if self.capacity < 2 || key.is_some_and(|key| key.bytes() > MAX_WRITE_VALUE_BYTES) {
            return NOT_STORED;
        }
        let slot = self.next;
        let before = self.replace(slot, Some(key.map(Key::to_value)));
        self.undo.push((slot, before));
        self.next = (slot + 1) % self.capacity;
        slot as i16
    }

    /// Fills a slot, or gives up the last one, and returns what it held if it was in use.
    fn replace(&mut self, slot: usize, content: Option<Option<Value>>) -> Option<Option<Value>> {
        match self.slots.get(slot) {
            Some(Some(value)) => _ = self.by_hash.remove(&self.hash(value.key())),
            Some(None) => self.null_slot = None,
            None => {}
        }
        let Some(value) = content else { return self.slots.pop() };
        match &value {
            Some(value) => _ = self.by_hash.insert(self.hash(value.key()), slot as u16),
            None => self.null_slot = Some(slot as u16),
        }
        if let Some(used) = self.slots.get_mut(slot) {
            return Some(mem::replace(used, value));
        }
        self.slots.push(value);
        None
    }

    #[inline]
    fn hash(&self, key: Key) -> u64 {
        self.by_hash.hasher().hash_one(key)
    }

    /// The current frame will be sent.
    pub(super) fn commit(&mut self) {
        self.undo.clear();
    }

    /// The current frame will not be sent, so the peer will not learn what it cached.
    pub(super) fn roll_back(&mut self) {
        while let Some((slot, before)) = self.undo.pop() {
            self.replace(slot, before);
            self.next = slot;
        }
    }
}
