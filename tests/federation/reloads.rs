//! Each kind of change to the config file, beside a link that it does not touch.

use std::time::Duration;

use towline_client::{ConnectOptions, Connection, Consumer, ConsumerOptions, Message, Value};
use towline_testbed::{Broker, Proxy};

use crate::site::*;

/// A broker with two links to one far broker, each through its own proxy. Reloads edit the text of its file.
struct Rig {
    far: Site,
    near: Site,
    there: Connection,
    here: Connection,
    changed: Proxy,
    untouched: Proxy,
    consumer: Consumer,
    config: String,
}

impl Rig {
    async fn new() -> Self {
        let user = |name| format!("[[user]]\nname = '{name}'\npassword-hash = '{}'\n", Broker::hash(name));
        let far = Site::start(&["one", "two"].map(user).concat());
        let (changed, untouched) = (Proxy::start(far.broker.address()), Proxy::start(far.broker.address()));
        let config = format!(
            "[[federation]]\nname = 'sites'\nuser = 'one'\npassword = 'one'\n\
             [[federation.upstream]]\nname = 'untouched'\nurl = '{}'\nuser = \"one\"\npassword = \"one\"\npolicies = ['own']\n\
             [[federation.queue-policy]]\nname = 'own'\ninclude = ['own']\n\
             [[federation.queue-policy]]\nname = 'queues'\ninclude = ['q.a']\ntransformer = 'stamp'\n\
             [[federation.topic-policy]]\nname = 'topics'\ninclude = ['t.a']\n\
             [[federation.transformer]]\nname = 'stamp'\nsteps = [{{ set = 'stamp', value = 'old' }}]\n{}",
            untouched.url(),
            link("upstream", "changed", &changed.url()),
        );
        let near = Site::start(&config);
        let there = ConnectOptions::new().credentials("one", "one").connect(&far.url()).await.unwrap();
        let here = near.connect_as("app").await;
        let consumer = here.consumer("own,q.a,q.b").await.unwrap();
        consume(&here, "topic://t.a", ConsumerOptions::new().durable("all")).await.close().await.unwrap();
        near.await_demand("untouched", &["queue://own"]);
        near.await_demand("changed", &["queue://q.a", "topic://t.a"]);
        Self { far, near, there, here, changed, untouched, consumer, config }
    }

    fn edit(&mut self, old: &str, new: &str) {
        assert!(self.config.contains(old), "{old}");
        self.config = self.config.replace(old, new);
        self.near.reload(&self.config);
    }

    async fn pass(&mut self, queue: &str) -> Message {
        send(&self.there, queue, [queue]).await;
        let message = next(&mut self.consumer).await.into_message();
        assert_eq!(message.text().unwrap(), queue);
        message
    }

    /// Checks that the other link has kept its connection, and how many the changed one has had.
    async fn finish(&mut self, connections: usize) {
        self.pass("own").await;
        assert_eq!((self.untouched.connections(), self.changed.connections()), (1, connections));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_federation_or_link_starts() {
    let mut rig = Rig::new().await;
    let added = format!("url = '{}'\npolicies = ['b']\nuser = 'two'\npassword = 'two'\n", rig.far.url());
    let policy = "[[federation.queue-policy]]\nname = 'b'\ninclude = ['q.b']\n";
    let same = format!("{}[[federation.upstream]]\nname = 'link'\n{added}{policy}", rig.config);
    rig.near.reload(&same);
    rig.pass("q.b").await;
    rig.near
        .reload(&format!("{same}[[federation]]\nname = 'new'\n[[federation.upstream]]\nname = 'new'\n{added}{policy}"));
    rig.near.await_demand("new", &["queue://q.b"]);
    rig.finish(1).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn new_credentials_reconnect_the_links_that_inherit_them() {
    let mut rig = Rig::new().await;
    rig.edit("user = 'one'\npassword = 'one'", "user = 'two'\npassword = 'two'");
    rig.near.await_link("changed", |link| link["connections"] == 2);
    rig.pass("q.a").await;
    rig.finish(2).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_url_drains_and_reconnects_that_link_and_loses_nothing() {
    let mut rig = Rig::new().await;
    let other = Proxy::start(rig.far.broker.address());
    send(&rig.there, "topic://t.a", numbers(0..20_000)).await;
    rig.edit(&rig.changed.url(), &other.url());
    let mut subscriber = consume(&rig.here, "topic://t.a", ConsumerOptions::new().durable("all")).await;
    send(&rig.there, "topic://t.a", ["end"]).await;
    assert_eq!(texts_until_end(&mut subscriber).await, counted(0..20_000));
    rig.changed.await_disconnection();
    assert_eq!(rig.near.await_link("changed", |link| link["connections"] == 2)["last_error"], serde_json::Value::Null);

    rig.edit(&other.url(), &format!("{}?wireFormat.maxInactivityDuration=9000", other.url()));
    rig.near.await_link("changed", |link| link["connections"] == 3);
    rig.finish(1).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_url_that_led_to_another_broker_by_mistake_loses_nothing() {
    let mut rig = Rig::new().await;
    let wrong = Site::start("");
    rig.edit(&rig.changed.url(), &wrong.url());
    rig.near.await_link("changed", |link| link["connections"] == 2);
    send(&rig.there, "topic://t.a", ["kept"]).await;
    rig.edit(&wrong.url(), &rig.changed.url());
    let mut subscriber = consume(&rig.here, "topic://t.a", ConsumerOptions::new().durable("all")).await;
    assert_eq!(texts(&mut subscriber, 1).await, ["kept"]);
    rig.finish(2).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_changed_policy_keeps_the_connection_and_the_unchanged_consumers() {
    let mut rig = Rig::new().await;
    let mut advisories = rig.there.consumer("topic://ActiveMQ.Advisory.Consumer.Queue.q.*").await.unwrap();
    let mut next_change = async || next(&mut advisories).await.destination().unwrap().to_string();
    assert!(next_change().await.ends_with("q.a"));
    rig.edit("['q.a']", "['q.a', 'q.b']");
    assert!(next_change().await.ends_with("q.b"));
    rig.pass("q.b").await;
    rig.edit("['q.a', 'q.b']", "['q.a']");
    assert!(next_change().await.ends_with("q.b"));
    rig.near.await_demand("changed", &["queue://q.a", "topic://t.a"]);
    rig.finish(1).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_changed_transformer_applies_though_its_name_is_the_same() {
    let mut rig = Rig::new().await;
    assert_eq!(rig.pass("q.a").await.property("stamp"), Some(Value::from("old")));
    rig.edit("'old'", "'new'");
    assert_eq!(rig.pass("q.a").await.property("stamp"), Some(Value::from("new")));
    rig.finish(1).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_removed_policy_releases_its_subscription() {
    let mut rig = Rig::new().await;
    rig.edit("['queues', 'topics']", "['queues']");
    rig.near.await_demand("changed", &["queue://q.a"]);
    rig.finish(1).await;
    assert_eq!(rig.far.subscriptions(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_removed_link_closes_and_releases_its_subscription_once_it_can() {
    let mut rig = Rig::new().await;
    rig.changed.close();
    rig.edit(&link("upstream", "changed", &rig.changed.url()), "");
    rig.near.await_link("changed", |link| link["state"] == "stopping");
    rig.changed.heal();
    rig.near.await_links(|links| links.len() == 1);
    rig.changed.await_disconnection();
    rig.finish(rig.changed.connections()).await;
    assert_eq!(rig.far.subscriptions(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_removed_federation_goes_with_all_its_links() {
    let rig = Rig::new().await;
    rig.near.reload("");
    rig.near.await_links(<[_]>::is_empty);
    rig.changed.await_disconnection();
    rig.untouched.await_disconnection();
    assert_eq!(rig.far.subscriptions(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_with_any_mistake_changes_nothing() {
    let mut rig = Rig::new().await;
    let changed = rig.config.replace("'old'", "'new'");
    for (old, new) in [
        ("policies = ['queues', 'topics']".to_owned(), "policies = ['queues', 'topcs']".to_owned()),
        ("transformer = 'stamp'".into(), "transformer = 'stmp'".into()),
        ("name = 'changed'".into(), "name = 'untouched'".into()),
        (format!("url = '{}'", rig.changed.url()), format!("url = '{}'", rig.near.url())),
        ("include = ['own']".into(), "includ = ['own']".into()),
    ] {
        assert!(!rig.near.broker.reload(&changed.replace(&old, &new)), "{new}");
        let line = changed.lines().position(|line| line == old).unwrap() + 1;
        rig.near.broker.await_log(&format!("towline.toml:{line}:"));
    }
    let doubling = changed.replace("['q.a']", "['Consumer.>']").replace("['t.a']", "['VirtualTopic.>']");
    assert!(!rig.near.broker.reload(&doubling));
    rig.near.broker.await_log("each message would arrive twice");
    assert_eq!(rig.pass("q.a").await.property("stamp"), Some(Value::from("old")));
    rig.finish(1).await;
}

/// New URLs part a downstream from its upstream's connection, and a stop lets it join again.
#[tokio::test(flavor = "multi_thread")]
async fn no_order_of_reloads_and_stops_loses_or_repeats_a_message() {
    let far = Site::start(OPEN_TO_DOWNSTREAMS);
    let proxies = [1, 5].map(|delay| Proxy::with_delay(far.broker.address(), Duration::from_millis(delay)));
    let config = |inward: usize, outward: usize, priority: i8| {
        let links =
            [link("upstream", "in", &proxies[inward].url()), link("downstream", "out", &proxies[outward].url())];
        federation_with(&links, &format!("priority = {priority}"), "")
    };
    let near = Site::start(&config(0, 0, -5));
    let (there, here) = (far.connect().await, near.connect().await);
    let routes = [
        (&there, "q.in", &here),
        (&there, "topic://t.in", &here),
        (&here, "q.out", &there),
        (&here, "topic://t.out", &there),
    ];
    let mut consumers = Vec::new();
    for (_, destination, to) in routes {
        consumers.push(to.consumer(destination).await.unwrap());
    }
    near.await_demand("in", &["queue://q.in", "topic://t.in"]);
    near.await_demand("out", &["queue://q.out", "topic://t.out"]);

    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..30 {
        for (from, destination, _) in routes {
            send(from, destination, numbers(round * 30..(round + 1) * 30)).await;
        }
        match random.u8(..5) {
            0 => ["stop", "start"]
                .iter()
                .for_each(|verb| drop(near.broker.api().post(&format!("{STATUS}/sites/{verb}")))),
            _ => near.reload(&config(random.usize(..2), random.usize(..2), random.i8(-6..-4))),
        }
    }
    for ((from, destination, _), consumer) in routes.into_iter().zip(&mut consumers) {
        send(from, destination, ["end"]).await;
        assert_eq!(texts_until_end(consumer).await, counted(0..900), "{destination}");
    }
    near.reload("");
    near.await_links(<[_]>::is_empty);
    proxies.iter().for_each(Proxy::await_disconnection);
    assert_eq!((far.subscriptions(), near.subscriptions()), (0, 0));
}
