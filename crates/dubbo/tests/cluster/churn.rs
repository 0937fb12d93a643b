use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use tokio::task::JoinSet;
use towline_dubbo::{Error, Outcome, Service};
use towline_testbed::ZooKeeper;
use towline_testbed::dubbo::{ORDERS, Provider, Release};

use crate::support::*;

#[derive(Default)]
struct Load {
    calls: AtomicUsize,
    is_over: AtomicBool,
}

impl Load {
    /// Each call lasts a while, so that there are always some in flight to be hit.
    async fn make_calls(self: Arc<Self>, orders: Service, kind: String) -> Vec<(String, Result<String, Error>)> {
        let mut results = Vec::new();
        while !self.is_over.load(Relaxed) {
            let id = format!("{kind}-{}", self.calls.fetch_add(1, Relaxed));
            let result = orders.call("sleep", (&id, 60)).await;
            results.push((id, result));
        }
        results
    }

    async fn go_on(&self) {
        let goal = self.calls.load(Relaxed) + 200;
        until(async || self.calls.load(Relaxed) >= goal).await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn no_idempotent_call_fails_and_no_other_runs_twice() {
    let zookeeper = ZooKeeper::start();
    let provider = |release, name| Provider::builder(release, name).registry(&zookeeper.url(""));
    let killed = provider(Release::V3_3, "killed").stopped();
    let stopped = provider(Release::V3_3, "stopped").layout("instance").stopped();
    let stopped_too = provider(Release::V3_2, "stopped too").layout("interface").stopped();
    let added = provider(Release::V3_2, "added").layout("instance").stopped();
    let providers = [&killed, &stopped, &stopped_too, &added];
    start_all([&killed, &stopped, &stopped_too]);

    let (client, load) = (connect(&zookeeper.url("")).await, Arc::new(Load::default()));
    let (mut callers, mut services) = (JoinSet::new(), Vec::new());
    for scheme in SCHEMES {
        for (kind, idempotent) in [("idempotent", true), ("other", false)] {
            let settings = patient().idempotent(idempotent);
            let orders = open_with(3, client.service(ORDERS).protocol(scheme).settings(settings)).await;
            for _ in 0..6 {
                callers.spawn(load.clone().make_calls(orders.clone(), format!("{kind}-{scheme}")));
            }
            services.push(orders);
        }
    }
    let await_listed =
        async |count| until(async || services.iter().all(|orders| orders.exports().len() == count)).await;

    load.go_on().await;
    killed.kill();
    load.go_on().await;
    stopped_too.stop();
    await_listed(2).await;
    zookeeper.kill();
    load.go_on().await;
    zookeeper.restart();
    load.go_on().await;
    zookeeper.expire_sessions();
    load.go_on().await;
    added.restart();
    let is_added = |orders: &Service| {
        let ports = SCHEMES.map(|scheme| format!(":{}", added.address(scheme).port()));
        orders.exports().iter().any(|export| ports.iter().any(|port| export.address().ends_with(port)))
    };
    until(async || services.iter().all(is_added)).await;
    stopped.stop();
    await_listed(1).await;
    load.go_on().await;
    load.is_over.store(true, Relaxed);

    let results: Vec<_> = callers.join_all().await.into_iter().flatten().collect();
    let mut runs = HashMap::<_, usize>::new();
    for provider in providers {
        assert!(!provider.runs().is_empty(), "{} was never called", provider.name());
        provider.runs().into_iter().for_each(|(id, count)| *runs.entry(id).or_default() += count);
    }
    for (id, result) in &results {
        let runs = runs.get(id).copied().unwrap_or_default();
        match result {
            Ok(_) if id.starts_with("idempotent") => assert!(runs >= 1, "{id} never ran"),
            Ok(_) => assert_eq!(runs, 1, "{id}"),
            Err(error) => {
                assert!(id.starts_with("other") && error.outcome() == Outcome::MaybeRun, "{id}: {error}");
                assert!(runs <= 1, "{id} ran {runs} times: {error}");
            }
        }
    }
    assert!(services.iter().any(|orders| orders.counters().maybe_run > 0), "the kill hit no call");
}
