//! `towline config import`.

use std::env::{self, VarError};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use towline_import::{Finding, Import, Toml, Variables, Verdict};
use towline_server::PasswordHash;

use super::Flags;
use super::problem::Problem;
use super::table::{Context, Table};
use crate::failure::Failure;
use crate::terminal::printable;

/// How many passwords are hashed between two lines of progress.
const HASHES_PER_LINE: usize = 200;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// ActiveMQ's activemq.xml, or Artemis's broker.xml.
    file: PathBuf,

    /// Gives a ${NAME} in the file its value, as in -D activemq.conf=/etc/activemq.
    #[arg(short = 'D', long = "define", value_name = "NAME=VALUE")]
    definitions: Vec<String>,
}

pub(super) fn run(options: &Options) -> Result<(), Failure> {
    let import = towline_import::import(&options.file, variables(options)?);
    let Import { findings, config } = import.map_err(|error| Failure::usage(printable(&error.to_string())))?;
    report(&findings)?;
    let Some(config) = config else {
        let first = findings.iter().find(|finding| finding.verdict == Verdict::Refused);
        return Err(Failure::failed(printable(&first.map(Finding::to_string).unwrap_or_default())));
    };
    let mut hashed = 0_usize;
    let toml = config.to_toml(|password| {
        hashed += 1;
        if hashed.is_multiple_of(HASHES_PER_LINE) {
            tracing::info!("hashed {hashed} passwords");
        }
        PasswordHash::new(password).map(|hash| hash.to_string()).map_err(Failure::failed)
    })?;
    check(&toml).map_err(|problem| {
        let origin = problem.offset().and_then(|offset| toml.origin(offset));
        let origin = origin.map_or_else(|| options.file.display().to_string(), ToString::to_string);
        Failure::failed(printable(&format!("{origin}: Towline cannot take this: {}", problem.summary())))
    })?;
    Ok(io::stdout().write_all(toml.text.as_bytes())?)
}

fn variables(options: &Options) -> Result<Variables, Failure> {
    // The flag's parser would quote what may be a password.
    let defined = options.definitions.iter().map(|text| {
        let (name, value) = text.split_once('=').ok_or_else(|| Failure::usage("-D takes NAME=VALUE"))?;
        Ok((name.to_owned(), value.to_owned()))
    });
    let environment = env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    Ok(Variables { defined: defined.collect::<Result<_, Failure>>()?, environment: environment.collect() })
}

fn report(findings: &[Finding]) -> io::Result<()> {
    let mut log = BufWriter::new(io::stderr().lock());
    findings.iter().try_for_each(|finding| writeln!(log, "{}", printable(&finding.to_string())))?;
    let counts = [Verdict::Mapped, Verdict::Ignored, Verdict::Unsupported, Verdict::Refused]
        .map(|verdict| format!("{} {verdict}", findings.iter().filter(|finding| finding.verdict == verdict).count()));
    writeln!(log, "{}", counts.join(", "))?;
    log.flush()
}

/// As `config check` would, with no flag and no variable.
fn check(toml: &Toml) -> Result<(), Problem> {
    if toml.text.len() as u64 > super::MAX_FILE_BYTES {
        return Err(Problem::new(None, format_args!("the result is over {} MiB", super::MAX_FILE_BYTES >> 20)));
    }
    let context = Context { folder: Path::new(""), lookup: &|_| Err(VarError::NotPresent) };
    let document = toml::de::DeTable::parse(&toml.text).map_err(|error| Problem::syntax(&error))?;
    super::assemble(&Table::root(document.get_ref(), context)?, &Flags::default()).map(drop)
}
