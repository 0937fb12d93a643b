use std::mem;
use std::ops::Range;

use memchr::memchr;

use crate::{Command, Frame, Version, header};

/// More than any command has, and enough of a wrong one to recognise it.
const MAX_COMMAND_BYTES: usize = 32;

/// What a decoder accepts. The defaults are ActiveMQ's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The size of a frame, from its command to its NUL.
    pub frame_bytes: usize,
    /// The number of a frame's header lines.
    pub headers: usize,
    /// The size of one line, without its line feed.
    pub header_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { frame_bytes: 100 << 20, headers: 1000, header_bytes: 10 << 10 }
    }
}

/// Why bytes are not a frame. Nothing after them can be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// The first word is none of a client's commands.
    #[error("{0:?} is not a STOMP command")]
    UnknownCommand(String),
    /// The frame is over [`Limits::frame_bytes`], or its `content-length` says that it will be.
    #[error("the frame is over the limit of {0} bytes")]
    FrameTooLarge(usize),
    /// The frame is over [`Limits::headers`].
    #[error("the frame is over the limit of {0} headers")]
    TooManyHeaders(usize),
    /// A line is over [`Limits::header_bytes`].
    #[error("a header is over the limit of {0} bytes")]
    HeaderTooLarge(usize),
    /// `content-length` is negative, or no number.
    #[error("content-length is not a number of bytes")]
    BadContentLength,
    /// The body goes on past its `content-length`.
    #[error("no NUL follows the {0} bytes of content-length; it must count bytes, not characters")]
    Unterminated(usize),
}

/// Finds the frames in a client's stream.
///
/// It remembers how far it has looked, so its work is linear in the input however that is split, and the outcome is
/// the same. It allocates only for the headers of a frame that has wholly arrived.
#[derive(Clone, Debug)]
pub struct Decoder {
    version: Version,
    limits: Limits,
    progress: Progress,
}

/// What is known of the frame at the front of the input. Places count from its first byte.
#[derive(Clone, Debug, Default)]
struct Progress {
    command: Option<Command>,
    /// The header lines so far. It starts at 0 until the command's line has ended.
    lines: Range<usize>,
    count: usize,
    content_length: Option<usize>,
    body_start: Option<usize>,
    /// The end of the current line, or of the body, is not before this.
    searched: usize,
}

impl Decoder {
    /// A decoder for a stream that is between two frames.
    pub fn new(version: Version, limits: Limits) -> Self {
        Self { version, limits, progress: Progress::default() }
    }

    /// Takes heart-beats and at most one frame off the front of `input`.
    ///
    /// If there is no whole frame, the next call must bring what is left of `input`, with more bytes behind it.
    pub fn decode<'a>(&mut self, input: &mut &'a [u8]) -> Result<Option<Frame<'a>>, DecodeError> {
        // Besides heart-beats, clients leave spaces and spare NULs between their frames.
        *input = &input[input.iter().take_while(|&&byte| byte <= b' ').count()..];
        let allowed = &input[..input.len().min(self.limits.frame_bytes)];
        let Some((command, body)) = self.scan(allowed)? else {
            return if input.len() > allowed.len() { Err(self.too_large()) } else { Ok(None) };
        };
        let Progress { lines, count, .. } = mem::take(&mut self.progress);
        *input = &input[body.end + 1..];
        Ok(Some(Frame { command, headers: header::parse(&allowed[lines], count, self.version), body: &allowed[body] }))
    }

    /// The `receipt` header of the frame that [`decode`](Self::decode) has refused and left at the front of `input`,
    /// if it has arrived.
    pub fn peek_receipt(&self, input: &[u8]) -> Option<String> {
        let lines = input.split_inclusive(|&byte| byte == b'\n').skip(1).take(self.limits.headers);
        let is_header = |line: &&[u8]| line.ends_with(b"\n") && !line.trim_ascii().is_empty();
        let line = lines.take_while(is_header).find(|line| line.starts_with(b"receipt:"))?;
        let (_, value) = header::parse(line, 1, self.version).pop()?;
        (line.len() <= self.limits.header_bytes + 1).then(|| value.into_owned())
    }

    fn scan(&mut self, input: &[u8]) -> Result<Option<(Command, Range<usize>)>, DecodeError> {
        if self.progress.command.is_none() {
            self.progress.command = scan_command(input)?;
        }
        let Some(command) = self.progress.command else { return Ok(None) };
        loop {
            if let Some(start) = self.progress.body_start {
                return Ok(self.scan_body(input, start)?.map(|end| (command, start..end)));
            }
            let start = self.progress.lines.end;
            let end = self.search(b'\n', input);
            if end.unwrap_or(input.len()).saturating_sub(start) > self.limits.header_bytes {
                return Err(DecodeError::HeaderTooLarge(self.limits.header_bytes));
            }
            let Some(end) = end else { return Ok(None) };
            self.note_line(&input[start..end], end + 1)?;
        }
    }

    fn note_line(&mut self, line: &[u8], next: usize) -> Result<(), DecodeError> {
        let progress = &mut self.progress;
        if progress.lines.start == 0 {
            progress.lines = next..next;
        } else if line.trim_ascii().is_empty() {
            progress.body_start = Some(next);
        } else if progress.count == self.limits.headers {
            return Err(DecodeError::TooManyHeaders(self.limits.headers));
        } else {
            (progress.count, progress.lines.end) = (progress.count + 1, next);
            // Some clients copy all of a message's headers into its ACK, so only a SEND's length is believed.
            if progress.command == Some(Command::Send)
                && progress.content_length.is_none()
                && let Some(digits) = line.strip_prefix(b"content-length:")
            {
                let length = str::from_utf8(digits).ok().and_then(|digits| digits.trim().parse().ok());
                progress.content_length = Some(length.ok_or(DecodeError::BadContentLength)?);
            }
        }
        Ok(())
    }

    /// Where the NUL is that ends the body.
    fn scan_body(&mut self, input: &[u8], start: usize) -> Result<Option<usize>, DecodeError> {
        let Some(length) = self.progress.content_length else { return Ok(self.search(0, input)) };
        let end = start.checked_add(length).filter(|&end| end < self.limits.frame_bytes);
        match end.map(|end| input.get(end)) {
            None => Err(self.too_large()),
            Some(None) => Ok(None),
            Some(Some(0)) => Ok(end),
            Some(Some(_)) => Err(DecodeError::Unterminated(length)),
        }
    }

    fn search(&mut self, byte: u8, input: &[u8]) -> Option<usize> {
        let from = self.progress.searched;
        let found = memchr(byte, input.get(from..)?).map(|offset| from + offset);
        self.progress.searched = found.map_or(input.len(), |at| at + 1);
        found
    }

    fn too_large(&self) -> DecodeError {
        DecodeError::FrameTooLarge(self.limits.frame_bytes)
    }
}

/// Judges the first word without waiting for its line to end: another protocol's greeting may have no line feed.
fn scan_command(input: &[u8]) -> Result<Option<Command>, DecodeError> {
    let length = input.iter().take(MAX_COMMAND_BYTES).take_while(|byte| byte.is_ascii_graphic()).count();
    if length == input.len() {
        return Ok(None);
    }
    let word = &input[..length.max(1)];
    Command::named(word).map(Some).ok_or_else(|| DecodeError::UnknownCommand(String::from_utf8_lossy(word).into()))
}
