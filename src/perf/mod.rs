//! `towline perf`.

mod clients;
mod pace;
mod report;
mod roll;
mod trial;

use std::io::{Write, stdout};
use std::num::NonZero;
use std::thread;
use std::time::Duration;

use bytesize::ByteSize;
use clap::value_parser;
use tokio::runtime::Builder;

use crate::failure::Failure;
use crate::runtime;
use crate::target::{self, Target};

const MAX_CLIENTS: i64 = 10_000;

/// Brokers take frames of up to 100 MiB by default.
const MAX_SIZE_BYTES: u64 = 100 << 20;

/// The most that the bodies of all the sends in flight may add up to.
const MAX_IN_FLIGHT_BYTES: u64 = 16 << 30;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Options {
    #[command(flatten)]
    target: Target,

    /// How many producers send, each on its own connection.
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=MAX_CLIENTS))]
    producers: u32,

    /// How many consumers receive, each on its own connection. With none, the messages stay in the queue.
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(0..=MAX_CLIENTS))]
    consumers: u32,

    /// How many sends of each producer may await their confirmation.
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u32).range(1..=1_000_000))]
    in_flight: u32,

    /// The size of each body, as in 100 or 16KiB.
    #[arg(long, value_name = "BYTES", default_value = "1024", value_parser = size)]
    size: u64,

    /// How long to measure.
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = target::duration)]
    duration: Duration,

    /// How long to run before measuring.
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = target::duration_or_zero)]
    warm_up: Duration,

    /// Sends this many messages a second in all, and measures each latency from the send's planned time.
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1_000_000_000))]
    rate: Option<u32>,

    /// Sends messages that need not survive the broker.
    #[arg(long)]
    transient: bool,

    /// Uses a topic, so that every consumer gets every message.
    #[arg(long)]
    topic: bool,

    /// Carries on through a failover, which otherwise fails the run.
    #[arg(long)]
    allow_failover: bool,

    /// Prints the report as one JSON object.
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(options: &Options) -> Result<(), Failure> {
    options.check()?;
    // The broker may be on this machine, and needs the other half.
    let workers = (thread::available_parallelism().map_or(1, NonZero::get) / 2).max(1);
    let report = runtime::run(Builder::new_multi_thread().worker_threads(workers), trial::run(options))?;
    let text = if options.json { report.to_json() } else { report.to_string() };
    writeln!(stdout(), "{text}").map_err(|error| Failure::failed(format_args!("cannot print: {error}")))
}

impl Options {
    fn check(&self) -> Result<(), Failure> {
        let in_flight = ByteSize(self.size * u64::from(self.in_flight) * u64::from(self.producers));
        if in_flight.as_u64() > MAX_IN_FLIGHT_BYTES {
            let most = ByteSize(MAX_IN_FLIGHT_BYTES);
            let problem = format_args!("--producers × --in-flight × --size is {in_flight}, and the most is {most}");
            return Err(Failure::usage(problem));
        }
        if self.rate.is_some_and(|rate| self.duration * rate < Duration::from_secs(1)) {
            return Err(Failure::usage("--duration is too short for one send at this --rate"));
        }
        if self.topic && self.consumers == 0 {
            return Err(Failure::usage("--topic with --consumers 0 would measure how fast messages are discarded"));
        }
        Ok(())
    }
}

fn size(text: &str) -> Result<u64, String> {
    let bytes = text.parse::<ByteSize>()?.as_u64();
    if bytes <= MAX_SIZE_BYTES { Ok(bytes) } else { Err(format!("the most is {}", ByteSize(MAX_SIZE_BYTES))) }
}
