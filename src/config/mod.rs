//! A broker's settings, from its flags, its variables and its config file.
//!
//! A new section takes its keys in [`schema`], a reader like those of the other modules, and a line in [`assemble`].

mod access;
mod federation;
mod flags;
mod forwarding;
mod http;
mod import;
mod limits;
mod listeners;
mod policies;
mod problem;
mod schema;
mod startup;
mod storage;
mod table;
#[cfg(test)]
mod tests;
mod values;
mod variables;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use towline_broker::Rules;
use towline_server::Admission;

pub(crate) use self::federation::read_deployment;
pub(crate) use self::flags::Flags;
pub(crate) use self::http::Http;
use self::listeners::Certificates;
use self::problem::Problem;
pub(crate) use self::startup::Startup;
pub(crate) use self::storage::Storage;
use self::table::{Context, Table};
use crate::failure::Failure;
use crate::registry::Registry;

/// The most that is read of the config file, or of a file that it names.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// All the settings, checked.
pub(crate) struct Setup {
    pub(crate) startup: Startup,
    pub(crate) registry: Registry,
    pub(crate) rules: Rules,
    pub(crate) admission: Admission,
    pub(crate) http: Http,
    pub(crate) federation: towline_federation::Settings,
}

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Checks a config file as `serve` would with these flags, and opens no port or store.
    Check {
        /// The file, in TOML.
        file: PathBuf,
        #[command(flatten)]
        flags: Box<Flags>,
    },
    /// Prints an activemq.xml, or the federations of an Artemis broker.xml, as TOML, and reports on each setting.
    Import(import::Options),
}

pub(crate) fn run(command: &Command) -> Result<(), Failure> {
    match command {
        Command::Check { file, flags } => check(file, flags),
        Command::Import(options) => import::run(options),
    }
}

fn check(file: &Path, flags: &Flags) -> Result<(), Failure> {
    load(Some(file), flags)?;
    Ok(io::Write::write_all(&mut io::stdout(), format!("{} is valid\n", file.display()).as_bytes())?)
}

pub(crate) fn load(file: Option<&Path>, flags: &Flags) -> Result<Setup, Failure> {
    let path = file.unwrap_or(Path::new(""));
    let text = file.map_or(Ok(String::new()), |file| String::from_utf8(read(file)?).map_err(io::Error::other));
    let text = text.map_err(|error| Failure::usage(format_args!("cannot read {}: {error}", path.display())))?;
    parse(&text, path, flags, &|name| std::env::var(name)).map_err(Failure::usage)
}

fn parse(text: &str, path: &Path, flags: &Flags, lookup: variables::Lookup) -> Result<Setup, String> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let context = Context { folder: path.parent().unwrap_or(path), lookup };
    let document = toml::de::DeTable::parse(text).map_err(|error| Problem::syntax(&error));
    let setup = document.and_then(|document| assemble(&Table::root(document.get_ref(), context)?, flags));
    setup.map_err(|problem| problem.render(text, path))
}

fn assemble(file: &Table, flags: &Flags) -> Result<Setup, Problem> {
    let accounts = access::accounts(file, flags)?;
    let (ports, Certificates { tls, https }) = listeners::read(file, flags, &accounts)?;
    let startup = Startup::read(file, flags, ports)?;
    let (server_limits, limits) = limits::read(file)?;
    let rules = Rules {
        limits,
        policies: policies::read(file)?,
        grants: access::grants(file, &accounts)?,
        virtual_topics: forwarding::virtual_topics(file)?,
        composites: forwarding::composites(file)?,
        destinations: file.list("destinations", values::lasting_destination)?,
        stamp_user_id: file.get("stamp-user-id", values::boolean)?.unwrap_or(!accounts.is_empty()),
    };
    let registry = startup.registry(file, flags)?;
    let federation = federation::read(file, &startup.listeners, &rules.virtual_topics, &accounts)?;
    let http = Http::read(file, flags, &accounts, https)?;
    let admission = Admission { limits: server_limits, accounts, tls };
    Ok(Setup { startup, registry, rules, admission, http, federation })
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is over the limit of {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(bytes)
}
