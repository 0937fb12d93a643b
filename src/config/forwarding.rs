//! `[[virtual-topic]]` and `[[composite]]`.

use towline_broker::{Composite, Forward, Rules, VirtualTopic};
use towline_message::{DestinationKind, Text};
use towline_selector::Selector;

use super::problem::Problem;
use super::table::Table;
use super::values;

pub(super) fn virtual_topics(file: &Table) -> Result<Vec<VirtualTopic>, Problem> {
    if !file.has("virtual-topic") {
        return Ok(Rules::default().virtual_topics);
    }
    let mut rules: Vec<VirtualTopic> = Vec::new();
    for table in file.tables("virtual-topic")? {
        let default = VirtualTopic::default();
        let topics = table.get("topics", topic_pattern)?.unwrap_or(default.topics);
        let prefix = table.get("prefix", queue_prefix)?.unwrap_or(default.prefix);
        if rules.iter().any(|rule| rule.topics == topics && rule.prefix == prefix) {
            return Err(table.blame("topics", "an earlier virtual topic has the same `topics` and `prefix`"));
        }
        let selector_aware = table.get("selector-aware", values::boolean)?.unwrap_or(default.selector_aware);
        rules.push(VirtualTopic { topics, prefix, selector_aware });
    }
    Ok(rules)
}

fn topic_pattern(text: &str) -> Result<Text, String> {
    let pattern = values::pattern_of(DestinationKind::Topic, text)?;
    if pattern.kind == DestinationKind::Topic { Ok(pattern.name) } else { Err("give a pattern of topics".into()) }
}

fn queue_prefix(text: &str) -> Result<Text, String> {
    if !text.ends_with('.') || text.contains("://") {
        return Err("give the start of a queue's name, up to a dot, as in Consumer.*.".into());
    }
    values::pattern(&format!("{text}x")).map(|_| text.into())
}

pub(super) fn composites(file: &Table) -> Result<Vec<Composite>, Problem> {
    let mut composites: Vec<Composite> = Vec::new();
    for table in file.tables("composite")? {
        let pattern = table.require("destination", values::lasting_pattern)?;
        // The first that covers a destination applies.
        let hides = |earlier: &&Composite| {
            earlier.pattern == pattern || (!pattern.is_pattern() && earlier.pattern.covers(&pattern))
        };
        if let Some(earlier) = composites.iter().find(hides) {
            return Err(table.blame("destination", format_args!("the earlier composite {} covers it", earlier.pattern)));
        }
        let forwards = table.tables("forward")?.iter().map(forward).collect::<Result<Vec<_>, _>>()?;
        if forwards.is_empty() {
            return Err(table.lacks("forward"));
        }
        let forward_only = table.get("forward-only", values::boolean)?.unwrap_or(true);
        composites.push(Composite { pattern, forward_only, forwards });
    }
    Ok(composites)
}

fn forward(table: &Table) -> Result<Forward, Problem> {
    Ok(Forward {
        destination: table.require("destination", values::lasting_destination)?,
        selector: table.get("selector", Selector::parse)?,
    })
}
