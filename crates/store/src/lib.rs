//! Where messages wait: the [`Store`] trait, and the journal behind it.

mod contract;

pub use contract::{Change, Entry, Error, List, ListSummary, Page, Place, Position, Query, Slot, Store, Usage};
