//! The address from which ZooKeeper is reached.

use std::net::IpAddr;
use std::time::Duration;

use socket2::{Domain, Socket, Type};
use tokio::net::lookup_host;
use tokio::time::timeout;
use towline_zookeeper::Url;

/// Asks the routing table, by connecting a UDP socket. That sends nothing.
pub(super) async fn own_host(url: &Url, patience: Duration) -> Option<IpAddr> {
    let url = url.to_string();
    let first_server = url.split(['/', ',']).nth(2)?;
    let addresses = timeout(patience, lookup_host(first_server)).await.ok()?.ok()?;
    // Dubbo's own consumers, and so its rules, go by IPv4 where they can.
    let server = addresses.min_by_key(|address| address.is_ipv6())?;
    let socket = Socket::new(Domain::for_address(server), Type::DGRAM, None).ok()?;
    socket.connect(&server.into()).ok()?;
    Some(socket.local_addr().ok()?.as_socket()?.ip())
}
