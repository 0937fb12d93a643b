use tokio::time::{Instant, sleep};
use towline_cluster::{Ejection, Settings};

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn a_failing_member_is_probed_ever_less_often_until_it_recovers() {
    let rig = Rig::new(in_order(), &[BUSY, OK]);
    while rig.ejected().is_empty() {
        rig.answer().await;
    }
    assert_eq!(rig.seen()[0], 5);

    let (began, mut probes) = (Instant::now(), Vec::new());
    while probes.len() < 7 {
        sleep(ms(9)).await;
        rig.answer().await;
        if rig.seen()[0] > 5 + probes.len() {
            probes.push(began.elapsed().as_secs());
        }
    }
    assert_eq!(probes, [1, 3, 7, 15, 31, 61, 91]);

    rig.peers[0].does(OK);
    rig.load(10, 31_000).await;
    assert_eq!((rig.ejected(), rig.cluster.counters().ejections), (String::new(), 1));
}

#[tokio::test(start_paused = true)]
async fn only_a_member_that_is_much_slower_than_the_rest_is_ejected() {
    for (latencies, ejected) in [([600, 10, 10], "a"), ([600, 500, 400], ""), ([90, 1, 1], "")] {
        let rig = Rig::new(Settings::new(), &latencies.map(Does::Answer));
        rig.load(100, 5000).await;
        assert_eq!(rig.ejected(), ejected, "{latencies:?}");
        rig.peers[0].does(OK);
        rig.load(20, 10_000).await;
        assert_eq!(rig.ejected(), "");
    }
}

#[tokio::test(start_paused = true)]
async fn ejection_leaves_half_of_the_members_unless_they_are_unreachable() {
    for (does, ejected) in [(BUSY, 2), (Does::Dead, 3)] {
        let rig = Rig::new(Settings::new(), &[does, does, does, OK]);
        rig.load(200, 900).await;
        assert_eq!(rig.ejected().len(), ejected);
    }
}

#[tokio::test(start_paused = true)]
async fn an_ejected_member_still_serves_when_no_other_can() {
    let rig = Rig::new(Settings::new(), &[BUSY, OK]);
    rig.load(100, 500).await;
    assert_eq!(rig.ejected(), "a");
    rig.peers[0].does(OK);
    rig.peers[1].kill();
    assert_eq!((rig.answer().await, rig.ejected()), ("a".into(), String::new()));
}

#[tokio::test(start_paused = true)]
async fn hedging_does_not_hide_a_stalled_member() {
    let rig = Rig::new(Settings::new().idempotent(true).hedge_after(ms(20)), &[Does::Stall, OK]);
    assert_eq!((rig.load(100, 900).await, rig.ejected()), ((0, ms(21)), "a".into()));
}

#[tokio::test(start_paused = true)]
async fn business_errors_eject_nobody_and_ejection_can_be_turned_off() {
    for (does, ejection) in [(THROW, Ejection::new()), (BUSY, Ejection::never())] {
        let rig = Rig::with(&[does, OK], |builder| builder.ejection(ejection));
        rig.load(100, 900).await;
        assert_eq!(rig.ejected(), "");
    }
}
