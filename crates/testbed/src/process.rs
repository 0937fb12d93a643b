//! Child processes and folders that never outlive the test process.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};
use tempfile::TempDir;

use crate::PATIENCE;

/// Runs a command if the test process ends without dropping this, as it does for a static or when it is killed.
struct Janitor(Child);

impl Janitor {
    fn hire(command: &[&OsStr]) -> Self {
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"read -r _; "$@""#, "janitor"]).args(command);
        // In a group of its own, it survives Ctrl-C.
        shell.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Self(shell.spawn().expect("sh should start"))
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

pub(crate) struct Folder {
    folder: TempDir,
    _janitor: Janitor,
}

impl Folder {
    pub(crate) fn new() -> Self {
        let folder = TempDir::with_prefix("towline-testbed-").unwrap();
        let janitor = Janitor::hire(&["rm".as_ref(), "-rf".as_ref(), folder.path().as_ref()]);
        Self { folder, _janitor: janitor }
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// What a process has written to its standard output and error.
#[derive(Default)]
pub(crate) struct Log {
    written: Mutex<Written>,
    changed: Condvar,
}

#[derive(Default)]
struct Written {
    text: String,
    ended: bool,
}

impl Log {
    fn follow(&self, output: impl BufRead) {
        for line in output.split(b'\n').map_while(Result::ok) {
            self.written.lock().text.extend([&String::from_utf8_lossy(&line), "\n"]);
            self.changed.notify_all();
        }
        self.written.lock().ended = true;
        self.changed.notify_all();
    }

    pub(crate) fn text(&self) -> String {
        self.written.lock().text.clone()
    }

    pub(crate) fn await_text(&self, text: &str) {
        self.await_that(text, |written| written.text.contains(text));
    }

    /// Waits until one of the texts comes after the first `seen` bytes.
    pub(crate) fn await_any(&self, seen: usize, texts: &[&str]) {
        self.await_that(&texts.join(" or "), |written| texts.iter().any(|text| written.text[seen..].contains(text)));
    }

    fn await_that(&self, event: &str, happened: impl Fn(&Written) -> bool) {
        let mut written = self.written.lock();
        let pending = |written: &mut Written| !written.ended && !happened(written);
        self.changed.wait_while_until(&mut written, pending, Instant::now() + PATIENCE);
        assert!(happened(&written), "waited in vain for {event:?}; the process wrote:\n{}", written.text);
    }
}

/// A running program, which gets SIGKILL on drop.
pub(crate) struct Process {
    child: Child,
    janitor: Option<Janitor>,
    pub(crate) log: Arc<Log>,
}

impl Process {
    pub(crate) fn start(command: Command) -> Self {
        Self::start_ended_by(command, "-9")
    }

    /// The program gets `signal` if the test process ends without dropping this.
    pub(crate) fn start_ended_by(mut command: Command, signal: &str) -> Self {
        let (reader, writer) = io::pipe().unwrap();
        command.stdin(Stdio::null()).stdout(writer.try_clone().unwrap()).stderr(writer);
        let child = command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let janitor = Janitor::hire(&["kill".as_ref(), signal.as_ref(), child.id().to_string().as_ref()]);
        let log = Arc::<Log>::default();
        let follower = log.clone();
        thread::spawn(move || follower.follow(BufReader::new(reader)));
        Self { child, janitor: Some(janitor), log }
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    /// Waits for the program to end by itself. If it fails, the error is what it wrote.
    pub(crate) fn finish(mut self) -> Result<(), String> {
        self.log.await_that("the end", |written| written.ended);
        if self.reap() { Ok(()) } else { Err(self.log.text()) }
    }

    fn reap(&mut self) -> bool {
        // Once the child is reaped, its id may be another process's.
        self.janitor = None;
        self.child.wait().unwrap().success()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.reap();
    }
}
