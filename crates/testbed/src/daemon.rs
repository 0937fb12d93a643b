use std::path::Path;
use std::process::Command;

use crate::process::{Folder, Process};

/// Any other server, running in a temporary folder. Dropping it kills it.
pub struct Daemon {
    process: Process,
    _folder: Folder,
}

impl Daemon {
    /// Runs the command that is made for the folder, and returns once it has written `ready`.
    pub fn start(ready: &str, command: impl FnOnce(&Path) -> Command) -> Self {
        let folder = Folder::new();
        let mut command = command(folder.path());
        command.current_dir(folder.path());
        let process = Process::start(command);
        process.log.await_text(ready);
        Self { process, _folder: folder }
    }

    /// Its process's id.
    pub fn process_id(&self) -> u32 {
        self.process.id()
    }

    /// What it has written.
    pub fn log(&self) -> String {
        self.process.log.text()
    }
}
