//! Large messages with no consumer, against `fio`.

use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;
use towline_testbed::{Broker, Kind};

use crate::machine::output;
use crate::samples::Samples;
use crate::workload::{PIPELINED, Workload};

const FILL: Workload = Workload { consumers: 0, body_bytes: 16 << 10, ..PIPELINED };
const MEGABYTE: f64 = 1e6;

pub(crate) fn run(rounds: u32) -> Result<String> {
    let (mut stored, mut written) = (Samples::default(), Samples::default());
    for _ in 0..rounds {
        stored.add(FILL.perf(&Broker::start(Kind::Towline).url())?.per_second * FILL.body_bytes as f64 / MEGABYTE);
        rustix::fs::sync();
        written.add(fio()? / MEGABYTE);
        rustix::fs::sync();
    }
    Ok(format!(
        "| Writer | MB a second |\n|---|---|\n| Towline, `{}` | {stored} |\n| `fio`, a new file in synced blocks of 1 MiB | {written} |",
        FILL.flags()
    ))
}

/// Returns the bytes a second.
fn fio() -> Result<f64> {
    let folder = tempfile::tempdir()?;
    let mut fio = Command::new("fio");
    fio.args(["--name=blocks", "--rw=write", "--bs=1M", "--fdatasync=1", "--size=16G", "--output-format=json"]);
    fio.arg(format!("--runtime={}", (FILL.warm_up + FILL.duration).as_secs())).current_dir(&folder);
    let report: Value = serde_json::from_str(&output(&mut fio)?)?;
    report["jobs"][0]["write"]["bw_bytes"].as_f64().context("fio gave no rate")
}
