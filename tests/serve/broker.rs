use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

pub(crate) const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) fn serve(data: &Path, address: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_towline"));
    command.args(["serve", "--openwire", address, "--data"]).arg(data);
    command
}

/// A running broker, killed on drop.
pub(crate) struct Broker {
    pub(crate) address: String,
    process: Child,
    log: Receiver<String>,
}

impl Broker {
    pub(crate) fn start(data: &Path) -> Self {
        let mut process = serve(data, "127.0.0.1:0").stderr(Stdio::piped()).spawn().unwrap();
        let (lines, (sender, log)) = (BufReader::new(process.stderr.take().unwrap()).lines(), channel());
        thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let mut broker = Self { address: String::new(), process, log };
        broker.address = broker.logged("listening for OpenWire").rsplit(' ').next().unwrap().to_owned();
        broker
    }

    /// Waits for the next log line that has `text`.
    pub(crate) fn logged(&self, text: &str) -> String {
        let mut lines = std::iter::from_fn(|| self.log.recv_timeout(PATIENCE).ok());
        lines.find(|line| line.contains(text)).unwrap_or_else(|| panic!("{text:?} was not logged"))
    }

    pub(crate) fn terminate(mut self) -> Option<i32> {
        kill_process(Pid::from_child(&self.process), Signal::TERM).unwrap();
        self.logged("stopped");
        self.process.wait().unwrap().code()
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}
