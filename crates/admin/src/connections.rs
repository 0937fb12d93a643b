//! Accepts connections, and bounds what each may cost.

use std::cmp::Reverse;
use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderName, HeaderValue, Request, StatusCode};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tower::Service;

use crate::answer::Refusal;
use crate::hangup::Hangup;

/// How many connections a listener keeps open.
pub const MAX_CONNECTIONS: usize = 64;
/// Of the path and the headers together. Other programs on `localhost` add their cookies.
const MAX_HEAD_BYTES: usize = 32 << 10;
/// A head up to this size is still read, so that its refusal can name the limit.
const READ_BUFFER_BYTES: usize = 4 * MAX_HEAD_BYTES;
/// For a TLS handshake, and for a head. It counts from the previous answer, so it also ends an idle connection.
const READ_TIMEOUT: Duration = Duration::from_secs(10);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// After this a connection gets no new request, which is what ends one whose peer reads no answers.
const LIFETIME: Duration = Duration::from_mins(5);
/// How long to wait after `accept` fails, which it does at once and every time while file descriptors are short.
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);

/// What an answer gets unless its route says otherwise. An error quotes the request, and must never run as a page.
const DEFAULT_HEADERS: [(HeaderName, &str); 3] = [
    (CACHE_CONTROL, "no-store"),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'"),
];

/// Where a request came from, and where to.
#[derive(Clone, Copy)]
pub(crate) struct Ends {
    pub(crate) peer: SocketAddr,
    /// Whether its listener is beyond loopback.
    pub(crate) is_exposed: bool,
}

impl Ends {
    pub(crate) fn new(listener: SocketAddr, peer: SocketAddr) -> Self {
        Self { peer, is_exposed: is_exposed(listener) }
    }
}

pub(crate) fn is_exposed(listener: SocketAddr) -> bool {
    !listener.ip().to_canonical().is_loopback()
}

pub(crate) async fn serve(
    listener: TcpListener,
    address: SocketAddr,
    tls: impl Fn() -> Option<TlsAcceptor>,
    router: Router,
) {
    let (mut tasks, mut open) = (JoinSet::new(), Vec::<(IpAddr, AbortHandle)>::new());
    loop {
        let (socket, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!("cannot accept a connection on {address}: {error}");
                sleep(ACCEPT_PAUSE).await;
                continue;
            }
        };
        while tasks.try_join_next().is_some() {}
        open.retain(|(_, task)| !task.is_finished());
        if open.len() == MAX_CONNECTIONS {
            open.remove(most_expendable(&open)).1.abort();
            // Its socket is closed before the next is accepted.
            tasks.join_next().await;
        }
        open.push((peer.ip(), tasks.spawn(greet(socket, tls(), Ends::new(address, peer), router.clone()))));
    }
}

/// The oldest connection of the host that has most. To refuse the newest would let any host fail the probes.
fn most_expendable<T>(open: &[(IpAddr, T)]) -> usize {
    let held = |index: &usize| open.iter().filter(|(host, _)| *host == open[*index].0).count();
    (0..open.len()).min_by_key(|index| Reverse(held(index))).unwrap_or(0)
}

async fn greet(socket: TcpStream, tls: Option<TlsAcceptor>, ends: Ends, router: Router) {
    socket.set_nodelay(true).ok();
    let Some(tls) = tls else { return converse(socket, ends, router).await };
    if let Ok(Ok(socket)) = timeout(READ_TIMEOUT, tls.accept(socket)).await {
        converse(socket, ends, router).await;
    }
}

pub(crate) async fn converse(socket: impl AsyncRead + AsyncWrite + Unpin, ends: Ends, router: Router) {
    let (hangup, socket, reading) = Hangup::watch(socket);
    let service = service_fn(|mut request: Request<Incoming>| {
        request.extensions_mut().insert(hangup.clone());
        let router = router.clone();
        async move { Ok::<_, Infallible>(answer(request, ends, router).await) }
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(READ_TIMEOUT).max_buf_size(READ_BUFFER_BYTES).half_close(true);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(socket), service));
    let serving = async {
        if timeout(LIFETIME, &mut connection).await.is_err() {
            connection.as_mut().graceful_shutdown();
            timeout(REQUEST_TIMEOUT + READ_TIMEOUT, connection).await.ok();
        }
    };
    tokio::select! { biased; never = reading => match never {}, () = serving => {} }
}

async fn answer(mut request: Request<Incoming>, ends: Ends, mut router: Router) -> Response {
    let work = async {
        check_head(&request)?;
        request.extensions_mut().insert(ends);
        let late = |_| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, format_args!("no answer in {REQUEST_TIMEOUT:?}"));
        timeout(REQUEST_TIMEOUT, router.call(request)).await.map_err(late)
    };
    let mut response = work.await.into_response();
    for (name, value) in DEFAULT_HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

fn check_head(request: &Request<Incoming>) -> Result<(), Refusal> {
    let target = request.uri().path_and_query().map_or(0, |target| target.as_str().len());
    let headers: usize = request.headers().iter().map(|(name, value)| name.as_str().len() + value.len()).sum();
    if target + headers > MAX_HEAD_BYTES {
        let cause = format!("the path and headers are over the limit of {} KiB", MAX_HEAD_BYTES >> 10);
        return Err(Refusal::new(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, cause));
    }
    Ok(())
}
