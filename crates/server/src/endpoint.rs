use std::fmt;
use std::net::SocketAddr;

/// What a listener speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Protocol {
    /// ActiveMQ's own.
    OpenWire,
    /// STOMP 1.0 to 1.2.
    Stomp,
}

/// A listener as it was asked for, so its port may be 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Endpoint {
    /// What it speaks.
    pub protocol: Protocol,
    /// Where it listens.
    pub address: SocketAddr,
    /// Whether it speaks only within TLS.
    pub is_tls: bool,
}

impl Endpoint {
    /// The URL of either end of a connection to this listener.
    pub(crate) fn url(&self, address: SocketAddr) -> String {
        format!("{}://{address}", if self.is_tls { "ssl" } else { "tcp" })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let protocol = match self.protocol {
            Protocol::OpenWire => "OpenWire",
            Protocol::Stomp => "STOMP",
        };
        write!(f, "{protocol}{} on {}", if self.is_tls { " over TLS" } else { "" }, self.address)
    }
}
