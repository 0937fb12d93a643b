//! A directory that follows the children of a ZooKeeper node.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::time::sleep;
use towline_zookeeper::{Url, ZooKeeper};

use crate::directory::Shared;
use crate::{BoxError, Directory, Member, ParseError};

/// How long ZooKeeper may take over the first list.
const LIST_TIMEOUT: Duration = Duration::from_secs(30);

/// The pause before a first list that failed is asked for again.
const LIST_PAUSE: Duration = Duration::from_secs(1);

impl<S: Send + Sync + 'static> Directory<S> {
    /// Follows the children of the node at `zookeeper://host:port[,host:port…]/path`, in a task that ends with the
    /// directory. Needs the feature `zookeeper`.
    ///
    /// `describe` makes a member of a child's name and data, once for each child and again if its data changes.
    /// A child that it refuses is skipped with a warning.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn zookeeper<F>(url: &str, describe: F) -> Result<Self, ParseError>
    where
        F: FnMut(&str, &[u8]) -> Result<Member<S>, BoxError> + Send + 'static,
    {
        let url = url.parse::<Url>().map_err(|error| ParseError(error.to_string()))?;
        let directory = Self::live(url.to_string());
        let mut alive = directory.0.listing.subscribe();
        let feeder = Feeder { directory: Arc::downgrade(&directory.0), describe, children: BTreeMap::new() };
        tokio::spawn(async move {
            tokio::select! {
                () = async { while alive.changed().await.is_ok() {} } => {}
                () = feeder.follow(&url) => {}
            }
        });
        Ok(directory)
    }
}

struct Feeder<S, F> {
    directory: Weak<Shared<S>>,
    describe: F,
    /// Each child's data, and its member unless it was refused.
    children: BTreeMap<String, (Vec<u8>, Option<Member<S>>)>,
}

impl<S, F: FnMut(&str, &[u8]) -> Result<Member<S>, BoxError>> Feeder<S, F> {
    async fn follow(mut self, url: &Url) {
        let zookeeper = ZooKeeper::start(url, LIST_TIMEOUT);
        let mut outage = zookeeper.watch_outage();
        let directory = self.directory.clone();
        let report = |cause: Option<String>| {
            if let Some(cause) = cause {
                tell(&directory, |directory| directory.set_unreachable(cause));
            }
        };

        let mut first_list = pin!(async {
            loop {
                match zookeeper.watch_entries(url.path()).await {
                    Ok(view) => return view,
                    Err(error) => report(Some(error.to_string())),
                }
                sleep(LIST_PAUSE).await;
            }
        });
        let mut view = loop {
            report(outage.borrow_and_update().clone());
            tokio::select! {
                view = &mut first_list => break view,
                Ok(()) = outage.changed() => {}
            }
        };
        let mut list_is_new = true;
        loop {
            let cause = outage.borrow_and_update().clone();
            // The end of an outage needs a list too, even the same one.
            if list_is_new || cause.is_none() {
                let entries = view.borrow_and_update().clone();
                self.publish(entries);
            }
            report(cause);
            list_is_new = tokio::select! {
                Ok(()) = view.changed() => true,
                Ok(()) = outage.changed() => false,
                else => return,
            };
        }
    }

    fn publish(&mut self, entries: BTreeMap<String, Vec<u8>>) {
        let mut known = std::mem::take(&mut self.children);
        for (name, data) in entries {
            let member = match known.remove(&name) {
                Some((same, member)) if same == data => member,
                _ => (self.describe)(&name, &data)
                    .inspect_err(|error| tracing::warn!(name, error = error.to_string(), "skipped a malformed member"))
                    .ok(),
            };
            self.children.insert(name, (data, member));
        }
        let members = self.children.values().filter_map(|(_, member)| member.clone());
        tell(&self.directory, |directory| directory.set(members));
    }
}

fn tell<S>(directory: &Weak<Shared<S>>, news: impl FnOnce(&Directory<S>)) {
    if let Some(shared) = directory.upgrade() {
        news(&Directory(shared));
    }
}
