//! Whether ZooKeeper answers, and from where it is reached.

use std::net::IpAddr;
use std::time::Duration;

use socket2::{Domain, Socket, Type};
use tokio::net::lookup_host;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use towline_zookeeper::{Error, Url, ZooKeeper};

/// About as often as a session pings anyway.
const PROBE_INTERVAL: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Outage {
    pub(crate) since: Instant,
    pub(crate) cause: String,
}

pub(super) fn watch_outages(zookeeper: &ZooKeeper) -> watch::Receiver<Option<Outage>> {
    let (sender, outage) = watch::channel(None::<Outage>);
    let zookeeper = zookeeper.clone();
    tokio::spawn(async move {
        let probe = async {
            let mut since = None;
            loop {
                if since.is_none() {
                    sleep(PROBE_INTERVAL).await;
                }
                let asked = Instant::now();
                let outage = match zookeeper.read("/").await {
                    Err(Error::Unreachable { cause, .. }) => Some(Outage { since: since.unwrap_or(asked), cause }),
                    _ => None,
                };
                since = outage.as_ref().map(|outage| outage.since);
                sender.send_replace(outage);
            }
        };
        tokio::select! {
            () = sender.closed() => {}
            () = probe => {}
        }
    });
    outage
}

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
