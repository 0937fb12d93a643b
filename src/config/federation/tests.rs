use towline_federation::{Link, Policy, PolicyKind, Remote, Role, Settings, Step, Subscription};
use towline_message::{Destination, Value};
use towline_testbed::Certificates;

use crate::config::tests::{assert_blames_last_line, load, load_in};

/// Starts a federation with the queue policies `q` and `drained`, and the topic policies `t` and `taken-over`.
const HEAD: &str = "[[federation]]
name = 'f'
[[federation.queue-policy]]
name = 'q'
include = 'a.>'
[[federation.queue-policy]]
name = 'drained'
drain = true
[[federation.topic-policy]]
name = 't'
[[federation.topic-policy]]
name = 'taken-over'
include = 'news.>'
drain = true
";

/// A link whose last line is its `policies`.
fn link(role: &str, url: &str, policies: &str) -> String {
    format!("[[federation.{role}]]\nname = '{role} {url}'\nurl = '{url}'\npolicies = [{policies}]\n")
}

fn settings(text: &str) -> Settings {
    load(text, &[]).unwrap_or_else(|problem| panic!("{problem}")).federation
}

fn links(rest: &str) -> Vec<Link> {
    settings(&format!("{HEAD}{rest}")).federations.remove(0).links
}

fn assert_refused(rest: &str, cause: &str) {
    let text = format!("{HEAD}{rest}");
    assert_blames_last_line(load(&text, &[]).err(), &text, cause);
}

#[test]
fn every_key_is_resolved_however_the_file_is_saved() {
    let text = include_str!("tests.toml");
    let orders = Policy {
        kind: PolicyKind::Queue { priority: -9 },
        include: vec![Destination::queue("orders.>")],
        exclude: vec![Destination::queue("orders.local.>")],
        drain: false,
        transformer: vec![
            Step::Rename { from: "région".into(), to: "region".into() },
            Step::Set { property: "site".into(), value: Value::String("7".into()) },
            Step::Remove("JMS_internal".into()),
            Step::Filter("region <> 'test'".into()),
        ],
    };
    let subscriptions = vec![Subscription {
        client_id: "desk".into(),
        name: "all".into(),
        topic: Destination::topic("news.eu, news.us"),
        selector: Some("urgent".into()),
        no_local: true,
    }];
    let news = Policy {
        kind: PolicyKind::Topic { max_hops: 3, subscriptions },
        include: vec![Destination::topic("news.>")],
        exclude: Vec::new(),
        drain: true,
        transformer: Vec::new(),
    };
    let url = "failover:(tcp://west-1:61616,tcp://west-2:61616)".into();
    let remote = Remote { url, user: Some("link".into()), password: Some("hunter2".into()), ..Remote::default() };
    let clean = settings(text);
    let [upstream, downstream, push] = &clean.federations[0].links[..] else { panic!("{clean:?}") };
    let (name, policies) = ("west".into(), vec![news, orders]);
    assert_eq!(*upstream, Link { name, role: Role::Upstream, remote, policies, trusts_user_id: true });
    assert_eq!((downstream.role, &downstream.remote), (Role::Downstream, &upstream.remote));
    let everything = Policy {
        kind: PolicyKind::Queue { priority: -5 },
        include: vec![Destination::queue(">")],
        exclude: Vec::new(),
        drain: false,
        transformer: Vec::new(),
    };
    assert_eq!((push.role, &push.policies, push.trusts_user_id), (Role::Push, &vec![everything], false));
    let [grant] = &clean.downstream_grants[..] else { panic!("{clean:?}") };
    assert_eq!(Vec::from_iter(grant.users.names.iter().map(|name| name.as_str())), ["north"]);
    assert_eq!(grant.destinations, [Destination::queue("orders.>"), Destination::topic("news.>")]);
    for saved in [&text.replace('\n', "\r\n"), &format!("\u{feff}{text}"), text.trim_end()] {
        assert_eq!(settings(saved), clean);
    }
}

#[test]
fn a_value_keeps_its_type() {
    for (written, value) in [
        ("'1'", Value::String("1".into())),
        ("-1_000", Value::Int(-1000)),
        ("0xff", Value::Int(255)),
        ("2147483648", Value::Long(1 << 31)),
        ("1.0", Value::Double(1.0)),
        ("true", Value::Bool(true)),
    ] {
        let transformer =
            format!("[[federation.transformer]]\nname = 'x'\nsteps = [{{ set = 'p', value = {written} }}]");
        let policy = "[[federation.queue-policy]]\nname = 'p'\ntransformer = 'x'";
        let links = links(&format!("{transformer}\n{policy}\n{}", link("push", "tcp://b:1", "'p'")));
        assert_eq!(links[0].policies[0].transformer, [Step::Set { property: "p".into(), value }]);
    }
}

#[test]
fn a_password_is_inherited_only_for_its_own_user() {
    for (own, user, password) in [
        ("", "link", Some("shared")),
        ("user = 'link'", "link", Some("shared")),
        ("password = 'own'", "link", Some("own")),
        ("user = 'other'", "other", None),
    ] {
        let head = HEAD.replacen("name = 'f'", "name = 'f'\nuser = 'link'\npassword = 'shared'", 1);
        let settings = settings(&format!("{head}{}{own}", link("push", "tcp://b:1", "'q'")));
        let remote = &settings.federations[0].links[0].remote;
        assert_eq!((remote.user.as_deref(), remote.password.as_deref()), (Some(user), password));
    }
}

#[test]
fn certificates_are_checked_and_go_to_the_links_that_can_use_them() {
    let certificates = Certificates::generate();
    let pem = |name| std::fs::read(certificates.folder().join(name)).unwrap();
    let (secure, plain) = (link("upstream", "ssl://b:1", "'q'"), link("push", "tcp://c:1", "'q'"));
    let keys = "name = 'f'\ntls-roots = 'roots.pem'\ntls-certificate = 'client.pem'\ntls-key = 'client.key'";
    let text = format!("{}{secure}tls-roots = 'server.pem'\n{plain}", HEAD.replacen("name = 'f'", keys, 1));
    let settings = load_in(certificates.folder(), &text, &[]).unwrap().federation;
    let tls =
        settings.federations[0].links.iter().map(|it| (it.remote.tls_roots.clone(), it.remote.tls_identity.clone()));
    assert!(tls.eq([(Some(pem("server.pem")), Some((pem("client.pem"), pem("client.key")))), (None, None)]));
    for (link, keys, cause) in [
        (&secure, "tls-roots = 'missing.pem'", "cannot read"),
        (&secure, "tls-roots = 'client.key'", "cannot use `tls-roots`"),
        (&secure, "tls-key = 'client.key'", "needs `tls-certificate`"),
        (&secure, "tls-certificate = 'client.pem'", "with its key"),
        (&secure, "tls-certificate = 'client.pem'\ntls-key = 'server.key'", "with its key"),
        (&plain, "tls-roots = 'roots.pem'", "unless the URL is ssl://"),
    ] {
        let text = format!("{HEAD}{link}{keys}");
        assert_blames_last_line(load_in(certificates.folder(), &text, &[]).err(), &text, cause);
    }
}

#[test]
fn a_mistake_in_a_link_is_shown_at_its_line() {
    let (upstream, push) = (link("upstream", "tcp://b:1", "'q'"), link("push", "tcp://b:1", "'q'"));
    let url = |url| format!("[[federation.push]]\nname = 'a'\npolicies = 'q'\nurl = '{url}'");
    for (rest, cause) in [
        ("[[federation]]".into(), "needs `name`"),
        ("[[federation]]\nname = 'f'".into(), "another federation is already named \"f\""),
        (format!("{push}[[federation.push]]\nname = 'push tcp://b:1'"), "another push link"),
        (link("push", "tcp://b:1", "'q', 'draind'"), "no policy or policy set \"draind\"; did you mean \"drained\"?"),
        (link("push", "tcp://b:1", ""), "needs `policies`"),
        (format!("[[federation]]\nname = 'g'\n{push}"), "no policy or policy set \"q\""),
        (link("push", "tcp://b:1", "'taken-over'"), "only an upstream link"),
        (link("downstream", "tcp://b:1", "'taken-over'"), "only an upstream link"),
        (format!("{push}trust-user-id = true"), "only an upstream link"),
        (format!("{upstream}password = 'x'"), "needs `user`"),
        ("[[federation]]\nname = 'g'\npassword = 'x'".into(), "needs `user`"),
        (format!("{upstream}policy = 'q'"), "unknown key `policy`"),
        (url("b:61616"), "wrong `url`"),
        (url("tcp://b"), "has no port"),
        (url("amqp://b:5672"), "amqp"),
        (url("cluster:(tcp://b:1)"), "cluster"),
        (url("tcp://b:1?nonsense=1"), "nonsense"),
        ("[[downstream-grant]]\ngroups = []".into(), "needs `groups`"),
        ("[[downstream-grant]]\ngroups = 'nobody'".into(), "no group \"nobody\""),
        ("[[downstream-grant]]\ngroups = '*'\ndestinations = 'temp-queue://>'".into(), "temporary"),
        ("[[downstream-grant]]\ngroups = '*'\ndestinations = 'topic://ActiveMQ.Advisory.>'".into(), "advisories"),
    ] {
        assert_refused(&rest, cause);
    }
}

#[test]
fn a_mistake_in_a_policy_is_shown_at_its_line() {
    let subscribed = |to| format!("include = 'news.>'\nexclude = 'news.own'\ndrain = true\nsubscriptions = [{to}]");
    let one = "{ client-id = 'c', name = 's', topic = 'news.eu' }";
    for (kind, keys, cause) in [
        ("queue", "include = []", "leave it out"),
        ("queue", "include = 'topic://a'", "only queues"),
        ("topic", "exclude = 'queue://a'", "only topics"),
        ("queue", "include = 'a*'", "whole segments"),
        ("queue", "include = 'a.#'", "is >"),
        ("topic", "include = 'ActiveMQ.Advisory.Queue'", "advisories"),
        ("queue", "priority = 128", "from -128 to 127"),
        ("queue", "max-hops = 2", "belongs in the table `federation.topic-policy`"),
        ("topic", "max-hops = 0", "from 1 to 16"),
        ("topic", "transformer = 'x'", "no transformer \"x\""),
        ("topic", &format!("subscriptions = [{one}]"), "needs drain"),
        ("topic", &subscribed(format!("{one}, {one}")), "already has a subscription"),
        ("topic", &subscribed(one.replace("news.eu", "sport")), "does not include"),
        ("topic", &subscribed(one.replace("news.eu", "news.own")), "excludes it"),
        ("topic", &subscribed(one.replace('}', ", selector = 'a >' }")), "wrong `selector`"),
    ] {
        assert_refused(&format!("[[federation.{kind}-policy]]\nname = 'p'\n{keys}"), cause);
    }
    assert_refused("[[federation.topic-policy]]\nname = 'q'", "already named");
    assert_refused("[[federation.policy-set]]\nname = 't'", "already named");
}

#[test]
fn a_mistake_in_a_transformer_is_shown_at_its_line() {
    let transformer = |step| format!("[[federation.transformer]]\nname = 'x'\nsteps = [{step}]");
    for (step, cause) in [
        ("", "needs `steps`"),
        ("{}", "exactly one of"),
        ("{ remove = 'a', filter = 'b' }", "exactly one of"),
        ("{ rename = 'a' }", "needs `to`"),
        ("{ rename = 'a', to = 'a' }", "the same"),
        ("{ set = 'a' }", "needs `value`"),
        ("{ set = 'a', to = 1 }", "goes with `rename`"),
        ("{ set = 'a', value = [1] }", "a single value"),
        ("{ set = 'a', value = 9223372036854775808 }", "Java long"),
        ("{ set = 'a', value = nan }", "finite"),
        ("{ remove = 'towlinePath' }", "stop loops"),
        ("{ rename = 'a', to = 'towlinePath' }", "stop loops"),
        ("{ set = 'JMSPriority', value = 9 }", "JMS headers"),
        ("{ rename = 'JMSXGroupID', to = 'a' }", "JMS headers"),
        ("{ filter = 'a >' }", "wrong `filter`"),
        ("{ filter = ' ' }", "give a selector"),
    ] {
        assert_refused(&transformer(step), cause);
    }
    assert_refused(&(transformer("{ remove = 'a' }") + "\n[[federation.transformer]]\nname = 'x'"), "already named");
}

#[test]
fn sets_nest_to_a_limit_and_never_in_a_cycle() {
    let set =
        |name: &str, members: &str| format!("[[federation.policy-set]]\nname = '{name}'\npolicies = [{members}]\n");
    assert_refused(&set("a", "'a'"), "\"a\" > \"a\"");
    assert_refused(&(set("a", "'q', 'b'") + &set("b", "'a'")), "\"a\" > \"b\" > \"a\"");
    assert_refused(&set("unused", "'nothing'"), "no policy or policy set");
    // Each level doubles the ways down.
    let tower = |height| {
        let level = |level| set(&format!("s{level}"), &format!("'s{0}', 's{0}'", level + 1));
        String::from_iter((1..height).map(level)) + &set(&format!("s{height}"), "'t', 'q'")
    };
    let [nested, flat] = ["'s1', 'q'", "'t', 'q'"].map(|names| links(&(tower(32) + &link("push", "tcp://b:1", names))));
    assert_eq!(nested, flat);
    assert!(load(&format!("{HEAD}{}", tower(33)), &[]).err().unwrap().contains("at most 32 deep"));
}

#[test]
fn a_link_to_one_of_its_own_listeners_is_refused() {
    for (listener, url, is_own) in [
        ("", "tcp://localhost:61616", true),
        ("", "tcp://localhost:61613", false),
        ("127.0.0.1:7", "failover:(tcp://b:7,nio://127.0.0.1:7)?randomize=false", true),
        ("127.0.0.1:7", "tcp://LocalHost:7", true),
        ("127.0.0.1:7", "tcp://0.0.0.0:7", true),
        ("127.0.0.1:7", "tcp://127.0.0.1:8", false),
        ("127.0.0.1:7", "tcp://127.0.0.2:7", false),
        ("0.0.0.0:7", "tcp://127.0.0.2:7", true),
        ("0.0.0.0:7", "tcp://192.0.2.1:7", false),
        ("[::]:7", "tcp://127.0.0.1:7", true),
        ("[::1]:7", "tcp://localhost:7", true),
        ("192.0.2.1:7", "tcp://192.0.2.1:7", true),
        ("192.0.2.1:7", "tcp://localhost:7", false),
    ] {
        let text = format!("{HEAD}[[federation.upstream]]\nname = 'a'\npolicies = 'q'\nurl = '{url}'");
        let flags = ["--allow-anonymous", "--openwire", listener];
        match load(&text, if listener.is_empty() { &[] } else { &flags }).err() {
            problem if is_own => assert_blames_last_line(problem, &text, "cannot link to itself"),
            problem => assert_eq!(problem, None),
        }
    }
}

#[test]
fn a_virtual_topic_and_its_consumer_queues_do_not_both_cross() {
    let queues = |keys: &str| format!("[[federation.queue-policy]]\nname = 'p'\n{keys}\n");
    let (all, both) = (queues(""), link("upstream", "tcp://b:1", "'t', 'p'"));
    let advice = "exclude \"Consumer.*.VirtualTopic.>\" in the policy \"p\", or \"VirtualTopic.>\" in the policy \"t\"";
    assert_refused(&format!("{all}{both}"), advice);
    assert_refused(&(queues("include = 'Consumer.a.VirtualTopic.b'") + &both), "twice");
    assert_refused(&(queues("exclude = 'Consumer.a.>'") + &both), "twice");
    let own_rule = "[[virtual-topic]]\ntopics = '>'\nprefix = 'Q.*.'\n";
    assert_refused(&format!("{own_rule}{all}{both}"), "exclude \"Q.*.>\"");
    let apart = |one, other, url| format!("{all}{}{}", link(one, "tcp://b:1", "'t'"), link(other, url, "'p'"));
    assert_refused(&apart("upstream", "upstream", "failover:(tcp://c:1,tcp://B:1)"), "twice");
    assert_refused(&apart("downstream", "push", "tcp://b:1"), "twice");
    let other_topic = "[[federation.topic-policy]]\nname = 'o'\nexclude = 'VirtualTopic.b'\n";
    for sound in [
        queues("exclude = 'Consumer.*.VirtualTopic.>'") + &both,
        queues("include = 'Consumer.*.VirtualTopic.b'") + other_topic + &link("upstream", "tcp://b:1", "'o', 'p'"),
        queues("include = 'Consumer.>'") + own_rule + &both,
        queues("include = 'Q.a'") + own_rule + &both,
        apart("upstream", "upstream", "tcp://b:2"),
        apart("upstream", "push", "tcp://b:1"),
    ] {
        assert_ne!(links(&sound), []);
    }
}

#[test]
fn nothing_is_pushed_to_where_it_is_drained_from() {
    let pair = |drained, role, url, pushed| link("upstream", "tcp://b:1", drained) + &link(role, url, pushed);
    assert_refused(&pair("'drained'", "push", "failover:(tcp://b:1)", "'q'"), "exclude \"a.>\" in the policy \"q\"");
    assert_refused(&pair("'drained'", "downstream", "tcp://b:1", "'drained'"), "back and forth");
    assert_refused(&pair("'taken-over'", "push", "tcp://b:1", "'t'"), "topic://news.>");
    assert_refused(&pair("'taken-over'", "downstream", "tcp://b:1", "'t'"), "each message from here twice");
    let elsewhere = "[[federation]]\nname = 'g'\n[[federation.queue-policy]]\nname = 'p'\n";
    assert_refused(
        &(link("upstream", "tcp://b:1", "'drained'") + elsewhere + &link("push", "tcp://b:1", "'p'")),
        "for ever",
    );
    for sound in [
        pair("'drained'", "push", "tcp://c:1", "'q'"),
        pair("'drained'", "downstream", "tcp://b:1", "'q'"),
        pair("'q', 'drained'", "push", "tcp://b:1", "'q'"),
        pair("'t'", "push", "tcp://b:1", "'t'"),
        pair("'drained'", "push", "tcp://b:1", "'t'"),
    ] {
        assert_eq!(links(&sound).len(), 2);
    }
}

#[test]
fn no_error_shows_a_password() {
    let link = "[[federation.push]]\nname = 'a'\npolicies = 'q'";
    for rest in [
        format!("{link}\nurl = 'tcp://b:1'\npassword = 'hunter2'"),
        format!("{link}\npwd = 'hunter2'"),
        format!("{link}\npassword = hunter2"),
        format!("{link}\nurl = 'tcp://me:hunter2@b:1'"),
        format!("{link}\nurl = 'tcp://b:1?jms.password=hunter2'"),
        format!("{link}\nurl = 'failover:(tcp://localhost:61616?secret=hunter2'"),
        format!("{link}\nurl = 'ssl://b:1'\ntls-certificate = '${{SECRET}}'"),
        "[[federation]]\nname = 'g'\npush = [{ pwd = 'hunter2' }]".into(),
        "[[federation]]\nname = 'g'\npush = [\n{ name = 'a', url = 'b', password = 'hunter2' }]".into(),
    ] {
        let problem = load(&format!("{HEAD}{rest}"), &[]).err().unwrap();
        assert!(!problem.contains("hunter"), "{problem}");
    }
}
