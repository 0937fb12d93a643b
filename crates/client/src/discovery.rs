//! The brokers that have announced themselves in ZooKeeper.

use futures_util::stream::BoxStream;
use towline_transport::{BoxError, Target, Uri, UriError};

pub(crate) const SCHEME: &str = "zookeeper";

/// Each item replaces the list. An error tells why there is none yet.
pub(crate) type Lists = BoxStream<'static, Result<Vec<Uri>, BoxError>>;

/// The scheme `discovery:`.
pub(crate) fn target(uri: &mut Uri) -> Result<Target, UriError> {
    match uri.members() {
        Some([registry]) if registry.scheme() == SCHEME => brokers(registry).map(Target::live_list),
        _ => Err(UriError::new("it takes one registry, as in `discovery:(zookeeper://host:2181/path)`")),
    }
}

/// Stands for the scheme `zookeeper://`, to say where it belongs.
pub(crate) fn misplaced(uri: &mut Uri) -> Result<Target, UriError> {
    Err(UriError::new(format!("`{uri}` is a registry; write `discovery:({uri})` or `cluster:({uri})`")))
}

#[cfg(not(feature = "zookeeper"))]
pub(crate) fn brokers(_: &Uri) -> Result<Lists, UriError> {
    Err(UriError::new("`zookeeper://` needs the feature `zookeeper` of towline-client"))
}

#[cfg(feature = "zookeeper")]
pub(crate) use self::zookeeper::brokers;

#[cfg(feature = "zookeeper")]
mod zookeeper {
    use std::collections::{BTreeMap, BTreeSet};
    use std::time::Duration;

    use futures_util::{StreamExt, stream};
    use towline_transport::{BoxError, Uri, UriError};
    use towline_zookeeper::{Url, View, ZooKeeper, broker};

    use super::Lists;

    const MAX_BROKERS: usize = 1024;

    /// The first wait for the list is short, so that even a short deadline's error has the cause. Each next is doubled.
    const FIRST_WAIT: Duration = Duration::from_millis(250);
    const LONGEST_WAIT: Duration = Duration::from_secs(16);

    /// Does nothing until it is polled.
    pub(crate) fn brokers(registry: &Uri) -> Result<Lists, UriError> {
        let misplaced = |error| UriError::new(format!("in `{registry}`: {error}; options follow the parenthesis"));
        registry.clone().options().finish().map_err(misplaced)?;
        let url: Url = registry.to_string().parse().map_err(|error| UriError::new(format!("{error}")))?;
        if url.path() == "/" {
            return Err(UriError::new(format!(
                "`{registry}` needs the path of the brokers' entries, as in `{url}/towline`"
            )));
        }
        let watcher = Watcher { url, zookeeper: None, view: None, wait: FIRST_WAIT, skipped: BTreeSet::new() };
        Ok(stream::unfold(watcher, |mut watcher| async { Some((watcher.next().await?, watcher)) }).fuse().boxed())
    }

    struct Watcher {
        url: Url,
        zookeeper: Option<ZooKeeper>,
        view: Option<View<BTreeMap<String, Vec<u8>>>>,
        wait: Duration,
        /// The entries that have been warned of, with the cause.
        skipped: BTreeSet<(String, String)>,
    }

    impl Watcher {
        async fn next(&mut self) -> Option<Result<Vec<Uri>, BoxError>> {
            if let Some(view) = &mut self.view {
                view.changed().await.ok()?;
            } else if let Err(error) = self.open().await {
                return Some(Err(error.into()));
            }
            let (mut uris, mut skipped) = (Vec::new(), BTreeSet::new());
            for (name, entry) in self.view.as_mut()?.borrow_and_update().iter() {
                match usable(entry) {
                    Ok(uri) if uris.len() < MAX_BROKERS => uris.push(uri),
                    Ok(_) => skipped.extend([(name.clone(), format!("there are more than {MAX_BROKERS} brokers"))]),
                    Err(cause) => skipped.extend([(name.clone(), cause)]),
                }
            }
            for (name, cause) in skipped.difference(&self.skipped) {
                tracing::warn!("skipping the entry {name:?} in {}: {cause}", self.url);
            }
            self.skipped = skipped;
            Some(Ok(uris))
        }

        async fn open(&mut self) -> Result<(), towline_zookeeper::Error> {
            let zookeeper = self.zookeeper.get_or_insert_with(|| ZooKeeper::start(&self.url, self.wait));
            let view = zookeeper.with_timeout(self.wait).watch_entries(self.url.path()).await;
            if matches!(view, Err(towline_zookeeper::Error::Refused { .. })) {
                // A refusal comes at once, and would again.
                tokio::time::sleep(self.wait).await;
            }
            self.wait = (self.wait * 2).min(LONGEST_WAIT);
            self.view = Some(view?);
            Ok(())
        }
    }

    /// Whoever can write to the registry chooses an address, but no options, such as the files for TLS.
    fn usable(entry: &[u8]) -> Result<Uri, String> {
        let text = broker::url_in(entry)?;
        let uri: Uri = text.parse().map_err(|error: UriError| error.to_string())?;
        uri.host_and_port().map_err(|error| error.to_string())?;
        let is_plain = ["tcp", "ssl"].contains(&uri.scheme()) && uri.path().is_empty() && !text.contains('?');
        if is_plain { Ok(uri) } else { Err("its `url` is not just tcp://host:port or ssl://host:port".into()) }
    }
}
