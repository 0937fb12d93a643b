//! The figures of each federation link.

use towline_federation::{Counts, LinkState, LinkStatus, Status};

use super::page::{Labels, Page};

pub(super) fn write(page: &mut Page, status: &Status) {
    let mut rows = Vec::<(Labels, &LinkStatus)>::new();
    for federation in &status.federations {
        for (index, link) in federation.links.iter().enumerate() {
            // A link that is being replaced may still be listed beside its successor.
            let is_namesake = |other: &LinkStatus| other.name == link.name;
            if !federation.links[..index].iter().any(is_namesake) {
                rows.push((Labels::of("federation", &federation.name).and("link", &link.name), link));
            }
        }
    }
    page.gauge("towline_link_up", "Whether it is connected.")
        .each(&rows, |it| u8::from(it.state == LinkState::Connected));
    page.gauge("towline_link_stopped", "Whether it has been told to stop.")
        .each(&rows, |it| u8::from(matches!(it.state, LinkState::Stopping | LinkState::Stopped)));
    page.counter("towline_link_connections_total", "How often it has come up.").each(&rows, |it| it.connections);
    page.gauge("towline_link_failing_consumers", "Its consumers that an error holds up.")
        .each(&rows, |it| it.demand.iter().filter(|demand| demand.error.is_some()).count());
    page.gauge("towline_link_stranded_messages", "Messages that it brought for consumers who have left.")
        .each(&rows, |it| it.stranded);
    page.gauge("towline_link_batches_in_doubt", "Batches that the other broker may hold prepared.")
        .each(&rows, |it| it.batches_in_doubt);

    let mut messages = page.counter("towline_link_messages_total", "What has become of its messages.");
    for (labels, link) in &rows {
        let Counts { moved, replies, filtered, skipped, dead_lettered } = link.counts;
        let outcomes = ["moved", "reply", "filtered", "skipped", "dead-lettered"];
        for (outcome, count) in outcomes.into_iter().zip([moved, replies, filtered, skipped, dead_lettered]) {
            messages.sample(&labels.clone().and("outcome", outcome), count);
        }
    }
    let help = "How long the first message of each batch had waited on the broker that it left.";
    let mut lag = page.family("summary", "towline_link_lag_seconds", help);
    for (labels, link) in &rows {
        lag.part("_sum", labels, link.lag.total.as_secs_f64());
        lag.part("_count", labels, link.lag.batches);
    }
}
