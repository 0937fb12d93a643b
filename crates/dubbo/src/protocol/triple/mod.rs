//! `tri://`: each call is a gRPC stream on one HTTP/2 connection.

mod driver;
mod headers;
mod resets;
mod wrapper;

use bytes::{Buf, Bytes, BytesMut};
use h2::client::{ResponseFuture, SendRequest};
use h2::{Reason, RecvStream};
use http::uri::Authority;
use http::{HeaderMap, StatusCode};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

pub(super) use self::driver::connect;
use self::resets::{Awaited, Resets};
use super::fault::Stage;
use super::refusal::Subject;
use super::{Endpoint, Fault, FaultKind, Invocation, MAX_CALL_BYTES, MAX_CALLS, Reply};

/// Dubbo 3.3 resets a stream with this code when it cannot hand the request to a thread. HTTP/2 has no such code.
const NOT_DISPATCHED: u32 = 500;

pub(super) struct Session {
    sender: SendRequest<Bytes>,
    authority: Authority,
    /// In bytes. A call takes at least its share of [`MAX_CALLS`].
    room: Semaphore,
    resets: Resets,
}

/// All that came back on a stream.
struct Answer {
    status: StatusCode,
    /// With the trailers.
    headers: HeaderMap,
    message: Bytes,
}

impl Session {
    pub(super) async fn call(
        &self,
        endpoint: &Endpoint,
        invocation: &Invocation,
        deadline: Instant,
    ) -> Result<Reply, Fault> {
        let message = invocation.grpc_message.get_or_init(|| wrapper::request(invocation)).clone()?;
        let (bytes, limit) = (message.len() - wrapper::PREFIX_BYTES, endpoint.max_payload_bytes);
        if bytes > limit {
            return Err(Fault::request_too_large(bytes, limit));
        }
        let mut was_sent = false;
        let exchange = async {
            let _room = self.room.acquire_many(bytes.clamp(MAX_CALL_BYTES / MAX_CALLS, MAX_CALL_BYTES) as u32).await;
            let request = headers::request(&self.authority, endpoint, invocation, deadline)?;
            let response = self.send(request, message)?;
            was_sent = true;
            receive(self.resets.await_response(response), limit).await
        };
        match timeout_at(deadline, exchange).await {
            Ok(answer) => answer?.read(Subject { endpoint, invocation }),
            Err(_) if was_sent => Err(Fault::maybe_run(FaultKind::TimedOut, "timed out waiting for a reply")),
            Err(_) => Err(Fault::not_sent(FaultKind::TimedOut, "timed out waiting for room")),
        }
    }

    fn send(&self, request: http::Request<()>, message: Bytes) -> Result<ResponseFuture, Fault> {
        let (response, mut body) = self.sender.clone().send_request(request, false).map_err(|error| {
            Fault::not_sent(FaultKind::Unavailable, format_args!("the connection is closing: {error}"))
        })?;
        // It fails only on a stream that has ended, and then the response tells why.
        body.send_data(message, true).ok();
        Ok(response)
    }
}

async fn receive(response: Awaited<'_>, limit: usize) -> Result<Answer, Fault> {
    let (head, mut body) = response.await.map_err(|error| unanswered(&error))?.into_parts();
    let mut answer = Answer { status: head.status, headers: head.headers, message: Bytes::new() };
    if answer.status == StatusCode::OK {
        answer.message = receive_message(&mut body, limit).await?;
        answer.headers.extend(body.trailers().await.map_err(|error| interrupted(&error))?.unwrap_or_default());
    }
    Ok(answer)
}

/// A message that comes in one piece is not copied.
async fn receive_message(body: &mut RecvStream, limit: usize) -> Result<Bytes, Fault> {
    let (mut first, mut joined) = (Bytes::new(), BytesMut::new());
    while let Some(piece) = body.data().await {
        let piece = piece.map_err(|error| interrupted(&error))?;
        body.flow_control().release_capacity(piece.len()).map_err(|error| interrupted(&error))?;
        if first.is_empty() && joined.is_empty() {
            first = piece;
        } else {
            joined.extend_from_slice(&std::mem::take(&mut first));
            joined.extend_from_slice(&piece);
        }
        let so_far: &[u8] = if joined.is_empty() { &first } else { &joined };
        let announced = so_far.get(1..wrapper::PREFIX_BYTES).map_or(0, |mut length| length.get_u32() as usize);
        let bytes = announced.max(so_far.len().saturating_sub(wrapper::PREFIX_BYTES));
        if bytes > limit {
            return Err(Fault::reply_too_large(bytes, limit));
        }
    }
    Ok(if joined.is_empty() { first } else { joined.freeze() })
}

/// HTTP/2 promises that a stream was not looked at if it was refused, or came after the last one that a GOAWAY names.
/// Only those streams are given the GOAWAY as their error.
fn unanswered(error: &h2::Error) -> Fault {
    match error.reason().filter(|_| error.is_remote()) {
        Some(_) if error.is_go_away() => Fault::not_run(FaultKind::Unavailable, "the provider is shutting down"),
        Some(Reason::REFUSED_STREAM) => Fault::not_run(FaultKind::Overloaded, "the provider takes no more streams"),
        Some(reason) if u32::from(reason) == NOT_DISPATCHED => {
            Fault::not_run(FaultKind::Overloaded, "the provider's thread pool is full")
        }
        // A proxy may send this too, after the method has run.
        Some(Reason::CANCEL) => Fault::maybe_run(
            FaultKind::Provider,
            "the provider reset the call, as Dubbo 3.2 does when its thread pool is full",
        ),
        _ => interrupted(error),
    }
}

/// Once an answer has begun, no code shows that the method has not run.
fn interrupted(error: &h2::Error) -> Fault {
    match error.reason().filter(|_| error.is_remote()) {
        Some(reason) => Fault::maybe_run(FaultKind::Provider, format_args!("the provider reset the call: {reason}")),
        None => Fault::maybe_run(FaultKind::Unavailable, format_args!("the connection was lost: {error}")),
    }
}

impl Answer {
    fn read(self, subject: Subject<'_>) -> Result<Reply, Fault> {
        let header = |name| self.headers.get(name).and_then(|value| value.to_str().ok());
        let code = header("grpc-status").and_then(|code| code.parse::<u8>().ok());
        if code != Some(0) {
            let (kind, stage) = meaning(code);
            let text = header("grpc-message").map(headers::decode).unwrap_or_else(|| match code {
                Some(code) => format!("gRPC status {code}"),
                None => format!("HTTP status {}, with no gRPC status", self.status),
            });
            return Err(subject.explain(&text, kind, stage));
        }
        let stream = wrapper::response(self.message).map_err(Fault::unreadable_reply)?;
        if header("tri-exception-code").is_some_and(|code| code != "0") {
            return Err(subject.thrown(&stream));
        }
        Ok(Reply::new(Some(stream), headers::attachments(&self.headers)))
    }
}

/// What a gRPC status says when its text says no more. Most can also come of what a method threw.
fn meaning(code: Option<u8>) -> (FaultKind, Stage) {
    match code {
        Some(4) => (FaultKind::TimedOut, Stage::Unknown),
        // Dubbo also gives 7 when a call that a filter made, perhaps after the method, has found no provider.
        Some(7 | 16) => (FaultKind::Denied, Stage::Unknown),
        Some(12) => (FaultKind::UnknownMethod, Stage::Refused),
        _ => (FaultKind::Provider, Stage::Unknown),
    }
}
