//! The brokers side by side. All stay up throughout, so that the JVMs stay warm, and they take turns.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::contender::{Contender, Product};
use crate::samples::{Figure, Samples};
use crate::workload::{Kind, Outcome, PIPELINED, Workload};

/// A JVM needs this much traffic of each kind to reach its speed.
const JVM_WARM_UP: [Workload; 3] = [
    Workload { duration: Duration::from_secs(35), ..PIPELINED },
    Workload { duration: Duration::from_secs(5), kind: Kind::TransientQueue, ..PIPELINED },
    Workload { duration: Duration::from_secs(5), kind: Kind::TransientTopic, ..PIPELINED },
];

const WORKLOADS: [Workload; 5] = [
    PIPELINED,
    Workload { name: "32 producers, 1 in flight each", producers: 32, in_flight: 1, ..PIPELINED },
    Workload { name: "1 in flight", in_flight: 1, ..PIPELINED },
    Workload { name: "Not persistent", kind: Kind::TransientQueue, ..PIPELINED },
    Workload { name: "Not persistent, 10 subscribers", consumers: 10, kind: Kind::TransientTopic, ..PIPELINED },
];

pub(crate) struct Results {
    entrants: Vec<Entrant>,
    pub(crate) heats: Vec<Heat>,
}

struct Entrant {
    product: Product,
    version: String,
    contender: Contender,
    peak_memory_mib: f64,
}

/// One workload, on each broker that takes it.
pub(crate) struct Heat {
    pub(crate) workload: Workload,
    pub(crate) lanes: Vec<Lane>,
}

pub(crate) struct Lane {
    pub(crate) product: Product,
    pub(crate) per_second: Samples,
    cpu_micros: Samples,
    p99_micros: Samples,
}

pub(crate) async fn run(products: &[Product], rounds: u32) -> Result<Results> {
    let mut results = Results { entrants: Vec::new(), heats: Vec::new() };
    for &product in products {
        let contender = Contender::start(product).await?;
        let mut entrant = Entrant { product, version: contender.version()?, contender, peak_memory_mib: 0.0 };
        let is_jvm = matches!(product, Product::Classic | Product::Artemis);
        for warm_up in if is_jvm { &JVM_WARM_UP[..] } else { &[PIPELINED] } {
            entrant.run(warm_up).await?;
        }
        results.entrants.push(entrant);
    }
    for workload in WORKLOADS {
        results.run_heat(workload, rounds).await?;
    }
    if let Some(top) = results.top_durable_rate(Product::Classic) {
        let steady = Workload { name: "Half of ActiveMQ Classic's top rate", rate: Some(top / 2), ..PIPELINED };
        results.run_heat(steady, rounds).await?;
    }
    Ok(results)
}

impl Entrant {
    /// Also returns the CPU time for each message, in microseconds.
    async fn run(&mut self, workload: &Workload) -> Result<(Outcome, f64)> {
        let (meter, what) = (self.contender.meter(), format!("{}, {}", self.product, workload.name));
        meter.set_frozen(false)?;
        let before = meter.cpu_micros()?;
        let outcome = self.contender.run(workload).await.with_context(|| what.clone())?;
        let cpu_micros = (meter.cpu_micros()? - before) / outcome.total as f64;
        meter.set_frozen(true)?;
        // What it left in the page cache would be written during the next one's turn.
        rustix::fs::sync();
        self.peak_memory_mib = meter.peak_memory_mib()?;
        eprintln!("{what}: {} a second", Figure(outcome.per_second));
        Ok((outcome, cpu_micros))
    }
}

impl Results {
    async fn run_heat(&mut self, workload: Workload, rounds: u32) -> Result<()> {
        let entrants = self.entrants.iter_mut().filter(|entrant| entrant.contender.takes(&workload));
        let mut running = Vec::from_iter(entrants.map(|entrant| (Lane::new(entrant.product), entrant)));
        for _ in 0..rounds {
            for (lane, entrant) in &mut running {
                let (outcome, cpu_micros) = entrant.run(&workload).await?;
                lane.per_second.add(outcome.per_second);
                lane.cpu_micros.add(cpu_micros);
                outcome.p99_micros.into_iter().for_each(|p99| lane.p99_micros.add(p99));
            }
        }
        self.heats.push(Heat { workload, lanes: running.into_iter().map(|(lane, _)| lane).collect() });
        Ok(())
    }

    fn top_durable_rate(&self, product: Product) -> Option<u64> {
        let durable = self.heats.iter().filter(|heat| heat.workload.kind == Kind::PersistentQueue);
        let lanes = durable.flat_map(|heat| &heat.lanes).filter(|lane| lane.product == product);
        lanes.map(|lane| lane.per_second.median() as u64).max()
    }
}

impl Lane {
    fn new(product: Product) -> Self {
        let none = Samples::default;
        Self { product, per_second: none(), cpu_micros: none(), p99_micros: none() }
    }
}

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "| Broker | Version | Settings | Peak memory, MiB |\n|---|---|---|---|")?;
        for Entrant { product, version, peak_memory_mib, .. } in &self.entrants {
            write!(f, "\n| {product} | {version} | {} | {} |", product.settings(), Figure(*peak_memory_mib))?;
        }
        self.heats.iter().try_for_each(|heat| write!(f, "\n\n{heat}"))
    }
}

impl fmt::Display for Heat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_paced = self.workload.rate.is_some();
        let heading = if is_paced { "99th percentile from send to receipt, µs" } else { "Received a second" };
        writeln!(f, "### {}\n\n`{}`\n", self.workload.name, self.workload.flags())?;
        write!(f, "| Broker | {heading} | CPU a message, µs |\n|---|---|---|")?;
        self.lanes.iter().try_for_each(|lane| {
            let figure = if is_paced { &lane.p99_micros } else { &lane.per_second };
            write!(f, "\n| {} | {figure} | {} |", lane.product, lane.cpu_micros)
        })
    }
}
