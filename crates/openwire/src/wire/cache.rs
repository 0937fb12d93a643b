//! The two ends of OpenWire's cache. The sender chooses the slots; each table grows only as they are used.

use std::hash::BuildHasher;
use std::mem;

use foldhash::quality::FixedState;
use towline_message::{ConsumerId, Destination, ProducerId};

use super::{Code, Decoded, Object};
use crate::error::fail;
use crate::limits::MAX_CACHE_BYTES;
use crate::{BrokerId, ConnectionId, DecodeCause, ObjectId, SessionId, TransactionId};

/// The slot of a value that is sent in full and not kept.
pub(super) const NOT_STORED: i16 = -1;

/// The most slots that we fill, whatever was agreed, so that a slot's number fits a byte.
const MAX_WRITE_SLOTS: usize = 256;

/// We send a larger value in full each time, so that a full table pins little memory on either side.
const MAX_WRITE_VALUE_BYTES: usize = 1024;

/// The bucket after those of the hashes.
const NULL_BUCKET: usize = 256;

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
    #[inline(always)]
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
    /// For each byte of a hash, the slot last filled with such a value. A hint is checked against its slot, so a stale
    /// one or a collision costs only the bytes of sending the value again.
    hints: Vec<u8>,
    undo: Vec<Undo>,
}

/// How things stood before the current frame filled a slot.
struct Undo {
    slot: usize,
    /// None if the slot was not yet in use.
    evicted: Option<Option<Value>>,
    bucket: usize,
    hint: u8,
}

impl WriteCache {
    pub(crate) fn new(slots: u16) -> Self {
        Self { capacity: MAX_WRITE_SLOTS.min(slots.into()), ..Self::default() }
    }

    /// The value's slot, and whether the value must be sent along.
    #[inline(always)]
    pub(super) fn slot_for(&mut self, value: Option<&impl Cacheable>) -> (i16, bool) {
        let key = value.map(Cacheable::key);
        // Null is the commonest value by far, so it has a bucket to itself.
        let bucket = key.map_or(NULL_BUCKET, |key| usize::from(FixedState::default().hash_one(key) as u8));
        if let Some(&slot) = self.hints.get(bucket)
            && self.slots.get(usize::from(slot)).is_some_and(|held| held.as_ref().map(Value::key) == key)
        {
            return (slot.into(), false);
        }
        (self.insert(key, bucket), true)
    }

    fn insert(&mut self, key: Option<Key>, bucket: usize) -> i16 {
        // A local transaction's id holds a cached connection id. With a single slot, the two would claim the same one.
        if self.capacity < 2 || key.is_some_and(|key| key.bytes() > MAX_WRITE_VALUE_BYTES) {
            return NOT_STORED;
        }
        let (slot, value) = (self.next, key.map(Key::to_value));
        let evicted = if let Some(held) = self.slots.get_mut(slot) {
            Some(mem::replace(held, value))
        } else {
            self.slots.push(value);
            None
        };
        self.hints.resize(NULL_BUCKET + 1, 0);
        let hint = mem::replace(&mut self.hints[bucket], slot as u8);
        self.undo.push(Undo { slot, evicted, bucket, hint });
        self.next = (slot + 1) % self.capacity;
        slot as i16
    }

    /// The current frame will be sent.
    pub(super) fn commit(&mut self) {
        self.undo.clear();
    }

    /// The current frame will not be sent, so the peer will not learn what it cached.
    pub(super) fn roll_back(&mut self) {
        for Undo { slot, evicted, bucket, hint } in self.undo.drain(..).rev() {
            match evicted {
                Some(value) => self.slots[slot] = value,
                None => self.slots.truncate(slot),
            }
            self.hints[bucket] = hint;
            self.next = slot;
        }
    }
}
