use std::fmt::{self, Display, Write};

use crate::Version;

/// What follows a body. The line feed is optional, but some clients read whole lines.
pub const END_OF_FRAME: &[u8] = b"\0\n";
/// A sign of life, between two frames.
pub const HEART_BEAT: &[u8] = b"\n";

/// The frames that a server sends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    /// `CONNECTED`.
    Connected,
    /// `MESSAGE`.
    Message,
    /// `RECEIPT`.
    Receipt,
    /// `ERROR`.
    Error,
}

/// Writes a frame up to its body, piece by piece. The caller adds the body, so that it need not be copied, and
/// [`END_OF_FRAME`].
///
/// No text can break out of its header. Where the version has no escape for it, a line feed is written as `\n` and a
/// colon in a name as `\c`; a NUL is always written as U+FFFD.
pub struct Head<P> {
    version: Version,
    put: P,
}

impl<P: FnMut(&[u8])> Head<P> {
    /// Starts a frame, whose bytes go to `put`.
    pub fn new(reply: Reply, version: Version, mut put: P) -> Self {
        put(match reply {
            Reply::Connected => b"CONNECTED\n",
            Reply::Message => b"MESSAGE\n",
            Reply::Receipt => b"RECEIPT\n",
            Reply::Error => b"ERROR\n",
        });
        Self { version: if reply == Reply::Connected { Version::V1_0 } else { version }, put }
    }

    /// Adds a header.
    pub fn header(&mut self, name: &str, value: impl Display) {
        Escaper { head: self, is_name: true }.escape(name);
        (self.put)(b":");
        write!(Escaper { head: self, is_name: false }, "{value}").expect("an escaper takes any text");
        (self.put)(b"\n");
    }

    /// Ends the headers.
    pub fn end(mut self) {
        (self.put)(b"\n");
    }
}

struct Escaper<'a, P> {
    head: &'a mut Head<P>,
    is_name: bool,
}

impl<P: FnMut(&[u8])> Escaper<'_, P> {
    fn escape(&mut self, text: &str) {
        let (Head { version, put }, bytes) = (&mut *self.head, text.as_bytes());
        let mut written = 0;
        for (at, byte) in bytes.iter().enumerate() {
            let escape = match byte {
                b'\n' => r"\n",
                b':' if self.is_name || *version > Version::V1_0 => r"\c",
                b'\\' if *version > Version::V1_0 => r"\\",
                b'\r' if *version == Version::V1_2 => r"\r",
                0 => "\u{FFFD}",
                _ => continue,
            };
            put(&bytes[written..at]);
            put(escape.as_bytes());
            written = at + 1;
        }
        put(&bytes[written..]);
    }
}

impl<P: FnMut(&[u8])> Write for Escaper<'_, P> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.escape(text);
        Ok(())
    }
}
