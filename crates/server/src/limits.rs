use std::time::Duration;

/// What peers may ask of the listeners, all together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The size of a frame.
    pub frame_bytes: usize,
    /// The size of a frame from a peer that has not logged in.
    pub frame_bytes_before_login: usize,
    /// The headers of a STOMP frame.
    pub stomp_headers: usize,
    /// Connections that are logged in.
    pub connections: usize,
    /// Connections that are not. One more closes the oldest of the address that has most.
    pub handshakes: usize,
    /// Both kinds together, for lack of files. Handshakes get what the others leave.
    pub sockets: usize,
    /// How long a peer may take from connecting to logging in.
    pub login_timeout: Duration,
    /// The same for an OpenWire client that names its library or sends keep-alives. A Java connection logs in only when
    /// it is first used, and a failover client's spare never does.
    pub lazy_login_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            frame_bytes: 100 << 20,
            frame_bytes_before_login: 64 << 10,
            stomp_headers: 1000,
            connections: 100_000,
            handshakes: 10_000,
            sockets: usize::MAX,
            login_timeout: Duration::from_secs(30),
            lazy_login_timeout: Duration::from_hours(24),
        }
    }
}
