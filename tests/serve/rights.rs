use towline_testbed::Broker;

use self::Deed::{Send, Subscribe};
use crate::clients::{Client, assert_refused, over_both_protocols, start, users};

over_both_protocols!(
    the_table_of_rights_holds,
    a_denied_composite_reaches_none_of_its_members,
    a_wildcard_brings_only_what_may_be_read,
    temporary_destinations_close_once_a_grant_names_them,
);

const RIGHTS: &str = "
    allow-anonymous = true
    destinations = ['orders.new', 'orders.paid', 'secret', 'inbox']
    groups = { shops = ['shop'], clerks = ['clerk'], admins = ['admin'] }
    [[grant]]
    destination = ['queue://>', 'topic://>']
    read = 'admins'
    write = 'admins'
    admin = 'admins'
    [[grant]]
    destination = ['orders.>', 'topic://news.*']
    write = 'shops'
    read = 'clerks'
    [[grant]]
    destination = 'orders.drafts.*'
    admin = ['shops', 'clerks']
    [[grant]]
    destination = 'topic://news.public'
    read = '*'
    [[grant]]
    destination = 'inbox'
    write = 'anonymous'
";

#[derive(Debug)]
enum Deed {
    Send,
    Subscribe,
}

/// Who, with none for anonymous; what; where; and the right that is lacking, if any.
const TABLE: &[(&str, Deed, &str, Option<&str>)] = &[
    ("shop", Send, "orders.new", None),
    ("shop", Subscribe, "orders.new", Some("read")),
    ("clerk", Subscribe, "orders.new", None),
    ("clerk", Send, "orders.new", Some("write")),
    ("shop", Send, "secret", Some("write")),
    ("shop", Send, "topic://orders.new", Some("write")),
    ("shop", Send, "topic://news.sport", None),
    ("shop", Send, "topic://news.sport.results", Some("write")),
    // The built-in groups.
    ("shop", Subscribe, "topic://news.public", None),
    ("", Subscribe, "topic://news.public", None),
    ("", Send, "inbox", None),
    ("shop", Send, "inbox", Some("write")),
    ("", Send, "orders.new", Some("write")),
    // Creation on first use.
    ("shop", Send, "orders.late", Some("create")),
    ("clerk", Subscribe, "orders.late", Some("create")),
    ("admin", Send, "orders.late", None),
    ("shop", Send, "orders.late", None),
    ("shop", Send, "orders.drafts.1", None),
    ("clerk", Subscribe, "orders.drafts.2", None),
    // Composites.
    ("shop", Send, "orders.new,orders.paid,topic://news.sport", None),
    ("shop", Send, "orders.new,secret", Some("write")),
    ("shop", Send, "orders.new,orders.unheard-of", Some("create")),
    ("clerk", Subscribe, "orders.new,orders.paid", None),
    ("clerk", Subscribe, "orders.new,secret", Some("read")),
    // Wildcards.
    ("clerk", Subscribe, "orders.*", None),
    ("clerk", Subscribe, ">", None),
    ("shop", Subscribe, ">", Some("read")),
    ("shop", Send, ">", Some("write")),
    // Temporary destinations, which must not carry others in with them.
    ("shop", Subscribe, "temp-queue://a", None),
    ("clerk", Send, "temp-topic://b", None),
    ("shop", Send, "temp-queue://c,queue://orders.new", None),
    ("shop", Send, "temp-queue://d,queue://secret", Some("write")),
    ("shop", Subscribe, "temp-queue://e,queue://secret", Some("read")),
    // Advisories.
    ("shop", Subscribe, "topic://ActiveMQ.Advisory.TempQueue,ActiveMQ.Advisory.TempTopic", None),
    ("shop", Subscribe, "topic://ActiveMQ.Advisory.Connection", Some("read")),
    ("shop", Subscribe, "topic://ActiveMQ.Advisory.TempQueue,ActiveMQ.Advisory.Queue", Some("read")),
    ("shop", Send, "topic://ActiveMQ.Advisory.TempQueue", Some("write")),
    ("admin", Subscribe, "topic://ActiveMQ.Advisory.Connection", None),
    // A virtual topic's queue is a queue like any other.
    ("clerk", Subscribe, "Consumer.mine.VirtualTopic.secret", Some("read")),
];

fn broker(more: &str) -> Broker {
    start(&format!("{RIGHTS}{more}\n{}", users(&["shop", "clerk", "admin"])))
}

fn the_table_of_rights_holds<C: Client>() {
    let broker = broker("");
    for row @ (user, deed, destination, lacking) in TABLE {
        let mut client = C::of(&broker, user);
        let outcome = match deed {
            Send => client.send(destination, "hello"),
            Subscribe => client.subscribe(destination),
        };
        let is_as_listed = match (&outcome, lacking) {
            (Err(refusal), Some(right)) => refusal.contains(&format!("not authorized to {right}")),
            _ => outcome.is_ok() && lacking.is_none(),
        };
        assert!(is_as_listed, "{row:?} gave {outcome:?}");
    }
}

fn a_denied_composite_reaches_none_of_its_members<C: Client>() {
    let broker = broker("");
    let (mut shop, mut admin) = (C::of(&broker, "shop"), C::of(&broker, "admin"));
    assert_refused(shop.send("orders.new,secret", "denied"), "not authorized");
    for queue in ["orders.new", "secret"] {
        admin.send(queue, "first").unwrap();
        admin.subscribe(queue).unwrap();
        assert_eq!(admin.receive().unwrap().text, "first");
    }
}

fn a_wildcard_brings_only_what_may_be_read<C: Client>() {
    let broker = broker("");
    let (mut clerk, mut admin) = (C::of(&broker, "clerk"), C::of(&broker, "admin"));
    admin.send("secret", "hidden").unwrap();
    clerk.subscribe(">").unwrap();
    clerk.subscribe("topic://>").unwrap();
    for (hidden, open) in
        [("secret", "orders.new"), ("new.secret", "orders.newer"), ("topic://secret", "topic://news.a")]
    {
        admin.send(hidden, "hidden").unwrap();
        admin.send(open, open).unwrap();
        assert_eq!(clerk.receive().unwrap().text, open);
    }
}

fn temporary_destinations_close_once_a_grant_names_them<C: Client>() {
    let broker = broker("[[grant]]\ndestination = 'temp-queue://>'\nread = 'shops'\nadmin = 'shops'");
    C::of(&broker, "shop").subscribe("temp-queue://a").unwrap();
    assert_refused(C::of(&broker, "clerk").subscribe("temp-queue://b"), "not authorized");
}
