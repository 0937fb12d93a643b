//! The log, on standard error.

use std::{io, panic};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Format {
    /// Lines for people.
    Text,
    /// One object a line.
    Json,
}

pub(crate) fn start(format: Format, level: Level) {
    let log = tracing_subscriber::fmt().with_writer(io::stderr).with_target(false).log_internal_errors(false);
    // That library logs each attempt to connect; `towline-zookeeper` says what matters, once.
    let levels = Targets::new().with_default(level).with_target("zookeeper_client", Level::ERROR);
    match format {
        Format::Text => log.finish().with(levels).init(),
        Format::Json => {
            log.json().flatten_event(true).with_span_list(false).finish().with(levels).init();
            // A collector may drop a line that is not JSON, and this one matters most.
            panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
        }
    }
}
