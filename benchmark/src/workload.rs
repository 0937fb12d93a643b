//! What a broker is asked to do, and `towline perf` asking it.

use std::env;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::machine::output;

#[derive(Clone, Copy)]
pub(crate) struct Workload {
    pub(crate) name: &'static str,
    pub(crate) producers: usize,
    pub(crate) consumers: usize,
    pub(crate) in_flight: usize,
    pub(crate) body_bytes: usize,
    pub(crate) kind: Kind,
    /// Messages a second; if none, as many as the broker takes.
    pub(crate) rate: Option<u64>,
    pub(crate) warm_up: Duration,
    pub(crate) duration: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    PersistentQueue,
    TransientQueue,
    TransientTopic,
}

pub(crate) const PIPELINED: Workload = Workload {
    name: "1,000 in flight",
    producers: 1,
    consumers: 1,
    in_flight: 1000,
    body_bytes: 1024,
    kind: Kind::PersistentQueue,
    rate: None,
    warm_up: Duration::from_secs(1),
    duration: Duration::from_secs(4),
};

pub(crate) struct Outcome {
    /// Receipts in the measured time or, without consumers, confirmations.
    pub(crate) per_second: f64,
    /// The same from start to end.
    pub(crate) total: u64,
    /// Confirmations in the measured time. Only `towline perf` takes it.
    pub(crate) sent_per_second: Option<f64>,
    /// From send to receipt. Only `towline perf` takes it.
    pub(crate) p99_micros: Option<f64>,
}

impl Workload {
    /// Whether NATS and RabbitMQ can be given it.
    pub(crate) fn is_portable(&self) -> bool {
        self.kind == Kind::PersistentQueue && self.rate.is_none() && self.consumers == 1
    }

    pub(crate) fn flags(&self) -> String {
        let Self { producers, consumers, in_flight, body_bytes, .. } = self;
        let kind = match self.kind {
            Kind::PersistentQueue => "",
            Kind::TransientQueue => " --transient",
            Kind::TransientTopic => " --transient --topic",
        };
        let rate = self.rate.map(|rate| format!(" --rate {rate}")).unwrap_or_default();
        format!(
            "--producers {producers} --consumers {consumers} --in-flight {in_flight} --size {body_bytes}{kind}{rate}"
        )
    }

    pub(crate) fn perf(&self, url: &str) -> Result<Outcome> {
        let mut perf = towline()?;
        perf.args(["perf", url, "--json"]).args(self.flags().split(' '));
        perf.arg(format!("--warm-up={}s", self.warm_up.as_secs()));
        perf.arg(format!("--duration={}s", self.duration.as_secs()));
        let report: Value = serde_json::from_str(&output(&mut perf)?)?;
        let counted = if self.consumers == 0 { "sent" } else { "received" };
        Ok(Outcome {
            per_second: report[format!("{counted}_per_second")].as_f64().context("perf gave no rate")?,
            total: report[counted].as_u64().context("perf gave no total")?,
            sent_per_second: report["sent_per_second"].as_f64(),
            p99_micros: report["receipt_p99_us"].as_f64(),
        })
    }
}

pub(crate) fn towline() -> Result<Command> {
    env::var_os("TOWLINE_BINARY").map(Command::new).context("TOWLINE_BINARY is not set: run scripts/benchmark")
}
