//! The machines, who can reach whom, and the connections between them.

use std::collections::{BTreeMap, BTreeSet};
use std::future::pending;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep};
use towline_client::transport::{Target, Uri, UriError};

use crate::chance::{any_of, millis};
use crate::socket::{Connection, Socket};

pub(crate) const SCHEME: &str = "sim";
/// How often a dial that gets no answer tries again.
const REDIAL: Duration = Duration::from_millis(200);

/// How a process ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Crash {
    /// Its kernel closes its sockets, and keeps what it wrote.
    Kill,
    /// Its machine falls silent, and loses any of what was not synced.
    PowerCut,
}

#[derive(Clone, Default)]
pub(crate) struct Network(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    ports: BTreeMap<Ipv4Addr, UnboundedSender<(Socket, SocketAddr)>>,
    /// The number of the process that runs on each machine.
    processes: BTreeMap<Ipv4Addr, u64>,
    unpowered: BTreeSet<Ipv4Addr>,
    /// Until when nothing gets from one machine to another.
    blocked: BTreeMap<[Ipv4Addr; 2], Instant>,
    connections: Vec<Weak<Mutex<Connection>>>,
    last_process: u64,
    last_port: u16,
}

impl Network {
    pub(crate) fn start_process(&self, address: Ipv4Addr) -> Interface {
        let state = &mut *self.0.lock();
        state.last_process += 1;
        state.processes.insert(address, state.last_process);
        state.unpowered.remove(&address);
        Interface { network: self.clone(), address, process: state.last_process }
    }

    /// Nothing that the process still does reaches anyone.
    pub(crate) fn end_process(&self, address: Ipv4Addr, crash: Crash) {
        let mut state = self.0.lock();
        state.processes.remove(&address);
        state.ports.remove(&address);
        state.unpowered.extend((crash == Crash::PowerCut).then_some(address));
        drop(state);
        for connection in self.connections() {
            let mut connection = connection.lock();
            if let Some(side) = connection.addresses().iter().position(|end| *end == address) {
                match crash {
                    Crash::Kill => connection.close(side),
                    Crash::PowerCut => connection.sever(),
                }
                connection.reset(side);
            }
        }
    }

    /// Holds up all that goes from one machine to another. As with TCP, it arrives afterwards.
    pub(crate) fn block(&self, from: Ipv4Addr, to: Ipv4Addr, until: Instant) {
        self.0.lock().blocked.insert([from, to], until);
        for connection in self.connections() {
            let mut connection = connection.lock();
            if let Some(side) = [[from, to], [to, from]].iter().position(|ends| *ends == connection.addresses()) {
                connection.hold(side, until);
            }
        }
    }

    pub(crate) fn connections(&self) -> Vec<Arc<Mutex<Connection>>> {
        let connections = &mut self.0.lock().connections;
        connections.retain(|connection| connection.strong_count() > 0);
        connections.iter().filter_map(Weak::upgrade).collect()
    }
}

/// A process's access to the network.
#[derive(Clone)]
pub(crate) struct Interface {
    network: Network,
    address: Ipv4Addr,
    process: u64,
}

impl Interface {
    pub(crate) fn listen(&self) -> UnboundedReceiver<(Socket, SocketAddr)> {
        let (port, arrivals) = unbounded_channel();
        self.network.0.lock().ports.insert(self.address, port);
        arrivals
    }

    /// Reaches a [`member_url`] through this interface.
    pub(crate) fn scheme(self) -> impl Fn(&mut Uri) -> Result<Target, UriError> + Send + Sync {
        move |uri| {
            let to = uri.authority().parse().map_err(|_| UriError::new("a simulated machine has an IPv4 address"))?;
            let interface = self.clone();
            Ok(Target::stream(move || interface.dial(to)))
        }
    }

    async fn dial(self, to: Ipv4Addr) -> io::Result<Socket> {
        sleep(millis(0..=3)).await;
        while self.network.0.lock().processes.get(&self.address) == Some(&self.process) {
            if let Some(answer) = self.knock(to) {
                return answer;
            }
            sleep(REDIAL).await;
        }
        pending().await
    }

    fn knock(&self, to: Ipv4Addr) -> Option<io::Result<Socket>> {
        let state = &mut *self.network.0.lock();
        let is_blocked = |way| state.blocked.get(&way).is_some_and(|until| Instant::now() < *until);
        if state.unpowered.contains(&to) || is_blocked([self.address, to]) || is_blocked([to, self.address]) {
            return None;
        }
        let (connection, [near, far]) = Connection::open([self.address, to]);
        state.connections.push(Arc::downgrade(&connection));
        state.last_port += 1;
        let arrival = (far, SocketAddr::from((self.address, state.last_port)));
        let is_accepted = state.ports.get(&to).is_some_and(|port| port.send(arrival).is_ok());
        Some(if is_accepted { Ok(near) } else { Err(ErrorKind::ConnectionRefused.into()) })
    }
}

/// A broker's URL, with times that fit a run of a few seconds.
pub(crate) fn member_url(broker: Ipv4Addr) -> String {
    let wire_format = [
        ("maxInactivityDuration", any_of(["450", "900"])),
        ("maxInactivityDurationInitalDelay", "100"),
        ("cacheEnabled", any_of(["true", "false"])),
    ];
    let options = wire_format.map(|(name, value)| format!("wireFormat.{name}={value}")).join("&");
    format!("{SCHEME}://{broker}?{options}")
}
