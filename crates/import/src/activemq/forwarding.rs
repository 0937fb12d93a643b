//! `<destinationInterceptors>`: virtual topics and composites.

use towline_message::{Destination, DestinationKind};

use super::{MISSING, TUNING, destinations};
use crate::config::{Table, Value};
use crate::report::Setting;
use crate::report::Verdict::{Ignored, Unsupported};
use crate::xml::Element;

pub(super) fn read(broker: Element, config: &mut Table) {
    let switch = broker.flag("useVirtualTopics");
    let Some(interceptors) = broker.open(&["destinationInterceptors"]) else {
        match switch {
            Some((false, attribute)) => config.set("virtual-topic", Value::empty_list(), &attribute),
            Some((true, attribute)) => attribute.ignored("it is so in Towline too"),
            None => {}
        }
        return;
    };
    switch.inspect(|(_, attribute)| attribute.ignored("<destinationInterceptors> takes its place"));
    interceptors.apply(&[("mirroredQueue", Unsupported, "a [[composite]] can copy a named queue to a topic")]);
    let mut has_virtual_topics = false;
    for interceptor in interceptors.named("virtualDestinationInterceptor") {
        for rule in interceptor.opened().within(&["virtualDestinations"]) {
            match rule.name() {
                "virtualTopic" => has_virtual_topics |= virtual_topic(rule, config),
                "compositeQueue" => composite(rule, DestinationKind::Queue, config),
                "compositeTopic" => composite(rule, DestinationKind::Topic, config),
                _ => {}
            }
        }
    }
    if !has_virtual_topics {
        config.put("virtual-topic", Value::empty_list(), &interceptors);
        config.remark("As on ActiveMQ, whose interceptors replaced the built-in virtual topic.");
    }
}

/// Returns whether it could be mapped.
fn virtual_topic(rule: Element, config: &mut Table) -> bool {
    if rule.identity("postfix").is_some_and(|postfix| !postfix.is_empty()) {
        rule.unsupported("Towline has no postfix, so these queues get no copies");
        return false;
    }
    let topics = destinations::members(DestinationKind::Topic, &rule.identity("name").unwrap_or(">".into()));
    let mut keys = Table::default();
    if let Some((prefix, attribute)) = rule.text("prefix") {
        if !prefix.ends_with('.') {
            rule.unsupported("Towline's prefix ends with a dot, so these queues get no copies");
            return false;
        }
        keys.set("prefix", prefix, &attribute);
    }
    if let Some((is_aware, attribute)) = rule.flag("selectorAware") {
        keys.set("selector-aware", is_aware, &attribute);
    }
    rule.apply(&[("concurrentSend transactedSend", Ignored, "all copies are one atomic write")]);
    rule.fixed("local", false, Unsupported, "a link's messages are copied like any others");
    rule.fixed("dropOnResourceLimit", false, Unsupported, "a full queue holds the sender back");
    rule.rest(Unsupported, MISSING);
    for topic in &topics {
        let mut table = Table::default();
        table.set("topics", topic.name.as_str(), &rule);
        table.append(keys.clone());
        config.push("virtual-topic", table);
    }
    !topics.is_empty()
}

fn composite(rule: Element, kind: DestinationKind, config: &mut Table) {
    let (Some(name), mut table) = (rule.require("name"), Table::default()) else { return };
    let mut forwards = Vec::new();
    for target in rule.within(&["forwardTo"]) {
        let (found, selector) = if target.name() == "filteredDestination" {
            (destinations::of_entry(target.opened()), target.text("selector"))
        } else {
            (destinations::of_element(target), None)
        };
        for destination in &found {
            let mut forward = Table::default();
            forward.put("destination", destination, &target);
            selector.as_ref().inspect(|(text, attribute)| forward.set("selector", text.as_str(), attribute));
            forwards.push(forward);
        }
    }
    if forwards.is_empty() {
        return rule.unsupported("it forwards to nothing, so its messages stay where they are sent");
    }
    table.set("destination", &Destination { kind, name: name.trim().into() }, &rule);
    if let Some((is_only, attribute)) = rule.flag("forwardOnly") {
        table.set("forward-only", is_only, &attribute);
    }
    rule.apply(&[("concurrentSend copyMessage", Ignored, TUNING)]);
    rule.fixed(
        "sendWhenNotMatched",
        false,
        Unsupported,
        "a message that no filter takes is dropped; add a target for it",
    );
    rule.rest(Unsupported, MISSING);
    forwards.into_iter().for_each(|forward| table.push("forward", forward));
    config.push("composite", table);
}
