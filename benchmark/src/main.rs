//! The benchmark behind `docs/performance.md`. `scripts/benchmark` sets it up and runs it.

mod chart;
mod contender;
mod disk;
mod growth;
mod machine;
mod meter;
mod overload;
mod peers;
mod race;
mod samples;
mod workload;

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum, value_parser};

use self::contender::Product;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Part {
    /// The brokers side by side.
    Race,
    /// Large messages against `fio`.
    Disk,
    /// Towline's rate and memory when it is offered twice what it can take.
    Overload,
    /// CPU a message as queues, connections and the backlog grow tenfold.
    Growth,
    /// Memory and disk over ten minutes of load.
    Soak,
}

/// Prints its results as Markdown.
#[derive(Parser)]
#[command(name = "scripts/benchmark")]
struct Options {
    /// What to measure; by default, everything.
    parts: Vec<Part>,

    /// Which brokers race; by default, all.
    #[arg(long, value_delimiter = ',')]
    brokers: Vec<Product>,

    /// How often each figure is taken.
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,

    /// Where the race's chart goes.
    #[arg(long, value_name = "FILE", default_value = "target/benchmark.svg")]
    chart: PathBuf,
}

// The load and its client share one thread, as in `towline perf` on two cores.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Options { parts, brokers, rounds, chart } = Options::parse();
    println!("{}", machine::describe()?);
    for part in or_all(&parts) {
        let section = match part {
            Part::Race => {
                let results = race::run(or_all(&brokers), rounds).await?;
                fs::write(&chart, chart::draw(&results))?;
                results.to_string()
            }
            Part::Disk => disk::run(rounds)?,
            Part::Overload => overload::run(rounds)?,
            Part::Growth => growth::run(rounds).await?,
            Part::Soak => growth::soak().await?,
        };
        println!("\n{section}");
    }
    Ok(())
}

fn or_all<T: ValueEnum>(chosen: &[T]) -> &[T] {
    if chosen.is_empty() { T::value_variants() } else { chosen }
}
