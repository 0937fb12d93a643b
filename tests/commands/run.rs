//! Runs the binary as a shell would.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::{self, JoinHandle};

use rustix::process::{Pid, Signal, kill_process};
use towline_testbed::{Broker, Kind, PATIENCE};

/// A Towline that the tests share.
pub(crate) fn shared_url() -> String {
    Broker::shared(Kind::Towline).url()
}

pub(crate) fn command(arguments: &[&str]) -> Command {
    let binary = std::env::var_os("TOWLINE_BINARY").unwrap_or(env!("CARGO_BIN_EXE_towline").into());
    let mut command = Command::new(binary);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub(crate) fn start(arguments: &[&str]) -> Running {
    Running::start(&mut command(arguments))
}

pub(crate) fn towline(arguments: &[&str]) -> Ended {
    start(arguments).finish()
}

pub(crate) fn piped(input: impl AsRef<[u8]>, arguments: &[&str]) -> Ended {
    let mut running = start(arguments);
    // A command that fails does not read to the end.
    running.stdin().write_all(input.as_ref()).ok();
    running.finish()
}

/// Takes all that a queue holds, knowing its end by a message sent for the purpose.
pub(crate) fn drain(url: &str, queue: &str) -> Vec<String> {
    towline(&["send", url, queue, "the end"]).succeeded();
    let mut receiver = start(&["receive", url, queue]);
    let lines = std::iter::repeat_with(|| receiver.line()).take_while(|line| line != "the end").collect();
    receiver.terminate().succeeded();
    lines
}

/// The lines "1" to `count`.
pub(crate) fn numbers(count: usize) -> Vec<String> {
    (1..=count).map(|number| number.to_string()).collect()
}

/// A command, which is killed on drop or if it hangs.
pub(crate) struct Running {
    child: Child,
    stdout: Option<BufReader<ChildStdout>>,
    stderr: Option<JoinHandle<String>>,
    _watchdog: Sender<()>,
}

impl Running {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        let (stderr, id) = (child.stderr.take().unwrap(), Pid::from_child(&child));
        let (watchdog, dropped) = channel();
        thread::spawn(move || {
            if dropped.recv_timeout(5 * PATIENCE) == Err(RecvTimeoutError::Timeout) {
                kill_process(id, Signal::KILL).unwrap();
            }
        });
        let stderr = Some(thread::spawn(|| std::io::read_to_string(stderr).unwrap()));
        Self { stdout: child.stdout.take().map(BufReader::new), child, stderr, _watchdog: watchdog }
    }

    pub(crate) fn stdin(&mut self) -> &mut ChildStdin {
        self.child.stdin.as_mut().unwrap()
    }

    pub(crate) fn line(&mut self) -> String {
        let mut line = String::new();
        self.stdout.as_mut().unwrap().read_line(&mut line).unwrap();
        match line.strip_suffix('\n') {
            Some(line) => line.into(),
            None => panic!("the output ended: {}", self.stderr.take().unwrap().join().unwrap()),
        }
    }

    /// Closes the pipe from the command, as `head` does.
    pub(crate) fn stop_reading(&mut self) {
        self.stdout = None;
    }

    pub(crate) fn terminate(self) -> Ended {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        self.wait()
    }

    /// Ends the input, and waits.
    pub(crate) fn finish(mut self) -> Ended {
        self.child.stdin = None;
        self.wait()
    }

    /// Waits with the input still open.
    pub(crate) fn wait(mut self) -> Ended {
        let _input = self.child.stdin.take();
        let mut stdout = Vec::new();
        if let Some(pipe) = &mut self.stdout {
            pipe.read_to_end(&mut stdout).unwrap();
        }
        let status = self.child.wait().unwrap().code();
        let stderr = self.stderr.take().unwrap().join().unwrap();
        Ended { status, stdout: String::from_utf8_lossy(&stdout).into(), stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

#[derive(Debug)]
#[must_use]
pub(crate) struct Ended {
    status: Option<i32>,
    stdout: String,
    pub(crate) stderr: String,
}

impl Ended {
    /// Returns the output.
    #[track_caller]
    pub(crate) fn succeeded(self) -> String {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self.stdout
    }

    /// Checks its status, and that its log has all the `words`. Returns the output.
    #[track_caller]
    pub(crate) fn reported(self, status: i32, words: &[&str]) -> String {
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        assert!(words.iter().all(|word| self.stderr.contains(word)), "{words:?} is not in: {}", self.stderr);
        self.stdout
    }

    /// Checks that it printed no result, and that its log has all the `words`. Returns the log.
    #[track_caller]
    pub(crate) fn failed(self, status: i32, words: &[&str]) -> String {
        assert_eq!((self.status, self.stdout.as_str()), (Some(status), ""), "{}", self.stderr);
        assert!(words.iter().all(|word| self.stderr.contains(word)), "{words:?} is not in: {}", self.stderr);
        self.stderr
    }
}
