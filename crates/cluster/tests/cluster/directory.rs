use std::sync::Arc;
use std::time::SystemTime;

use tokio::time::{Instant, advance, sleep};
use towline_cluster::{Cluster, Directory, ErrorKind, Failure, Routes, Settings};

use crate::rig::*;

const SLOW_REFUSAL: Does = Does::Fail(100, || Failure::not_run("shutting down"));

async fn call_while(rig: &Rig, change: impl FnOnce()) -> Result<Option<String>, towline_cluster::Error> {
    let meanwhile = async {
        sleep(ms(50)).await;
        change();
    };
    tokio::join!(rig.call(), meanwhile).0
}

#[tokio::test(start_paused = true)]
async fn a_retry_sees_the_new_list_and_the_new_rules() {
    let rig = Rig::new(in_order(), &[SLOW_REFUSAL]);
    let change = || {
        rig.cluster.directory().set(["x", "y"].map(|name| Peer::new(name, OK).member().build()));
        rig.cluster.set_routes(Routes::new().conditions(["=> host = y".parse().unwrap()]));
    };
    assert_eq!(call_while(&rig, change).await.unwrap().unwrap(), "y");
}

#[tokio::test(start_paused = true)]
async fn a_list_that_empties_does_not_lose_the_earlier_failure() {
    let rig = Rig::new(Settings::new(), &[SLOW_REFUSAL]);
    let error = call_while(&rig, || rig.cluster.directory().set([])).await.unwrap_err();
    assert_eq!((error.kind(), error.cause().unwrap().to_string()), (ErrorKind::NoMembers, "shutting down".into()));
}

#[tokio::test(start_paused = true)]
async fn calls_wait_for_the_first_list_until_their_deadline_or_the_close() {
    let unlisted =
        || Rig { cluster: Cluster::builder("Orders", Directory::live("the registry")).build(), peers: vec![] };
    let (rig, began) = (unlisted(), Instant::now());
    let error = call_while(&rig, || rig.cluster.directory().set_unreachable("refused")).await.unwrap_err();
    assert_eq!((error.kind(), began.elapsed()), (ErrorKind::NotListed, ms(1000)));
    assert!(error.to_string().ends_with("from the registry, which is unreachable: refused"), "{error}");

    let peer = Peer::new("a", OK);
    call_while(&rig, || rig.cluster.directory().set([peer.member().build()])).await.unwrap();
    assert_eq!(peer.time_given(), [ms(950)]);

    let (rig, began) = (unlisted(), Instant::now());
    let error = call_while(&rig, || rig.cluster.close()).await.unwrap_err();
    assert_eq!((error.kind(), began.elapsed()), (ErrorKind::Closed, ms(50)));
}

#[tokio::test(start_paused = true)]
async fn a_removed_member_is_dropped_even_by_an_idle_cluster() {
    let rig = Rig::new(Settings::new().sticky(true), &[OK]);
    rig.answer().await;
    rig.cluster.directory().set([]);
    assert_eq!(Arc::strong_count(&rig.peers[0].0), 1);
}

#[tokio::test(start_paused = true)]
async fn a_stale_list_loses_its_dead_members_after_the_limit() {
    let rig = Rig::new(Settings::new(), &[OK, OK, Does::Dead]);
    let listed = || rig.cluster.directory().members().unwrap().len();
    rig.set_available(1, false);
    rig.cluster.directory().set_unreachable("refused");
    advance(ms(590_000)).await;
    rig.cluster.directory().set_unreachable("still refused");
    assert_eq!((rig.load(10, 5000).await.0, listed()), (0, 3));
    advance(ms(10_000)).await;
    assert_eq!((rig.answer().await, listed()), ("a".into(), 1));
    assert_eq!(Arc::strong_count(&rig.peers[2].0), 1);

    rig.cluster.directory().set(rig.peers.iter().map(|peer| peer.member().build()));
    rig.set_available(1, false);
    assert_eq!((rig.load(10, 5000).await.0, listed()), (0, 3));
}

#[tokio::test(start_paused = true)]
async fn a_stale_list_keeps_members_that_are_only_overloaded() {
    for does in [BUSY, Does::Stall] {
        let rig = Rig::with(&[does; 2], |builder| builder.stale_limit(ms(0)));
        rig.cluster.directory().set_unreachable("refused");
        rig.load(20, 3000).await;
        rig.peers.iter().for_each(|peer| peer.does(OK));
        assert_eq!(rig.load(20, 3000).await.0, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn an_ejection_outlives_a_new_list_but_not_a_restart() {
    let rig = Rig::new(Settings::new(), &[BUSY, OK]);
    rig.load(100, 500).await;
    rig.cluster.directory().set(rig.peers.iter().map(|peer| peer.member().weight(7).build()));
    assert_eq!(rig.ejected(), "a");
    rig.cluster.directory().set(rig.peers.iter().map(|peer| peer.member().started(SystemTime::now()).build()));
    assert_eq!(rig.ejected(), "");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn calls_on_many_threads_ride_out_constant_change() {
    let rig = Arc::new(Rig::new(Settings::new().timeout(ms(60_000)), &[Does::Answer(0); 3]));
    let workers = (0..8).map(|worker| {
        let rig = Arc::clone(&rig);
        tokio::spawn(async move {
            for round in 0..100 {
                rig.cluster.directory().set(rig.peers[(worker + round) % 3..].iter().map(|peer| peer.member().build()));
                rig.cluster.set_routes(Routes::new());
                rig.answer().await;
            }
        })
    });
    futures_util::future::try_join_all(workers).await.unwrap();
    assert_eq!((rig.total_seen(), rig.in_flight()), (800, 0));
}
