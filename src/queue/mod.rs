//! `towline queue`.

mod browse;
mod bulk;
mod causes;
mod list;

use std::io::{self, ErrorKind, Write};
use std::time::{Duration, UNIX_EPOCH};

use clap::builder::NonEmptyStringValueParser;
use serde_json::Value;

use self::bulk::{Choice, Verb};
use crate::api::{Api, encoded};
use crate::failure::Failure;
use crate::terminal::{json_line, printable};

const DEAD_LETTERS: &str = "ActiveMQ.DLQ";
/// Stands for the API's empty cause.
const NO_CAUSE: &str = "(none)";

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Shows each queue's depth, consumers and oldest message, and why it is not draining.
    List(list::Options),
    /// Shows a queue's messages, and leaves them there.
    Browse(browse::Options),
    /// Counts dead letters by cause.
    Causes(DeadLetters),
    /// Deletes a queue's messages, but for those that consumers hold.
    Purge {
        #[command(flatten)]
        queue: Named,
        #[command(flatten)]
        choice: Choice,
    },
    /// Moves messages to another queue. Whatever fails, each is in exactly one of the two.
    Move(Transfer),
    /// Copies messages to another queue.
    Copy(Transfer),
    /// Moves dead letters back to where they came from.
    Retry {
        #[command(flatten)]
        queue: DeadLetters,
        #[command(flatten)]
        choice: Choice,
    },
    /// Stops a queue's deliveries. It still takes messages, and stays paused through a restart.
    Pause(Named),
    /// Resumes a queue's deliveries.
    Resume(Named),
}

#[derive(clap::Args)]
pub(crate) struct Named {
    /// The queue.
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    queue: String,

    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
pub(crate) struct DeadLetters {
    /// The dead-letter queue.
    #[arg(default_value = DEAD_LETTERS, value_parser = NonEmptyStringValueParser::new())]
    queue: String,

    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
pub(crate) struct Transfer {
    #[command(flatten)]
    from: Named,

    /// The other queue, which is made if need be.
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    to: String,

    #[command(flatten)]
    choice: Choice,
}

#[derive(clap::Args)]
struct Common {
    /// Prints JSON.
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    api: Api,
}

/// The tests that a message has to pass.
#[derive(clap::Args)]
struct Filter {
    /// Only messages that match this JMS selector.
    // An unset variable must not select everything.
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true, value_parser = not_blank)]
    selector: Option<String>,

    /// Only dead letters with this cause, as `towline queue causes` shows it.
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = cause)]
    cause: Option<String>,

    /// At most so many.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
}

pub(crate) fn run(command: &Command) -> Result<(), Failure> {
    match command {
        Command::List(options) => list::run(options),
        Command::Browse(options) => browse::run(options),
        Command::Causes(DeadLetters { queue, common }) => causes::run(queue, common),
        Command::Purge { queue: Named { queue, common }, choice } => bulk::run(Verb::Purge, queue, choice, common),
        Command::Retry { queue: DeadLetters { queue, common }, choice } => {
            bulk::run(Verb::Retry, queue, choice, common)
        }
        Command::Move(Transfer { from, to, choice }) => bulk::run(Verb::Move(to), &from.queue, choice, &from.common),
        Command::Copy(Transfer { from, to, choice }) => bulk::run(Verb::Copy(to), &from.queue, choice, &from.common),
        Command::Pause(queue) => switch(queue, "pause"),
        Command::Resume(queue) => switch(queue, "resume"),
    }
}

fn switch(Named { queue, common }: &Named, verb: &str) -> Result<(), Failure> {
    let answer = common.api.client()?.post(&format!("{}/{verb}", path(queue)), None)?;
    common.report(&answer, || Ok(vec![format!("{verb}d {}", printable(queue))]))
}

impl Common {
    fn report(&self, json: &Value, lines: impl FnOnce() -> Result<Vec<String>, Failure>) -> Result<(), Failure> {
        print(if self.json { vec![json_line(json)] } else { lines()? }).map(drop)
    }
}

fn path(queue: &str) -> String {
    format!("/queues/{}", encoded(queue))
}

/// Leaves out the parameters that have no value.
fn query<const N: usize>(parameters: [(&str, Option<&str>); N]) -> String {
    let pairs = parameters.into_iter().filter_map(|(name, value)| Some(format!("{name}={}", encoded(value?))));
    Vec::from_iter(pairs).join("&")
}

/// Returns whether anyone still reads, which `head` soon does not.
fn print(lines: Vec<String>) -> Result<bool, Failure> {
    match io::stdout().write_all(String::from_iter(lines.into_iter().map(|line| line + "\n")).as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        outcome => Ok(outcome.map(|()| true)?),
    }
}

/// In its two largest units.
fn age(ms: u64) -> String {
    let time = humantime::format_duration(Duration::from_secs(ms / 1000)).to_string();
    Vec::from_iter(time.split(' ').take(2)).join(" ")
}

/// In UTC, to the second.
fn moment(ms: i64) -> String {
    const LATEST_MS: i64 = 253_402_300_799_000;
    let time = UNIX_EPOCH + Duration::from_millis(ms.clamp(0, LATEST_MS).cast_unsigned());
    humantime::format_rfc3339_seconds(time).to_string()
}

fn cause(text: &str) -> Result<String, &'static str> {
    if text == NO_CAUSE { Ok(String::new()) } else { not_blank(text) }
}

fn not_blank(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("it is blank; leave it out to take every message") } else { Ok(text.to_owned()) }
}
