//! `towline call`, through the real binary and against real providers.

mod bad_input;
mod calls;
mod listing;
#[expect(dead_code, reason = "only the other commands read their input or run for long")]
#[path = "../commands/run.rs"]
mod run;

use std::sync::LazyLock;
use std::thread;

use towline_testbed::ZooKeeper;
use towline_testbed::dubbo::{Provider, Release};

use self::run::{Ended, towline};

/// A provider that is alone below its root in the shared ZooKeeper.
struct Setup {
    registry: String,
    provider: Provider,
}

/// Dubbo 3.3 in the application-level layout, and 3.2 in the interface-level one.
static SETUPS: LazyLock<[Setup; 2]> = LazyLock::new(|| {
    let zookeeper = ZooKeeper::shared();
    let new = Provider::builder(Release::V3_3, "new").registry(&zookeeper.url("?group=new")).layout("instance");
    let old = Provider::builder(Release::V3_2, "old").registry(&zookeeper.url("")).layout("interface");
    thread::scope(|scope| {
        let start = |(provider, root): (towline_testbed::dubbo::Builder, &'static str)| {
            let provider = provider.export("").export("group=eu&version=2.0&token=secret&retries=1");
            scope.spawn(move || Setup { registry: zookeeper.url(root), provider: provider.start() })
        };
        [(new, "/new"), (old, "")].map(start).map(|started| started.join().unwrap())
    })
});

/// Runs `towline call`, with time enough for a loaded machine.
fn call(url: &str, arguments: &[&str]) -> Ended {
    towline(&[&["call", url, "--timeout", "60s"], arguments].concat())
}

/// Each way to reach each provider: a URL, and the protocol to use.
fn ways() -> impl Iterator<Item = (&'static Setup, String, &'static str)> {
    let of_one = |setup: &'static Setup| {
        ["dubbo", "tri"]
            .map(|scheme| [setup.registry.clone(), setup.provider.url(scheme)].map(|url| (setup, url, scheme)))
    };
    SETUPS.iter().flat_map(of_one).flatten()
}
