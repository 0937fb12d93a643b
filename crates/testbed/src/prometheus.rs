use std::fs;
use std::process::Command;

use crate::process::{Folder, Process};
use crate::{Api, Port};

/// Debian's Prometheus on a free loopback port. Dropping it kills it.
pub struct Prometheus {
    _process: Process,
    port: Port,
    _folder: Folder,
}

impl Prometheus {
    /// Returns once it answers queries. Its first scrape comes some 5 s after its start.
    pub fn start(config: &str) -> Self {
        let (folder, port) = (Folder::new(), Port::reserve());
        fs::write(folder.path().join("prometheus.yml"), config).unwrap();
        let mut command = Command::new("prometheus");
        command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]).current_dir(folder.path());
        command.arg(format!("--web.listen-address={}", port.address()));
        let process = Process::start(command);
        process.log.await_text("Server is ready");
        Self { _process: process, port, _folder: folder }
    }

    /// A client of its HTTP API.
    pub fn api(&self) -> Api {
        Api::at(self.port.address())
    }
}
