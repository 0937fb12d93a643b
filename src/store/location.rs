//! What the arguments name: stores, and files for exports.

use std::fmt;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use towline_postgres::{DamagedRow, PostgresUrl};
use towline_store::backup::Export;
use towline_store::{Error, Flaw, Journal, Snapshot, Store};

use super::database;
use crate::arguments::is_url;
use crate::failure::Failure;

/// Where a store is. It displays without a password.
pub(super) enum Location {
    Folder(PathBuf),
    Database(Box<PostgresUrl>),
}

/// A store that stands still, and only reads.
pub(super) enum View {
    Journal(Box<Snapshot>),
    Database(Box<towline_postgres::Snapshot>),
}

impl Location {
    pub(super) fn parse(argument: &Path) -> Result<Self, Failure> {
        if is_url(argument) {
            return argument.to_string_lossy().parse().map(Box::new).map(Self::Database).map_err(Failure::usage);
        }
        if Stream::is_meant_by(argument) {
            return Err(Failure::usage(format_args!("{} is not a data folder; {ORDER}", argument.display())));
        }
        Ok(Self::Folder(argument.into()))
    }

    pub(super) fn view(&self) -> Result<View, Error> {
        match self {
            Self::Folder(folder) => Ok(View::Journal(Snapshot::open(folder)?.into())),
            Self::Database(url) => Ok(View::Database(towline_postgres::Snapshot::open(url)?.into())),
        }
    }

    /// Gives the store, which must be empty, all that `fill` writes, or nothing.
    pub(super) fn import<T>(&self, fill: impl FnOnce(&mut dyn Store) -> Result<T, Failure>) -> Result<T, Failure> {
        match self {
            Self::Folder(folder) => Journal::import(folder, fill),
            Self::Database(url) => database::import(url, fill),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(folder) => folder.display().fmt(f),
            Self::Database(url) => url.fmt(f),
        }
    }
}

impl View {
    pub(super) fn store(&mut self) -> &mut dyn Store {
        match self {
            Self::Journal(snapshot) => &mut **snapshot,
            Self::Database(snapshot) => &mut **snapshot,
        }
    }

    pub(super) fn flaws(&self) -> &[Flaw] {
        match self {
            Self::Journal(snapshot) => snapshot.flaws(),
            Self::Database(_) => &[],
        }
    }

    pub(super) fn damaged_rows(&self) -> &[DamagedRow] {
        match self {
            Self::Journal(_) => &[],
            Self::Database(snapshot) => snapshot.damaged_rows(),
        }
    }
}

const ORDER: &str = "the source comes first, as in `export STORE FILE` and `import FILE STORE`";

/// Where an export is read or written.
pub(super) enum Stream {
    Standard,
    File(PathBuf),
}

impl Stream {
    pub(super) fn is_meant_by(argument: &Path) -> bool {
        argument == "-" || argument.metadata().is_ok_and(|it| !it.is_dir())
    }

    pub(super) fn parse(argument: &Path) -> Result<Self, Failure> {
        match argument {
            _ if argument == "-" => Ok(Self::Standard),
            _ if is_url(argument) => Err(Failure::usage(format_args!("a URL is not a file; {ORDER}"))),
            _ if argument.is_dir() => Err(Failure::usage(format_args!("{} is a folder; {ORDER}", argument.display()))),
            _ => Ok(Self::File(argument.into())),
        }
    }

    pub(super) fn read(&self) -> Result<Export<Box<dyn Read>>, Failure> {
        let input: Box<dyn Read> = match self {
            Self::Standard if io::stdin().is_terminal() => {
                return Err(Failure::usage("standard input is a terminal; redirect it from an export"));
            }
            Self::Standard => Box::new(io::stdin()),
            Self::File(path) => Box::new(File::open(path).map_err(|error| self.blame(error))?),
        };
        Export::open(input).map_err(|error| self.blame(error))
    }

    /// Names the file in a failure. Standard input or output goes without saying.
    pub(super) fn blame(&self, cause: impl fmt::Display) -> Failure {
        match self {
            Self::Standard => Failure::failed(cause),
            Self::File(path) => Failure::failed(format_args!("{}: {cause}", path.display())),
        }
    }
}
