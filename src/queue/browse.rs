//! `towline queue browse`.

use std::io::{IsTerminal, stdout};

use serde::Deserialize;
use serde_json::{Map, Value};
use ureq::http::StatusCode;

use super::{Filter, Named, moment, path, print, query};
use crate::api::{Client, Refusal, encoded, read};
use crate::failure::Failure;
use crate::progress::Steps;
use crate::terminal::{columns, json_line};

const HEADINGS: [&str; 5] = ["KEY", "ARRIVED", "BYTES", "NOTES", "BODY"];
/// The most that the API gives at once.
const PAGE: u64 = 1000;
const SHOWN_CHARACTERS: usize = 80;

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Options {
    #[command(flatten)]
    queue: Named,

    #[command(flatten)]
    filter: Filter,
}

#[derive(Deserialize)]
struct Page {
    items: Vec<Value>,
    next: Option<String>,
}

#[derive(Deserialize)]
struct Message {
    key: String,
    arrival_ms: i64,
    original_destination: Option<String>,
    redeliveries: u32,
    in_flight: bool,
    properties_truncated: bool,
    body: Body,
}

#[derive(Deserialize)]
struct Body {
    #[serde(rename = "type")]
    kind: String,
    size_bytes: u64,
    truncated: bool,
    text: Option<String>,
    entries: Option<Map<String, Value>>,
}

/// Prints each page as it comes, so that a deep queue takes no memory.
pub(super) fn run(Options { queue: Named { queue, common }, filter }: &Options) -> Result<(), Failure> {
    let (client, path) = (common.api.client()?, format!("{}/messages", path(queue)));
    let (mut from, mut left, mut headings) = (None, filter.count.unwrap_or(u64::MAX), Some(HEADINGS.map(String::from)));
    let (mut steps, mut found) = (Steps::start(), 0);
    loop {
        let query = query([
            ("selector", filter.selector.as_deref()),
            ("cause", filter.cause.as_deref()),
            ("from", from.as_deref()),
            ("limit", Some(&left.min(PAGE).to_string())),
        ]);
        let Page { items, next } = client.get(&format!("{path}?{query}"))?;
        (from, left) = (next, left.saturating_sub(items.len() as u64));
        found += items.len();
        // Rows on a terminal are sign enough.
        if from.is_some() && (items.is_empty() || !stdout().is_terminal()) {
            steps.show(format_args!("found {found} so far"));
        }
        if common.json {
            for preview in items {
                if !print(vec![json_line(&whole(preview, &client, &path)?)])? {
                    return Ok(());
                }
            }
        } else if !items.is_empty() {
            let rows = items.iter().map(|item| read(item).map(row)).collect::<Result<Vec<_>, _>>()?;
            if !print(columns(headings.take().into_iter().chain(rows)))? {
                return Ok(());
            }
        }
        if from.is_none() || left == 0 {
            break;
        }
    }
    if headings.is_some() && !common.json {
        print(vec!["there is no message to show".into()])?;
    }
    Ok(())
}

/// A page has only the start of a large message. That is all there is of one that has been consumed since.
fn whole(preview: Value, client: &Client, path: &str) -> Result<Value, Failure> {
    let message: Message = read(&preview)?;
    if !message.body.truncated && !message.properties_truncated {
        return Ok(preview);
    }
    match client.get(&format!("{path}/{}", encoded(&message.key))) {
        Err(Refusal { status: Some(StatusCode::NOT_FOUND), .. }) => Ok(preview),
        outcome => Ok(outcome?),
    }
}

fn row(message: Message) -> [String; HEADINGS.len()] {
    let notes = [
        message.in_flight.then(|| "in flight".to_owned()),
        (message.redeliveries > 0).then(|| format!("redelivered {}", message.redeliveries)),
        message.original_destination.map(|origin| format!("from {origin}")),
    ];
    let notes = Vec::from_iter(notes.into_iter().flatten()).join(", ");
    let notes = if notes.is_empty() { "-".into() } else { notes };
    [message.key, moment(message.arrival_ms), message.body.size_bytes.to_string(), notes, start(message.body)]
}

fn start(body: Body) -> String {
    let text = match (body.text, body.entries) {
        (Some(text), _) => text,
        (_, Some(entries)) => {
            Value::from_iter(entries.into_iter().map(|(name, it)| (name, it["value"].clone()))).to_string()
        }
        _ => return format!("({})", body.kind),
    };
    match text.char_indices().nth(SHOWN_CHARACTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None if body.truncated => text + "…",
        None => text,
    }
}
