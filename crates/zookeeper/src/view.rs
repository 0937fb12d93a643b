//! Live views. They use one-time watches, and read everything afresh after each interruption: the library does not
//! restore a persistent watch, and ZooKeeper does not report what one has missed.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::Pin;

use futures_util::future::try_join_all;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::watch;
use zookeeper_client::{self as zk, Client, OneshotWatcher};

use crate::session::{Setbacks, if_present};
use crate::url::child;
use crate::{Error, ZooKeeper};

/// A value that follows ZooKeeper, and stays as it last was while ZooKeeper is away. It is marked as changed only when
/// it differs. The watching ends when the last clone is dropped.
pub type View<T> = watch::Receiver<T>;

impl ZooKeeper {
    /// Follows a node's data, which is `None` while there is no such node.
    pub async fn watch_data(&self, path: &str) -> Result<View<Option<Vec<u8>>>, Error> {
        self.watch(path).await
    }

    /// Follows the names of a node's children. A missing node has none.
    pub async fn watch_children(&self, path: &str) -> Result<View<BTreeSet<String>>, Error> {
        self.watch(path).await
    }

    /// Follows a node's children and the data of each, by name. A missing node has none.
    pub async fn watch_entries(&self, path: &str) -> Result<View<BTreeMap<String, Vec<u8>>>, Error> {
        self.watch(path).await
    }

    async fn watch<T: Watched>(&self, path: &str) -> Result<View<T>, Error> {
        // The first reading has a deadline and a caller to fail; the task's readings have neither.
        let (sender, view) = watch::channel(self.call(path, |client| Mirror::<T>::read(client, path)).await?.value);
        let (zookeeper, path) = (self.clone(), path.to_owned());
        tokio::spawn(async move {
            tokio::select! {
                () = sender.closed() => {}
                () = keep_current(zookeeper, &path, &sender) => {}
            }
        });
        Ok(view)
    }
}

async fn keep_current<T: Watched>(mut zookeeper: ZooKeeper, path: &str, view: &watch::Sender<T>) {
    let mut setbacks = Setbacks::default();
    loop {
        let client = zookeeper.client().await;
        tokio::select! {
            biased;
            () = zookeeper.interrupted() => {}
            Err(error) = publish(client, path, view, &mut setbacks) => setbacks.suffer(path, &error).await,
        }
    }
}

/// Publishes each change, until a request fails.
async fn publish<T: Watched>(
    client: Client,
    path: &str,
    view: &watch::Sender<T>,
    setbacks: &mut Setbacks,
) -> Result<(), zk::Error> {
    let mut mirror = Mirror::<T>::read(client, path).await?;
    loop {
        *setbacks = Setbacks::default();
        if *view.borrow() != mirror.value {
            view.send_replace(mirror.value.clone());
        }
        mirror.advance().await?;
    }
}

/// A copy of some nodes, with a watch on each.
struct Mirror<'a, T> {
    client: Client,
    path: &'a str,
    value: T,
    watches: FuturesUnordered<Pin<Box<dyn Future<Output = Change> + Send + Sync>>>,
}

#[derive(Clone)]
enum Change {
    Node,
    Child(String),
}

impl<'a, T: Watched> Mirror<'a, T> {
    async fn read(client: Client, path: &'a str) -> Result<Self, zk::Error> {
        // Another server may lag behind the last one.
        client.sync(path).await?;
        let mut mirror = Self { client, path, value: T::default(), watches: FuturesUnordered::new() };
        T::refresh(&mut mirror, vec![Change::Node]).await?;
        Ok(mirror)
    }

    /// Waits for a change, and takes in all that have happened.
    async fn advance(&mut self) -> Result<(), zk::Error> {
        let mut changes = Vec::from_iter(self.watches.next().await);
        while let Some(Some(change)) = self.watches.next().now_or_never() {
            changes.push(change);
        }
        T::refresh(self, changes).await
    }

    fn expect(&self, watcher: OneshotWatcher, change: Change) {
        self.watches.push(Box::pin(watcher.changed().map(|_| change)));
    }

    /// Reads the node with `request`, which sets a watch, or else watches for the node to be made.
    async fn read_or_await<V, F>(&self, request: impl Fn() -> F) -> Result<Option<V>, zk::Error>
    where
        F: Future<Output = Result<(V, zk::Stat, OneshotWatcher), zk::Error>>,
    {
        loop {
            if let Some((value, _, watcher)) = if_present(request().await)? {
                self.expect(watcher, Change::Node);
                return Ok(Some(value));
            }
            if let (None, watcher) = self.client.check_and_watch_stat(self.path).await? {
                self.expect(watcher, Change::Node);
                return Ok(None);
            }
        }
    }

    async fn children(&self) -> Result<BTreeSet<String>, zk::Error> {
        let names = self.read_or_await(|| self.client.get_and_watch_children(self.path)).await?;
        Ok(names.into_iter().flatten().collect())
    }
}

/// What a view holds.
trait Watched: Clone + Default + PartialEq + Send + Sync + 'static {
    /// Reads what has changed, and watches it again.
    fn refresh(
        mirror: &mut Mirror<'_, Self>,
        changes: Vec<Change>,
    ) -> impl Future<Output = Result<(), zk::Error>> + Send;
}

impl Watched for Option<Vec<u8>> {
    async fn refresh(mirror: &mut Mirror<'_, Self>, _: Vec<Change>) -> Result<(), zk::Error> {
        mirror.value = mirror.read_or_await(|| mirror.client.get_and_watch_data(mirror.path)).await?;
        Ok(())
    }
}

impl Watched for BTreeSet<String> {
    async fn refresh(mirror: &mut Mirror<'_, Self>, _: Vec<Change>) -> Result<(), zk::Error> {
        mirror.value = mirror.children().await?;
        Ok(())
    }
}

impl Watched for BTreeMap<String, Vec<u8>> {
    async fn refresh(mirror: &mut Mirror<'_, Self>, changes: Vec<Change>) -> Result<(), zk::Error> {
        // Each entry has a watch of its own, which also tells of its deletion.
        let mut stale = BTreeSet::new();
        for change in changes {
            match change {
                Change::Node => {
                    let names = mirror.children().await?;
                    stale.extend(names.into_iter().filter(|name| !mirror.value.contains_key(name)));
                }
                Change::Child(name) => stale.extend([name]),
            }
        }
        let (client, path) = (&mirror.client, mirror.path);
        let read = |name: String| async move {
            match if_present(client.get_and_watch_data(&child(path, &name)).await) {
                // One entry that is closed to us must not hide the others.
                Err(zk::Error::NoAuth) => {
                    tracing::warn!("skipping {:?} in ZooKeeper: not authorized to read it", child(path, &name));
                    Ok((name, None))
                }
                node => node.map(|node| (name, node)),
            }
        };
        for (name, node) in try_join_all(stale.into_iter().map(read)).await? {
            if let Some((data, _, watcher)) = node {
                mirror.expect(watcher, Change::Child(name.clone()));
                mirror.value.insert(name, data);
            } else {
                mirror.value.remove(&name);
            }
        }
        Ok(())
    }
}
