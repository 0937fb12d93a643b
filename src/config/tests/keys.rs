//! Each key ends up where the core or the server looks for it.

use std::sync::Arc;
use std::time::Duration;

use towline_broker::{
    Composite, Config, DeadLetterQueue, DeadLetters, Forward, Grant, Limits, Policy, Redelivery, Retention, Rules,
    SlowConsumers, Users, VirtualTopic, WhenFull,
};
use towline_message::Destination;
use towline_selector::Selector;

use super::{listeners, load};

const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

#[test]
fn top_level_keys_yield_to_their_flags() {
    let text = "name = 'east'
        data = 'journal'
        openwire = ['127.0.0.1:1', '127.0.0.2:1']
        announce = ['tcp://a:1', 'tcp://b:2']
        rebalance = true
        registry = 'zookeeper://127.0.0.1:1/towline'
        advertise = 'tcp://east:1'
        memory-limit = '1MiB'
        store-limit = '2MiB'
        transaction-limit = '3MiB'
        duplicate-window = '4s'";
    let summary = |flags| {
        let startup = load(text, flags).unwrap().startup;
        let (
            Config { name, memory_limit_bytes, store_limit_bytes, transaction_limit_bytes, duplicate_window, .. },
            server,
        ) = (startup.broker(Rules::default()), startup.server(None));
        let mebibytes = [memory_limit_bytes, store_limit_bytes as usize, transaction_limit_bytes].map(|it| it >> 20);
        format!(
            "{name} {:?} {mebibytes:?} {duplicate_window:?} {:?} {}",
            startup.storage.folder(),
            server.announce,
            server.rebalance
        )
    };
    assert_eq!(summary(&[]), r#"east "etc/journal" [1, 2, 3] 4s ["tcp://a:1", "tcp://b:2"] true"#);
    let flags = "--name=west --data=here --memory-limit=5MiB --store-limit=6MiB --transaction-limit=7MiB \
        --duplicate-window=8s --announce=tcp://c:3 --rebalance=false --registry=zookeeper://127.0.0.1:2/other \
        --advertise=tcp://west:1";
    let flags = Vec::from_iter(flags.split_whitespace());
    assert_eq!(summary(&flags), r#"west "here" [5, 6, 7] 8s ["tcp://c:3"] false"#);

    let (written, flagged) = (load(text, &[]).unwrap(), load(text, &flags).unwrap());
    assert_eq!(listeners(&written), ["OpenWire on 127.0.0.1:1", "OpenWire on 127.0.0.2:1"]);
    assert_eq!(written.startup.reload_as(&flagged).unwrap().len(), flags.len());
    assert!(["/towline", "tcp://east:1"].iter().all(|part| format!("{:?}", written.startup).contains(part)));
}

#[test]
fn the_store_and_its_lease() {
    let text = "store = 'postgres://a/mq?group=east'\nlease = '2s'\nstandby = true";
    let summary = |flags| {
        let storage = load(text, flags).unwrap().startup.storage;
        format!("{} {:?} {}", storage.database.unwrap(), storage.lease, storage.standby)
    };
    let flags = ["--store=postgres://b/mq", "--lease=3s", "--standby=false"];
    assert_eq!(summary(&[]), "postgres://a:5432/mq?group=east 2s true");
    assert_eq!(summary(&flags), "postgres://b:5432/mq?group=default 3s false");
    let pending = load(text, &[]).unwrap().startup.reload_as(&load(text, &flags).unwrap());
    assert_eq!(pending.unwrap(), ["lease", "standby", "store"]);

    for (text, cause) in [
        ("lease = '2s'", "set `store`"),
        ("store = 'postgres://a/mq'\nlease = '100ms'", "from 500ms to 1h"),
        ("store = 'postgres://app:hush@a/mq?ssl=true'", "unknown option `ssl`"),
        ("store = 'postgres://a/mq?password=hush&ssl=true'", "unknown option `ssl`"),
    ] {
        let refusal = load(text, &[]).err().unwrap();
        assert!(refusal.contains(cause) && !refusal.contains("hush"), "{refusal}");
    }
}

#[test]
fn limits() {
    let text = "[limits]
        max-frame-size = '2KiB'
        max-frame-size-before-login = 1024
        max-stomp-headers = 1
        max-connections = 2
        max-handshakes = 3
        login-timeout = '4s'
        lazy-login-timeout = '5s'
        max-destinations = 6
        max-consumers-per-connection = 7
        max-producers-per-connection = 8
        max-transactions-per-connection = 9
        max-prepared-branches = 10_000_000";
    let setup = load(text, &[]).unwrap();
    let server = towline_server::Limits {
        frame_bytes: 2048,
        frame_bytes_before_login: 1024,
        stomp_headers: 1,
        connections: 2,
        handshakes: 3,
        sockets: usize::MAX,
        login_timeout: seconds(4),
        lazy_login_timeout: seconds(5),
    };
    let broker = Limits {
        destinations: 6,
        consumers_per_connection: 7,
        producers_per_connection: 8,
        transactions_per_connection: 9,
        prepared_branches: 10_000_000,
    };
    assert_eq!((setup.admission.limits, setup.rules.limits), (server, broker));
}

#[test]
fn users_and_grants() {
    let text = "user = [{ name = 'a', password-hash = '${SHOP_HASH}' }, { name = 'b', certificate-subject = 'CN=b' }]
        groups = { both = ['a', 'b'], nobody = [] }
        grant = [{ destination = ['q.>', 'topic://t'], read = ['both', 'nobody'], write = '*', admin = 'anonymous' }]";
    let rules = load(text, &[]).unwrap().rules;
    let grant = |pattern| Grant {
        pattern,
        read: Users { names: ["a".into(), "b".into()].into(), ..Users::default() },
        write: Users { everyone: true, ..Users::default() },
        admin: Users { anonymous: true, ..Users::default() },
    };
    assert_eq!(rules.grants.unwrap(), [Destination::queue("q.>"), Destination::topic("t")].map(grant));
    assert!(rules.stamp_user_id);
    assert!(!load(&format!("stamp-user-id = false\n{text}"), &[]).unwrap().rules.stamp_user_id);
    assert_eq!(load("grant = []", &[]).unwrap().rules.grants, Some(Vec::new()));
}

#[test]
fn policies() {
    let text = "[[policy]]
        destination = 'topic://t.*'
        memory-limit = '1KiB'
        store-limit = '2KiB'
        when-full = 'fail'
        fail-after = '3s'
        priority-order = true
        prefetch = 4
        pending-limit = 5
        remove-idle-after = '6s'
        remove-abandoned-after = '7s'
        dead-letters = { queue = 'dead', keep-expired = false, keep-non-persistent = true, time-to-live = '8s' }
        redelivery = { max-redeliveries = 'unlimited', delay = '9s', multiplier = 1.5, max-delay = '10s' }
        slow-consumers = { ack-timeout = '11s', close-connection = true }
        retention = { count = 12, time = '13s' }
        [[policy]]
        destination = ['a', 'topic://a']
        dead-letters.strategy = 'individual'
        [[policy]]
        destination = 'b'
        dead-letters = { strategy = 'individual', prefix = '', suffix = '.dead' }
        [[policy]]
        destination = 'c'
        dead-letters.strategy = 'discard'";
    let full = Policy {
        memory_limit_bytes: Some(1024),
        store_limit_bytes: Some(2048),
        when_full: WhenFull::FailAfter(seconds(3)),
        priority_order: true,
        prefetch: Some(4),
        pending_limit: Some(5),
        remove_idle_after: Some(seconds(6)),
        remove_abandoned_after: Some(seconds(7)),
        dead_letters: DeadLetters {
            queue: DeadLetterQueue::Shared("dead".into()),
            keep_expired: false,
            keep_non_persistent: true,
            time_to_live: Some(seconds(8)),
        },
        redelivery: Some(Redelivery {
            max_redeliveries: None,
            delay: seconds(9),
            multiplier: 1.5,
            max_delay: seconds(10),
        }),
        slow_consumers: Some(SlowConsumers { ack_timeout: seconds(11), close_connection: true }),
        retention: Some(Retention { count: 12, time: Some(seconds(13)) }),
    };
    let only = |queue| Policy { dead_letters: DeadLetters { queue, ..DeadLetters::default() }, ..Policy::default() };
    let each =
        |prefix: &str, suffix: &str| DeadLetterQueue::Individual { prefix: prefix.into(), suffix: suffix.into() };
    let expected = [
        (Destination::topic("t.*"), full),
        (Destination::queue("a"), only(each("ActiveMQ.DLQ.Queue.", ""))),
        (Destination::topic("a"), only(each("ActiveMQ.DLQ.Topic.", ""))),
        (Destination::queue("b"), only(each("", ".dead"))),
        (Destination::queue("c"), only(DeadLetterQueue::None)),
    ];
    assert_eq!(load(text, &[]).unwrap().rules.policies, expected.map(|(pattern, policy)| (pattern, Arc::new(policy))));
}

#[test]
fn routes() {
    let text = "destinations = ['q', 'topic://t']
        virtual-topic = [{ topics = 'events.>', prefix = 'Copies.*.', selector-aware = true }, {}]
        [[composite]]
        destination = 'in.*'
        forward-only = false
        forward = [{ destination = 'topic://out', selector = 'a > 1' }]";
    let forward = Forward { destination: Destination::topic("out"), selector: Selector::parse("a > 1").ok() };
    let expected = Rules {
        destinations: vec![Destination::queue("q"), Destination::topic("t")],
        virtual_topics: vec![
            VirtualTopic { topics: "events.>".into(), prefix: "Copies.*.".into(), selector_aware: true },
            VirtualTopic::default(),
        ],
        composites: vec![Composite {
            pattern: Destination::queue("in.*"),
            forward_only: false,
            forwards: vec![forward],
        }],
        ..Rules::default()
    };
    // A selector cannot be compared.
    let rules = |text| format!("{:?}", load(text, &[]).unwrap().rules);
    assert_eq!(rules(text), format!("{expected:?}"));
    assert_eq!(rules(""), format!("{:?}", Rules::default()));
}
