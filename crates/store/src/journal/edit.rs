//! What a commit holds: the outcome of each change, so that replay needs no decision of its own.

use super::page::Item;
use crate::codec::{Malformed, Sink, Source};
use crate::{List, Place, Position};

#[derive(Clone, Copy)]
pub(super) enum Edit<'a> {
    Set(List, Item),
    Remove(Place),
    Clear(List),
    Put(&'a [u8], &'a [u8]),
    Delete(&'a [u8]),
}

impl<'a> Edit<'a> {
    /// The most that an edit takes, besides an item, a key or a value.
    pub(super) const MAX_BYTES: usize = 31;

    pub(super) fn encode(&self, sink: &mut Vec<u8>) {
        match *self {
            Self::Set(list, item) => {
                sink.byte(1);
                sink.unsigned(list.0);
                item.encode(&Item::default(), sink);
            }
            Self::Remove(place) => {
                sink.byte(2);
                encode_place(place, sink);
            }
            Self::Clear(list) => {
                sink.byte(3);
                sink.unsigned(list.0);
            }
            Self::Put(key, value) => {
                sink.byte(4);
                sink.sized(key);
                sink.sized(value);
            }
            Self::Delete(key) => {
                sink.byte(5);
                sink.sized(key);
            }
        }
    }

    /// Reads an edit of the commit at `holder`.
    pub(super) fn decode(source: &mut Source<'a>, holder: u64) -> Result<Self, Malformed> {
        Ok(match source.byte()? {
            1 => Self::Set(List(source.unsigned()?), Item::decode(&Item::default(), source, holder)?),
            2 => Self::Remove(decode_place(source)?),
            3 => Self::Clear(List(source.unsigned()?)),
            4 => Self::Put(source.sized()?, source.sized()?),
            5 => Self::Delete(source.sized()?),
            _ => return Err(Malformed),
        })
    }

    /// The entry that this edit changes, if it is just one.
    pub(super) fn place(&self) -> Option<Place> {
        match *self {
            Self::Set(list, item) => Some(Place { list, position: item.position }),
            Self::Remove(place) => Some(place),
            Self::Clear(_) | Self::Put(..) | Self::Delete(_) => None,
        }
    }
}

pub(super) fn encode_place(place: Place, sink: &mut Vec<u8>) {
    sink.unsigned(place.list.0);
    sink.unsigned(place.position.rank);
    sink.unsigned(place.position.sequence);
}

pub(super) fn decode_place(source: &mut Source) -> Result<Place, Malformed> {
    let list = List(source.unsigned()?);
    Ok(Place { list, position: Position { rank: source.unsigned()?, sequence: source.unsigned()? } })
}
