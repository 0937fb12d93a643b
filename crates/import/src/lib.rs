//! Turns ActiveMQ Classic's `activemq.xml`, or the federations of an Artemis `broker.xml`, into Towline's TOML.
//!
//! Each reader gives a verdict on the elements and attributes that it knows. Whatever is left without one fails the
//! import, so a security setting that nobody thought of cannot be dropped.

mod activemq;
mod artemis;
mod config;
mod files;
mod placeholders;
mod properties;
mod report;
mod secret;
#[cfg(test)]
mod tests;
mod url;
mod xml;

use std::path::Path;

pub use self::config::{Config, Toml};
pub use self::placeholders::Variables;
pub use self::report::{Finding, Place, Verdict};
use self::report::{Report, Setting};
use self::xml::Source;

/// What came of a file.
pub struct Import {
    /// A verdict on each setting, in the order of the files.
    pub findings: Vec<Finding>,
    /// None if any setting is [refused](Verdict::Refused).
    pub config: Option<Config>,
}

/// The file cannot be read as XML. The text may quote the file.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(String);

/// Reads the file, and the local files that it names. It opens no connection.
pub fn import(file: &Path, variables: Variables) -> Result<Import, Unreadable> {
    let text = files::read_utf8(file)?;
    let (document, report) = (xml::parse(file, &text)?, Report::default());
    let source = Source::new(file, &document, &report, variables);
    let root = source.root();
    let table = match root.name() {
        "beans" | "broker" => activemq::read(root),
        "configuration" | "core" => artemis::read(root),
        _ => {
            root.refused("this is neither an activemq.xml, with <beans>, nor a broker.xml, with <configuration>");
            None
        }
    };
    source.judge_the_rest();
    let findings = report.take();
    let is_sound = findings.iter().all(|finding| finding.verdict != Verdict::Refused);
    Ok(Import { findings, config: table.filter(|_| is_sound).map(Config::new) })
}
