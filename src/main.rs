//! The `towline` command.

mod serve;

use std::error::Error;
use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Messaging that survives failure.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Runs a broker until SIGTERM or Ctrl-C.
    Serve(serve::Options),
}

fn main() -> ExitCode {
    let command = Command::parse();
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).log_internal_errors(false).init();
    let outcome: Result<(), Box<dyn Error>> = match command {
        Command::Serve(options) => serve::run(&options).map_err(Into::into),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error}");
            ExitCode::FAILURE
        }
    }
}
