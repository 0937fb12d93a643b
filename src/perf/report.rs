//! The result of a run, for people and for programs.

use std::fmt;
use std::time::Duration;

use serde_json::json;
use towline_client::Destination;

use super::Options;
use super::clients::Meter;

const QUANTILES: [(&str, f64); 5] = [("p50", 0.5), ("p90", 0.9), ("p99", 0.99), ("p999", 0.999), ("max", 1.0)];

pub(super) struct Report<'a> {
    pub(super) options: &'a Options,
    pub(super) destination: Destination,
    pub(super) sent: Meter,
    pub(super) received: Meter,
    pub(super) repeats: u64,
    pub(super) failover_pause: Option<Duration>,
}

impl Report<'_> {
    pub(super) fn to_json(&self) -> String {
        let options = self.options;
        let mut report = json!({
            "destination": self.destination.to_string(),
            "producers": options.producers,
            "consumers": options.consumers,
            "in_flight": options.in_flight,
            "size": options.size,
            "persistent": !options.transient,
            "rate": options.rate,
            "duration_seconds": options.duration.as_secs_f64(),
            "sent": self.sent.total,
            "received": self.received.total,
            "repeats": self.repeats,
            "failover_pause_us": self.failover_pause.map(|pause| pause.as_micros() as u64),
            "sent_per_second": self.per_second(&self.sent),
            "received_per_second": self.per_second(&self.received),
        });
        for (prefix, meter) in [("", &self.sent), ("receipt_", &self.received)] {
            for (name, quantile) in QUANTILES {
                let latency = (!meter.latencies.is_empty()).then(|| meter.latencies.value_at_quantile(quantile));
                report[format!("{prefix}{name}_us")] = latency.into();
            }
        }
        report.to_string()
    }

    fn per_second(&self, meter: &Meter) -> u64 {
        (meter.measured as f64 / self.options.duration.as_secs_f64()).round() as u64
    }

    fn row(&self, f: &mut fmt::Formatter<'_>, name: &str, meter: &Meter) -> fmt::Result {
        write!(f, "\n{name:<9}{:>12}", self.per_second(meter))?;
        QUANTILES.iter().try_for_each(|(_, quantile)| write!(f, "{:>10}", meter.latencies.value_at_quantile(*quantile)))
    }
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:>21}", "per second")?;
        QUANTILES.iter().try_for_each(|(name, _)| write!(f, "{name:>7} µs"))?;
        self.row(f, "sent", &self.sent)?;
        if self.options.consumers == 0 {
            write!(f, "\n{} messages are left in {}", self.sent.total, self.destination)?;
        } else {
            self.row(f, "received", &self.received)?;
        }
        if let Some(pause) = self.failover_pause {
            write!(f, "\na failover held up a send for {} µs", pause.as_micros())?;
        }
        if self.repeats > 0 {
            write!(f, "\n{} messages arrived again", self.repeats)?;
        }
        Ok(())
    }
}
