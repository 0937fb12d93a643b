use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
use towline_dubbo::cluster::{Balancer, Ejection, Source};
use towline_dubbo::{ErrorKind, Outcome, Settings};
use towline_testbed::dubbo::{ORDERS, Provider};

use crate::support::*;

/// Providers whose `place` hangs until this is dropped.
struct Stalled<'a>(&'a [&'a Provider]);

impl<'a> Stalled<'a> {
    fn new(providers: &'a [&'a Provider]) -> Self {
        providers.iter().for_each(|provider| provider.stall());
        Self(providers)
    }
}

impl Drop for Stalled<'_> {
    fn drop(&mut self) {
        self.0.iter().for_each(|provider| provider.resume());
    }
}

#[tokio::test]
async fn stalled_providers_see_few_more_attempts_than_calls() {
    const CALLS: u32 = 800;
    const DEADLINE: Duration = Duration::from_secs(1);
    let fleet = Fleet::alone().await;
    let (client, all) = (connect(&registry()).await, fleet.all());
    for scheme in SCHEMES {
        let orders = open_with(3, in_turn(client.service(ORDERS).protocol(scheme))).await;
        assert_eq!(answering(&orders, "").await, "abc");
        let eager = Settings::new().timeout(DEADLINE).idempotent(true).attempt_timeout(DEADLINE / 4);
        let arrivals = || total(all, Provider::attempts, scheme) + total(all, Provider::attempts, "turned away");
        let (before, stalled) = (arrivals(), Stalled::new(&all));

        // More calls than the providers have threads, so that the later ones are refused, which invites retries.
        let (start, mut calls) = (Instant::now(), JoinSet::new());
        for call in 0..CALLS {
            sleep_until(start + Duration::from_secs(1) * call / 200).await;
            let (orders, eager) = (orders.clone(), eager.clone());
            calls.spawn(async move {
                let began = Instant::now();
                orders.request("place", (format!("{scheme}-{call}"),)).settings(eager).send().await.unwrap_err();
                began.elapsed()
            });
        }
        let longest = calls.join_all().await.into_iter().max().unwrap();
        drop(stalled);
        // Each provider has now read all that was sent to it.
        until(async || answering(&orders, "").await == "abc").await;

        let attempts = arrivals() - before;
        assert!((CALLS / 2..=CALLS * 5 / 4).contains(&(attempts as u32)), "{scheme}: {attempts} attempts");
        assert!(orders.counters().over_budget > 0);
        assert!(longest < 2 * DEADLINE, "{scheme}: a call took {longest:?}");
    }
}

#[tokio::test]
async fn a_timeout_is_retried_on_either_protocol_but_only_if_idempotent() {
    let fleet = Fleet::alone().await;
    let client = connect(&registry()).await;
    let only_a = [&fleet.a];
    let _stalled = Stalled::new(&only_a);
    for scheme in SCHEMES {
        let orders = client.service(ORDERS).protocol(scheme).ejection(Ejection::never());
        let orders = open_with(3, orders.settings(patient().balancer(Balancer::ConsistentHash))).await;
        let mut ids_of_a = Vec::new();
        for id in (0..60).map(|number| format!("timeout-{scheme}-{number}")) {
            if orders.call::<String>("who", (&id,)).await.unwrap() == "a" {
                ids_of_a.push(id);
            }
        }

        let hasty = Settings::new().attempt_timeout(Duration::from_millis(500));
        let reply = orders.request("place", (&ids_of_a[0],)).settings(hasty.clone().idempotent(true)).send().await;
        assert_ne!(reply.unwrap().decode::<&str>().unwrap(), "a");

        let call = orders.request("place", (&ids_of_a[1],)).settings(hasty.timeout(Duration::from_secs(1)));
        let error = call.send().await.unwrap_err();
        assert_eq!(
            (error.kind(), error.outcome(), error.attempts().len()),
            (ErrorKind::TimedOut, Outcome::MaybeRun, 1)
        );
        let text = error.to_string();
        for part in ["towline.Orders.place", &registry(), "1 of 3", &format!(":{} at", fleet.a.address(scheme).port())]
        {
            assert!(text.contains(part), "{part:?} is not in: {text}");
        }
        assert!(![&fleet.b, &fleet.c].iter().any(|other| other.runs().contains_key(&ids_of_a[1])));
    }
}

#[tokio::test]
async fn a_providers_retries_cap_the_callers_and_each_setting_names_its_source() {
    let fleet = Fleet::alone().await;
    let (client, all) = (connect(&registry()).await, fleet.all());
    let eager = patient().retries(5).idempotent(true).attempt_timeout(Duration::from_millis(20));
    let orders = open_with(3, client.service("capped/towline.Orders").settings(eager)).await;
    let call = orders.request("place", ("capped",));

    let settings = call.explain().await.unwrap();
    let setting = |name| settings.iter().find(|setting| setting.name == name).unwrap();
    for (name, value) in [("retries", "0"), ("timeout", "300ms"), ("balancer", "roundrobin")] {
        assert!(
            setting(name).value == value && matches!(setting(name).source, Source::Provider(_)),
            "{}",
            setting(name)
        );
    }
    assert_eq!((&setting("idempotent").source, &setting("sticky").source), (&Source::Caller, &Source::Default));

    let _stalled = Stalled::new(&all);
    let error = call.send().await.unwrap_err();
    assert_eq!((error.kind(), error.attempts().len()), (ErrorKind::TimedOut, 1), "{error}");
}
