//! `towline hash-password`.

use std::io::{self, IsTerminal, Read, Write};

use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};
use towline_server::PasswordHash;

use crate::failure::Failure;

const MAX_PASSWORD_BYTES: usize = 4096;

pub(crate) fn run() -> Result<(), Failure> {
    let text = if io::stdin().is_terminal() {
        let (first, second) = (prompt("Password: ")?, prompt("Again: ")?);
        if first == second { first } else { return Err(Failure::usage("the two passwords differ")) }
    } else {
        io::read_to_string(io::stdin().take(2 * MAX_PASSWORD_BYTES as u64))?
    };
    let password = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
    if password.is_empty() || password.len() > MAX_PASSWORD_BYTES || password.contains('\n') {
        return Err(Failure::usage(format_args!("give a password of one line and 1 to {MAX_PASSWORD_BYTES} bytes")));
    }
    Ok(writeln!(io::stdout(), "{}", PasswordHash::new(password).map_err(Failure::failed)?)?)
}

/// Reads a line from the terminal without showing it.
fn prompt(question: &str) -> io::Result<String> {
    let (terminal, mut line) = (io::stdin(), String::new());
    let usual = tcgetattr(&terminal)?;
    let mut silent = usual.clone();
    silent.local_modes = (usual.local_modes - LocalModes::ECHO) | LocalModes::ECHONL;
    tcsetattr(&terminal, OptionalActions::Now, &silent)?;
    let read = write!(io::stderr(), "{question}").and_then(|()| terminal.read_line(&mut line));
    tcsetattr(&terminal, OptionalActions::Now, &usual)?;
    read.map(|_| line)
}
