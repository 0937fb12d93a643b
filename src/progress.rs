//! Signs of life from a long run.

use std::convert::Infallible;
use std::io::{IsTerminal, stderr};
use std::time::Duration;

/// Logs the state of the work whenever it has changed: often for a person, and seldom for a log file.
///
/// `shares_terminal` says that the command's input or output is a terminal, which progress would clutter.
pub(crate) async fn show(shares_terminal: bool, describe: impl Fn() -> String) -> Infallible {
    if shares_terminal {
        return std::future::pending().await;
    }
    let interval = Duration::from_secs(if stderr().is_terminal() { 2 } else { 30 });
    let mut shown = describe();
    loop {
        tokio::time::sleep(interval).await;
        let state = describe();
        if state != shown {
            tracing::info!("{state}");
            shown = state;
        }
    }
}
