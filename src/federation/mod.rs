//! `towline federation`.

mod report;

use std::io::{self, Write};
use std::time::SystemTime;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use ureq::http::Method;

use crate::api::Api;
use crate::failure::Failure;
use crate::terminal::printable;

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
    let (choice, verb) = match command {
        Command::Status(options) => {
            let answer = options.api.call(Method::GET, "/federations")?;
            return options.print(&answer, |json| Ok(report::all(&serde_json::from_slice(json)?, now())));
        }
        Command::Start(choice) => (choice, "start"),
        Command::Stop(choice) => (choice, "stop"),
    };
    let path = format!("/federations/{}/{verb}", utf8_percent_encode(&choice.name, NON_ALPHANUMERIC));
    let answer = choice.options.api.call(Method::POST, &path)?;
    choice.options.print(&answer, |json| Ok(report::one(&serde_json::from_slice(json)?, now())))
}

impl Options {
    fn print(&self, answer: &[u8], report: impl Fn(&[u8]) -> serde_json::Result<String>) -> Result<(), Failure> {
        // The answer of a newer broker may have more than the report knows of.
        let text = if self.json {
            serde_json::from_slice(answer).map(|json: Value| format!("{json}\n"))
        } else {
            report(answer)
        };
        let unreadable =
            |error: serde_json::Error| format!("cannot read the answer: {}", printable(&error.to_string()));
        Ok(io::stdout().write_all(text.map_err(unreadable).map_err(Failure::Failed)?.as_bytes())?)
    }
}
