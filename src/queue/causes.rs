//! `towline queue causes`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::iter::once;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Common, NO_CAUSE, moment, path, query};
use crate::failure::Failure;
use crate::progress::Steps;
use crate::terminal::columns;

const HEADINGS: [&str; 4] = ["COUNT", "OLDEST", "NEWEST", "CAUSE"];

#[derive(Deserialize)]
struct Page {
    items: Vec<Cause>,
    next: Option<String>,
}

#[derive(Deserialize, Serialize)]
struct Cause {
    cause: String,
    count: u64,
    example: String,
    oldest_arrival_ms: i64,
    newest_arrival_ms: i64,
}

pub(super) fn run(queue: &str, common: &Common) -> Result<(), Failure> {
    let (client, mut causes, mut from) = (common.api.client()?, BTreeMap::<String, Cause>::new(), None);
    let mut steps = Steps::start();
    loop {
        let page: Page = client.get(&format!("{}/causes?{}", path(queue), query([("from", from.as_deref())])))?;
        for more in page.items {
            causes.entry(more.cause.clone()).and_modify(|cause| cause.add(&more)).or_insert(more);
        }
        from = page.next;
        if from.is_none() {
            break;
        }
        steps.show(format_args!("counted {} messages so far", causes.values().map(|cause| cause.count).sum::<u64>()));
    }
    let mut causes = Vec::from_iter(causes.into_values());
    causes.sort_by_key(|cause| Reverse(cause.count));
    common.report(&json!({ "items": causes }), || {
        if causes.is_empty() {
            return Ok(vec!["there is no message to count".into()]);
        }
        Ok(columns(once(HEADINGS.map(String::from)).chain(causes.into_iter().map(row))))
    })
}

fn row(Cause { cause, count, oldest_arrival_ms, newest_arrival_ms, .. }: Cause) -> [String; HEADINGS.len()] {
    let cause = if cause.is_empty() { NO_CAUSE.into() } else { cause };
    [count.to_string(), moment(oldest_arrival_ms), moment(newest_arrival_ms), cause]
}

impl Cause {
    fn add(&mut self, more: &Self) {
        self.count += more.count;
        self.oldest_arrival_ms = self.oldest_arrival_ms.min(more.oldest_arrival_ms);
        self.newest_arrival_ms = self.newest_arrival_ms.max(more.newest_arrival_ms);
    }
}
