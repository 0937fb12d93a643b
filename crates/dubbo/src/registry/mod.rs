//! Dubbo's layouts in ZooKeeper.
//!
//! | Path | What it holds |
//! |---|---|
//! | `<root>/<interface>/providers/<URL>` | The interface-level layout: a node for each export |
//! | `<root>/mapping/<interface>` | The application-level layout: the applications that export it |
//! | `/services/<application>/<address>` | An instance of an application, with the revision of its metadata |
//! | `<root>/metadata/<application>/<revision>` | That metadata, unless it is to be asked of an instance |
//! | `<root>/metadata/<interface>/[<version>/][<group>/]provider/<application>` | The methods' types |
//! | `<root>/config/dubbo/<key>` | Routing rules |
//!
//! A registry's group replaces both the root, `/dubbo`, and `/services`.

mod feed;
mod instance;
mod listing;
mod metadata;
mod own_host;
mod rules;
mod survey;
mod yaml;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use towline_zookeeper::{Url, View, ZooKeeper};

use self::feed::Feed;
use self::metadata::Revisions;
use self::own_host::own_host;
pub(crate) use self::rules::Rules;
pub(crate) use self::survey::Survey;
use crate::protocol::Connections;
use crate::{Error, ErrorKind};

const DEFAULT_ROOT: &str = "/dubbo";

/// Where in the registry to look for providers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// In both places. A provider that is in both counts once.
    Both,
    /// Under each interface, as Dubbo 2 and `register-mode=interface` register.
    Interface,
    /// Under each application, as `register-mode=instance` registers.
    Application,
}

pub(crate) struct Registry {
    zookeeper: ZooKeeper,
    root: String,
    layout: Layout,
    timeout: Duration,
    connections: Connections,
    revisions: Revisions,
    outage: View<Option<String>>,
    own_host: Option<IpAddr>,
}

impl Registry {
    pub(crate) async fn connect(
        url: &Url,
        layout: Layout,
        timeout: Duration,
        connections: Connections,
    ) -> Result<Self, Error> {
        let (zookeeper, own_host) = tokio::join!(ZooKeeper::connect(url, timeout), own_host(url, timeout));
        let zookeeper = zookeeper.map_err(unreadable)?;
        let root = if url.path() == "/" { DEFAULT_ROOT } else { url.path() }.to_owned();
        let outage = zookeeper.watch_outage();
        Ok(Self { zookeeper, root, layout, timeout, connections, revisions: Revisions::default(), outage, own_host })
    }

    /// The address from which ZooKeeper is reached.
    pub(crate) fn own_host(&self) -> Option<IpAddr> {
        self.own_host
    }

    /// Why ZooKeeper cannot be reached, while it cannot.
    pub(crate) fn outage(&self) -> Option<String> {
        self.outage.borrow().clone()
    }

    fn providers_path(&self, interface: &str) -> String {
        format!("{}/{}/providers", self.root, escaped(interface))
    }

    fn mapping_path(&self, interface: &str) -> String {
        format!("{}/mapping/{interface}", self.root)
    }

    fn instances_path(&self, application: &str) -> String {
        format!("{}/{application}", if self.root == DEFAULT_ROOT { "/services" } else { &self.root })
    }

    fn follow_data<T: Clone + Send + Sync + 'static>(
        &self,
        wake: &Arc<Notify>,
        path: String,
        mut read: impl FnMut(&[u8]) -> T + Send + 'static,
    ) -> Feed<T> {
        let open = self.opener(path, |zookeeper, path| async move { zookeeper.watch_data(&path).await });
        Feed::follow(wake, open, move |data| read(data.as_deref().unwrap_or_default()))
    }

    fn follow_children<T: Clone + Send + Sync + 'static>(
        &self,
        wake: &Arc<Notify>,
        path: String,
        read: fn(&BTreeSet<String>) -> T,
    ) -> Feed<T> {
        Feed::follow(
            wake,
            self.opener(path, |zookeeper, path| async move { zookeeper.watch_children(&path).await }),
            read,
        )
    }

    fn follow_entries<T: Clone + Send + Sync + 'static>(
        &self,
        wake: &Arc<Notify>,
        path: String,
        read: fn(&BTreeMap<String, Vec<u8>>) -> T,
    ) -> Feed<T> {
        Feed::follow(
            wake,
            self.opener(path, |zookeeper, path| async move { zookeeper.watch_entries(&path).await }),
            read,
        )
    }

    fn opener<F>(&self, path: String, open: fn(ZooKeeper, String) -> F) -> impl Fn() -> F + use<F> {
        let zookeeper = self.zookeeper.clone();
        move || open(zookeeper.clone(), path.clone())
    }
}

fn applications_in(mapping: &[u8]) -> BTreeSet<String> {
    String::from_utf8_lossy(mapping).split(',').map(str::trim).filter(|name| !name.is_empty()).map(Into::into).collect()
}

/// As a node's name. This matters for the `$` of a nested interface.
fn escaped(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

fn unescaped(name: &str) -> String {
    form_urlencoded::parse(name.as_bytes()).next().map(|(text, _)| text.into_owned()).unwrap_or_default()
}

fn unreadable<T: std::fmt::Display>(cause: T) -> Error {
    Error::new(ErrorKind::Discovery, cause)
}
