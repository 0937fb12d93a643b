use towline_broker::{Composite, DropCause, Forward, Rules, VirtualTopic};
use towline_selector::Selector;

use crate::harness::{World, numbers, place};

fn composite(pattern: &str, forward_only: bool, forwards: &[(&str, &str)]) -> Composite {
    let forward =
        |(to, filter): &(&str, &str)| Forward { destination: place(to), selector: Selector::parse(filter).ok() };
    Composite { pattern: place(pattern), forward_only, forwards: forwards.iter().map(forward).collect() }
}

#[test]
fn a_composite_forwards_through_its_filters_and_those_of_the_next() {
    let composites = vec![
        composite("orders", true, &[("audit", ""), ("large", "n >= 2"), ("audit", "n = 0")]),
        composite("large", false, &[("topic://alerts", "n % 2 = 1")]),
    ];
    let mut world = World::ruled(Rules { composites, ..Rules::default() });
    let mut app = world.connect("app");
    let alerts = app.consume("topic://alerts", 10);
    app.send(&mut world, "orders", 0..4);
    let alerted = app.receive(&mut world, &alerts);
    assert_eq!((numbers(&alerted), &alerted[0].destination), (vec![3], &place("topic://alerts")));
    world.restart();
    assert_eq!(["orders", "audit", "large"].map(|queue| world.drain(queue)), [vec![], vec![0, 1, 2, 3], vec![2, 3]]);
}

#[test]
fn a_message_that_no_filter_takes_is_counted() {
    let mut world =
        World::ruled(Rules { composites: vec![composite("q", true, &[("even", "n % 2 = 0")])], ..Rules::default() });
    world.connect("app").send(&mut world, "q", 0..5);
    assert_eq!(world.broker.dropped(), [(DropCause::Unmatched, 2)].into());
}

#[test]
fn composites_that_form_a_ring_deliver_once() {
    let composites = vec![composite("a", false, &[("b", "")]), composite("b", false, &[("a", "")])];
    let mut world = World::ruled(Rules { composites, ..Rules::default() });
    world.connect("app").send(&mut world, "a", 0..1);
    assert_eq!((world.drain("a"), world.drain("b")), (vec![0], vec![0]));
}

#[test]
fn virtual_topics_follow_the_rules_as_they_change() {
    let destinations = ["Consumer.a.VirtualTopic.t", "Copies.b.events.t"].map(place).to_vec();
    let mut world = World::ruled(Rules { destinations, ..Rules::default() });
    let mut app = world.connect("app");
    app.send(&mut world, "topic://VirtualTopic.t,topic://events.t", 0..1);
    let events = VirtualTopic { topics: "events.>".into(), prefix: "Copies.*.".into(), selector_aware: false };
    world.broker.apply(Rules { virtual_topics: vec![events], ..Rules::default() });
    app.send(&mut world, "topic://VirtualTopic.t,topic://events.t", 1..2);
    assert_eq!((world.drain("Consumer.a.VirtualTopic.t"), world.drain("Copies.b.events.t")), (vec![0], vec![1]));
}

#[test]
fn a_selector_aware_virtual_topic_copies_only_what_is_wanted() {
    let virtual_topics = vec![VirtualTopic { selector_aware: true, ..VirtualTopic::default() }];
    let mut world = World::ruled(Rules { virtual_topics, ..Rules::default() });
    let mut app = world.connect("app");
    app.consume_with("Consumer.a.VirtualTopic.t", 10, |request| request.selector = Some("n = 1".into()));
    app.send(&mut world, "topic://VirtualTopic.t", 0..3);
    drop(app);
    assert_eq!(world.drain("Consumer.a.VirtualTopic.t"), [1]);
}
