//! The names that Prometheus's JMX exporter gives ActiveMQ's figures, with the rules that it comes with.

use towline_broker::{Overview, QueueStatus, TopicStatus};
use towline_message::DestinationKind;

use super::page::{Labels, Page};
use crate::activemq::{Figures, Read};

pub(super) fn write(page: &mut Page, it: &Overview, queues: Vec<QueueStatus>, topics: Vec<TopicStatus>) {
    page.gauge("activemq_connections", "CurrentConnectionsCount").is(it.connections);
    page.counter("activemq_connections_total", "TotalConnectionsCount").is(it.total_connections);
    page.counter("activemq_enqueue_total", "TotalEnqueueCount").is(it.counts.enqueued);
    page.counter("activemq_dequeue_total", "TotalDequeueCount").is(it.counts.dequeued);
    page.counter("activemq_consumer_total", "TotalConsumerCount").is(it.consumers);
    page.counter("activemq_producer_total", "TotalProducerCount").is(it.producers);
    page.counter("activemq_message_total", "TotalMessageCount")
        .is(queues.iter().map(|queue| queue.backlog.depth).sum::<u64>());

    let ratio = |used: u64, limit: u64| used as f64 / limit.max(1) as f64;
    page.gauge("activemq_memory_usage_ratio", "MemoryPercentUsage").is(ratio(it.memory_bytes, it.memory_limit_bytes));
    page.gauge("activemq_store_usage_ratio", "StorePercentUsage").is(ratio(it.store_bytes, it.store_limit_bytes));
    page.gauge("activemq_temp_usage_ratio", "TempPercentUsage; what overflows memory counts for the store.").is(0);

    let queues = queues.into_iter().map(|queue| Figures::of_queue(queue, it));
    write_destinations(page, "activemq_queue", DestinationKind::Queue, queues);
    let topics = topics.into_iter().map(|topic| Figures::of_topic(topic, it));
    write_destinations(page, "activemq_topic", DestinationKind::Topic, topics);
}

fn write_destinations(page: &mut Page, prefix: &str, kind: DestinationKind, all: impl Iterator<Item = Figures>) {
    let rows = Vec::from_iter(all.map(|figures| (Labels::of("destination", &figures.destination.name), figures)));
    for (attribute, read) in Figures::attributes_of(kind) {
        let name = format!("{prefix}_{}", snake_case(attribute));
        match read {
            Read::Int(read) | Read::Long(read) => page.family("untyped", &name, attribute).each(&rows, read),
            Read::Boolean(read) => page.family("untyped", &name, attribute).each(&rows, |it| u8::from(read(it))),
            Read::String(_) | Read::Names(_) => {}
        }
    }
}

fn snake_case(attribute: &str) -> String {
    let (mut name, mut follows_lower_case) = (String::new(), false);
    for letter in attribute.chars() {
        if letter.is_ascii_uppercase() && follows_lower_case {
            name.push('_');
        }
        follows_lower_case = letter.is_ascii_lowercase();
        name.push(letter.to_ascii_lowercase());
    }
    name
}
