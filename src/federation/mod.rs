//! `towline federation`.

mod report;

use std::io::{self, Write};
use std::time::SystemTime;

use serde_json::Value;

use crate::api::{Api, encoded, read};
use crate::failure::Failure;
use crate::terminal::json_line;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Shows each link's state, demand, counts, batches in doubt and last error.
    Status(Options),
    /// Starts the links of a federation that was stopped.
    Start(Choice),
    /// Settles a federation's batches and closes its links, until it is started or the broker restarts.
    Stop(Choice),
}

#[derive(clap::Args)]
pub(crate) struct Choice {
    /// The federation's name.
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: String,

    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Prints the API's answer, on one line.
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    api: Api,
}

pub(crate) fn run(command: &Command) -> Result<(), Failure> {
    let now = SystemTime::now;
    let (Choice { name, options }, verb) = match command {
        Command::Status(options) => {
            let answer = options.api.client()?.get("/federations")?;
            return options.print(&answer, || Ok(report::all(&read(&answer)?, now())));
        }
        Command::Start(choice) => (choice, "start"),
        Command::Stop(choice) => (choice, "stop"),
    };
    let answer = options.api.client()?.post(&format!("/federations/{}/{verb}", encoded(name)), None)?;
    options.print(&answer, || Ok(report::one(&read(&answer)?, now())))
}

impl Options {
    fn print(&self, answer: &Value, report: impl Fn() -> Result<String, Failure>) -> Result<(), Failure> {
        let text = if self.json { json_line(answer) + "\n" } else { report()? };
        Ok(io::stdout().write_all(text.as_bytes())?)
    }
}
