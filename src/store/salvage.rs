//! `towline store salvage`.

use std::path::{Path, PathBuf};

use towline_message::{Destination, Message, Text};
use towline_store::backup::{self, Loader};
use towline_store::{Error, Journal, List, Place, Position, Snapshot};

use super::location::{Location, View};
use super::owners::declare_queue;
use super::report::{Report, contents, counted};
use crate::arguments::is_url;
use crate::failure::Failure;

pub(super) fn run(source: &Location, folder: Option<&Path>, wants_strays: bool) -> Result<(), Failure> {
    if wants_strays && matches!(source, Location::Database(_)) {
        return Err(Failure::usage("--strays is for a data folder"));
    }
    let folder = new_folder(source, folder)?;
    let mut view = source.view()?;
    let totals = Journal::import(&folder, |store| {
        let (mut report, mut loader) = (Report::on(&mut view)?, Loader::new(store));
        backup::copy(view.store(), &mut loader, |damage| report.damaged(damage))?;
        let mut last_list = report.owners.last_list();
        for summary in view.store().lists()? {
            last_list = last_list.max(summary.list);
            if !report.owners.knows(summary.list) {
                let name = queue_name(summary.list);
                declare_queue(&mut loader, summary.list, &name)?;
                report.line(format_args!("list {} had no destination, and is now queue {name:?}", summary.list.0));
            }
        }
        match &mut view {
            View::Journal(snapshot) if wants_strays => {
                let list = List(last_list.0.saturating_add(1));
                match gather_strays(snapshot, &mut loader, list)? {
                    0 => report.line(format_args!("there are no strays")),
                    count => report.line(format_args!("queue {:?} has {}", queue_name(list), counted(count, "stray"))),
                }
            }
            _ if report.has_strays => report.line(format_args!("lost messages may be whole; --strays looks for them")),
            _ => {}
        }
        report.finish()?;
        Ok::<_, Failure>(loader.finish()?)
    })?;
    tracing::info!("saved {} in {}", contents(totals), folder.display());
    Ok(())
}

fn new_folder(source: &Location, named: Option<&Path>) -> Result<PathBuf, Failure> {
    match (named, source) {
        (Some(folder), _) if is_url(folder) => Err(Failure::usage("salvage writes to a folder, not to a URL")),
        (Some(folder), _) => Ok(folder.into()),
        (None, Location::Database(_)) => Err(Failure::usage("name the new folder after the URL")),
        (None, Location::Folder(old)) => {
            // This drops a final slash, and finds a name for `.`.
            let named = if old.file_name().is_some() { old.components().collect() } else { old.canonicalize()? };
            Ok(named.with_added_extension("salvaged"))
        }
    }
}

fn queue_name(list: List) -> Text {
    format!("salvaged.{}", list.0).as_str().into()
}

/// They may have been consumed, so they wait, as dead letters do, for somebody to judge. Returns their number.
fn gather_strays(snapshot: &mut Snapshot, loader: &mut Loader, list: List) -> Result<u64, Error> {
    let (name, mut count) = (queue_name(list), 0);
    snapshot.strays(|stray| {
        count += 1;
        let (destination, original_destination) = (Destination::queue(name.clone()), Some(stray.destination));
        let place = Place { list, position: Position { rank: 0, sequence: count } };
        loader.insert(place, Message { destination, original_destination, expiration: 0, ..stray })
    })?;
    if count > 0 {
        declare_queue(loader, list, &name)?;
    }
    Ok(count)
}
