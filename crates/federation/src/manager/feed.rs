//! Hands this broker's demand to the channels and the questions that follow it.

use std::sync::Arc;

use tokio::sync::watch;
use towline_broker::Demand;

/// Each reader has its own channel. Tokio wakes those that share one in random order, and no simulation would repeat.
#[derive(Default)]
pub(super) struct Feed {
    /// Fresh only while someone reads.
    latest: Arc<Demand>,
    readers: Vec<watch::Sender<Arc<Demand>>>,
}

impl Feed {
    pub(super) fn has_readers(&mut self) -> bool {
        self.readers.retain(|reader| !reader.is_closed());
        !self.readers.is_empty()
    }

    pub(super) fn subscribe(&mut self) -> watch::Receiver<Arc<Demand>> {
        let (reader, demand) = watch::channel(self.latest.clone());
        self.readers.push(reader);
        demand
    }

    /// Returns whether it is news.
    pub(super) fn publish(&mut self, demand: Demand) -> bool {
        let is_news = *self.latest != demand;
        if is_news {
            self.latest = Arc::new(demand);
            self.readers.iter().for_each(|reader| drop(reader.send_replace(self.latest.clone())));
        }
        is_news
    }
}
