//! What the figures were taken on.

use std::process::Command;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};

pub(crate) fn describe() -> Result<String> {
    let processor = field("/proc/cpuinfo", "model name").unwrap_or_else(|_| env::consts::ARCH.into());
    let (cores, memory_gib) = (thread::available_parallelism()?, kibibytes("/proc/meminfo", "MemTotal")? >> 20);
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease")?;
    let file_system = output(Command::new("findmnt").args(["-no", "FSTYPE", "--target"]).arg(env::temp_dir()))?;
    ensure!(file_system != "tmpfs", "a sync on tmpfs measures nothing: set TMPDIR to a folder on a disk");
    let java = output(Command::new("java").arg("--version"))?;
    let (kernel, java) = (kernel.trim(), java.lines().next().unwrap_or_default());
    Ok(format!("{cores} cores of {processor}, {memory_gib} GiB, {file_system}, Linux {kernel}, {java}."))
}

/// Runs a command to its end, and returns what it printed.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().into())
}

pub(crate) fn kibibytes(file: &str, name: &str) -> Result<u64> {
    Ok(field(file, name)?.trim_end_matches(" kB").parse()?)
}

fn field(file: &str, name: &str) -> Result<String> {
    let text = fs::read_to_string(file)?;
    let line = text.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name);
    line.map(|(_, value)| value.trim().into()).with_context(|| format!("{file} has no {name}"))
}
