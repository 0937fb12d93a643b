//! In a program of its own, because it counts with the global allocator and needs tracing to be off.

use std::borrow::Cow;
use std::convert::Infallible;
use std::future::{Ready, ready};
use std::task::{Context, Poll};

use futures_util::FutureExt;
use towline_cluster::{Attempt, Cluster, Directory, Member, Request, Routes, Settings};

#[derive(Clone)]
struct Ping;

impl Request for Ping {
    fn method(&self) -> &str {
        "ping"
    }

    fn argument(&self, _: usize) -> Option<Cow<'_, str>> {
        Some("7".into())
    }
}

impl tower::Service<Attempt<Ping>> for Ping {
    type Response = ();
    type Error = Infallible;
    type Future = Ready<Result<(), Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Attempt<Ping>) -> Self::Future {
        ready(Ok(()))
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_succeeds_allocates_nothing() {
    for balancer in ["random", "roundrobin", "leastactive", "shortestresponse", "adaptive", "consistenthash"] {
        let directory = Directory::fixed((0..100).map(|port| Member::builder(format!("a:{port}"), Ping).build()));
        let settings = Settings::new().balancer(balancer.parse().unwrap());
        let cluster = Cluster::builder("Ping", directory).settings(settings).build();
        cluster.set_routes(Routes::new().conditions(["arguments[0] = 1~9 => port != 5".parse().unwrap()]));
        let call = || assert!(matches!(cluster.call(Ping).now_or_never(), Some(Ok(Some(())))));
        call();
        assert_eq!(allocation_counter::measure(|| (0..100).for_each(|_| call())).count_total, 0, "{balancer}");
    }
}
