//! `dubbo://`: calls share one TCP connection, and one task writes and reads them in batches.

mod frame;
mod jsonb;
mod response;

use std::convert::Infallible;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use tokio::time::Instant;
use towline_transport::{Connector, Correlation, ErrorKind, RequestError, Room, Transport, UriError, Window};

use self::frame::{Call, Codec, Frame};
use self::response::Response;
use super::connection::Peer;
use super::fault::Stage;
use super::refusal::Subject;
use super::{Endpoint, Fault, FaultKind, Invocation, MAX_CALL_BYTES, MAX_CALLS, Reply};
use crate::java::{IntoArguments, Object};

pub(super) struct Session(Window<Frame, Frame>);

pub(super) struct Driver(Correlation<Frame>);

pub(super) async fn connect(peer: &Peer) -> Result<(Session, Driver), String> {
    let uri = format!("tcp://{}", peer.authority).parse().map_err(|error: UriError| error.to_string())?;
    let (max_payload_bytes, heartbeat) = (peer.max_payload_bytes, peer.heartbeat);
    let connector = Connector::new(move |_| Ok(Codec::new(max_payload_bytes, heartbeat)));
    let link = connector.timeout(peer.connect_timeout).dial(uri).await.map_err(|error| error.to_string())?;
    let (window, pending) = Window::new(MAX_CALLS, MAX_CALL_BYTES);
    Ok((Session(window), Driver(Correlation::new(link, pending))))
}

impl Session {
    pub(super) async fn call(
        &self,
        endpoint: &Arc<Endpoint>,
        invocation: &Arc<Invocation>,
        deadline: Instant,
    ) -> Result<Reply, Fault> {
        let subject = Subject { endpoint, invocation };
        let response = self.exchange(endpoint, invocation, deadline).await?;
        if !response.is_undecoded() {
            return response.read(subject);
        }
        // The provider does not say whether the service, the method or an argument is at fault. Every service answers
        // `$echo`, so that tells the first from the others.
        let echo = Invocation::new("$echo", (Object(()),).into_arguments()?);
        let echoed = self.exchange(endpoint, &Arc::new(echo), deadline).await;
        Err(match echoed {
            Ok(response) if response.is_undecoded() => subject.unknown_service(),
            Ok(response) => match response.read(subject) {
                Err(fault) if fault.kind() == FaultKind::UnknownService => fault,
                _ if invocation.arguments().is_generic() => subject.unreadable_arguments(Stage::Refused),
                _ => subject.unknown_method_or_bad_arguments(),
            },
            Err(fault) => Fault::not_run(fault.kind(), format_args!("the provider refused the call, and then {fault}")),
        })
    }

    async fn exchange(
        &self,
        endpoint: &Arc<Endpoint>,
        invocation: &Arc<Invocation>,
        deadline: Instant,
    ) -> Result<Response, Fault> {
        let call = Arc::new(Call { endpoint: Arc::clone(endpoint), invocation: Arc::clone(invocation), deadline });
        let request = Frame::Request { id: 0, call: Arc::downgrade(&call) };
        let room = Room::bytes(invocation.arguments().stream().len());
        match self.0.submit(request, room, deadline).await.await.map_err(|error| unanswered(&error))? {
            Frame::Response { response, .. } => Ok(response),
            _ => unreachable!("only a response is a reply"),
        }
    }
}

fn unanswered(error: &RequestError) -> Fault {
    let (cause, stage) = (error.cause(), if error.is_outcome_unknown() { Stage::Unknown } else { Stage::NotSent });
    match cause.downcast_ref::<Fault>() {
        Some(fault) => fault.clone(),
        None if cause.kind() == ErrorKind::TimedOut => Fault::new(FaultKind::TimedOut, stage, cause),
        None => Fault::new(FaultKind::Unavailable, stage, format_args!("the connection was lost: {cause}")),
    }
}

impl Driver {
    /// Runs until the connection is lost, and gives the cause.
    pub(super) async fn run(mut self, on_read_only: impl Fn(bool)) -> String {
        let ended = poll_fn(|cx| -> Poll<Result<Infallible, towline_transport::Error>> {
            while let Poll::Ready(frame) = self.0.poll_receive(cx)? {
                if let Frame::ReadOnly(is_read_only) = frame {
                    on_read_only(is_read_only);
                }
            }
            // Whether all was written or not, the link wakes this task when there is more to do.
            let _: Poll<()> = self.0.poll_flush(cx)?;
            Poll::Pending
        });
        let Err(cause) = ended.await;
        cause.to_string()
    }
}
