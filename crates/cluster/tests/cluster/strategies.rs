use tokio::time::{Instant, sleep};
use towline_cluster::{ErrorKind, Outcome, Settings, Strategy};

use crate::rig::*;

fn using(strategy: Strategy) -> Settings {
    in_order().strategy(strategy)
}

#[tokio::test(start_paused = true)]
async fn every_strategy_fails_at_once_with_no_member_and_passes_on_a_business_error() {
    for name in ["failover", "failfast", "failsafe", "failback", "forking", "broadcast", "available"] {
        let (settings, began) = (using(name.parse().unwrap()), Instant::now());
        assert_eq!(Rig::new(settings.clone(), &[]).call().await.unwrap_err().kind(), ErrorKind::NoMembers);
        assert_eq!(began.elapsed(), ms(0));
        assert_eq!(Rig::new(settings, &[THROW; 2]).call().await.unwrap_err().kind(), ErrorKind::Business);
    }
    let error = "failovr".parse::<Strategy>().unwrap_err().to_string();
    assert!(error.starts_with(r#"unknown strategy "failovr"; expected one of failover, failfast"#), "{error}");
}

#[tokio::test(start_paused = true)]
async fn failfast_makes_one_attempt() {
    let rig = Rig::new(using(Strategy::Failfast), &[BUSY, OK]);
    assert_eq!((rig.call().await.unwrap_err().kind(), rig.seen()), (ErrorKind::Exhausted, vec![1, 0]));
}

#[tokio::test(start_paused = true)]
async fn failsafe_logs_a_failure_and_returns_nothing() {
    let (log, _guard) = Log::capture();
    let rig = Rig::new(using(Strategy::Failsafe), &[BUSY, OK]);
    assert_eq!((rig.call().await.unwrap(), rig.answer().await), (None, "b".into()));
    assert_eq!((log.count("ignored a failed call"), rig.cluster.counters().swallowed), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn available_takes_the_first_that_is_and_does_not_retry() {
    let rig = Rig::new(using(Strategy::Available), &[OK, BUSY, OK]);
    assert_eq!(rig.answer().await + &rig.answer().await, "aa");
    rig.set_available(0, false);
    rig.call().await.unwrap_err();
    assert_eq!(rig.seen(), [2, 1, 0]);
}

#[tokio::test(start_paused = true)]
async fn failback_retries_later_on_the_list_as_it_is_then() {
    let rig = Rig::new(using(Strategy::Failback), &[BUSY]);
    assert_eq!(rig.call().await.unwrap(), None);
    let newcomer = Peer::new("z", OK);
    rig.cluster.directory().set([&rig.peers[0], &newcomer].map(|peer| peer.member().build()));
    sleep(ms(4990)).await;
    assert!(newcomer.time_given().is_empty());
    sleep(ms(60_000)).await;
    assert_eq!((rig.seen(), newcomer.time_given(), rig.cluster.counters().dropped), (vec![1], vec![ms(1000)], 0));
}

#[tokio::test(start_paused = true)]
async fn failback_is_bounded_reports_every_dropped_call_and_lets_0_mean_0() {
    let failback = || using(Strategy::Failback);
    for (settings, does, attempts, reason) in [
        (failback(), BUSY, 5 + 2 * 3, ("too many are waiting", 3)),
        (failback().retries(0), BUSY, 5, ("no attempts are left", 5)),
        (failback(), LOST, 5, ("it may have taken effect", 5)),
        (failback().idempotent(true).retries(1), LOST, 5 + 2, ("no attempts are left", 2)),
    ] {
        let (log, _guard) = Log::capture();
        let rig = Rig::with(&[does], |builder| builder.settings(settings).failback_limit(2));
        rig.load(5, 1000).await;
        sleep(ms(60_000)).await;
        assert_eq!((rig.total_seen(), rig.cluster.counters().dropped), (attempts, 5));
        assert_eq!((log.count("failback dropped"), log.count(&format!("reason=\"{}", reason.0))), (5, reason.1));
    }
}

#[tokio::test(start_paused = true)]
async fn closing_drops_what_failback_holds() {
    let rig = Rig::new(using(Strategy::Failback), &[BUSY]);
    rig.call().await.unwrap();
    rig.cluster.close();
    sleep(ms(1)).await;
    assert_eq!((rig.total_seen(), rig.cluster.counters().dropped), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn forking_takes_the_first_answer_and_cancels_the_losers() {
    for (forks, seen) in [(3, [1, 1, 1, 0]), (0, [1; 4]), (9, [1; 4])] {
        let rig = Rig::new(using(Strategy::Forking).forks(forks), &[BUSY, Does::Stall, Does::Answer(5), Does::Stall]);
        assert_eq!((rig.answer().await, rig.seen(), rig.in_flight()), ("c".into(), seen.to_vec(), 0));
    }
}

#[tokio::test(start_paused = true)]
async fn each_fork_has_its_own_number() {
    let rig = Rig::new(using(Strategy::Forking).forks(0), &[OK; 3]);
    rig.answer().await;
    assert_eq!(rig.peers.iter().flat_map(Peer::numbers_given).collect::<Vec<_>>(), [1, 2, 3]);
}

#[tokio::test(start_paused = true)]
async fn forking_that_times_out_everywhere_lists_each_attempt() {
    let error = Rig::new(using(Strategy::Forking), &[Does::Stall; 3]).call().await.unwrap_err();
    assert_eq!((error.kind(), error.tried(), error.candidates()), (ErrorKind::TimedOut, 2, 3));
    assert!(error.attempts().iter().all(|attempt| attempt.took == ms(1000)));
}

#[tokio::test(start_paused = true)]
async fn broadcast_calls_all_until_too_many_have_failed() {
    assert_eq!(Rig::new(using(Strategy::Broadcast), &[OK; 3]).answer().await, "c");
    for (percent, tried) in [(100, 4), (50, 3), (25, 2), (10, 4)] {
        let rig = Rig::new(using(Strategy::Broadcast).broadcast_fail_percent(percent), &[OK, THROW, BUSY, OK]);
        let error = rig.call().await.unwrap_err();
        assert_eq!((rig.total_seen(), error.tried(), error.outcome()), (tried, tried, Outcome::Ran));
    }
}

#[tokio::test(start_paused = true)]
async fn broadcast_keeps_to_the_deadline() {
    let error = Rig::new(using(Strategy::Broadcast), &[Does::Answer(400); 5]).call().await.unwrap_err();
    assert_eq!((error.kind(), error.tried(), error.candidates()), (ErrorKind::TimedOut, 3, 5));
}

#[tokio::test(start_paused = true)]
async fn a_loop_of_calls_that_fail_at_once_lets_other_tasks_run() {
    let (rig, other) = (Rig::new(Settings::new(), &[]), tokio::spawn(async {}));
    for _ in 0..1000 {
        rig.call().await.unwrap_err();
    }
    assert!(other.is_finished());
}
