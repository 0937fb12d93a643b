//! Lists damage on standard output as it is found, a line each.

use std::fmt;
use std::io::{self, Write};

use towline_postgres::DamagedRow;
use towline_store::backup::{Damage, Totals};
use towline_store::{Error, Loss, Place};

use super::location::View;
use super::owners::Owners;
use crate::failure::Failure;

pub(super) struct Report {
    pub(super) owners: Owners,
    /// How many lines have told of damage.
    pub(super) faults: u64,
    /// Whether any messages may be whole, but no longer listed.
    pub(super) has_strays: bool,
    written: io::Result<()>,
}

impl Report {
    /// Starts with the flaws that showed when the store was opened.
    pub(super) fn on(view: &mut View) -> Result<Self, Error> {
        let mut report = Self { owners: Owners::of(view.store())?, faults: 0, has_strays: false, written: Ok(()) };
        for flaw in view.flaws() {
            let consequence = match flaw.loss {
                Loss::Harmless => "a broker mends that when it starts".into(),
                Loss::Messages => "any message that this costs is listed".into(),
                Loss::Entries(list, count) => {
                    format!("{} has lost up to {}", report.owners.name(list), counted(count.into(), "message"))
                }
                Loss::Writes => "sends may be lost there, and consumed messages may come again".into(),
            };
            report.faults += u64::from(flaw.loss != Loss::Harmless);
            report.has_strays |= matches!(flaw.loss, Loss::Entries(..) | Loss::Writes);
            report.line(format_args!("{flaw}; {consequence}"));
        }
        for row in view.damaged_rows() {
            let consequence = match row {
                DamagedRow::Record(_) => "it is lost",
                DamagedRow::Shelf(_) => "the messages that can still be found on it are counted anew",
            };
            report.faults += 1;
            report.line(format_args!("{row}; {consequence}"));
        }
        Ok(report)
    }

    pub(super) fn damaged(&mut self, damage: Damage) {
        let (list, what) = match damage {
            Damage::Message(Place { list, position }) => {
                (list, format!("a damaged message, with sequence {}", position.sequence))
            }
            Damage::Shortfall(list, count) => (list, format!("lost {}", counted(count, "message"))),
        };
        self.faults += 1;
        self.line(format_args!("{} has {what}", self.owners.name(list)));
    }

    pub(super) fn line(&mut self, line: fmt::Arguments) {
        if self.written.is_ok() {
            self.written = writeln!(io::stdout(), "{line}");
        }
    }

    /// Fails if any line went unseen.
    pub(super) fn finish(self) -> Result<(), Failure> {
        self.written.map_err(|error| Failure::failed(format_args!("cannot write the report: {error}")))
    }
}

/// A message counts once for each queue or subscription that holds it, as it does at start-up.
pub(super) fn contents(totals: Totals) -> String {
    format!("{} and {}", counted(totals.entries, "message"), counted(totals.records, "record"))
}

pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
