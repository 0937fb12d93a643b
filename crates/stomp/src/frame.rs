use std::borrow::Cow;

/// What a client asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    /// `CONNECT` or `STOMP`.
    Connect,
    /// `SEND`.
    Send,
    /// `SUBSCRIBE`.
    Subscribe,
    /// `UNSUBSCRIBE`.
    Unsubscribe,
    /// `ACK`.
    Ack,
    /// `NACK`.
    Nack,
    /// `BEGIN`.
    Begin,
    /// `COMMIT`.
    Commit,
    /// `ABORT`.
    Abort,
    /// `DISCONNECT`.
    Disconnect,
}

impl Command {
    pub(crate) fn named(word: &[u8]) -> Option<Self> {
        Some(match word {
            b"CONNECT" | b"STOMP" => Self::Connect,
            b"SEND" => Self::Send,
            b"SUBSCRIBE" | b"SUB" => Self::Subscribe,
            b"UNSUBSCRIBE" | b"UNSUB" => Self::Unsubscribe,
            b"ACK" => Self::Ack,
            b"NACK" => Self::Nack,
            b"BEGIN" => Self::Begin,
            b"COMMIT" => Self::Commit,
            b"ABORT" => Self::Abort,
            b"DISCONNECT" => Self::Disconnect,
            _ => return None,
        })
    }
}

/// A client's frame. It borrows from the bytes that it was read from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame<'a> {
    /// What it asks for.
    pub command: Command,
    /// Names and values, unescaped and in order. Of a repeated name only the first is kept.
    pub headers: Vec<(Cow<'a, str>, Cow<'a, str>)>,
    /// The body, without the NUL that ends it.
    pub body: &'a [u8],
}

impl Frame<'_> {
    /// The value of a header.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|header| header.0 == name).map(|header| &*header.1)
    }
}
