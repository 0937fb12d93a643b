//! The `towline` command.

mod failure;
mod perf;
mod progress;
mod receive;
mod registry;
mod runtime;
mod send;
mod serve;
mod stop;
mod target;

use std::process::ExitCode;

use clap::Parser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Messaging that survives failure.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Runs a broker until SIGTERM or Ctrl-C.
    Serve(serve::Options),
    /// Sends a message, or one for each line of standard input, and waits until all are confirmed.
    Send(send::Options),
    /// Prints messages, one a line, and acknowledges each once it is printed.
    Receive(receive::Options),
    /// Measures a broker's throughput and latency.
    Perf(perf::Options),
}

fn main() -> ExitCode {
    let command = Command::parse();
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).log_internal_errors(false).init();
    // Each connection is a file, and the usual soft limit is 1024. Where it cannot be raised, the error says so.
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).ok();

    let outcome = match command {
        Command::Serve(options) => serve::run(&options),
        Command::Send(options) => send::run(options),
        Command::Receive(options) => receive::run(&options),
        Command::Perf(options) => perf::run(&options),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            tracing::error!("{failure}");
            failure.exit_code()
        }
    }
}
