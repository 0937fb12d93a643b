//! Whom a URL names, as far as that can be told without looking up a name.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use towline_server::{Endpoint, Protocol};
use towline_transport::Uri;

use crate::config::listeners;

/// The broker at the other end of a link, by all the members of its URL.
pub(super) struct Peer {
    places: Vec<Place>,
    is_plain: bool,
}

#[derive(PartialEq)]
enum Place {
    Address(SocketAddr),
    /// A host's name and port, or a path in a registry.
    Named(String),
}

impl Peer {
    pub(super) fn at(uri: &Uri) -> Self {
        let mut peer = Self { places: Vec::new(), is_plain: true };
        peer.add(uri);
        peer
    }

    /// Whether no member can speak TLS.
    pub(super) fn is_plain(&self) -> bool {
        self.is_plain
    }

    /// Lists that share a member lead to one broker, or to a pair with one store.
    pub(super) fn is(&self, other: &Self) -> bool {
        self.places.iter().any(|place| other.places.contains(place))
    }

    pub(super) fn includes(&self, listener: &Endpoint) -> bool {
        let reaches = |address: SocketAddr| {
            // A listener on every address has the loopback ones for sure; another may be any machine's.
            let is_local = address.ip().is_loopback() || address.ip() == listener.address.ip().to_canonical();
            is_local && listeners::overlap(listener.address, address)
        };
        listener.protocol == Protocol::OpenWire
            && self.places.iter().any(|place| matches!(place, Place::Address(address) if reaches(*address)))
    }

    fn add(&mut self, uri: &Uri) {
        if let Some(members) = uri.members() {
            return members.iter().for_each(|member| self.add(member));
        }
        let is_registry = uri.scheme() == "zookeeper";
        self.is_plain &= ["tcp", "nio", "auto", "auto+nio"].contains(&uri.scheme());
        let Some((host, port)) = uri.host_and_port().ok().filter(|_| !is_registry) else {
            return self.places.push(Place::Named(uri.to_string()));
        };
        let host = host.trim_end_matches('.').to_ascii_lowercase();
        let addresses = addresses(&host);
        if addresses.is_empty() {
            self.places.push(Place::Named(format!("{host}:{port}")));
        }
        self.places.extend(addresses.into_iter().map(|ip| Place::Address((ip, port).into())));
    }
}

fn addresses(host: &str) -> Vec<IpAddr> {
    let (four, six) = (Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into());
    match host.parse::<IpAddr>().map(|ip| ip.to_canonical()) {
        // To dial the unspecified address is to dial loopback.
        Ok(ip) if ip.is_unspecified() => vec![if ip.is_ipv4() { four } else { six }],
        Ok(ip) => vec![ip],
        Err(_) if host == "localhost" => vec![four, six],
        Err(_) => Vec::new(),
    }
}
