//! The status as a table, with each link's demand and last error beneath its row.

use std::fmt::Debug;
use std::time::{Duration, SystemTime};

use towline_federation::{Counts, DemandStatus, FederationStatus, LinkStatus, Status};

use crate::terminal::{columns, printable};

const HEADINGS: [&str; 8] = ["LINK", "ROLE", "STATE", "PEER", "MOVED", "STRANDED", "IN DOUBT", "URL"];

pub(super) fn all(status: &Status, now: SystemTime) -> String {
    if status.federations.is_empty() {
        return "there is no federation\n".into();
    }
    Vec::from_iter(status.federations.iter().map(|federation| one(federation, now))).join("\n")
}

pub(super) fn one(federation: &FederationStatus, now: SystemTime) -> String {
    let mut lines = vec![format!("federation {}: {}", printable(&federation.name), word(federation.state))];
    let mut rows =
        columns([HEADINGS.map(String::from)].into_iter().chain(federation.links.iter().map(row))).into_iter();
    lines.extend(rows.next().filter(|_| !federation.links.is_empty()));
    for (link, row) in federation.links.iter().zip(rows) {
        lines.push(row);
        lines.extend(details(link, now).map(|detail| format!("  {}", printable(&detail))));
    }
    lines.join("\n") + "\n"
}

fn row(link: &LinkStatus) -> [String; HEADINGS.len()] {
    [
        link.name.clone(),
        link.role.to_string(),
        word(link.state),
        link.peer.clone().unwrap_or("-".into()),
        link.counts.moved.to_string(),
        link.stranded.to_string(),
        link.batches_in_doubt.to_string(),
        link.url.clone(),
    ]
}

fn details(link: &LinkStatus, now: SystemTime) -> impl Iterator<Item = String> {
    let Counts { moved: _, replies, filtered, skipped, dead_lettered } = link.counts;
    let reconnects = link.connections.saturating_sub(1);
    let counts = [
        (replies, "replies"),
        (filtered, "filtered"),
        (skipped, "skipped"),
        (dead_lettered, "dead-lettered"),
        (reconnects, "reconnects"),
    ];
    let counts =
        Vec::from_iter(counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{what} {count}")));
    let counts = (!counts.is_empty()).then(|| format!("counts: {}", counts.join(", ")));
    let last_error = link.last_error.as_ref().map(|fault| {
        let since_epoch = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let age = since_epoch.saturating_sub(Duration::from_millis(fault.at_ms.max(0).cast_unsigned()));
        format!("last error, {} ago: {}", humantime::format_duration(Duration::from_secs(age.as_secs())), fault.cause)
    });
    link.demand.iter().map(demand).chain(counts).chain(last_error)
}

fn demand(demand: &DemandStatus) -> String {
    let part = |lead, text: &Option<String>| text.as_ref().map(|text| format!("{lead}{text}")).unwrap_or_default();
    format!(
        "demand: {}{}{}{}{}",
        demand.destination,
        part(" for ", &demand.subscription),
        part(" where ", &demand.selector),
        if demand.open { "" } else { " (not open)" },
        part(": ", &demand.error),
    )
}

/// A state, as the API spells it.
fn word(state: impl Debug) -> String {
    format!("{state:?}").to_lowercase()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn report(text: Option<&str>) -> String {
        let or = |usual| text.unwrap_or(usual);
        let counts = json!({ "moved": 120_345, "replies": 0, "filtered": 12, "skipped": 0, "dead_lettered": 1 });
        let links = json!([{
            "name": or("west"), "role": "upstream", "url": or("tcp://west:61616"), "state": "connected",
            "peer": or("west-1"), "connections": 2, "counts": counts, "stranded": 3, "batches_in_doubt": 0,
            "demand": [
                { "destination": or("queue://orders.new"), "selector": or("region = 'eu'"), "open": true },
                {
                    "destination": "topic://news", "subscription": or("desk/all"),
                    "open": false, "error": or("it is in use"),
                },
            ],
            "last_error": { "at_ms": 1000, "cause": or("the connection was reset") },
        }]);
        let federation = serde_json::from_value(json!({ "name": or("sites"), "state": "started", "links": links }));
        one(&federation.unwrap(), SystemTime::UNIX_EPOCH + Duration::from_millis(126_500))
    }

    #[test]
    fn the_manual_shows_the_real_table() {
        let table = report(None);
        assert!(include_str!("../../docs/commands.md").contains(&format!("```text\n{table}```")), "{table}");
    }

    #[test]
    fn nobodys_text_controls_the_terminal() {
        let table = report(Some("é\u{1b}[2J\r\n\u{9b}\u{202e}"));
        assert_eq!(table.matches(r"é\u{1b}[2J\r\n\u{9b}\u{202e}").count(), 9, "{table}");
        assert_eq!(table.lines().count(), report(None).lines().count());
    }
}
