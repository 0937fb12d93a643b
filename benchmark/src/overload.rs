//! Producers that offer twice what Towline can take.

use anyhow::Result;
use towline_testbed::{Broker, Kind};

use crate::meter::Meter;
use crate::samples::Samples;
use crate::workload::{PIPELINED, Workload};

/// With the wider windows, it is the broker that has to push back.
const LOADS: [Workload; 4] = [
    Workload { name: "As many as it takes", ..PIPELINED },
    Workload { name: "Twice that", ..PIPELINED },
    Workload { name: "Twice that, with 100,000 in flight", in_flight: 100_000, ..PIPELINED },
    Workload { name: "Twice that, from 8 producers with 10,000 each", producers: 8, in_flight: 10_000, ..PIPELINED },
];

pub(crate) fn run(rounds: u32) -> Result<String> {
    let mut rows = LOADS.map(|load| (load, Samples::default(), Samples::default()));
    for _ in 0..rounds {
        let mut rate = None;
        for (load, received, memory_mib) in &mut rows {
            let broker = Broker::start(Kind::Towline);
            let per_second = Workload { rate, ..*load }.perf(&broker.url())?.per_second;
            rate.get_or_insert(2 * per_second as u64);
            received.add(per_second);
            memory_mib.add(Meter { process_id: broker.process_id() }.peak_memory_mib()?);
        }
    }
    let rows = rows.map(|(load, received, memory_mib)| format!("| {} | {received} | {memory_mib} |", load.name));
    Ok(format!("| Offered | Received a second | Peak memory, MiB |\n|---|---|---|\n{}", rows.join("\n")))
}
