use std::borrow::Borrow;
use std::hash::{Hash, Hasher};

use foldhash::HashSet;
use towline_message::Text;

/// Enough for the producers that one consumer hears from at a time. A full memo starts afresh.
const MAX_ENTRIES: usize = 112;

/// Several times the length of a connection id.
const MAX_ENTRY_BYTES: usize = 256;

/// The ids and names that a connection has sent lately, so that reading one again allocates nothing.
#[derive(Default)]
pub(crate) struct Memo(HashSet<Entry>);

impl Memo {
    #[inline(always)]
    pub(super) fn get(&self, string: &[u8]) -> Option<Text> {
        self.0.get(string).map(|entry| entry.0.clone())
    }

    pub(super) fn insert(&mut self, text: &Text) {
        if text.java_bytes().len() > MAX_ENTRY_BYTES {
            return;
        }
        if self.0.len() == MAX_ENTRIES {
            self.0.clear();
        }
        self.0.insert(Entry(text.clone()));
    }
}

/// Text that is found by its bytes on the wire.
#[derive(PartialEq, Eq)]
struct Entry(Text);

impl Borrow<[u8]> for Entry {
    fn borrow(&self) -> &[u8] {
        self.0.java_bytes()
    }
}

impl Hash for Entry {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.java_bytes().hash(state);
    }
}
