//! Whose backlog each list is, by the broker's records as `docs/architecture.md` lists them.

use std::collections::BTreeMap;

use towline_message::Text;
use towline_store::backup::Loader;
use towline_store::{Error, List, Store};

const QUEUE: u8 = b'q';
const SUBSCRIPTION: u8 = b's';
const BRANCH: u8 = b'x';
/// Lists 1 to 3.
const SCHEDULES: [&str; 3] = ["the schedule", "the schedule of repeating messages", "the schedule of redeliveries"];

pub(super) struct Owners(BTreeMap<List, String>);

impl Owners {
    pub(super) fn of(store: &mut dyn Store) -> Result<Self, Error> {
        let schedules = (1..).map(List).zip(SCHEDULES.map(String::from));
        Ok(Self(schedules.chain(store.records(b"")?.iter().filter_map(|(key, value)| owner(key, value))).collect()))
    }

    pub(super) fn name(&self, list: List) -> String {
        self.0.get(&list).cloned().unwrap_or_else(|| format!("list {}", list.0))
    }

    pub(super) fn knows(&self, list: List) -> bool {
        self.0.contains_key(&list)
    }

    pub(super) fn last_list(&self) -> List {
        *self.0.keys().next_back().expect("the schedules are always there")
    }
}

/// Has a broker offer `list` as a queue.
pub(super) fn declare_queue(loader: &mut Loader, list: List, name: &Text) -> Result<(), Error> {
    let (key, name) = ([&[QUEUE][..], &list.0.to_be_bytes()].concat(), name.java_bytes());
    loader.put(key, [&(name.len() as u32).to_be_bytes(), name].concat())
}

fn owner(key: &[u8], value: &[u8]) -> Option<(List, String)> {
    let (table, key) = key.split_first()?;
    let (mut key, mut value) = (Fields(key), Fields(value));
    match *table {
        QUEUE => Some((key.list()?, format!("queue {:?}", value.text()?))),
        SUBSCRIPTION => {
            let (client, name, topic) = (value.text()?, value.text()?, value.text()?);
            Some((key.list()?, format!("durable subscription {name:?} of client {client:?} to topic {topic:?}")))
        }
        BRANCH => Some((value.list()?, format!("a prepared XA branch of connection {:?}", value.text()?))),
        _ => None,
    }
}

struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn list(&mut self) -> Option<List> {
        self.array().map(u64::from_be_bytes).map(List)
    }

    fn text(&mut self) -> Option<Text> {
        let length = u32::from_be_bytes(self.array()?);
        self.0.split_off(..length as usize).map(Text::from_java)
    }
}
