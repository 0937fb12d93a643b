//! The strategies within a `<policyEntry>`.

use towline_message::DestinationKind;

use super::{MISSING, TUNING, destinations};
use crate::config::{Table, Value};
use crate::report::Setting;
use crate::report::Verdict::{Ignored, Unsupported};
use crate::xml::Element;

type Reader = fn(Element, DestinationKind, &mut Table);

pub(super) fn read(entry: Element, kind: DestinationKind, policy: &mut Table) {
    let readers: [(&str, bool, Reader); 6] = [
        ("pendingMessageLimitStrategy", !kind.is_queue(), pending_limit),
        ("deadLetterStrategy", true, dead_letters),
        ("slowConsumerStrategy", true, slow_consumers),
        ("subscriptionRecoveryPolicy", kind == DestinationKind::Topic, retention),
        ("dispatchPolicy", true, |strategy, _, _| built_in(strategy, "roundRobinDispatchPolicy")),
        ("messageEvictionStrategy", true, |strategy, _, _| built_in(strategy, "oldestMessageEvictionStrategy")),
    ];
    for (name, _, read) in readers.into_iter().filter(|(_, applies, _)| *applies) {
        entry.within(&[name]).take(1).for_each(|strategy| read(strategy, kind, policy));
    }
}

fn built_in(strategy: Element, name: &str) {
    if strategy.name() == name { strategy.ignored("it is so in Towline too") } else { strategy.unsupported(MISSING) }
}

fn pending_limit(strategy: Element, _: DestinationKind, policy: &mut Table) {
    if strategy.name() != "constantPendingMessageLimitStrategy" {
        return strategy.unsupported("`pending-limit` is a fixed number; without it nothing is dropped");
    }
    match strategy.opened().number("limit") {
        Some((limit @ 0.., attribute)) => policy.set("pending-limit", limit, &attribute),
        Some((_, attribute)) => attribute.ignored("it is off"),
        None => {}
    }
}

fn dead_letters(strategy: Element, kind: DestinationKind, policy: &mut Table) {
    let mut table = Table::default();
    match strategy.name() {
        "sharedDeadLetterStrategy" => {
            table.set("strategy", "shared", &strategy);
            for target in strategy.within(&["deadLetterQueue"]).take(1) {
                match &destinations::of_element(target)[..] {
                    [queue] if queue.kind.is_queue() => table.put("queue", queue, &target),
                    _ => target.unsupported("dead letters go to one queue, which stays ActiveMQ.DLQ"),
                }
            }
        }
        "individualDeadLetterStrategy" => individual(strategy, kind, &mut table),
        "discarding" | "discardingDeadLetterStrategy" => {
            table.set("strategy", "discard", &strategy);
            strategy.rest(Ignored, "every dead letter is dropped");
            return policy.nest("dead-letters", table);
        }
        _ => return strategy.unsupported("dead letters go to ActiveMQ.DLQ"),
    }
    for (name, key) in [("processExpired", "keep-expired"), ("processNonPersistent", "keep-non-persistent")] {
        strategy.flag(name).inspect(|(keeps, attribute)| table.set(key, *keeps, attribute));
    }
    if let Some((time, attribute)) = strategy.positive("expiration") {
        table.set("time-to-live", Value::milliseconds(time), &attribute);
    }
    strategy.apply(&[("enableAudit maxAuditDepth maxProducersToAudit", Ignored, TUNING)]);
    strategy.rest(Unsupported, MISSING);
    policy.nest("dead-letters", table);
}

fn individual(strategy: Element, kind: DestinationKind, table: &mut Table) {
    table.set("strategy", "individual", &strategy);
    let (prefix, suffix, to_queue) = if kind.is_queue() {
        ("queuePrefix", "queueSuffix", "useQueueForQueueMessages")
    } else {
        ("topicPrefix", "topicSuffix", "useQueueForTopicMessages")
    };
    for (name, key) in [(prefix, "prefix"), (suffix, "suffix")] {
        strategy.text(name).inspect(|(text, attribute)| table.set(key, text.as_str(), attribute));
    }
    strategy.fixed(to_queue, true, Unsupported, "dead letters always go to a queue");
    strategy.fixed("destinationPerDurableSubscriber", false, Unsupported, "a topic's subscribers share one queue");
    let all = "queuePrefix queueSuffix useQueueForQueueMessages topicPrefix topicSuffix useQueueForTopicMessages";
    strategy.apply(&[(all, Ignored, "it is not for this kind of destination")]);
}

fn slow_consumers(strategy: Element, _: DestinationKind, policy: &mut Table) {
    if strategy.name() != "abortSlowAckConsumerStrategy" {
        return strategy.unsupported("Towline goes by the time since the last acknowledgement: set `slow-consumers`");
    }
    let mut table = Table::default();
    match strategy.number("maxTimeSinceLastAck") {
        Some((..0, _)) => return strategy.ignored("it is off"),
        Some((time, attribute)) => {
            table.set("ack-timeout", Value::milliseconds(time.max(1).unsigned_abs()), &attribute)
        }
        None => table.set("ack-timeout", Value::milliseconds(30_000), &strategy),
    }
    strategy.opened().flag("abortConnection").inspect(|(closes, it)| table.set("close-connection", *closes, it));
    strategy.fixed("ignoreIdleConsumers", true, Unsupported, "a consumer that holds no message is never closed");
    strategy.apply(&[("name checkPeriod", Ignored, "consumers are checked every second")]);
    strategy.rest(Unsupported, "a consumer is closed as soon as `ack-timeout` has passed");
    policy.nest("slow-consumers", table);
}

fn retention(strategy: Element, _: DestinationKind, policy: &mut Table) {
    let mut table = Table::default();
    let number = |name, default: i64| {
        let given = strategy.number(name).map(|(number, attribute)| (number, attribute.item()));
        given.map_or((default, strategy.item()), |(number, item)| (number.max(1), item))
    };
    match strategy.name() {
        "noSubscriptionRecoveryPolicy" => return strategy.ignored("it is so in Towline too"),
        "lastImageSubscriptionRecoveryPolicy" => table.set("count", 1, &strategy),
        "fixedCountSubscriptionRecoveryPolicy" => {
            let (count, item) = number("maximumSize", 100);
            table.set("count", count, &item);
        }
        "timedSubscriptionRecoveryPolicy" => {
            let (time, item) = number("recoverDuration", 60_000);
            table.put("count", Value::count(u64::MAX), &strategy);
            table.set("time", Value::milliseconds(time.unsigned_abs()), &item);
        }
        _ => return strategy.unsupported("Towline retains by count and time: set `retention`"),
    }
    strategy.opened();
    policy.nest("retention", table);
}
