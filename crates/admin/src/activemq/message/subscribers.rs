//! The subscriptions to topics that outlast a request, so that a client misses nothing between two.

use std::collections::HashMap;

use axum::http::StatusCode;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use towline_message::{Destination, Text};

use super::receiver::{self, Ask};
use crate::answer::Refusal;
use crate::visit::Visit;

/// For each user.
const MAX_SUBSCRIPTIONS: usize = 1000;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub(super) user: Option<String>,
    pub(super) client_id: String,
    pub(super) topic: Destination,
    pub(super) selector: Option<Text>,
}

#[derive(Default)]
pub(crate) struct Subscribers(Mutex<HashMap<Key, mpsc::Sender<Ask>>>);

impl Subscribers {
    /// Ends them all.
    pub(crate) fn clear(&self) {
        self.0.lock().clear();
    }

    pub(super) async fn find_or_open(&self, visit: &Visit, key: Key) -> Result<mpsc::Sender<Ask>, Refusal> {
        if let Some(known) = self.find(&key) {
            return Ok(known);
        }
        let opened = receiver::open(visit, key.topic.clone(), key.selector.clone()).await?;
        let mut all = self.0.lock();
        all.retain(|_, receiver| !receiver.is_closed());
        if all.keys().filter(|other| other.user == key.user).count() >= MAX_SUBSCRIPTIONS {
            let cause = format_args!("a user may keep {MAX_SUBSCRIPTIONS} subscriptions over HTTP");
            return Err(Refusal::new(StatusCode::CONFLICT, cause));
        }
        Ok(all.entry(key).or_insert(opened).clone())
    }

    pub(super) fn take(&self, key: &Key) -> Option<mpsc::Sender<Ask>> {
        self.0.lock().remove(key).filter(|receiver| !receiver.is_closed())
    }

    pub(super) fn unsubscribe(&self, user: Option<&str>, client_id: &str) {
        self.0.lock().retain(|key, _| key.user.as_deref() != user || key.client_id != client_id);
    }

    fn find(&self, key: &Key) -> Option<mpsc::Sender<Ask>> {
        self.0.lock().get(key).filter(|receiver| !receiver.is_closed()).cloned()
    }
}
