//! Signs of life from a long run.

use std::convert::Infallible;
use std::fmt::Display;
use std::io::{IsTerminal, stderr};
use std::time::{Duration, Instant};

/// Logs the state of the work whenever it has changed: often for a person, and seldom for a log file.
///
/// `shares_terminal` says that the command's input or output is a terminal, which progress would clutter.
pub(crate) async fn show(shares_terminal: bool, describe: impl Fn() -> String) -> Infallible {
    if shares_terminal {
        return std::future::pending().await;
    }
    let (interval, mut shown) = (interval(), describe());
    loop {
        tokio::time::sleep(interval).await;
        let state = describe();
        if state != shown {
            tracing::info!("{state}");
            shown = state;
        }
    }
}

/// The same for work that blocks, and that reports between its steps.
pub(crate) struct Steps {
    shown_at: Instant,
}

impl Steps {
    pub(crate) fn start() -> Self {
        Self { shown_at: Instant::now() }
    }

    /// Logs the state, if it is time to.
    pub(crate) fn show(&mut self, state: impl Display) {
        if self.shown_at.elapsed() >= interval() {
            tracing::info!("{state}");
            self.shown_at = Instant::now();
        }
    }
}

fn interval() -> Duration {
    Duration::from_secs(if stderr().is_terminal() { 2 } else { 30 })
}
