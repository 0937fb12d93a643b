//! The `towline` command.

mod api;
mod arguments;
mod call;
mod config;
mod demo;
mod failure;
mod federation;
mod log;
mod manual;
mod password;
mod perf;
mod progress;
mod queue;
mod receive;
mod registry;
mod runtime;
mod send;
mod serve;
mod small_pages;
mod stop;
mod store;
mod target;
mod terminal;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tracing::Level;

use crate::small_pages::SmallPages;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Messaging that survives failure.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Runs a broker until SIGTERM or Ctrl-C.
    Serve(serve::Options),
    /// Starts two linked brokers, kills each while orders flow, and counts what arrived.
    Demo(demo::Options),
    /// One of the demo's brokers.
    #[command(hide = true)]
    DemoBroker(serve::Options),
    /// Sends a message, or one for each line of standard input, and waits until all are confirmed.
    Send(send::Options),
    /// Prints messages, one a line, and acknowledges each once it is printed.
    Receive(receive::Options),
    /// Measures a broker's throughput and latency.
    Perf(perf::Options),
    /// Calls a method of a Dubbo service, and prints its result as JSON.
    Call(call::Options),
    /// Shows and changes the queues of a running broker.
    #[command(subcommand)]
    Queue(queue::Command),
    /// Shows, starts and stops the links of a running broker.
    #[command(subcommand)]
    Federation(federation::Command),
    /// Works on config files.
    #[command(subcommand)]
    Config(config::Command),
    /// Checks, salvages, backs up and restores a broker's data.
    #[command(subcommand)]
    Store(store::Command),
    /// Prints the hash of a password, which it asks for or reads from standard input.
    HashPassword,
    /// Prints the script that has a shell complete these commands.
    Completions {
        /// The shell.
        shell: clap_complete::Shell,
    },
    /// Prints the manual page, in roff.
    Man,
}

fn main() -> ExitCode {
    let small_pages = SmallPages::start();
    let command = Command::try_parse().unwrap_or_else(|error| arguments::hide_passwords(error).exit());
    let small_pages = small_pages.filter(|_| matches!(command, Command::Serve(_)));
    match &command {
        Command::Serve(options) => log::start(options.log_format, Level::INFO),
        // Its clients would warn of each kill, in the middle of its table.
        Command::Demo(_) => log::start(log::Format::Text, Level::ERROR),
        _ => log::start(log::Format::Text, Level::INFO),
    }
    // Each connection is a file, and the usual soft limit is 1024. Where it cannot be raised, the error says so.
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).ok();

    let outcome = match command {
        Command::Serve(options) => serve::run(&options, small_pages),
        Command::Demo(options) => demo::run(&options),
        Command::DemoBroker(options) => demo::serve_for_parent(&options),
        Command::Send(options) => send::run(options),
        Command::Receive(options) => receive::run(&options),
        Command::Perf(options) => perf::run(&options),
        Command::Call(options) => call::run(&options),
        Command::Queue(command) => queue::run(&command),
        Command::Federation(command) => federation::run(&command),
        Command::Config(command) => config::run(&command),
        Command::Store(command) => store::run(&command),
        Command::HashPassword => password::run(),
        Command::Completions { shell } => manual::completions(shell, &Command::command()),
        Command::Man => manual::man(&Command::command()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            tracing::error!("{failure}");
            failure.exit_code()
        }
    }
}
