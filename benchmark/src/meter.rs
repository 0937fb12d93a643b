//! What a broker's process costs.

use std::fs;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};

use crate::machine::kibibytes;

/// Linux reports CPU time in hundredths of a second.
const MICROS_PER_TICK: f64 = 10_000.0;

#[derive(Clone, Copy)]
pub(crate) struct Meter {
    pub(crate) process_id: u32,
}

impl Meter {
    /// In user space and in the kernel, on all threads.
    pub(crate) fn cpu_micros(self) -> Result<f64> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.process_id))?;
        let (_, after_name) = stat.rsplit_once(") ").context("the process has no name")?;
        let ticks = after_name.split(' ').skip(11).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()?;
        Ok(ticks * MICROS_PER_TICK)
    }

    pub(crate) fn memory_mib(self) -> Result<f64> {
        self.mebibytes("VmRSS")
    }

    pub(crate) fn peak_memory_mib(self) -> Result<f64> {
        self.mebibytes("VmHWM")
    }

    /// A frozen broker takes nothing from the one that is being measured.
    pub(crate) fn set_frozen(self, is_frozen: bool) -> Result<()> {
        let process = Pid::from_raw(self.process_id.cast_signed()).context("the process has no id")?;
        Ok(kill_process(process, if is_frozen { Signal::STOP } else { Signal::CONT })?)
    }

    fn mebibytes(self, name: &str) -> Result<f64> {
        Ok(kibibytes(&format!("/proc/{}/status", self.process_id), name)? as f64 / 1024.0)
    }
}
