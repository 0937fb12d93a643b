//! Gets each revision's metadata once, from ZooKeeper or from an instance.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::select_ok;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep};

use super::Registry;
use super::instance::{Instance, Listener, Metadata};
use crate::inventory::{METADATA_SERVICE, METADATA_VERSION};
use crate::protocol::Invocation;
use crate::{Export, IntoArguments};

/// An instance has as long to answer as ZooKeeper, and at least this: a JVM's first call loads many classes.
const LEAST_TIMEOUT: Duration = Duration::from_secs(2);

/// How many instances are asked in one try, and how long each has before the next is asked too.
const INSTANCES_ASKED: usize = 8;
const HEAD_START: Duration = Duration::from_millis(100);

/// An application's name, and a revision of its metadata.
pub(super) type Revision = (String, String);

pub(super) type Slot = OnceCell<Arc<Metadata>>;

/// The revisions that some service of the client uses.
#[derive(Default)]
pub(super) struct Revisions(Mutex<HashMap<Revision, Weak<Slot>>>);

impl Revisions {
    pub(super) fn slot(&self, revision: &Revision) -> Arc<Slot> {
        let mut slots = self.0.lock();
        slots.retain(|_, slot| slot.strong_count() > 0);
        slots.get(revision).and_then(Weak::upgrade).unwrap_or_else(|| {
            let slot = Arc::default();
            slots.insert(revision.clone(), Arc::downgrade(&slot));
            slot
        })
    }
}

impl Registry {
    /// The `instances` all have this revision, and there is at least one.
    pub(super) async fn metadata(&self, revision: &Revision, instances: &[Arc<Instance>]) -> Result<Metadata, String> {
        let (application, name) = revision;
        let metadata = if instances.iter().any(|instance| instance.has_remote_metadata) {
            self.read_metadata(application, name).await
        } else {
            let mut asked = fastrand::choose_multiple(instances, INSTANCES_ASKED);
            fastrand::shuffle(&mut asked);
            let asks = asked.into_iter().zip(0..).map(|(instance, turn)| {
                Box::pin(async move {
                    sleep(HEAD_START * turn).await;
                    self.ask_instance(application, instance).await
                })
            });
            select_ok(asks).await.map(|(metadata, _)| metadata)
        };
        metadata.map_err(|cause| format!("cannot get the metadata of the application {application:?}: {cause}"))
    }

    async fn read_metadata(&self, application: &str, revision: &str) -> Result<Metadata, String> {
        let path = format!("{}/metadata/{application}/{revision}", self.root);
        let json = self.zookeeper.read(&path).await.map_err(|error| error.to_string())?;
        let json = json.ok_or_else(|| format!("{path:?} is missing"))?;
        serde_json::from_slice(&json).map_err(|error| format!("{path:?} is malformed: {error}"))
    }

    async fn ask_instance(&self, application: &str, instance: &Instance) -> Result<Metadata, String> {
        let deadline = Instant::now() + self.timeout.max(LEAST_TIMEOUT);
        let mut causes = Vec::new();
        for listener in instance.metadata_listeners() {
            match self.ask(application, instance, &listener, deadline).await {
                Ok(metadata) => return Ok(metadata),
                Err(cause) => causes.push(format!("{}:{}: {cause}", instance.host, listener.port)),
            }
        }
        Err(causes.join("; "))
    }

    async fn ask(
        &self,
        application: &str,
        instance: &Instance,
        listener: &Listener,
        deadline: Instant,
    ) -> Result<Metadata, String> {
        let parameters = [("group".into(), application.into()), ("version".into(), METADATA_VERSION.into())];
        let export =
            Export::new(&listener.protocol, &instance.host, listener.port, METADATA_SERVICE, parameters.into())?;
        let endpoint = export.endpoint().ok_or_else(|| format!("it speaks {:?}", listener.protocol))?;
        let answer = async {
            let invocation = Invocation::new("getMetadataInfo", (&instance.revision,).into_arguments()?);
            self.connections.provider(endpoint).invoke(&Arc::new(invocation), deadline).await?.decode::<Option<_>>()
        };
        answer.await.map_err(|fault| fault.to_string())?.ok_or_else(|| "it does not know its own revision".into())
    }
}
