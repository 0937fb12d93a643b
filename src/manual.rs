//! `towline completions` and `towline man`.

use std::io::{self, Write};

use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;

use crate::failure::Failure;

const CLOSING: &str = r".SH EXIT STATUS
0 if done, 1 if failed, and 2 for wrong usage or a wrong config file.
.SH SEE ALSO
The manual in \fI/usr/share/doc/towline\fR, or in the folder \fIdocs\fR of the source.
";

pub(crate) fn completions(shell: Shell, all: &Command) -> Result<(), Failure> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut public(all), all.get_name(), &mut script);
    Ok(io::stdout().write_all(&script)?)
}

/// One page, with a section for each command.
pub(crate) fn man(all: &Command) -> Result<(), Failure> {
    let (mut top, mut page) = (public(all).disable_help_subcommand(true), Vec::new());
    top.build();
    let man = Man::new(top.clone());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    top.get_subcommands().try_for_each(|command| describe(command, &mut page))?;
    page.extend(CLOSING.as_bytes());
    Ok(io::stdout().write_all(&page)?)
}

fn describe(command: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    if command.has_subcommands() {
        return command.get_subcommands().try_for_each(|command| describe(command, page));
    }
    let (man, mut sections) = (Man::new(command.clone()), Vec::new());
    man.render_description_section(&mut sections)?;
    man.render_synopsis_section(&mut sections)?;
    man.render_options_section(&mut sections)?;
    writeln!(page, ".SH {}", command.get_bin_name().unwrap_or_default().to_uppercase())?;
    let sections = String::from_utf8_lossy(&sections).replace(".SH DESCRIPTION\n", "").replace("\n.SH ", "\n.SS ");
    page.write_all(sections.as_bytes())
}

/// Completions would offer hidden commands too.
fn public(all: &Command) -> Command {
    let commands = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let top = Command::new(env!("CARGO_BIN_NAME")).version(env!("CARGO_PKG_VERSION")).subcommand_required(true);
    top.about(all.get_about().cloned().unwrap_or_default()).subcommands(commands)
}
