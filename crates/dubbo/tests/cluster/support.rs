use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::LazyLock;
use std::thread;
use std::time::Duration;

use tokio::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use tokio::time::{Instant, sleep};
use towline_dubbo::cluster::{Balancer, Ejection};
use towline_dubbo::{Client, Service, ServiceBuilder, Settings};
use towline_testbed::dubbo::{ORDERS, Provider, Release};
use towline_testbed::{PATIENCE, ZooKeeper};

pub(crate) const SCHEMES: [&str; 2] = ["dubbo", "tri"];

pub(crate) const WARMUP_MILLIS: u64 = 600_000;

/// Three providers of one application, in the shared ZooKeeper.
pub(crate) struct Fleet {
    /// Dubbo 3.3, in both layouts.
    pub(crate) a: Provider,
    /// Dubbo 3.2, at application level.
    pub(crate) b: Provider,
    /// Dubbo 3.3, at application level with remote metadata.
    pub(crate) c: Provider,
}

static FLEET: LazyLock<RwLock<Fleet>> = LazyLock::new(|| {
    let provider = |release, name| {
        let plain = Provider::builder(release, name).registry(&registry()).export("");
        plain.export("group=capped&retries=0&place.timeout=300&loadbalance=roundrobin")
    };
    let a =
        provider(Release::V3_3, "a").export("group=eu&version=2.0&token=secret").export("group=tagged&dubbo.tag=blue");
    let a = a.export(&format!("group=warming&warmup={WARMUP_MILLIS}"));
    let b = provider(Release::V3_2, "b").layout("instance").export("group=tagged").export("group=warming&weight=50");
    let c = provider(Release::V3_3, "c").layout("instance").remote_metadata();
    let [a, b, c] = [a, b, c].map(|provider| provider.stopped());
    start_all([&a, &b, &c]);
    RwLock::new(Fleet { a, b, c })
});

impl Fleet {
    pub(crate) async fn shared() -> RwLockReadGuard<'static, Self> {
        FLEET.read().await
    }

    /// For a test that stalls it.
    pub(crate) async fn alone() -> RwLockWriteGuard<'static, Self> {
        FLEET.write().await
    }

    pub(crate) fn all(&self) -> [&Provider; 3] {
        [&self.a, &self.b, &self.c]
    }
}

pub(crate) fn start_all<'a>(providers: impl IntoIterator<Item = &'a Provider>) {
    thread::scope(|scope| providers.into_iter().for_each(|provider| drop(scope.spawn(|| provider.restart()))));
}

pub(crate) fn registry() -> String {
    ZooKeeper::shared().url("")
}

pub(crate) async fn connect(url: &str) -> Client {
    Client::builder().registry_timeout(PATIENCE).connect(url).await.unwrap()
}

/// No call fails for the load on the machine.
pub(crate) fn patient() -> Settings {
    Settings::new().timeout(PATIENCE)
}

/// Takes the providers in turn, however slow some are.
pub(crate) fn in_turn(service: ServiceBuilder) -> ServiceBuilder {
    service.settings(patient().balancer(Balancer::RoundRobin)).ejection(Ejection::never())
}

/// Opens a service of the fleet once it has this many providers. A cold JVM may be too slow for the first list.
pub(crate) async fn open_with(providers: usize, service: ServiceBuilder) -> Service {
    let service = service.allow_empty().open().await.unwrap();
    until(async || service.exports().len() == providers).await;
    service
}

/// The names of the providers that answer a few calls with this tag, joined. A call that fails gives `-`.
pub(crate) async fn answering(service: &Service, tag: &str) -> String {
    let mut names = BTreeSet::new();
    for _ in 0..6 {
        let reply = service.request("who", ("key",)).tag(tag).send().await;
        names.insert(reply.map_or("-".to_owned(), |reply| reply.decode().unwrap()));
    }
    names.into_iter().collect()
}

/// Waits for a change that nothing announces.
pub(crate) async fn until(mut happened: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !happened().await {
        assert!(Instant::now() < deadline, "waited in vain");
        sleep(Duration::from_millis(20)).await;
    }
}

/// Lists a provider at interface level below `root`, as it would itself, and returns the node's path.
pub(crate) fn enlist(zookeeper: &ZooKeeper, root: &str, address: SocketAddr, parameters: &str) -> String {
    let url = format!("dubbo://{address}/{ORDERS}?{parameters}");
    let path =
        format!("{root}/{ORDERS}/providers/{}", String::from_iter(form_urlencoded::byte_serialize(url.as_bytes())));
    zookeeper.put(&path, "");
    path
}

/// The sum, over the providers, of a tally's counts for the ids that start with `prefix`.
pub(crate) fn total<'a>(
    providers: impl IntoIterator<Item = &'a Provider>,
    tally: fn(&Provider) -> std::collections::HashMap<String, usize>,
    prefix: &str,
) -> usize {
    providers.into_iter().flat_map(tally).filter(|(id, _)| id.starts_with(prefix)).map(|(_, count)| count).sum()
}
