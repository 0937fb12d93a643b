use std::time::SystemTime;

use tokio::time::{advance, sleep};
use towline_cluster::{Balancer, Cluster, Settings};

use crate::rig::*;

fn weighted(balancer: Balancer, weights: [u32; 3]) -> Cluster<()> {
    let members = ["a", "b", "c"].into_iter().zip(weights).map(|(name, weight)| member(name).weight(weight).build());
    cluster_of(Settings::new().balancer(balancer), members)
}

fn picks(cluster: &Cluster<()>, method: &'static str, count: usize) -> String {
    (0..count).map(|_| pick(cluster, &ask(method))).collect()
}

fn hashed(settings: Settings, ports: &[u16]) -> Cluster<()> {
    let members = ports.iter().map(|port| member(&format!("127.0.0.1:{port}")).build());
    cluster_of(settings.balancer(Balancer::ConsistentHash), members)
}

#[test]
fn random_picks_and_ties_follow_the_weights() {
    for balancer in [Balancer::Random, Balancer::LeastActive, Balancer::ShortestResponse] {
        for (weights, percents) in
            [([6, 3, 1], [60, 30, 10]), ([0; 3], [33; 3]), ([u32::MAX, 0, u32::MAX], [50, 0, 50])]
        {
            let picks = picks(&weighted(balancer, weights), "get", 5000);
            for (name, percent) in ('a'..).zip(percents) {
                let share = picks.matches(name).count();
                assert!(share.abs_diff(percent * 50) <= percent * 5, "{balancer} gave {name} {share} of {weights:?}");
            }
        }
    }
}

#[test]
fn round_robin_is_smooth_for_each_method_and_across_new_lists() {
    let cluster = weighted(Balancer::RoundRobin, [5, 1, 1]);
    assert_eq!((picks(&cluster, "get", 3), picks(&cluster, "put", 7)), ("aab".into(), "aabacaa".into()));
    cluster.directory().set(cluster.directory().members().unwrap().to_vec());
    assert_eq!(picks(&cluster, "get", 4), "acaa");
}

#[test]
fn a_weight_can_be_for_one_method() {
    let cluster = cluster_of(in_order(), [member("a").method_weight("put", 0).build(), member("b").build()]);
    assert_eq!((picks(&cluster, "get", 4), picks(&cluster, "put", 4)), ("abab".into(), "bbbb".into()));
}

#[test]
fn least_active_counts_calls_without_any_other_setting() {
    let cluster = weighted(Balancer::LeastActive, [1000, 1, 1]);
    let mut leases: Vec<_> = (0..9).map(|_| cluster.pick(&ask("get"), &[]).unwrap()).collect();
    assert!(cluster.member_counters().iter().all(|member| member.in_flight == 3));
    leases.retain(|lease| lease.member().address() != "c");
    assert_eq!(picks(&cluster, "get", 5), "ccccc");
}

#[tokio::test(start_paused = true)]
async fn balancers_that_measure_prefer_the_quick_member_and_notice_a_change() {
    for balancer in [Balancer::ShortestResponse, Balancer::Adaptive] {
        let rig = Rig::new(Settings::new().balancer(balancer), &[Does::Answer(80), Does::Answer(5)]);
        rig.load(20, 10_000).await;
        let before = rig.seen();
        assert!(before[0] < 10, "{balancer}: {before:?}");
        rig.peers[0].does(OK);
        sleep(ms(30_000)).await;
        rig.load(20, 10_000).await;
        assert!(rig.seen()[0] > 150, "{balancer}: {:?}", rig.seen());
    }
}

#[tokio::test(start_paused = true)]
async fn a_stalled_newcomer_does_not_draw_every_call() {
    let rig = Rig::new(Settings::new().balancer(Balancer::ShortestResponse), &[Does::Stall, OK]);
    assert_eq!(rig.load(200, 900).await.0, 1);
}

#[tokio::test(start_paused = true)]
async fn adaptive_heeds_load_reports() {
    let rig = Rig::new(Settings::new().balancer(Balancer::Adaptive), &[OK, OK]);
    for (member, load) in rig.cluster.directory().members().unwrap().iter().zip([4.0, 0.0]) {
        member.status().report_load(load);
    }
    rig.load(100, 1000).await;
    assert_eq!(rig.seen(), [1, 99]);
}

#[tokio::test(start_paused = true)]
async fn warm_up_ramps_from_the_members_own_start_time() {
    // The margin covers the real time that passes before the member is built.
    let young = member("a").weight(10).started(SystemTime::now() - ms(61_000)).build();
    let cluster = cluster_of(in_order(), [young, member("b").weight(10).build()]);
    for (wait, weight) in [(0, 1), (240_000, 5), (300_000, 10), (900_000, 10)] {
        advance(ms(wait)).await;
        assert_eq!(picks(&cluster, "get", 10 + weight).matches('a').count(), weight);
    }
    let ahead = member("a").started(SystemTime::now() + ms(3_600_000)).build();
    assert_eq!(picks(&cluster_of(in_order(), [ahead, member("b").build()]), "get", 101).matches('a').count(), 1);
}

#[tokio::test(start_paused = true)]
async fn sticky_calls_move_only_when_they_must() {
    let rig = Rig::new(in_order().sticky(true), &[OK, OK]);
    rig.load(10, 1000).await;
    rig.peers[0].does(BUSY);
    rig.answer().await;
    rig.peers[0].does(OK);
    rig.load(10, 1000).await;
    assert_eq!(rig.seen(), [11, 11]);
    rig.set_available(1, false);
    assert_eq!(rig.answer().await, "a");
}

/// Each line of the file is what `ConsistentHashLoadBalance` of Dubbo 3.3.7 picked for these members and arguments,
/// as positions in the list. The points of ports 2088 and 20881 collide, since `2088` + `10` is `20881` + `0`.
#[test]
fn consistent_hash_picks_as_java_does() {
    let cases: [(_, &[u16]); 3] = [
        (Settings::new(), &[2088, 20881, 20882, 20883]),
        (Settings::new(), &[20881, 2088, 20883]),
        (Settings::new().hash_nodes(10).hash_arguments([1, 0, 7]), &[20880, 20881, 20882]),
    ];
    let picks = cases.map(|(settings, ports)| {
        let cluster = hashed(settings, ports);
        let position = |number: usize| {
            let arguments = vec![format!("{}-{number}", ["key", "键"][number % 2]), number.to_string()];
            let address = pick(&cluster, &Ask { arguments, ..ask("get") });
            ports.iter().position(|port| address.ends_with(&format!(":{port}"))).unwrap().to_string()
        };
        (0..1000).map(position).collect::<String>()
    });
    assert_eq!(picks.to_vec(), include_str!("java_picks.txt").lines().collect::<Vec<_>>());
}

#[test]
fn the_ring_is_built_once_for_each_list_and_a_retry_walks_it() {
    let without = hashed(Settings::new(), &[2088, 20882]);
    let expected: Vec<_> = (0..500).map(|key| pick(&without, &keyed(key))).collect();

    let (log, _guard) = Log::capture();
    let cluster = hashed(Settings::new(), &[2088, 20881, 20882]);
    for (key, expected) in expected.iter().enumerate() {
        let request = Ask { method: ["get", "put"][key % 2], ..keyed(key) };
        assert_eq!(cluster.pick(&request, &["127.0.0.1:20881"]).unwrap().member().address(), expected);
        cluster.set_overrides(Settings::new());
    }
    assert_eq!(log.count("building the hash ring"), 1);
    cluster.directory().set([20880, 20881, 20882].map(|port| member(&format!("127.0.0.1:{port}")).build()));
    assert_eq!(["alice", "carol"].map(|key| pick(&cluster, &keyed(key))), ["127.0.0.1:20882", "127.0.0.1:20880"]);
    assert_eq!(log.count("building the hash ring"), 2);
}
