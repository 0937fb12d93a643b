use towline_cluster::{Balancer, Cluster, Settings, Strategy};

use crate::rig::*;

fn explain<S>(cluster: &Cluster<S>, request: &Ask, name: &str) -> String {
    cluster.explain(request).iter().find(|setting| setting.name == name).unwrap().to_string()
}

#[test]
fn each_layer_beats_the_one_before_and_says_so() {
    let timeout = |millis| Settings::new().timeout(ms(millis));
    let provider = member("a:1").settings(timeout(2).method("m", timeout(5)).balancer(Balancer::LeastActive)).build();
    let bare = cluster_of(Settings::new(), [provider.clone()]);
    assert_eq!(explain(&bare, &ask("get"), "attempt_timeout"), "attempt_timeout = none (the default)");
    assert_eq!(explain(&bare, &ask("get"), "balancer"), "balancer = leastactive (from provider a:1)");

    let cluster = cluster_of(timeout(3).method("n", timeout(6)), [provider]);
    let check = |request, expected| assert_eq!(explain(&cluster, &request, "timeout"), format!("timeout = {expected}"));
    check(ask("get"), "3ms (from the caller)");
    cluster.set_overrides(timeout(4));
    check(ask("get"), "4ms (from an override)");
    check(ask("m"), "5ms (from provider a:1, for this method)");
    check(ask("n"), "6ms (from the caller, for this method)");
    cluster.set_overrides(Settings::new().method("n", timeout(7)));
    check(ask("n"), "7ms (from an override, for this method)");
    check(Ask { settings: Some(timeout(8)), ..ask("n") }, "8ms (from this call)");
}

#[tokio::test(start_paused = true)]
async fn a_providers_limit_is_a_cap_and_its_source_is_shown() {
    let retries = |count| Settings::new().retries(count);
    for (provider, own, attempts, explained) in [
        (retries(0), None, 1, "retries = 0 (from provider b)"),
        (Settings::new().strategy(Strategy::Failfast), None, 1, "retries = 0 (from provider b)"),
        (retries(0).method("get", retries(1)), Some(retries(5)), 2, "retries = 1 (from provider b, for this method)"),
        (retries(9).strategy(Strategy::Broadcast), None, 3, "retries = 2 (the default)"),
        (retries(9), Some(retries(4)), 5, "retries = 4 (from this call)"),
    ] {
        let rig = Rig::new(Settings::new(), &[BUSY; 2]);
        rig.cluster.directory().set([rig.peers[0].member().build(), rig.peers[1].member().settings(provider).build()]);
        let request = Ask { settings: own, ..ask("get") };
        assert_eq!(explain(&rig.cluster, &request, "retries"), explained);
        assert_eq!(rig.cluster.call(request).await.unwrap_err().attempts().len(), attempts);
    }
}

#[tokio::test(start_paused = true)]
async fn methods_have_their_own_retries_and_idempotence() {
    let rig = Rig::new(Settings::new().method("get", Settings::new().idempotent(true).retries(4)), &[LOST; 2]);
    for (method, attempts) in [("get", 5), ("put", 1)] {
        assert_eq!(rig.cluster.call(ask(method)).await.unwrap_err().attempts().len(), attempts);
    }
}
