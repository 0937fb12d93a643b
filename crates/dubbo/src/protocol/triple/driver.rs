//! The task's side of an HTTP/2 connection.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use h2::client::{Builder, Connection, SendRequest};
use h2::{Ping, PingPong};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::Session;
use super::resets::Resets;
use crate::protocol::connection::Peer;
use crate::protocol::{MAX_CALL_BYTES, MAX_CALLS};

/// Callers read replies as they come and bound them by the payload limit, so the windows need only keep a link full.
const STREAM_WINDOW_BYTES: u32 = 8 << 20;
const CONNECTION_WINDOW_BYTES: u32 = 32 << 20;
const MAX_HEADER_BYTES: u32 = 1 << 20;

pub(in crate::protocol) struct Driver {
    connection: Connection<TcpStream, Bytes>,
    /// It shows when a GOAWAY has come.
    sender: SendRequest<Bytes>,
    pings: PingPong,
    heartbeat: Duration,
}

pub(in crate::protocol) async fn connect(peer: &Peer) -> Result<(Session, Driver), String> {
    let authority = peer.authority.parse().map_err(|error| format!("{error} in {:?}", peer.authority))?;
    let limit = peer.connect_timeout;
    let driver = timeout(limit, open(peer)).await.map_err(|_| format!("timed out connecting after {limit:?}"))??;
    let (sender, room) = (driver.sender.clone(), Semaphore::new(MAX_CALL_BYTES));
    Ok((Session { sender, authority, room, resets: Resets::new() }, driver))
}

async fn open(peer: &Peer) -> Result<Driver, String> {
    let socket = TcpStream::connect(&peer.authority).await.map_err(|error| error.to_string())?;
    socket.set_nodelay(true).map_err(|error| error.to_string())?;
    let (sender, mut connection) = Builder::new()
        .enable_push(false)
        .initial_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .max_header_list_size(MAX_HEADER_BYTES)
        // Late replies to cancelled calls are no fault of the provider's.
        .max_concurrent_reset_streams(MAX_CALLS)
        .max_local_error_reset_streams(None)
        .handshake(socket)
        .await
        .map_err(|error| error.to_string())?;
    let mut pings = connection.ping_pong().expect("nobody has taken the pings yet");
    // Until a ping has come back, nothing shows that the peer speaks HTTP/2.
    tokio::select! {
        Ok(_) = pings.ping(Ping::opaque()) => {}
        ended = &mut connection => return Err(format!("the peer does not speak tri://: {}", cause(ended))),
    }
    Ok(Driver { connection, sender, pings, heartbeat: peer.heartbeat })
}

impl Driver {
    /// Runs until the connection takes no new calls, and gives the cause. After a GOAWAY, a task of its own sees the
    /// calls in flight to their ends.
    pub(in crate::protocol) async fn run(self) -> String {
        let Self { mut connection, mut sender, mut pings, heartbeat } = self;
        let mut has_yielded = false;
        let serving = poll_fn(|cx: &mut Context<'_>| {
            // The first caller's wake would run this task at once. Letting the others go first makes one write of all.
            has_yielded = !has_yielded;
            if has_yielded {
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
            match Pin::new(&mut connection).poll(cx) {
                Poll::Ready(ended) => Poll::Ready(Some(cause(ended))),
                Poll::Pending if matches!(sender.poll_ready(cx), Poll::Ready(Err(_))) => Poll::Ready(None),
                Poll::Pending => Poll::Pending,
            }
        });
        let ended = tokio::select! {
            biased;
            ended = serving => ended,
            () = fall_silent(&mut pings, heartbeat) => Some(format!("the peer was silent for {:?}", 3 * heartbeat)),
        };
        ended.unwrap_or_else(|| {
            tokio::spawn(async move {
                tokio::select! {
                    _ = connection => {}
                    () = fall_silent(&mut pings, heartbeat) => {}
                }
            });
            "the provider is shutting down".into()
        })
    }
}

/// Ends when a ping has gone unanswered. One that fails is left to the connection, which knows why.
async fn fall_silent(pings: &mut PingPong, heartbeat: Duration) {
    loop {
        sleep(heartbeat).await;
        if timeout(2 * heartbeat, pings.ping(Ping::opaque())).await.is_err() {
            return;
        }
    }
}

fn cause(ended: Result<(), h2::Error>) -> String {
    ended.map_or_else(|error| error.to_string(), |()| "the peer closed the connection".into())
}
