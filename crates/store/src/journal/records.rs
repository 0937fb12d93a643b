//! The keyed records, which are all held in memory.

use std::collections::BTreeMap;
use std::ops::Bound::{Included, Unbounded};

use bytes::Bytes;

/// Keys and values are copied, so that none keeps alive a larger buffer that it came in.
#[derive(Default)]
pub(super) struct Records {
    values: BTreeMap<Box<[u8]>, Box<[u8]>>,
    log_bytes: usize,
}

impl Records {
    /// No less than a record takes in a checkpoint.
    pub(super) fn log_bytes_of(key: &[u8], value: &[u8]) -> usize {
        key.len() + value.len() + 10
    }

    pub(super) fn log_bytes(&self) -> usize {
        self.log_bytes
    }

    pub(super) fn len(&self) -> usize {
        self.values.len()
    }

    pub(super) fn put(&mut self, key: &[u8], value: &[u8]) {
        match self.values.get_mut(key) {
            Some(old) if old.len() == value.len() => old.copy_from_slice(value),
            Some(old) => {
                self.log_bytes = self.log_bytes - old.len() + value.len();
                *old = value.into();
            }
            None => {
                self.log_bytes += Self::log_bytes_of(key, value);
                self.values.insert(key.into(), value.into());
            }
        }
    }

    /// Returns whether there was such a record.
    pub(super) fn delete(&mut self, key: &[u8]) -> bool {
        self.values.remove(key).inspect(|value| self.log_bytes -= Self::log_bytes_of(key, value)).is_some()
    }

    pub(super) fn copies(&self, prefix: &[u8]) -> Vec<(Bytes, Bytes)> {
        let found = self.starting_with(prefix);
        found.map(|(key, value)| (Bytes::copy_from_slice(key), Bytes::copy_from_slice(value))).collect()
    }

    pub(super) fn starting_with<'a>(&'a self, prefix: &'a [u8]) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
        let rest = self.values.range::<[u8], _>((Included(prefix), Unbounded));
        rest.map(|(key, value)| (&**key, &**value)).take_while(move |(key, _)| key.starts_with(prefix))
    }
}
