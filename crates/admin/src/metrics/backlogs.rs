//! The figures of each queue, topic and durable subscription.

use std::collections::BTreeSet;

use towline_broker::{BacklogStatus, Counts, Obstacle, QueueStatus, SubscriptionStatus, TopicStatus};
use towline_message::Millis;

use super::page::{Labels, Page};

pub(super) fn write_queues(page: &mut Page, queues: &[QueueStatus], now: Millis) {
    let rows = Vec::from_iter(queues.iter().map(|queue| (Labels::of("queue", &queue.destination.name), queue)));
    write_backlogs(page, "queue", &rows, |it| &it.backlog, now);
    page.gauge("towline_queue_producers", "Producers that name it.").each(&rows, |it| it.producers);
    page.gauge("towline_queue_paused", "Whether it is paused.").each(&rows, |it| u8::from(it.is_paused));
    let mut dead_letters = page.gauge("towline_queue_dead_letters", "Its messages, if it is a dead-letter queue.");
    for (labels, queue) in rows.iter().filter(|(_, queue)| queue.has_dead_letters) {
        dead_letters.sample(labels, queue.backlog.depth);
    }
}

pub(super) fn write_topics(page: &mut Page, topics: &[TopicStatus]) {
    let rows = Vec::from_iter(topics.iter().map(|topic| (Labels::of("topic", &topic.destination.name), topic)));
    page.gauge("towline_topic_messages", "Messages in its subscriptions.").each(&rows, |it| it.depth);
    page.gauge("towline_topic_subscriptions", "Subscriptions that collect from it.").each(&rows, |it| it.subscriptions);
    page.gauge("towline_topic_producers", "Producers that name it.").each(&rows, |it| it.producers);
    write_counts(page, "topic", &rows, |it| it.counts);
}

pub(super) fn write_subscriptions(page: &mut Page, subscriptions: &[SubscriptionStatus], now: Millis) {
    let rows = Vec::from_iter(subscriptions.iter().map(|status| {
        let it = &status.subscription;
        (Labels::of("client_id", &it.client_id).and("subscription", &it.name).and("topic", &it.topic.name), status)
    }));
    write_backlogs(page, "subscription", &rows, |it| &it.backlog, now);
}

fn write_backlogs<T>(page: &mut Page, kind: &str, rows: &[(Labels, &T)], of: fn(&T) -> &BacklogStatus, now: Millis) {
    let name = |figure| format!("towline_{kind}_{figure}");
    page.gauge(&name("messages"), "Its messages, those in flight included.").each(rows, |it| of(it).depth);
    page.gauge(&name("in_flight_messages"), "Messages that consumers hold.").each(rows, |it| of(it).in_flight);
    page.gauge(&name("oldest_message_age_seconds"), "How long ago its oldest message came; 0 if it is empty.")
        .each(rows, |it| of(it).oldest_arrival.map_or(0, |arrival| (now - arrival).max(0)) as f64 / 1e3);
    page.gauge(&name("consumers"), "Its consumers, without browsers.").each(rows, |it| of(it).consumers);
    page.gauge(&name("store_bytes"), "What its messages take in the store.").each(rows, |it| of(it).store_bytes);
    write_counts(page, kind, rows, |it| of(it).counts);

    let name = name("obstacle");
    let mut obstacles = page.gauge(&name, "1 for each reason why its messages do not leave, or none can come.");
    for (labels, row) in rows {
        for reason in BTreeSet::from_iter(of(row).obstacles.iter().map(Obstacle::name)) {
            obstacles.sample(&labels.clone().and("reason", reason), 1);
        }
    }
}

fn write_counts<T>(page: &mut Page, kind: &str, rows: &[(Labels, &T)], of: impl Fn(&T) -> Counts) {
    let name = |figure| format!("towline_{kind}_{figure}_total");
    page.counter(&name("enqueued"), "Messages that came in.").each(rows, |it| of(it).enqueued);
    page.counter(&name("dispatched"), "Deliveries, repeated ones included.").each(rows, |it| of(it).dispatched);
    page.counter(&name("dequeued"), "Messages that left, for whatever reason.").each(rows, |it| of(it).dequeued);
    page.counter(&name("expired"), "Messages that expired.").each(rows, |it| of(it).expired);
}
