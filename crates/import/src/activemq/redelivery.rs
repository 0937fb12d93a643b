//! `<redeliveryPlugin>`.

use super::patterns::PatternMap;
use super::{MISSING, TUNING};
use crate::config::{Table, Value};
use crate::report::Setting;
use crate::report::Verdict::{Ignored, Unsupported};
use crate::xml::Element;

const DEFAULT_DELAY_MS: u64 = 1000;
const DEFAULT_MULTIPLIER: f64 = 5.0;

pub(super) fn map(plugin: Option<Element>) -> PatternMap {
    let Some(plugin) = plugin else { return PatternMap::default() };
    for name in ["fallbackToDeadLetter", "sendToDlqIfMaxRetriesExceeded"] {
        plugin.fixed(name, true, Unsupported, "dead letters are kept, unless a policy's strategy is \"discard\"");
    }
    let map = plugin.open(&["redeliveryPolicyMap", "redeliveryPolicyMap"]);
    PatternMap::read(map, "redeliveryPolicyEntries", "redeliveryPolicy")
}

/// Empty if the entry allows no redelivery.
pub(super) fn table(entry: Element) -> Table {
    let mut table = Table::default();
    entry.mapped("a policy's redelivery");
    match entry.number("maximumRedeliveries") {
        Some((-1, attribute)) => table.set("max-redeliveries", "unlimited", &attribute),
        Some((count @ 1.., attribute)) => table.set("max-redeliveries", count, &attribute),
        Some(_) => {
            entry.rest(Ignored, "a rejected message is a dead letter at once");
            return table;
        }
        None => {}
    }
    let time = |name| entry.positive(name).map(|(time, attribute)| (time, attribute.item()));
    let delay = |name| time(name).unwrap_or((DEFAULT_DELAY_MS, entry.item()));
    let ((first, first_item), (later, later_item)) = (delay("initialRedeliveryDelay"), delay("redeliveryDelay"));
    let most = time("maximumRedeliveryDelay");
    let switch = entry.flag("useExponentialBackOff").inspect(|(_, attribute)| attribute.ignored("pauses do not grow"));
    let factor = entry.value("backOffMultiplier", |text| text.trim().parse::<f64>().map_err(|_| "give a number"));
    factor.inspect(|(_, attribute)| attribute.ignored("pauses do not grow"));
    let multiplier = factor.map_or(DEFAULT_MULTIPLIER, |(multiplier, _)| multiplier);

    if let Some((true, switch)) = switch.filter(|_| multiplier > 1.0) {
        table.set("delay", Value::milliseconds(first), &first_item);
        switch.mapped("multiplier");
        table.set("multiplier", Value::Literal(multiplier.to_string()), &factor.map_or(switch, |(_, it)| it));
        let (most, item) = most.unwrap_or((u64::MAX, entry.item()));
        table.set("max-delay", Value::milliseconds(most.max(later).max(first)), &item);
    } else {
        table.set("delay", Value::milliseconds(later), &later_item);
        first_item.mapped("delay");
        if first != later {
            let reason =
                format_args!("it is {first} ms and the later ones {later} ms; Towline takes the second for all");
            entry.part("first pause").unsupported(reason);
        }
    }
    entry.fixed("useCollisionAvoidance", false, Unsupported, "pauses have no jitter");
    entry.apply(&[("collisionAvoidancePercent preDispatchCheck", Ignored, TUNING)]);
    entry.rest(Unsupported, MISSING);
    table
}
