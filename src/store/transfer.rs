//! `towline store export` and `import`.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::path::Path;

use towline_store::backup::{self, Error, Totals};
use towline_store::{Loss, Store};

use super::location::{Location, Stream};
use super::report::contents;
use crate::failure::Failure;

const ADVICE: &str = "`towline store check` lists the damage, and `towline store salvage` saves the rest";

pub(super) fn export(source: &Location, target: &Stream) -> Result<(), Failure> {
    if matches!(target, Stream::Standard) && io::stdout().is_terminal() {
        return Err(Failure::usage("standard output is a terminal; redirect it, or name a file"));
    }
    let mut view = source.view()?;
    let flaws = view.flaws().iter().filter(|flaw| flaw.loss != Loss::Harmless).map(ToString::to_string);
    if let Some(damage) = flaws.chain(view.damaged_rows().iter().map(ToString::to_string)).next() {
        return Err(Failure::failed(format_args!("{damage}; {ADVICE}")));
    }
    let written = match target {
        // `Stdout` itself would write at each line break among the bytes.
        Stream::Standard => write_into(view.store(), io::stdout().as_fd().try_clone_to_owned().map(File::from)),
        Stream::File(path) if path.metadata().is_ok_and(|it| !it.is_file()) => {
            write_into(view.store(), File::options().write(true).open(path))
        }
        Stream::File(path) => replace(view.store(), path),
    };
    let totals = written.map_err(|error| match error {
        Error::Store(error) => error.into(),
        Error::DamagedStore => Failure::failed(format_args!("{error}; {ADVICE}")),
        other => target.blame(other),
    })?;
    tracing::info!("exported {} from {source}", contents(totals));
    Ok(())
}

fn write_into(store: &mut dyn Store, file: io::Result<File>) -> Result<Totals, Error> {
    backup::export(store, file.map_err(Error::Write)?)
}

/// The file has its name only once it is whole and durable, so a failure leaves an earlier export as it was.
fn replace(store: &mut dyn Store, path: &Path) -> Result<Totals, Error> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path)).map_err(Error::Write)?;
    let (folder, prefix) = (path.parent().unwrap_or(&path), path.file_name().unwrap_or_default());
    let draft = tempfile::Builder::new().prefix(prefix).suffix(".partial").tempfile_in(folder).map_err(Error::Write)?;
    let totals = backup::export(store, draft.as_file())?;
    let named = draft.as_file().sync_all().and_then(|()| Ok(draft.persist(&path)?));
    named.and_then(|_| File::open(folder)?.sync_all()).map_err(Error::Write)?;
    Ok(totals)
}

pub(super) fn import(source: &Stream, target: &Location) -> Result<(), Failure> {
    let export = source.read()?;
    let totals = target.import(|store| {
        backup::import(export, store).map_err(|error| match error {
            Error::Store(error) => Failure::failed(format_args!("{target}: {error}; nothing was imported")),
            other => source.blame(format_args!("{other}; nothing was imported")),
        })
    })?;
    tracing::info!("imported {} into {target}", contents(totals));
    Ok(())
}
