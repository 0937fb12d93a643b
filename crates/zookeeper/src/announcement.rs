//! An ephemeral node that stays for as long as its process wants it to.

use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use zookeeper_client::{self as zk, Acls, Client, CreateMode, CreateOptions, OneshotWatcher};

use crate::session::{Pause, Setbacks, if_present, is_outage, refusal};
use crate::{Error, ZooKeeper};

const EPHEMERAL: CreateOptions<'static> = CreateMode::Ephemeral.with_acls(Acls::anyone_all());
const PERSISTENT: CreateOptions<'static> = CreateMode::Persistent.with_acls(Acls::anyone_all());

/// A node that is made again whenever it is deleted or its session expires. Dropping this withdraws it unawaited.
#[derive(Debug)]
#[must_use = "dropping an announcement withdraws it"]
pub struct Announcement {
    stop: oneshot::Sender<()>,
    task: JoinHandle<Result<(), Error>>,
}

impl Announcement {
    /// Deletes the node, unless another process has taken it over. After an error, it goes with the session.
    pub async fn withdraw(self) -> Result<(), Error> {
        drop(self.stop);
        // The task is cancelled only with the runtime, and then the session ends too.
        self.task.await.unwrap_or(Ok(()))
    }
}

impl ZooKeeper {
    /// Makes an ephemeral node, and any missing ancestors, and keeps it there.
    ///
    /// A node that another session owns is replaced, since it would vanish with that session. If another process then
    /// does the same, this one waits for that node to go.
    pub async fn announce(&self, path: &str, data: impl Into<Vec<u8>>) -> Result<Announcement, Error> {
        let mut claim = Claim { zookeeper: self.clone(), path: path.into(), data: data.into(), held_by: None };
        self.in_time(claim.establish()).await?;
        let (stop, stopped) = oneshot::channel();
        let task = tokio::spawn(async move {
            tokio::select! {
                _ = stopped => {}
                () = claim.keep() => {}
            }
            claim.zookeeper.call(&claim.path, |client| claim.release(client)).await
        });
        Ok(Announcement { stop, task })
    }
}

struct Claim {
    zookeeper: ZooKeeper,
    path: String,
    data: Vec<u8>,
    /// The last session of ours that was seen to own the node.
    held_by: Option<i64>,
}

impl Claim {
    async fn establish(&mut self) -> Result<(), Error> {
        let mut pause = Pause::default();
        loop {
            let client = self.zookeeper.client().await;
            match self.assert(&client).await {
                Err(error) if is_outage(&error) => pause.wait().await,
                outcome => return outcome.map(drop).map_err(|error| refusal(&self.path, &error)),
            }
        }
    }

    async fn keep(&mut self) {
        let mut setbacks = Setbacks::default();
        loop {
            let client = self.zookeeper.client().await;
            match self.assert(&client).await {
                Ok(watcher) => {
                    setbacks = Setbacks::default();
                    tokio::select! {
                        _ = watcher.changed() => {}
                        () = self.zookeeper.interrupted() => {}
                    }
                }
                Err(error) => setbacks.suffer(&self.path, &error).await,
            }
        }
    }

    /// Sees to it that the node is there, and watches it.
    async fn assert(&mut self, client: &Client) -> Result<OneshotWatcher, zk::Error> {
        let session = client.session_id().0;
        loop {
            let (node, watcher) = client.check_and_watch_stat(&self.path).await?;
            let written = match node {
                Some(node) if node.ephemeral_owner == session => {
                    if self.held_by.replace(session).is_some_and(|last| last != session) {
                        tracing::info!("announced {:?} in ZooKeeper again", self.path);
                    }
                    return Ok(watcher);
                }
                Some(_) if self.held_by == Some(session) => {
                    tracing::warn!("another process has taken over {:?} in ZooKeeper", self.path);
                    return Ok(watcher);
                }
                Some(node) => self.replace(client, node.version).await,
                None => self.create(client).await,
            };
            match written {
                // Someone else was quicker, so look again.
                Ok(()) | Err(zk::Error::NodeExists | zk::Error::NoNode | zk::Error::BadVersion) => {}
                Err(error) => return Err(error),
            }
        }
    }

    async fn create(&self, client: &Client) -> Result<(), zk::Error> {
        match client.create(&self.path, &self.data, &EPHEMERAL).await {
            Err(zk::Error::NoNode) => {
                let (parent, _) = self.path.rsplit_once('/').unwrap_or_default();
                client.mkdir(parent, &PERSISTENT).await
            }
            created => created.map(drop),
        }
    }

    /// In one step, so that no reader finds the node missing.
    async fn replace(&self, client: &Client, version: i32) -> Result<(), zk::Error> {
        let mut both = client.new_multi_writer();
        both.add_delete(&self.path, Some(version))?;
        both.add_create(&self.path, &self.data, &EPHEMERAL)?;
        both.commit().await?;
        Ok(())
    }

    async fn release(&self, client: Client) -> Result<(), zk::Error> {
        let ours = [self.held_by, Some(client.session_id().0)];
        if let Some(node) = client.check_stat(&self.path).await?
            && ours.contains(&Some(node.ephemeral_owner))
        {
            if_present(client.delete(&self.path, None).await)?;
        }
        Ok(())
    }
}
