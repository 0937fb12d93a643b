//! Transports, failover and request windows, over any wire format.
//!
//! | Part | Its job |
//! |---|---|
//! | [`Uri`], [`Options`] | ActiveMQ's URIs. Each part takes the options that it knows, and what is left is an error. |
//! | [`Registry`], [`Target`] | What each scheme stands for: a byte stream, or a list of members. |
//! | [`Wire`] | A protocol's frames, handshake and keep-alives. |
//! | [`Transport`], [`Link`] | One open connection, and the layers around it. |
//! | [`Connector`] | Puts those together. |
//! | [`Failover`] | Keeps one link open to some member of a list. A plain URI is a list of one that never reconnects. |
//! | [`Window`], [`Pending`] | Requests in flight: the callers' side and the connection's side. |
//!
//! Nothing here spawns a task. A protocol's client is one task that owns a [`Failover`] and a [`Pending`], and cheap
//! handles that hold a [`Window`]. Each time that the task wakes, it handles all that was read, queues all that there
//! is to send, and writes once:
//!
//! ```
//! use std::task::{Context, Poll};
//! use std::time::Duration;
//!
//! use bytes::{Buf, BufMut, BytesMut};
//! use tokio::time::Instant;
//! use towline_transport::{BoxError, Connector, Event, Failover, Pending, Registry, Room, Target, Window, Wire};
//!
//! /// A frame is an id and a number.
//! #[derive(Default)]
//! struct Pairs(BytesMut);
//!
//! impl Wire for Pairs {
//!     type Frame = (u32, u32);
//!
//!     fn encode(&mut self, &(id, number): &(u32, u32)) -> Result<(), BoxError> {
//!         self.0.put_u32(id);
//!         self.0.put_u32(number);
//!         Ok(())
//!     }
//!
//!     fn output(&mut self) -> &mut impl Buf {
//!         &mut self.0
//!     }
//!
//!     fn decode(&mut self, unread: &mut BytesMut) -> Result<Option<(u32, u32)>, BoxError> {
//!         Ok((unread.len() >= 8).then(|| (unread.get_u32(), unread.get_u32())))
//!     }
//! }
//!
//! fn turn(failover: &mut Failover<(u32, u32)>, pending: &mut Pending<u32, u32>, cx: &mut Context) -> Poll<()> {
//!     while let Poll::Ready(event) = failover.poll_event(cx) {
//!         match event {
//!             // A real protocol logs in and restores its state here, and says `established` when the login is accepted.
//!             Event::Opened { .. } => failover.established(),
//!             Event::Frame((id, number)) => drop(pending.get(id).map(|entry| entry.complete(number))),
//!             Event::Lost(_) => pending.rewind(),
//!             Event::Failed(error) => return Poll::Ready(pending.fail_all(&error)),
//!             _ => {}
//!         }
//!     }
//!     while pending.poll_expired(cx, || failover.outage()).is_ready() {}
//!     loop {
//!         while failover.has_room()
//!             && let Some(entry) = pending.next_unsent()
//!         {
//!             match failover.send(&(entry.id(), *entry.request())) {
//!                 Ok(()) => entry.sent(),
//!                 Err(error) => drop(entry.fail(error)),
//!             }
//!         }
//!         if failover.poll_flush(cx).is_pending() || !failover.has_room() || pending.next_unsent().is_none() {
//!             break;
//!         }
//!     }
//!     if pending.is_finished() { failover.poll_close(cx) } else { Poll::Pending }
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), BoxError> {
//! let registry = Registry::new().scheme("echo", |_uri| {
//!     Ok(Target::stream(|| async {
//!         let (read, write) = tokio::io::simplex(4096);
//!         Ok(tokio::io::join(read, write))
//!     }))
//! });
//! let connector = Connector::new(|_options| Ok(Pairs::default())).registry(registry);
//! let mut failover = connector.failover("failover:(echo://a,echo://b)?randomize=false".parse()?)?;
//! let (window, mut pending) = Window::new(1000, 1 << 20);
//! let task = tokio::spawn(std::future::poll_fn(move |cx| turn(&mut failover, &mut pending, cx)));
//!
//! let reply = window.submit(7, Room::bytes(8), Instant::now() + Duration::from_secs(5)).await;
//! assert_eq!(reply.await?, 7);
//! window.close();
//! task.await?;
//! # Ok(())
//! # }
//! ```
//!
//! A protocol with nothing to replay can take a single [`Link`] from [`Connector::dial`] and wrap it in a
//! [`Correlation`]. All time is tokio's and all chance follows from [`Connector::seed`], so a simulation controls both.

mod alarm;
mod connector;
mod error;
mod failover;
mod layer;
mod scheme;
mod transport;
mod uri;
mod window;
mod wire;

pub use connector::Connector;
pub use error::{BoxError, Error, ErrorKind};
pub use failover::{Control, Event, Failover, Status};
pub use layer::{Correlate, Correlation};
pub use scheme::{Registry, Target, Tls};
pub use transport::{Link, Traffic, Transport};
pub use uri::{Options, Uri, UriError};
pub use window::{Entry, Pending, Reply, RequestError, Room, Window};
pub use wire::{Inbound, KeepAlive, Wire};

#[cfg(all(doctest, unix))]
#[doc = include_str!("../../../docs/failover.md")]
struct Manual;
