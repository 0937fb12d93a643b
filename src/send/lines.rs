//! Reads standard input as lines of text.

use std::io::{self, BufRead, BufReader, Read};
use std::{mem, thread};

use bytesize::ByteSize;
use tokio::sync::mpsc;

/// Brokers take frames of up to 100 MiB by default. This keeps an input without line ends from filling memory.
const MAX_LINE_BYTES: u64 = 100 << 20;

const READ_BYTES: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("byte {} is not UTF-8", .0.valid_up_to() + 1)]
    NotUtf8(#[from] std::str::Utf8Error),
    #[error("it is longer than {}", ByteSize(MAX_LINE_BYTES))]
    TooLong,
    #[error("cannot read standard input: {0}")]
    Read(#[from] io::Error),
}

/// The lines that one read brought. An error is the last line of all.
pub(super) type Batch<T> = Vec<Result<T, Error>>;

/// Reads and converts the lines on a thread, a little ahead of their use.
pub(super) fn read<T: Send + 'static>(
    input: impl Read + Send + 'static,
    convert: impl Fn(&str) -> T + Send + 'static,
) -> mpsc::Receiver<Batch<T>> {
    let (batches, receiver) = mpsc::channel(1);
    thread::spawn(move || {
        let mut lines = Lines { input: BufReader::with_capacity(READ_BYTES, input), line: Vec::new(), first: true };
        let mut batch = Vec::new();
        while let Some(line) = lines.next().transpose() {
            let failed = line.is_err();
            batch.push(line.map(&convert));
            // The next line may be long in coming, and these must not wait for it.
            let due = failed || !lines.input.buffer().contains(&b'\n');
            if due && (batches.blocking_send(mem::take(&mut batch)).is_err() || failed) {
                break;
            }
        }
    });
    receiver
}

struct Lines<R> {
    input: BufReader<R>,
    line: Vec<u8>,
    first: bool,
}

impl<R: Read> Lines<R> {
    fn next(&mut self) -> Result<Option<&str>, Error> {
        self.line.clear();
        if self.input.by_ref().take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut self.line)? as u64 > MAX_LINE_BYTES {
            return Err(Error::TooLong);
        }
        let mut line = str::from_utf8(&self.line)?;
        if mem::take(&mut self.first) {
            line = line.strip_prefix('\u{feff}').unwrap_or(line);
        }
        Ok(line.lines().next())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines_of(input: impl Read + Send + 'static) -> Vec<String> {
        let mut batches = read(input, str::to_owned);
        let lines = std::iter::from_fn(|| batches.blocking_recv()).flatten();
        lines.map(|line| line.unwrap_or_else(|error| format!("error: {error}"))).collect()
    }

    #[test]
    fn lines_are_what_an_editor_shows() {
        let cases: &[(&[u8], &[&str])] = &[
            (b"", &[]),
            (b"\xEF\xBB\xBF", &[]),
            (b"\n", &[""]),
            (b"a\nb", &["a", "b"]),
            (b"a\r\n\r\n b \r\n", &["a", "", " b "]),
            (b"\xEF\xBB\xBFa\n\xEF\xBB\xBFb\n", &["a", "\u{feff}b"]),
            (b"a\rb\n", &["a\rb"]),
            (b"a\ncaf\xE9\nb\n", &["a", "error: byte 4 is not UTF-8"]),
            (b"\xFF\xFEa\0\n\0", &["error: byte 1 is not UTF-8"]),
        ];
        for &(input, expected) in cases {
            assert_eq!(lines_of(input), expected, "{}", input.escape_ascii());
        }
    }

    #[test]
    fn an_endless_line_is_refused() {
        assert_eq!(lines_of(b"a\n".chain(io::repeat(b'x'))), ["a", "error: it is longer than 100.0 MiB"]);
    }
}
