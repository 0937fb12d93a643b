//! `towline store check`.

use std::io::{self, Write};

use towline_store::backup;

use super::location::{Location, Stream};
use super::report::{Report, contents, counted};
use crate::failure::Failure;

pub(super) fn store(location: &Location) -> Result<(), Failure> {
    let mut view = location.view()?;
    let mut report = Report::on(&mut view)?;
    let totals = backup::check(view.store(), |damage| report.damaged(damage))?;
    for summary in view.store().lists()? {
        if !report.owners.knows(summary.list) {
            let messages = counted(summary.entries, "message");
            report
                .line(format_args!("list {} has {messages} but no destination; salvage gives it one", summary.list.0));
        }
    }
    let faults = report.faults;
    report.line(format_args!("{} are sound", contents(totals)));
    report.finish()?;
    match faults {
        0 => Ok(()),
        _ => Err(Failure::failed(format_args!(
            "{location} is damaged in {}; `towline store salvage` saves the rest",
            counted(faults, "place")
        ))),
    }
}

pub(super) fn export(stream: &Stream) -> Result<(), Failure> {
    let totals = stream.read()?.check().map_err(|error| stream.blame(error))?;
    Ok(writeln!(io::stdout(), "{} are sound", contents(totals))?)
}
