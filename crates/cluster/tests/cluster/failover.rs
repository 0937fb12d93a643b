use tokio::time::{Instant, sleep, timeout};
use towline_cluster::{BoxError, ErrorKind, Failure, Outcome, Settings};

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn each_class_of_failure_is_retried_only_where_that_is_safe() {
    let fails = |failure| Does::Fail(1, failure);
    // The attempts of a plain call, of an idempotent one, and under Dubbo's rule.
    for (does, outcome, attempts) in [
        (Does::Dead, Outcome::NotRun, [3, 3, 3]),
        (BUSY, Outcome::NotRun, [3, 3, 3]),
        (LOST, Outcome::MaybeRun, [1, 3, 3]),
        (fails(|| Failure::timed_out("late")), Outcome::MaybeRun, [1, 3, 3]),
        (fails(|| BoxError::from("from a layer").into()), Outcome::MaybeRun, [1, 3, 3]),
        (fails(|| BoxError::from(Failure::not_run("boxed")).into()), Outcome::NotRun, [3, 3, 3]),
        (fails(|| Failure::ran("no response")), Outcome::Ran, [1, 3, 3]),
        (fails(|| Failure::ran("response too large").permanent()), Outcome::Ran, [1, 1, 3]),
        (THROW, Outcome::Ran, [1, 1, 1]),
    ] {
        let rules = [Settings::new(), Settings::new().idempotent(true), Settings::new().retry_like_dubbo(true)];
        for (settings, attempts) in rules.into_iter().zip(attempts) {
            let error = Rig::new(settings, &[does; 4]).call().await.unwrap_err();
            assert_eq!(
                (error.outcome(), error.attempts().len(), error.tried()),
                (outcome, attempts, attempts),
                "{error}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_insert_runs_once_and_gets_the_whole_deadline() {
    let rig = Rig::new(in_order().attempt_timeout(ms(100)).hedge_after(ms(50)), &[Does::Answer(900), Does::Stall]);
    assert_eq!(rig.answer().await, "a");
    let error = rig.call().await.unwrap_err();
    assert_eq!((error.kind(), error.outcome()), (ErrorKind::TimedOut, Outcome::MaybeRun));
    assert_eq!(rig.seen(), [1, 1]);
}

#[tokio::test(start_paused = true)]
async fn spawned_calls_and_calls_through_tower_are_retried_like_any_other() {
    let mut rig = Rig::new(in_order(), &[BUSY, OK]);
    let call = tower::Service::call(&mut rig.cluster, ask("get"));
    assert_eq!(tokio::spawn(call).await.unwrap().unwrap().unwrap(), "b");
    assert_eq!(rig.seen(), [1, 1]);
}

#[tokio::test(start_paused = true)]
async fn encoding_size_and_authorization_errors_fail_at_once_and_blame_nobody() {
    let rig =
        Rig::new(Settings::new().idempotent(true), &[Does::Fail(0, || Failure::not_run("bad token").permanent()); 2]);
    for _ in 0..20 {
        assert_eq!(rig.call().await.unwrap_err().kind(), ErrorKind::Permanent);
    }
    assert_eq!((rig.total_seen(), rig.ejected()), (20, String::new()));
}

#[tokio::test(start_paused = true)]
async fn a_business_error_comes_back_as_itself() {
    let error = Rig::new(Settings::new(), &[THROW; 2]).call().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Business);
    assert_eq!(error.into_cause().unwrap().downcast::<std::io::Error>().unwrap().to_string(), "no such order");
}

#[tokio::test(start_paused = true)]
async fn untried_members_come_first_however_many_there_are() {
    let rig = Rig::new(Settings::new().retries(19), &[BUSY; 20]);
    assert_eq!(rig.call().await.unwrap_err().kind(), ErrorKind::Exhausted);
    assert_eq!(rig.seen(), [1; 20]);
}

#[tokio::test(start_paused = true)]
async fn an_unavailable_member_is_the_last_resort() {
    let rig = Rig::new(in_order(), &[OK, BUSY]);
    rig.set_available(0, false);
    rig.call().await.unwrap_err();
    assert_eq!(rig.seen(), [0, 3]);
    rig.set_available(1, false);
    assert_eq!(rig.answer().await, "a");
}

#[tokio::test(start_paused = true)]
async fn each_attempt_is_told_what_is_left_of_the_one_deadline() {
    let rig = Rig::new(Settings::new().retries(9), &[Does::Fail(400, || Failure::not_run("busy"))]);
    let began = Instant::now();
    assert_eq!(rig.call().await.unwrap_err().kind(), ErrorKind::TimedOut);
    assert_eq!((began.elapsed(), rig.peers[0].time_given()), (ms(1000), vec![ms(1000), ms(600), ms(200)]));
}

#[tokio::test(start_paused = true)]
async fn an_attempt_timeout_gets_past_stalled_members_and_spares_the_last_attempt() {
    let rig =
        Rig::new(in_order().idempotent(true).attempt_timeout(ms(200)), &[Does::Stall, Does::Stall, Does::Answer(500)]);
    assert_eq!(rig.answer().await, "c");
    assert_eq!(rig.peers.iter().flat_map(Peer::time_given).collect::<Vec<_>>(), [ms(200), ms(200), ms(600)]);
}

#[tokio::test(start_paused = true)]
async fn a_member_that_is_never_ready_has_not_run_the_call() {
    assert_eq!(Rig::new(in_order().attempt_timeout(ms(100)), &[Does::NeverReady, OK]).answer().await, "b");
    let rig = Rig::new(in_order(), &[Does::NeverReady, Does::Answer(600)]);
    assert_eq!((rig.answer().await, rig.seen()), ("b".into(), vec![0, 1]));
    let error = Rig::new(Settings::new(), &[Does::NeverReady]).call().await.unwrap_err();
    assert_eq!((error.kind(), error.outcome(), error.attempts().len()), (ErrorKind::TimedOut, Outcome::NotRun, 1));
}

#[tokio::test(start_paused = true)]
async fn by_default_an_idempotent_call_gets_past_stalled_members_and_waits_for_slow_ones() {
    let (slow, idempotent) = (Does::Answer(950), || in_order().idempotent(true));
    for (scripts, name) in [
        (&[Does::Stall, Does::Answer(600)][..], "b"),
        (&[Does::NeverReady, OK], "b"),
        (&[Does::Stall, Does::Stall, Does::Answer(400)], "c"),
        (&[Does::Stall, Does::Dead, OK], "c"),
        (&[slow], "a"),
        (&[slow, slow, slow], "a"),
    ] {
        assert_eq!(Rig::new(idempotent(), scripts).answer().await, name);
    }
    for unhedged in [idempotent().retries(0), idempotent().hedge_after(std::time::Duration::MAX)] {
        let rig = Rig::new(unhedged, &[slow, OK]);
        assert_eq!((rig.answer().await, rig.seen()), ("a".into(), vec![1, 0]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_hedge_is_not_retried_where_the_call_is_still_running() {
    for (other, seen) in [(Does::Dead, [1, 0]), (BUSY, [1, 2])] {
        let rig = Rig::new(in_order().idempotent(true), &[Does::Answer(800), other]);
        assert_eq!((rig.answer().await, rig.seen()), ("a".into(), seen.to_vec()));
    }
}

#[tokio::test(start_paused = true)]
async fn extreme_timeouts_mean_what_they_say() {
    let forever = std::time::Duration::MAX;
    let settings = Settings::new().timeout(forever).attempt_timeout(forever).hedge_after(forever).idempotent(true);
    assert_eq!(Rig::new(settings, &[Does::Answer(86_400_000)]).answer().await, "a");
    let rig = Rig::new(Settings::new().timeout(ms(0)), &[OK]);
    assert_eq!((rig.call().await.unwrap_err().kind(), rig.total_seen()), (ErrorKind::TimedOut, 0));
}

#[tokio::test(start_paused = true)]
async fn closing_lets_the_attempt_end_and_begins_no_other() {
    let rig = Rig::new(Settings::new(), &[Does::Fail(100, || Failure::not_run("busy")); 2]);
    let close = async {
        sleep(ms(50)).await;
        rig.cluster.close();
    };
    let error = tokio::join!(rig.call(), close).0.unwrap_err();
    assert_eq!((error.kind(), error.attempts()[0].took), (ErrorKind::Closed, ms(100)));
    assert_eq!((rig.call().await.unwrap_err().kind(), rig.total_seen()), (ErrorKind::Closed, 1));
}

#[tokio::test(start_paused = true)]
async fn the_error_the_counters_and_the_spans_tell_one_story() {
    let (log, _guard) = Log::capture();
    let rig = Rig::new(in_order().idempotent(true), &[BUSY, LOST, Does::Stall, OK]);
    assert_eq!(
        rig.call().await.unwrap_err().to_string(),
        "Orders.get failed after 1000ms (maybe run): its deadline passed; \
         tried 3 of 4 members from zookeeper://registry:2181\n  \
         1. a at 0ms, for 1ms: thread pool full (not run)\n  \
         2. b at 1ms, for 1ms: connection reset (maybe run)\n  \
         3. c at 2ms, for 998ms: no answer in time (maybe run)"
    );
    let it = rig.cluster.counters();
    assert_eq!((it.calls, it.failed, it.attempts, it.retries, it.not_run, it.maybe_run), (1, 1, 3, 2, 1, 2));
    assert_eq!(rig.cluster.member_counters().iter().map(|it| it.failures).collect::<Vec<_>>(), [1, 1, 1, 0]);
    assert_eq!(log.count(r#"call{service="Orders" method="get" registry="zookeeper://registry:2181"}"#), 4);
    assert_eq!(log.count(r#"address="b" took=1ms failure="connection reset (maybe run)""#), 1);
    assert_eq!(log.count("tried 3 of 4 members"), 1);
}

#[tokio::test(start_paused = true)]
async fn a_hedge_overtakes_a_slow_attempt_and_cancels_it() {
    let rig = Rig::new(in_order().idempotent(true).hedge_after(ms(50)), &[Does::Stall, Does::Stall, OK, OK]);
    let began = Instant::now();
    assert_eq!(rig.answer().await, "c");
    assert_eq!((began.elapsed(), rig.in_flight(), rig.cluster.counters().hedges), (ms(101), 0, 2));
}

#[tokio::test(start_paused = true)]
async fn hedged_calls_still_retry_and_outlive_a_failed_hedge() {
    let hedged = || in_order().idempotent(true).hedge_after(ms(50));
    assert_eq!(Rig::new(hedged(), &[LOST, OK]).answer().await, "b");
    assert_eq!(Rig::new(hedged(), &[Does::Answer(300), BUSY, BUSY]).answer().await, "a");
    let alone = Rig::new(hedged(), &[Does::Answer(300)]);
    assert_eq!((alone.answer().await, alone.total_seen()), ("a".into(), 1));
}

#[tokio::test(start_paused = true)]
async fn a_hedge_that_found_no_member_is_made_once_there_is_one() {
    for delay in [0, 50] {
        let rig = Rig::new(in_order().idempotent(true).hedge_after(ms(delay)), &[Does::Stall, OK]);
        rig.set_available(1, false);
        let recover = async {
            sleep(ms(120)).await;
            rig.set_available(1, true);
        };
        assert_eq!(tokio::join!(rig.answer(), recover).0, "b");
    }
}

#[tokio::test(start_paused = true)]
async fn calls_in_flight_are_always_counted_and_released_on_cancellation() {
    let rig = Rig::new(Settings::new(), &[Does::Stall]);
    let mut call = Box::pin(rig.call());
    timeout(ms(10), &mut call).await.unwrap_err();
    assert_eq!(rig.in_flight(), 1);
    drop(call);
    assert_eq!((rig.in_flight(), rig.cluster.member_counters()[0].failures), (0, 0));
}
