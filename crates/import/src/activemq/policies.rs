//! `<destinationPolicy>`, with the settings that ActiveMQ has elsewhere and Towline has in its policies.

use std::collections::HashSet;

use towline_message::{Destination, DestinationKind};

use super::destinations::everything;
use super::patterns::PatternMap;
use super::{MISSING, TUNING, redelivery, strategies};
use crate::config::{Table, Value};
use crate::report::Setting;
use crate::report::Verdict::{Ignored, Refused, Unsupported};
use crate::xml::{Attribute, Element, Rule};

const OTHER_KIND: &str = "it is not for this kind of destination";

const ENTRY: &[Rule] = &[
    (
        "optimizedDispatch lazyDispatch useCache minimumMessageSize cursorMemoryHighWaterMark reduceMemoryFootprint \
         doOptimzeMessageStorage optimizeMessageStoreInFlightLimit blockedProducerWarningInterval \
         useTopicSubscriptionInflightStats advancedNetworkStatisticsEnabled advancedMessageStatisticsEnabled \
         usePrefetchExtension messageGroupMapFactory messageGroupMapFactoryType gcWithNetworkConsumers \
         pendingQueuePolicy pendingSubscriberPolicy pendingDurableSubscriberPolicy",
        Ignored,
        TUNING,
    ),
    ("maxPageSize maxBrowsePageSize", Ignored, "selectors and browsers see a whole queue"),
    ("expireMessagesPeriod maxExpirePageSize", Ignored, "expiry is checked every second"),
    (
        "enableAudit maxProducersToAudit maxAuditDepth maxQueueAuditDepth sendDuplicateFromStoreToDLQ",
        Ignored,
        "repeated sends are always recognised, within `duplicate-window`",
    ),
    ("persistJMSRedelivered", Ignored, "redelivery counts always survive a restart"),
    ("networkBridgeFilterFactory", Ignored, "it is for network connectors"),
    ("queuePrefetch topicPrefetch durableTopicPrefetch", Ignored, OTHER_KIND),
    ("pendingMessageLimitStrategy subscriptionRecoveryPolicy", Ignored, OTHER_KIND),
    ("inactiveTimeoutBeforeGC inactiveTimoutBeforeGC", Ignored, "idle destinations are not removed"),
    ("maxDestinations", Unsupported, "`max-destinations` in [limits] counts all destinations together"),
    ("messageInterceptorStrategy", Refused, "Towline cannot run Java classes that check or change messages"),
];

/// Switches of which Towline has only this position.
const FIXED: &[(&str, bool)] = &[
    ("useConsumerPriority", true),
    ("strictOrderDispatch", false),
    ("allConsumersExclusiveByDefault", false),
    ("alwaysRetroactive", false),
    ("allowTempDestinationStealing", false),
    ("sendAdvisoryIfNoConsumers", false),
    ("advisoryForSlowConsumers", false),
    ("advisoryForFastProducers", false),
    ("advisoryForDiscardingMessages", false),
    ("advisoryWhenFull", false),
    ("advisoryForDelivery", false),
    ("advisoryForConsumed", false),
    ("advisoryForDispatched", false),
    ("includeBodyForAdvisory", false),
];

/// What the broker says for all destinations.
struct Shared<'a> {
    when_full: WhenFull<'a>,
    abandoned_after: Option<(u64, Attribute<'a>)>,
    sweeps_idle: bool,
    has_store: bool,
}

#[derive(Clone, Copy, Default)]
struct WhenFull<'a> {
    fails: Option<(bool, Attribute<'a>)>,
    fails_after: Option<(i64, Attribute<'a>)>,
}

impl<'a> WhenFull<'a> {
    fn read(element: Element<'a>, inherited: Self) -> Self {
        let (fails, fails_after) = (element.flag("sendFailIfNoSpace"), element.number("sendFailIfNoSpaceAfterTimeout"));
        fails.inspect(|(_, attribute)| attribute.ignored("it is off, or every policy has its own"));
        fails_after.inspect(|(_, attribute)| attribute.ignored("it is off, or sends fail at once"));
        let fails_after = fails_after.filter(|(time, _)| *time >= 0);
        Self { fails: fails.or(inherited.fails), fails_after: fails_after.or(inherited.fails_after) }
    }

    fn write(self, table: &mut Table) {
        if let Some((true, attribute)) = self.fails {
            table.set("when-full", "fail", &attribute);
        } else if let Some((time @ 1.., attribute)) = self.fails_after {
            table.put("when-full", "fail", &attribute);
            table.set("fail-after", Value::milliseconds(time.unsigned_abs()), &attribute);
        }
    }
}

pub(super) fn read<'a>(broker: Element<'a>, redelivery_plugin: Option<Element<'a>>, config: &mut Table) {
    let shared = shared(broker);
    let entries = PatternMap::read(broker.open(&["destinationPolicy", "policyMap"]), "policyEntries", "policyEntry");
    let redeliveries = redelivery::map(redelivery_plugin);
    // Towline merges no policies, so each pattern of either map gets all that applies to it.
    let (mut seen, catch_alls) = (HashSet::new(), DestinationKind::ALL.map(everything));
    let patterns = entries.patterns.iter().chain(&redeliveries.patterns).chain(&catch_alls);
    let mut policies = Vec::new();
    for pattern in patterns.filter(|pattern| seen.insert(*pattern)) {
        let (entry, redelivery) = (entries.entry_for(pattern), redeliveries.entry_for(pattern));
        let mut table = policy(entry, pattern.kind, &shared);
        if let Some(redelivery) = redelivery {
            table.nest("redelivery", redelivery::table(redelivery));
            if let Some(other) = pattern.is_pattern().then(|| entries.crossing(pattern)).flatten() {
                let reason = format_args!("where {pattern} and {other} both match, only one's policy applies");
                redelivery.part("overlap").unsupported(reason);
            }
        }
        policies.push((pattern, entry.or(redelivery).unwrap_or(broker), table));
    }
    // An empty policy matters only where it shields its destinations from a wider one.
    let kinds_in_use: HashSet<_> = policies.iter().filter(|(.., it)| !it.is_empty()).map(|(it, ..)| it.kind).collect();
    let matters = |pattern: &Destination| kinds_in_use.contains(&pattern.kind) && !catch_alls.contains(pattern);
    for (pattern, origin, keys) in policies.into_iter().filter(|(it, _, keys)| !keys.is_empty() || matters(it)) {
        let mut table = Table::default();
        table.put("destination", pattern, &origin);
        table.append(keys);
        config.push("policy", table);
    }
}

fn shared(broker: Element) -> Shared {
    let usage = broker.open(&["systemUsage", "systemUsage"]);
    let when_full = usage.map(|usage| WhenFull::read(usage, WhenFull::default())).unwrap_or_default();
    usage.inspect(|usage| usage.rest(Ignored, TUNING));
    let sweep = broker.positive("schedulePeriodForDestinationPurge");
    sweep.inspect(|(_, attribute)| attribute.mapped("it lets policies remove idle destinations"));
    Shared {
        when_full,
        abandoned_after: broker.positive("offlineDurableSubscriberTimeout"),
        sweeps_idle: sweep.is_some(),
        has_store: broker.flag("persistent").is_none_or(|(is_persistent, _)| is_persistent),
    }
}

fn policy<'a>(entry: Option<Element<'a>>, kind: DestinationKind, shared: &Shared<'a>) -> Table {
    let mut table = Table::default();
    entry.map_or(shared.when_full, |entry| WhenFull::read(entry, shared.when_full)).write(&mut table);
    if let Some((time, attribute)) = shared.abandoned_after.filter(|_| kind == DestinationKind::Topic) {
        table.set("remove-abandoned-after", Value::milliseconds(time), &attribute);
    }
    let Some(entry) = entry else { return table };
    entry.mapped("a policy");
    memory_limit(entry, kind, shared, &mut table);
    if let Some((is_on, attribute)) = entry.flag("prioritizedMessages") {
        table.set("priority-order", is_on, &attribute);
    }
    prefetch(entry, kind, &mut table);
    idle_removal(entry, kind, shared, &mut table);
    strategies::read(entry, kind, &mut table);
    entry.apply(ENTRY);
    FIXED.iter().for_each(|(name, position)| entry.fixed(name, *position, Unsupported, MISSING));
    entry.rest(Unsupported, MISSING);
    table
}

/// Towline's limit holds producers back. ActiveMQ's does so only where messages cannot leave memory for the disk.
fn memory_limit(entry: Element, kind: DestinationKind, shared: &Shared, table: &mut Table) {
    let flow_control = entry.flag("producerFlowControl");
    flow_control.inspect(|(_, attribute)| attribute.ignored("producers wait only at `memory-limit` or `store-limit`"));
    let Some((bytes, attribute)) = entry.size("memoryLimit") else { return };
    let cursor = entry.child("pendingQueuePolicy").and_then(|policy| policy.child("vmQueueCursor"));
    let overflows = kind == DestinationKind::Queue && shared.has_store && cursor.is_none();
    if overflows || flow_control.is_some_and(|(is_on, _)| !is_on) {
        attribute.ignored("past it ActiveMQ moves messages to disk, as Towline does without a limit");
    } else {
        table.set("memory-limit", Value::size(bytes), &attribute);
    }
}

fn prefetch(entry: Element, kind: DestinationKind, table: &mut Table) {
    let prefetch = entry.number(if kind.is_queue() { "queuePrefetch" } else { "topicPrefetch" });
    match prefetch {
        Some((count @ 1.., attribute)) => table.set("prefetch", count, &attribute),
        Some((_, attribute)) => attribute.unsupported("a policy's prefetch is at least 1; set 0 in the client's URL"),
        None => {}
    }
    if let Some((count, attribute)) = entry.number("durableTopicPrefetch").filter(|_| kind == DestinationKind::Topic) {
        if prefetch.is_some_and(|(other, _)| other == count) {
            attribute.mapped(format_args!("prefetch = {count}"));
        } else {
            attribute.unsupported("one `prefetch` holds for all subscribers, and topicPrefetch gives it");
        }
    }
}

fn idle_removal(entry: Element, kind: DestinationKind, shared: &Shared, table: &mut Table) {
    let Some((is_on, switch)) = entry.flag("gcInactiveDestinations") else { return };
    if !is_on || !shared.sweeps_idle || kind.is_temporary() {
        return switch.ignored("it acts only if it is on, and the broker has schedulePeriodForDestinationPurge");
    }
    let time = entry.number("inactiveTimeoutBeforeGC").or_else(|| entry.number("inactiveTimoutBeforeGC"));
    let (time, attribute) = time.unwrap_or((60_000, switch));
    table.set("remove-idle-after", Value::milliseconds(time.max(1).unsigned_abs()), &attribute);
    switch.mapped("remove-idle-after");
}
