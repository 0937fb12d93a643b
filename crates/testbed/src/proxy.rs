use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::PATIENCE;

/// How much of the latest traffic [`Proxy::await_forwarded`] and [`Proxy::await_lost`] can search, at least.
const REMEMBERED_BYTES: usize = 4 << 20;

/// How many reads a delay line holds before it pushes back: more than a core makes in 25 ms.
const READS_IN_FLIGHT: usize = 8192;

/// A TCP proxy on loopback. A fault holds for open and for new connections, until [`heal`](Self::heal).
///
/// While the server is down, the proxy accepts each connection and closes it at once.
pub struct Proxy {
    address: SocketAddr,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    delay: Duration,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    fault: Option<Fault>,
    links: Vec<Arc<Link>>,
    accepted: usize,
    traffic: Traffic,
    forwarded: Vec<u8>,
    lost: Vec<u8>,
    stopped: bool,
}

/// How many bytes have come to a [`Proxy`], on all its connections, whether or not a fault then lost them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// From clients.
    pub requests: usize,
    /// From the server.
    pub replies: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Closed,
    BlackHole,
    LostReplies,
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Requests,
    Replies,
}

struct Link {
    client: TcpStream,
    server: TcpStream,
    is_abandoned: AtomicBool,
}

impl Proxy {
    /// Starts to forward to `server`.
    pub fn start(server: SocketAddr) -> Self {
        Self::with_delay(server, Duration::ZERO)
    }

    /// As [`start`](Self::start), but each byte takes `delay` in either direction, however many are on their way.
    pub fn with_delay(server: SocketAddr, delay: Duration) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let shared = Arc::new(Shared { delay, ..Shared::default() });
        let proxy = Self { address: listener.local_addr().unwrap(), shared };
        let shared = proxy.shared.clone();
        thread::spawn(move || shared.accept(&listener, server));
        proxy
    }

    /// Where clients connect.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// `tcp://127.0.0.1:PORT`.
    pub fn url(&self) -> String {
        format!("tcp://{}", self.address)
    }

    /// Closes the open connections. New ones are let through.
    pub fn cut(&self) {
        self.shared.change(State::cut);
    }

    /// Closes the clients' ends of the open connections. The server hears no more on those, whatever is done later.
    pub fn cut_clients(&self) {
        self.shared.change(|state| {
            for link in state.links.drain(..) {
                link.is_abandoned.store(true, Ordering::Relaxed);
                link.client.shutdown(Shutdown::Both).ok();
            }
        });
    }

    /// Closes the open connections, and each new one at once.
    pub fn close(&self) {
        self.shared.change(|state| {
            state.fault = Some(Fault::Closed);
            state.cut();
        });
    }

    /// Loses everything in both directions. Neither side learns that the other has closed.
    pub fn black_hole(&self) {
        self.shared.change(|state| state.fault = Some(Fault::BlackHole));
    }

    /// Forwards what clients send, and loses what the server sends, its closing too.
    pub fn lose_replies(&self) {
        self.shared.change(|state| state.fault = Some(Fault::LostReplies));
    }

    /// Ends the fault, and closes the open connections, whose streams now have gaps.
    pub fn heal(&self) {
        self.shared.change(|state| {
            state.fault = None;
            state.cut();
        });
    }

    /// How many connections clients have made so far.
    pub fn connections(&self) -> usize {
        self.shared.state.lock().accepted
    }

    /// The bytes so far.
    pub fn traffic(&self) -> Traffic {
        self.shared.state.lock().traffic
    }

    /// Waits until [`traffic`](Self::traffic) is as wanted.
    pub fn await_traffic(&self, is_wanted: impl Fn(Traffic) -> bool) {
        self.await_that("more traffic", |state| is_wanted(state.traffic));
    }

    /// Waits until clients have made `count` connections in all.
    pub fn await_connections(&self, count: usize) {
        self.await_that(&format!("{count} connections"), |state| state.accepted >= count);
    }

    /// Waits until no connection is open.
    pub fn await_disconnection(&self) {
        self.await_that("all connections to end", |state| state.links.is_empty());
    }

    /// Waits until these bytes have been written to the server.
    pub fn await_forwarded(&self, bytes: &[u8]) {
        self.await_that(&format!("{} to pass", bytes.escape_ascii()), |state| contains(&state.forwarded, bytes));
    }

    /// Waits until a fault has lost these bytes, in either direction.
    pub fn await_lost(&self, bytes: &[u8]) {
        self.await_that(&format!("{} to be lost", bytes.escape_ascii()), |state| contains(&state.lost, bytes));
    }

    /// Waits until faults have lost anything at all, such as a confirmation.
    pub fn await_loss(&self) {
        self.await_that("a loss", |state| !state.lost.is_empty());
    }

    fn await_that(&self, event: &str, happened: impl Fn(&State) -> bool) {
        let mut state = self.shared.state.lock();
        self.shared.changed.wait_while_until(&mut state, |state| !happened(state), Instant::now() + PATIENCE);
        assert!(happened(&state), "the proxy waited in vain for {event}");
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.change(|state| {
            state.stopped = true;
            state.cut();
        });
        // This wakes the thread that accepts.
        TcpStream::connect(self.address).ok();
    }
}

impl Shared {
    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state.lock());
        self.changed.notify_all();
        result
    }

    fn accept(self: &Arc<Self>, listener: &TcpListener, server: SocketAddr) {
        for client in listener.incoming().flatten() {
            let mut state = self.state.lock();
            if state.stopped {
                return;
            }
            state.accepted += 1;
            self.changed.notify_all();
            if state.fault != Some(Fault::Closed)
                && let Ok(server) = TcpStream::connect(server)
            {
                let link = Arc::new(Link { client, server, is_abandoned: AtomicBool::new(false) });
                state.links.push(link.clone());
                for direction in [Direction::Requests, Direction::Replies] {
                    let (shared, link) = (self.clone(), link.clone());
                    thread::spawn(move || shared.pump(&link, direction));
                }
            }
        }
    }

    fn pump(&self, link: &Arc<Link>, direction: Direction) {
        let (from, mut to) = match direction {
            Direction::Requests => (&link.client, &link.server),
            Direction::Replies => (&link.server, &link.client),
        };
        to.set_nodelay(true).ok();
        let mut pass_on = |bytes: &[u8]| {
            if self.state.lock().loses(direction) {
                self.change(|state| remember(&mut state.lost, bytes));
            } else if to.write_all(bytes).is_ok() && direction == Direction::Requests {
                self.change(|state| remember(&mut state.forwarded, bytes));
            }
        };
        if self.delay.is_zero() {
            self.read(from, direction, pass_on);
        } else {
            let (entrance, line) = mpsc::sync_channel(READS_IN_FLIGHT);
            thread::scope(|scope| {
                scope.spawn(move || {
                    let enter = |bytes: &[u8]| entrance.send((Instant::now() + self.delay, bytes.to_vec())).unwrap();
                    self.read(from, direction, enter);
                });
                for (due, bytes) in line {
                    thread::sleep(due.saturating_duration_since(Instant::now()));
                    pass_on(&bytes);
                }
            });
        }
        self.change(|state| {
            if !state.loses(direction) && !link.is_abandoned.load(Ordering::Relaxed) {
                link.close();
                state.links.retain(|other| !Arc::ptr_eq(other, link));
            }
        });
    }

    fn read(&self, mut from: &TcpStream, direction: Direction, mut take: impl FnMut(&[u8])) {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            self.change(|state| match direction {
                Direction::Requests => state.traffic.requests += length,
                Direction::Replies => state.traffic.replies += length,
            });
            take(&buffer[..length]);
        }
    }
}

impl State {
    fn loses(&self, direction: Direction) -> bool {
        matches!((self.fault, direction), (Some(Fault::BlackHole), _) | (Some(Fault::LostReplies), Direction::Replies))
    }

    fn cut(&mut self) {
        self.links.drain(..).for_each(|link| link.close());
    }
}

impl Link {
    fn close(&self) {
        self.client.shutdown(Shutdown::Both).ok();
        self.server.shutdown(Shutdown::Both).ok();
    }
}

fn remember(memory: &mut Vec<u8>, bytes: &[u8]) {
    if memory.len() > 2 * REMEMBERED_BYTES {
        memory.drain(..REMEMBERED_BYTES);
    }
    memory.extend_from_slice(bytes);
}

fn contains(memory: &[u8], bytes: &[u8]) -> bool {
    memory.windows(bytes.len()).any(|window| window == bytes)
}
