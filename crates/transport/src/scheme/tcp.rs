use std::io;
use std::net::SocketAddr;

use tokio::net::{TcpSocket, TcpStream, lookup_host};

use super::Target;
use crate::{Options, Uri, UriError};

pub(super) fn target(uri: &mut Uri) -> Result<Target, UriError> {
    let tcp = Tcp::take(uri)?;
    for name in super::tls::OPTIONS {
        uri.options().refuse(name, "it needs TLS, as in `ssl://host:port`")?;
    }
    Ok(Target::stream(move || tcp.connect()))
}

pub(super) struct Tcp {
    pub(super) host: String,
    port: u16,
    /// `host:port` to connect from.
    local: Option<String>,
    no_delay: bool,
    keep_alive: bool,
    send_buffer_bytes: Option<u32>,
    receive_buffer_bytes: Option<u32>,
}

impl Tcp {
    pub(super) fn take(uri: &mut Uri) -> Result<Self, UriError> {
        let (host, port) = uri.host_and_port().map(|(host, port)| (host.to_owned(), port))?;
        let local = match uri.path().trim_matches('/') {
            "" => None,
            local if local.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok()) => Some(local.into()),
            _ => return Err(UriError::new(format!("the path of `{uri}` must be a local `host:port`, or empty"))),
        };
        let options = uri.options();
        for name in ["soLinger", "socket.soLinger"] {
            options.ignore(name, "a close never blocks");
        }
        for name in ["soTimeout", "socket.soTimeout"] {
            options.ignore(name, "keep-alives detect a silent peer");
        }
        for name in ["ioBufferSize", "useLocalHost", "dynamicManagement", "startLogging", "logWriterName", "jmxPort"] {
            options.ignore(name, "it concerns only the Java client");
        }
        for name in ["diffServ", "typeOfService", "socket.trafficClass"] {
            options.refuse(name, "packets are not marked")?;
        }
        let buffer_bytes = options.number("socketBufferSize")?;
        Ok(Self {
            host,
            port,
            local,
            no_delay: socket_flag(options, "tcpNoDelay")?.unwrap_or(true),
            keep_alive: socket_flag(options, "keepAlive")?.unwrap_or(false),
            send_buffer_bytes: options.number("socket.sendBufferSize")?.or(buffer_bytes).filter(|&bytes| bytes > 0),
            receive_buffer_bytes: options
                .number("socket.receiveBufferSize")?
                .or(buffer_bytes)
                .filter(|&bytes| bytes > 0),
        })
    }

    /// Tries each of the host's addresses in turn.
    pub(super) async fn connect(self) -> io::Result<TcpStream> {
        let mut outcome = Err(io::Error::new(io::ErrorKind::NotFound, "the host has no address"));
        for address in lookup_host((self.host.as_str(), self.port)).await? {
            outcome = self.connect_to(address).await;
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    async fn connect_to(&self, address: SocketAddr) -> io::Result<TcpStream> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_nodelay(self.no_delay)?;
        socket.set_keepalive(self.keep_alive)?;
        self.send_buffer_bytes.map(|bytes| socket.set_send_buffer_size(bytes)).transpose()?;
        self.receive_buffer_bytes.map(|bytes| socket.set_recv_buffer_size(bytes)).transpose()?;
        if let Some(local) = &self.local {
            let local = lookup_host(local).await?.find(|local| local.is_ipv4() == address.is_ipv4());
            socket.set_reuseaddr(true)?;
            socket.bind(local.ok_or(io::ErrorKind::AddrNotAvailable)?)?;
        }
        let stream = socket.connect(address).await?;
        // Retrying a closed local port in the ephemeral range can connect a socket to itself, and block that port.
        if stream.local_addr()? == address {
            return Err(io::ErrorKind::ConnectionRefused.into());
        }
        Ok(stream)
    }
}

/// A flag that Java takes with or without `socket.`.
pub(super) fn socket_flag(options: &mut Options, name: &str) -> Result<Option<bool>, UriError> {
    let plain = options.flag(name)?;
    Ok(options.flag(&format!("socket.{name}"))?.or(plain))
}
