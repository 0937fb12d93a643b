//! Whether Towline's cost for a message stays the same when there is ten times as much of something.

mod soak;
mod traffic;

use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use towline_client::{Connection, connect};
use towline_testbed::{Broker, Kind};

pub(crate) use self::soak::run as soak;
use self::traffic::{Lane, drain, fill};
use crate::meter::Meter;
use crate::samples::{Figure, Samples};

const WARM_UP: Duration = Duration::from_secs(1);
const DURATION: Duration = Duration::from_secs(4);
/// On one connection, however many queues share it.
const IN_FLIGHT: usize = 1000;
const DIALS_AT_ONCE: usize = 100;

#[derive(Clone, Copy)]
enum Dimension {
    Queues,
    Connections,
    /// With more busy ones, more messages share a sync, which could hide what the idle ones cost.
    IdleConnections,
    Backlog,
}

#[derive(Default)]
struct Cost {
    cpu_micros: Samples,
    memory_mib: Samples,
}

pub(crate) async fn run(rounds: u32) -> Result<String> {
    let mut table = "| With | CPU a message, µs | Peak memory, MiB |\n|---|---|---|".to_owned();
    for (dimension, smaller, name) in [
        (Dimension::Queues, 100, "busy queues"),
        (Dimension::Connections, 1000, "connections, a tenth of them busy"),
        (Dimension::IdleConnections, 1000, "connections, 100 of them busy"),
        (Dimension::Backlog, 500_000, "messages, sent and then received"),
    ] {
        let mut sizes = [smaller, smaller * 10].map(|size| (size, Cost::default()));
        for _ in 0..rounds {
            for (size, cost) in &mut sizes {
                let broker = Broker::start(Kind::Towline);
                let meter = Meter { process_id: broker.process_id() };
                cost.cpu_micros.add(dimension.measure(&broker.url(), meter, *size).await?);
                cost.memory_mib.add(meter.peak_memory_mib()?);
            }
        }
        for (size, Cost { cpu_micros, memory_mib }) in sizes {
            table += &format!("\n| {} {name} | {cpu_micros} | {memory_mib} |", Figure(size as f64));
        }
    }
    Ok(table)
}

impl Dimension {
    /// Returns the microseconds of CPU for each message.
    async fn measure(self, url: &str, meter: Meter, size: usize) -> Result<f64> {
        match self {
            Self::Queues => {
                let ends = [connect(url).await?, connect(url).await?];
                steady(meter, (0..size).map(|_| &ends[..]), IN_FLIGHT / size).await
            }
            Self::Connections | Self::IdleConnections => {
                let busy = if let Self::Connections = self { size / 10 } else { 100 };
                let dials = stream::iter(0..size).map(|_| connect(url)).buffered(DIALS_AT_ONCE);
                let connections: Vec<_> = dials.try_collect().await?;
                // One in flight, as in JMS. Each connection then does the same work at both sizes.
                steady(meter, connections[..busy].chunks(2), 1).await
            }
            Self::Backlog => {
                let (connection, before) = (connect(url).await?, meter.cpu_micros()?);
                fill(&connection, "backlog", size).await?;
                drain(&connection, "backlog", size).await?;
                Ok((meter.cpu_micros()? - before) / size as f64)
            }
        }
    }
}

/// Each item is the sending and the receiving connection of a queue.
async fn steady(meter: Meter, ends: impl Iterator<Item = &[Connection]>, in_flight: usize) -> Result<f64> {
    let opening = ends.enumerate().map(|(number, ends)| Lane::open(&ends[0], &ends[1], format!("orders.{number}")));
    let mut lanes = try_join_all(opening).await?;
    try_join_all(lanes.iter_mut().map(|lane| lane.run(in_flight, WARM_UP))).await?;
    let before = meter.cpu_micros()?;
    let counts = try_join_all(lanes.iter_mut().map(|lane| lane.run(in_flight, DURATION))).await?;
    Ok((meter.cpu_micros()? - before) / counts.iter().sum::<usize>() as f64)
}
