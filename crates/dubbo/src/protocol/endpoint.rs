use std::fmt;
use std::time::Duration;

/// The wire protocols.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Protocol {
    /// `dubbo://`: Dubbo's own frames over TCP.
    Dubbo,
    /// `tri://`: gRPC whose messages wrap Hessian.
    Triple,
}

/// Where a service is exported, and what its provider asks of callers.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Endpoint {
    pub(crate) protocol: Protocol,
    /// As registered. An IPv6 address may be in brackets or not.
    pub(crate) host: String,
    pub(crate) port: u16,
    pub(crate) interface: String,
    /// The path of the provider's URL, with no leading slash. It is the interface, unless the provider sets another.
    pub(crate) path: String,
    pub(crate) group: Option<String>,
    pub(crate) version: Option<String>,
    pub(crate) token: Option<String>,
    /// The caller's name, as the provider will see it.
    pub(crate) application: Option<String>,
    /// A registry lists it. If its provider then knows no such service, it is starting or stopping, and another may do.
    pub(crate) is_listed: bool,
    /// Dubbo's `payload`: the largest request or reply.
    pub(crate) max_payload_bytes: usize,
    /// Dubbo's `heartbeat`. A connection that is silent for three of these is given up.
    pub(crate) heartbeat: Duration,
    pub(crate) connect_timeout: Duration,
}

impl Endpoint {
    /// An endpoint with Dubbo's defaults.
    pub(crate) fn new(protocol: Protocol, host: impl Into<String>, port: u16, interface: impl Into<String>) -> Self {
        let interface = interface.into();
        Self {
            protocol,
            host: host.into(),
            port,
            path: interface.clone(),
            interface,
            group: None,
            version: None,
            token: None,
            application: None,
            is_listed: false,
            max_payload_bytes: 8 << 20,
            heartbeat: Duration::from_secs(60),
            connect_timeout: Duration::from_secs(3),
        }
    }

    /// As Dubbo writes it: `group/path:version`.
    pub(super) fn service_key(&self) -> String {
        let group = self.group.as_ref().map(|group| format!("{group}/")).unwrap_or_default();
        let version = self.version.as_ref().map(|version| format!(":{version}")).unwrap_or_default();
        format!("{group}{}{version}", self.path)
    }

    /// `host:port`, as a URI has it.
    pub(super) fn authority(&self) -> String {
        let Self { host, port, .. } = self;
        if host.contains(':') && !host.starts_with('[') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }
}

/// Leaves the token out.
impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint")
            .field("protocol", &self.protocol)
            .field("address", &self.authority())
            .field("service", &self.service_key())
            .finish_non_exhaustive()
    }
}
