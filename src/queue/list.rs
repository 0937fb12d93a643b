//! `towline queue list`.

use std::iter::once;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Common, age, query};
use crate::api::read;
use crate::failure::Failure;
use crate::terminal::columns;

const HEADINGS: [&str; 8] = ["QUEUE", "DEPTH", "IN FLIGHT", "CONSUMERS", "OLDEST", "ENQUEUED", "DEQUEUED", "STATE"];
/// The most that the API gives at once.
const PAGE: &str = "10000";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Only queues with this text in their name, in any case.
    search: Option<String>,

    /// Only queues whose messages are not leaving.
    #[arg(long)]
    stuck: bool,

    /// The order: by name, or with the deepest or the oldest first.
    #[arg(long, value_name = "BY", default_value = "name")]
    sort: Sort,

    #[command(flatten)]
    common: Common,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Sort {
    Name,
    Depth,
    Age,
}

#[derive(Deserialize)]
struct Page {
    items: Vec<Value>,
    total: usize,
}

#[derive(Deserialize)]
struct Queue {
    name: String,
    destination: String,
    temporary: bool,
    paused: bool,
    dead_letters: bool,
    stuck: bool,
    depth: u64,
    in_flight: u64,
    consumers: u64,
    oldest_age_ms: Option<u64>,
    counts: Counts,
    obstacles: Vec<Obstacle>,
}

#[derive(Deserialize)]
struct Counts {
    enqueued: u64,
    dequeued: u64,
}

#[derive(Deserialize)]
struct Obstacle {
    kind: String,
}

pub(super) fn run(options: &Options) -> Result<(), Failure> {
    let (client, mut items) = (options.common.api.client()?, Vec::new());
    let (sort, order) = match options.sort {
        Sort::Name => ("name", "asc"),
        Sort::Depth => ("depth", "desc"),
        Sort::Age => ("oldest_age_ms", "desc"),
    };
    let query = query([
        ("search", options.search.as_deref()),
        ("only", options.stuck.then_some("stuck")),
        ("sort", Some(sort)),
        ("order", Some(order)),
        ("limit", Some(PAGE)),
    ]);
    loop {
        let page: Page = client.get(&format!("/queues?{query}&offset={}", items.len()))?;
        let is_last = page.items.is_empty() || items.len() + page.items.len() >= page.total;
        items.extend(page.items);
        if is_last {
            break;
        }
    }
    let answer = json!({ "total": items.len(), "items": items });
    options.common.report(&answer, || {
        let queues: Vec<Queue> = read(&answer["items"])?;
        if queues.is_empty() {
            let is_narrowed = options.stuck || options.search.is_some();
            return Ok(vec![if is_narrowed { "there is no such queue" } else { "there is no queue" }.into()]);
        }
        Ok(columns(once(HEADINGS.map(String::from)).chain(queues.into_iter().map(row))))
    })
}

fn row(queue: Queue) -> [String; HEADINGS.len()] {
    let state = state(&queue);
    [
        if queue.temporary { queue.destination } else { queue.name },
        queue.depth.to_string(),
        queue.in_flight.to_string(),
        queue.consumers.to_string(),
        queue.oldest_age_ms.map_or_else(|| "-".into(), age),
        queue.counts.enqueued.to_string(),
        queue.counts.dequeued.to_string(),
        state,
    ]
}

fn state(queue: &Queue) -> String {
    if queue.stuck {
        let mut reasons = Vec::from_iter(queue.obstacles.iter().map(|obstacle| &*obstacle.kind));
        reasons.dedup();
        return format!("stuck: {}", reasons.join(", "));
    }
    let marks = [queue.dead_letters.then_some("dead letters"), queue.paused.then_some("paused")];
    Vec::from_iter(marks.into_iter().flatten()).join(", ")
}
