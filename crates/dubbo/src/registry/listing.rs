//! One-time questions to the registry.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::{Layout, Registry, Survey, applications_in, escaped, unescaped, unreadable};
use crate::{Error, Export, Signature};

/// The nodes beside the interfaces.
const RESERVED: [&str; 3] = ["config", "mapping", "metadata"];

const REQUESTS_AT_ONCE: usize = 64;

/// A call can do without the signatures, so it waits for a tenth of the registry's timeout, and at least this.
const SIGNATURES_TIMEOUT: Duration = Duration::from_millis(500);

impl Registry {
    pub(crate) async fn interfaces(&self) -> Result<Vec<String>, Error> {
        let (nodes, mapped) = (self.zookeeper.list(&self.root), self.mapping_path(""));
        let (nodes, mapped) =
            tokio::try_join!(nodes, self.zookeeper.list(mapped.trim_end_matches('/'))).map_err(unreadable)?;
        let nodes = nodes.into_iter().filter(|name| !RESERVED.contains(&name.as_str())).map(|name| unescaped(&name));
        // Both kinds of node outlive their providers.
        stream::iter(nodes.chain(mapped).collect::<BTreeSet<_>>())
            .map(|interface| async move { Ok(self.has_provider(&interface).await?.then_some(interface)) })
            .buffered(REQUESTS_AT_ONCE)
            .try_filter_map(|interface| async { Ok(interface) })
            .try_collect()
            .await
            .map_err(unreadable::<towline_zookeeper::Error>)
    }

    async fn has_provider(&self, interface: &str) -> Result<bool, towline_zookeeper::Error> {
        if self.layout != Layout::Application && !self.zookeeper.list(&self.providers_path(interface)).await?.is_empty()
        {
            return Ok(true);
        }
        if self.layout != Layout::Interface {
            let mapping = self.zookeeper.read(&self.mapping_path(interface)).await?;
            for application in applications_in(&mapping.unwrap_or_default()) {
                if !self.zookeeper.list(&self.instances_path(&application)).await?.is_empty() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    pub(crate) async fn exports(self: &Arc<Self>, interface: &str) -> Result<Vec<Arc<Export>>, Error> {
        let wake = Arc::new(Notify::new());
        let mut survey = Survey::start(self, interface, &wake);
        let exports = survey.settle(|_| false).await;
        match survey.failure() {
            Some(cause) if exports.is_empty() => return Err(unreadable(cause)),
            Some(cause) => tracing::warn!("the providers of {interface} may be more: {cause}"),
            None => {}
        }
        Ok(exports)
    }

    /// The signatures of all these exports, unless ZooKeeper is slow to give them.
    pub(crate) async fn signatures_of_all(&self, exports: &[&Export]) -> Option<Vec<Signature>> {
        if self.outage().is_some() {
            return None;
        }
        let distinct: BTreeMap<_, _> = exports.iter().map(|it| ((it.application(), it.service()), *it)).collect();
        let reads = Vec::from_iter(distinct.into_values().map(|export| self.signatures(export)));
        let lists = timeout(SIGNATURES_TIMEOUT.max(self.timeout / 10), try_join_all(reads)).await.ok()?;
        let lists = lists.inspect_err(|error| tracing::warn!("cannot read the types of methods: {error}")).ok()?;
        Some(Signature::distinct(lists.into_iter().flatten()))
    }

    pub(crate) async fn signatures(&self, export: &Export) -> Result<Vec<Signature>, Error> {
        let Some(application) = export.application() else { return Ok(Vec::new()) };
        let interface = escaped(export.interface());
        let steps = [Some(&*self.root), Some("metadata"), Some(&interface), export.version(), export.group()];
        let path = Vec::from_iter(steps.into_iter().flatten().chain(["provider", application])).join("/");
        let Some(json) = self.zookeeper.read(&path).await.map_err(unreadable)? else { return Ok(Vec::new()) };
        Signature::all_in(&json).map_err(|error| unreadable(format!("{path:?} is malformed: {error}")))
    }
}
