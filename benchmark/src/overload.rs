//! Producers that offer twice what Towline can take.

use anyhow::{Context, Result};
use towline_testbed::{Broker, Kind};

use crate::meter::Meter;
use crate::samples::Samples;
use crate::workload::{PIPELINED, Workload};

/// The windows are so wide that it is the broker that has to push back.
const LOADS: [Workload; 4] = [
    Workload { name: "As many as it takes", ..PIPELINED },
    Workload { name: "Twice that, with 100,000 in flight", in_flight: 100_000, ..PIPELINED },
    Workload { name: "Twice that, from 8 producers with 10,000 each", producers: 8, in_flight: 10_000, ..PIPELINED },
    Workload { name: "Twice that, from 300 producers with 1,000 each", producers: 300, consumers: 30, ..PIPELINED },
];

pub(crate) fn run(rounds: u32) -> Result<String> {
    let mut rows = LOADS.map(|load| (load, <[Samples; 3]>::default()));
    for _ in 0..rounds {
        let mut rate = None;
        for (load, [confirmed, received, memory_mib]) in &mut rows {
            let broker = Broker::start(Kind::Towline);
            let outcome = Workload { rate, ..*load }.perf(&broker.url())?;
            rate.get_or_insert(2 * outcome.per_second as u64);
            confirmed.add(outcome.sent_per_second.context("perf gave no rate of sends")?);
            received.add(outcome.per_second);
            memory_mib.add(Meter { process_id: broker.process_id() }.peak_memory_mib()?);
        }
    }
    let rows = rows.map(|(load, [confirmed, received, memory_mib])| {
        format!("| {} | {confirmed} | {received} | {memory_mib} |", load.name)
    });
    let head = "| Offered | Confirmed a second | Received a second | Peak memory, MiB |\n|---|---|---|---|";
    Ok(format!("{head}\n{}", rows.join("\n")))
}
