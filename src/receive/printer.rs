//! Prints messages in batches, and acknowledges exactly those that were written whole.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::thread;

use rustix::event::{PollFd, PollFlags, poll};
use tokio::sync::oneshot;
use towline_client::{Delivery, Result};

use crate::failure::Failure;

/// As much as a pipe holds.
const BATCH_BYTES: usize = 64 << 10;

/// Appends a message's line, without its end.
pub(super) type Format = fn(&Delivery, &mut Vec<u8>) -> Result<()>;

pub(super) struct Printer {
    /// Standard output without its buffer, which would hide how much was written.
    output: File,
    format: Format,
    text: Vec<u8>,
    /// Each message in `text`, with the offset at which its line ends.
    batch: Vec<(usize, Delivery)>,
}

impl Printer {
    pub(super) fn new(format: Format) -> io::Result<Self> {
        let output = io::stdout().as_fd().try_clone_to_owned()?.into();
        Ok(Self { output, format, text: Vec::new(), batch: Vec::new() })
    }

    /// Adds messages to the batch until it is full, they run out or one cannot be read.
    pub(super) fn gather(&mut self, arrived: impl Iterator<Item = Result<Delivery>>) -> Result<(), Failure> {
        for delivery in arrived {
            let delivery = delivery?;
            (self.format)(&delivery, &mut self.text).map_err(|error| {
                let id = delivery.id().map(|id| id.to_string()).unwrap_or_default();
                Failure::failed(format_args!("cannot read the message {id:?}, which stays with the broker: {error}"))
            })?;
            self.text.push(b'\n');
            self.batch.push((self.text.len(), delivery));
            if self.text.len() >= BATCH_BYTES {
                break;
            }
        }
        Ok(())
    }

    /// Blocks until the batch is written, and returns how many messages it had.
    pub(super) fn flush(&mut self) -> io::Result<u64> {
        let mut written = 0;
        let mut outcome = Ok(self.batch.len() as u64);
        while outcome.is_ok() && written < self.text.len() {
            match self.output.write(&self.text[written..]) {
                Ok(0) => outcome = Err(ErrorKind::WriteZero.into()),
                Ok(length) => written += length,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => outcome = Err(error),
            }
        }
        // One acknowledgement covers all the earlier messages.
        if let Some((_, last_printed)) = self.batch.iter().rfind(|(end, _)| *end <= written) {
            last_printed.ack();
        }
        self.text.clear();
        self.batch.clear();
        outcome
    }
}

/// Completes when standard output has lost its reader, which a write would tell only at the next message.
pub(super) fn abandoned() -> impl Future<Output = ()> {
    let (report, reported) = oneshot::channel();
    thread::spawn(move || {
        // With no event asked for, only an error or a hang-up ends the wait.
        while poll(&mut [PollFd::new(&io::stdout(), PollFlags::empty())], None) == Err(rustix::io::Errno::INTR) {}
        report.send(())
    });
    async { reported.await.unwrap_or_default() }
}
