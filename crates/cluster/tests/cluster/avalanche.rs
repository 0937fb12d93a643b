use tokio::time::sleep;
use towline_cluster::{Balancer, Budget, ErrorKind, Failure, Settings};

use crate::rig::*;

fn idempotent() -> Settings {
    Settings::new().idempotent(true)
}

#[tokio::test(start_paused = true)]
async fn a_cluster_in_trouble_sees_at_most_a_quarter_more_attempts_than_calls() {
    let hurried = || idempotent().attempt_timeout(ms(100));
    for does in [Does::Stall, Does::Answer(400), BUSY, LOST] {
        for settings in [idempotent(), hurried(), hurried().hedge_after(ms(20)), hurried().retry_like_dubbo(true)] {
            for (members, per_second, millis) in [(1, 200, 1000), (2, 200, 2000), (3, 200, 8000), (8, 1000, 1000)] {
                let rig = Rig::new(settings.clone(), &vec![OK; members]);
                // A healthy past must not pay for a storm.
                rig.load(20, 15_000).await;
                let before = rig.total_seen();
                rig.peers.iter().for_each(|peer| peer.does(does));
                let (_, longest) = rig.load(per_second, millis).await;
                let ratio = (rig.total_seen() - before) as f64 / (per_second * millis / 1000) as f64;
                assert!(ratio <= 1.25 && longest <= ms(1000), "{ratio}, {longest:?}: {members} members, {settings:?}");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn no_idempotent_call_fails_when_a_busy_member_is_killed() {
    for balancer in [Balancer::Random, Balancer::LeastActive, Balancer::ShortestResponse, Balancer::Adaptive] {
        for members in [2, 3] {
            let rig = Rig::new(idempotent().balancer(balancer), &vec![Does::Answer(200); members]);
            let kill = async {
                sleep(ms(150)).await;
                rig.peers[0].kill();
            };
            let ((failed, _), ()) = tokio::join!(rig.load(5000, 500), kill);
            assert_eq!(failed, 0, "{balancer}");
            assert!(rig.cluster.counters().maybe_run > 100, "{balancer}: far more than the budget holds were lost");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn no_idempotent_call_fails_when_one_member_freezes_or_refuses_everything() {
    for does in [Does::Stall, Does::Fail(100, || Failure::not_run("thread pool full"))] {
        let rig = Rig::new(idempotent().attempt_timeout(ms(300)), &[does, Does::Answer(5)]);
        assert_eq!(rig.load(2000, 2000).await.0, 0);
        assert!(rig.cluster.counters().retries > 100);
    }
}

#[tokio::test(start_paused = true)]
async fn no_idempotent_call_fails_when_a_member_freezes_with_many_calls_in_flight() {
    for settings in [idempotent(), idempotent().attempt_timeout(ms(300)), idempotent().hedge_after(ms(150))] {
        let rig = Rig::new(settings.clone(), &[Does::Answer(100); 2]);
        let freeze = async {
            sleep(ms(500)).await;
            rig.peers[0].freeze();
        };
        let ((failed, _), ()) = tokio::join!(rig.load(4000, 1000), freeze);
        assert_eq!(failed, 0, "{settings:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn members_that_all_fail_now_and_then_see_at_most_a_quarter_more_attempts() {
    for percent in [10, 30, 50, 70, 90] {
        for failure in [&LOST, &BUSY] {
            let rig = Rig::new(idempotent(), &[Does::Sometimes(percent, failure); 4]);
            rig.load(1000, 2000).await;
            assert!(rig.total_seen() <= 2500, "{} attempts when {percent}% fail", rig.total_seen());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn hedges_of_slow_calls_leave_a_budget_for_retries() {
    let budget = Budget::new().percent(0).per_second(0);
    let rig = Rig::with(&[Does::Answer(500); 2], |builder| builder.settings(idempotent()).budget(budget));
    assert_eq!((rig.load(200, 1000).await.0, rig.cluster.counters().hedges), (0, 10));
    rig.peers.iter().for_each(|peer| peer.does(BUSY));
    assert_eq!(rig.call().await.unwrap_err().attempts().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn the_budget_is_earned_by_calls_and_by_time() {
    let retries = async |budget, calls, pause| {
        let rig = Rig::with(&[BUSY], |builder| builder.budget(budget));
        for _ in 0..calls {
            sleep(ms(pause)).await;
            rig.call().await.unwrap_err();
        }
        assert_eq!(rig.call().await.unwrap_err().kind(), ErrorKind::OverBudget);
        rig.cluster.counters().retries
    };
    let none = Budget::new().burst(4).percent(0).per_second(0);
    assert_eq!(retries(none, 100, 0).await, 4);
    assert_eq!(retries(none.percent(20), 100, 0).await, 4 + 20);
    assert_eq!(retries(none.per_second(1), 10, 1000).await, 4 + 9);
}
