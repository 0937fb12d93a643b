//! Steady load beside one message that nobody consumes, and that must not pin the journal.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use towline_client::connect;
use towline_testbed::{Broker, Kind};

use super::IN_FLIGHT;
use super::traffic::{Lane, drain, fill};
use crate::meter::Meter;
use crate::samples::Figure;

const MINUTES: u32 = 10;
const MINUTE: Duration = Duration::from_secs(60);

pub(crate) async fn run() -> Result<String> {
    let broker = Broker::start(Kind::Towline);
    let meter = Meter { process_id: broker.process_id() };
    let (sending, receiving) = (connect(&broker.url()).await?, connect(&broker.url()).await?);
    fill(&sending, "forgotten", 1).await?;
    let mut lane = Lane::open(&sending, &receiving, "orders".into()).await?;

    let mut table = "| Minute | Received a second | Memory, MiB | Disk, MiB |\n|---|---|---|---|".to_owned();
    for minute in 1..=MINUTES {
        let per_second = lane.run(IN_FLIGHT, MINUTE).await? as f64 / MINUTE.as_secs_f64();
        // It reports a failure, and still the sum, if the journal removes a file meanwhile.
        let usage = Command::new("du").arg("-sm").arg(format!("/proc/{}/cwd/", meter.process_id)).output()?;
        let usage = String::from_utf8(usage.stdout)?;
        let disk_mib = usage.split_whitespace().next().context("du printed nothing")?;
        table += &format!("\n| {minute} | {} | {} | {disk_mib} |", Figure(per_second), Figure(meter.memory_mib()?));
    }
    drain(&receiving, "forgotten", 1).await.map(|()| table)
}
