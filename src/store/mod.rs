//! `towline store`.

mod check;
mod database;
mod location;
mod owners;
mod report;
mod salvage;
mod transfer;

use std::path::PathBuf;

use self::location::{Location, Stream};
use crate::failure::Failure;

/// A store is a data folder or a `postgres://` URL.
#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Reads all of a store or an export, and lists what is damaged. It changes nothing, and a broker may be running.
    Check {
        /// A data folder, a postgres:// URL, an export, or - for one on standard input.
        store: PathBuf,
    },
    /// Copies what is sound in a damaged store to a new folder, and lists what could not be saved.
    Salvage {
        /// A data folder or a postgres:// URL, which is left as it is.
        store: PathBuf,
        /// The new data folder [default: the old one's name with .salvaged].
        folder: Option<PathBuf>,
        /// Also puts the messages that no list holds into a queue of their own, even those that were consumed.
        #[arg(long)]
        strays: bool,
    },
    /// Writes all that a store holds at this moment to one file. A broker may be running.
    Export {
        /// A data folder or a postgres:// URL.
        store: PathBuf,
        /// The file to write, or - for standard output.
        file: PathBuf,
    },
    /// Fills an empty store from an export, with all of it or nothing.
    Import {
        /// The export, or - for standard input.
        file: PathBuf,
        /// A data folder, which is made if it is missing, or a postgres:// URL.
        store: PathBuf,
    },
}

pub(crate) fn run(command: &Command) -> Result<(), Failure> {
    match command {
        Command::Check { store } if Stream::is_meant_by(store) => check::export(&Stream::parse(store)?),
        Command::Check { store } => check::store(&Location::parse(store)?),
        Command::Salvage { store, folder, strays } => {
            salvage::run(&Location::parse(store)?, folder.as_deref(), *strays)
        }
        Command::Export { store, file } => transfer::export(&Location::parse(store)?, &Stream::parse(file)?),
        Command::Import { file, store } => transfer::import(&Stream::parse(file)?, &Location::parse(store)?),
    }
}

impl From<towline_store::Error> for Failure {
    fn from(error: towline_store::Error) -> Self {
        Self::failed(error)
    }
}
