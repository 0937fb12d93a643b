//! The ways to name a destination, and `<destinations>`.

use towline_message::{Destination, DestinationKind};

use crate::config::{Table, Value};
use crate::report::Setting;
use crate::xml::Element;

/// The members of a name, which may be a composite and may have options.
pub(super) fn members(kind: DestinationKind, name: &str) -> Vec<Destination> {
    let name = name.split_once('?').map_or(name, |(name, _)| name);
    Destination { kind, name: name.trim().into() }.members()
}

/// What `<queue physicalName="…">` or `<topic …>` names. Any other element is left without a verdict.
pub(super) fn of_element(element: Element) -> Vec<Destination> {
    let kind = match element.name() {
        "queue" => DestinationKind::Queue,
        "topic" => DestinationKind::Topic,
        _ => return Vec::new(),
    };
    let label = element.identity("name");
    let name =
        if label.is_some() { element.identity("physicalName").or(label) } else { element.require("physicalName") };
    let found = name.map(|name| members(kind, &name)).unwrap_or_default();
    if found.iter().any(|member| member.is_pattern() || member.kind.is_temporary()) {
        element.unsupported("here Towline takes neither a wildcard nor a temporary destination");
        return Vec::new();
    }
    element.mapped(Value::list(&found));
    found
}

/// What an entry of a map names, by `queue="…"` or a like attribute.
pub(super) fn of_entry(entry: Element) -> Vec<Destination> {
    let mut named = Vec::new();
    for (name, kind) in [("queue", DestinationKind::Queue), ("topic", DestinationKind::Topic)] {
        named.extend(entry.identity(name).map(|name| members(kind, &name)));
    }
    // ActiveMQ does not look at the value of these.
    for (name, kind) in [("tempQueue", DestinationKind::TempQueue), ("tempTopic", DestinationKind::TempTopic)] {
        named.extend(entry.identity(name).map(|_| vec![everything(kind)]));
    }
    if let Some(holder) = entry.open(&["destination"]) {
        for (name, kind) in [("queue", DestinationKind::Queue), ("topic", DestinationKind::Topic)] {
            let name = holder.open(&[name]).and_then(|element| element.require("physicalName"));
            named.extend(name.map(|name| members(kind, &name)));
        }
    }
    if named.len() != 1 {
        entry.refused("it needs exactly one of queue, topic, tempQueue and tempTopic");
    }
    named.pop().unwrap_or_default()
}

pub(super) fn everything(kind: DestinationKind) -> Destination {
    Destination { kind, name: ">".into() }
}

pub(super) fn declare(broker: Element, config: &mut Table) {
    let declared = Vec::from_iter(broker.within(&["destinations"]).flat_map(of_element));
    if let Some(list) = broker.child("destinations").filter(|_| !declared.is_empty()) {
        config.put("destinations", Value::list(&declared), &list);
    }
}
