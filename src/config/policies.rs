//! `[[policy]]`.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use towline_broker::{DeadLetterQueue, DeadLetters, Policy, Redelivery, Retention, SlowConsumers, WhenFull};
use towline_message::{Destination, DestinationKind, Text};

use super::problem::Problem;
use super::table::Table;
use super::values::{self, boolean, number, positive_duration};

pub(super) fn read(file: &Table) -> Result<Vec<(Destination, Arc<Policy>)>, Problem> {
    let (mut policies, mut seen) = (Vec::new(), HashSet::new());
    for table in file.tables("policy")? {
        let patterns = table.require_list("destination", |text| {
            let pattern = values::pattern(text)?;
            if seen.insert(pattern.clone()) { Ok(pattern) } else { Err(format!("{pattern} already has a policy")) }
        })?;
        for pattern in patterns {
            let policy = Arc::new(policy(&table, pattern.kind)?);
            policies.push((pattern, policy));
        }
    }
    Ok(policies)
}

fn policy(table: &Table, kind: DestinationKind) -> Result<Policy, Problem> {
    if kind.is_queue() {
        table.forbid(&["pending-limit", "remove-abandoned-after", "retention"], "applies only to topics")?;
    }
    if kind.is_temporary() {
        let keys = ["remove-idle-after", "remove-abandoned-after", "retention"];
        table.forbid(&keys, "does not apply to temporary destinations")?;
    }
    Ok(Policy {
        memory_limit_bytes: table.get("memory-limit", values::size)?.map(|bytes| bytes as usize),
        store_limit_bytes: table.get("store-limit", values::size)?,
        when_full: when_full(table)?,
        priority_order: table.get("priority-order", boolean)?.unwrap_or(false),
        prefetch: table.get("prefetch", number(1))?,
        dead_letters: table.table("dead-letters")?.map(|it| dead_letters(&it, kind)).transpose()?.unwrap_or_default(),
        redelivery: table.table("redelivery")?.as_ref().map(redelivery).transpose()?,
        pending_limit: table.get("pending-limit", number(0))?.map(u64::from),
        slow_consumers: table.table("slow-consumers")?.as_ref().map(slow_consumers).transpose()?,
        remove_idle_after: table.get("remove-idle-after", positive_duration)?,
        remove_abandoned_after: table.get("remove-abandoned-after", positive_duration)?,
        retention: table.table("retention")?.as_ref().map(retention).transpose()?,
    })
}

fn when_full(table: &Table) -> Result<WhenFull, Problem> {
    if table.get("when-full", values::choice(&[("block", false), ("fail", true)]))?.unwrap_or(false) {
        return Ok(WhenFull::FailAfter(table.get("fail-after", values::duration)?.unwrap_or_default()));
    }
    table.forbid(&["fail-after"], "needs when-full = \"fail\"")?;
    Ok(WhenFull::Block)
}

#[derive(Clone, Copy)]
enum Strategy {
    Shared,
    Individual,
    Discard,
}

fn dead_letters(table: &Table, kind: DestinationKind) -> Result<DeadLetters, Problem> {
    let default = DeadLetters::default();
    let strategies =
        [("shared", Strategy::Shared), ("individual", Strategy::Individual), ("discard", Strategy::Discard)];
    let queue = match table.get("strategy", values::choice(&strategies))?.unwrap_or(Strategy::Shared) {
        Strategy::Shared => {
            table.forbid(&["prefix", "suffix"], "needs strategy = \"individual\"")?;
            table.get("queue", queue_name)?.map_or(default.queue, DeadLetterQueue::Shared)
        }
        Strategy::Individual => {
            table.forbid(&["queue"], "needs strategy = \"shared\"")?;
            let usual = if kind.is_queue() { "ActiveMQ.DLQ.Queue." } else { "ActiveMQ.DLQ.Topic." };
            let prefix = table.get("prefix", |text| queue_name(&format!("{text}x")).map(|_| Text::from(text)))?;
            let suffix = table.get("suffix", |text| queue_name(&format!("x{text}")).map(|_| Text::from(text)))?;
            let (prefix, suffix) = (prefix.unwrap_or(usual.into()), suffix.unwrap_or_default());
            if prefix.is_empty() && suffix.is_empty() {
                return Err(table.blame("prefix", "`prefix` and `suffix` cannot both be empty"));
            }
            DeadLetterQueue::Individual { prefix, suffix }
        }
        Strategy::Discard => {
            let keys = ["queue", "prefix", "suffix", "keep-expired", "keep-non-persistent", "time-to-live"];
            table.forbid(&keys, "cannot go with strategy = \"discard\"")?;
            DeadLetterQueue::None
        }
    };
    Ok(DeadLetters {
        queue,
        keep_expired: table.get("keep-expired", boolean)?.unwrap_or(default.keep_expired),
        keep_non_persistent: table.get("keep-non-persistent", boolean)?.unwrap_or(default.keep_non_persistent),
        time_to_live: table.get("time-to-live", positive_duration)?,
    })
}

fn queue_name(text: &str) -> Result<Text, String> {
    let destination = values::lasting_destination(text)?;
    if destination.kind.is_queue() { Ok(destination.name) } else { Err("dead letters go to a queue".into()) }
}

fn redelivery(table: &Table) -> Result<Redelivery, Problem> {
    let most = |text: &str| match text {
        "unlimited" => Ok(None),
        _ => number(1)(text).map(Some).map_err(|advice| advice + ", or \"unlimited\""),
    };
    let factor = |text: &str| text.parse().ok().filter(|it| (1.0..=1000.0).contains(it)).ok_or("give 1 to 1000");
    let delay = table.get("delay", positive_duration)?.unwrap_or(Duration::from_secs(1));
    let max_delay = table.get("max-delay", positive_duration)?.unwrap_or(delay.max(Duration::from_hours(1)));
    if max_delay < delay {
        return Err(table.blame("max-delay", "`max-delay` is shorter than `delay`"));
    }
    Ok(Redelivery {
        max_redeliveries: table.get("max-redeliveries", most)?.unwrap_or(Some(6)),
        delay,
        multiplier: table.get("multiplier", factor)?.unwrap_or(1.0),
        max_delay,
    })
}

fn slow_consumers(table: &Table) -> Result<SlowConsumers, Problem> {
    Ok(SlowConsumers {
        ack_timeout: table.require("ack-timeout", positive_duration)?,
        close_connection: table.get("close-connection", boolean)?.unwrap_or(false),
    })
}

fn retention(table: &Table) -> Result<Retention, Problem> {
    Ok(Retention { count: table.require("count", number(1))?.into(), time: table.get("time", positive_duration)? })
}
