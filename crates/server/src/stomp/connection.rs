//! One STOMP connection, from `CONNECT` to the end.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{timeout, timeout_at};
use towline_stomp::{Command, Decoder, Limits, Version};

use super::commands::Commands;
use super::events::Stomp;
use super::greeting::Greeting;
use super::illegal;
use super::ledger::SharedLedger;
use crate::end::{End, FAREWELL_LIMIT};
use crate::inlet::Inlet;
use crate::link::Link;
use crate::liveness::{Liveness, Pulse, stir};
use crate::lobby::Dismissal;
use crate::visit::Visit;

/// How long a peer's bytes are skipped after the last frame for it. Closing on unread bytes resets the connection,
/// which can cost the peer that frame.
const LINGER_LIMIT: Duration = Duration::from_secs(1);

/// Serves a connection until it ends, and logs why it did.
pub(crate) async fn serve(reader: impl AsyncRead + Unpin, writer: impl AsyncWrite + Send + 'static, visit: Visit) {
    let (limits, ledger, version) = (visit.limits(), SharedLedger::default(), Version::default());
    // What was stored before the limit was lowered must still go out.
    let max_body_bytes = limits.frame_bytes.max(crate::Limits::default().frame_bytes);
    let wire = Stomp { version, ledger: ledger.clone(), max_body_bytes };
    let small =
        Limits { frame_bytes: limits.frame_bytes_before_login, headers: limits.stomp_headers, ..Limits::default() };
    let mut connection = Connection {
        link: Link::new(writer, wire, visit.service.broker.clock().clone()),
        inlet: visit.inlet(reader),
        decoder: Decoder::new(version, small),
        limits: Limits { frame_bytes: limits.frame_bytes, ..small },
        pulse: None,
        ledger,
        refused_receipt: None,
        commands: None,
    };
    let end = tokio::select! {
        biased;
        Err(end) = connection.run(&visit) => end,
        dismissal = visit.dismissed() => End::Dismissed(dismissal),
    };
    end.log(visit.peer, connection.commands.as_ref().map(|commands| &commands.client));
    connection.close(end).await;
}

struct Connection<R> {
    link: Arc<Link<Stomp>>,
    inlet: Inlet<R>,
    decoder: Decoder,
    /// Those that hold after login.
    limits: Limits,
    pulse: Option<Pulse>,
    ledger: SharedLedger,
    /// The receipt that the first frame asked for, until that frame is accepted.
    refused_receipt: Option<String>,
    /// There while it is logged in.
    commands: Option<Commands>,
}

impl<R: AsyncRead + Unpin> Connection<R> {
    async fn run(&mut self, visit: &Visit) -> Result<Infallible, End> {
        let greeting = timeout_at(visit.login_deadline(), self.greeting()).await;
        let greeting = greeting.map_err(|_| End::NoLogin(visit.limits().login_timeout))??;
        let version = greeting.version;
        let client = visit.log_in(greeting.credentials.clone(), greeting.identity.clone(), self.link.clone()).await?;
        self.link.put(|wire, output| {
            wire.version = version;
            greeting.answer(output);
            Ok(())
        });
        (self.decoder, self.refused_receipt) = (Decoder::new(version, self.limits), None);
        self.pulse = greeting.liveness().map(Liveness::start);
        drop(greeting);
        let clock = visit.service.broker.clock().clone();
        let commands = Commands::new(client, self.ledger.clone(), version, clock, self.limits.frame_bytes);
        let commands = self.commands.insert(commands);

        // A batch of frames for each turn.
        while !commands.client.is_closed() {
            let has_settled = commands.settle_written();
            let is_ready = self.ledger.lock().is_ready() && handle_batch(&mut self.inlet, &mut self.decoder, commands)?;
            let may_read = End::may_read(commands.client.flush())? && is_ready;
            // Either can go on without ever waiting, which would starve the worker's other connections.
            if has_settled || self.inlet.is_saturated() {
                tokio::task::yield_now().await;
            }
            if !commands.client.is_closed() {
                stir(&mut self.inlet, &self.link, &mut self.pulse, may_read).await?;
            }
        }
        while !(commands.client.wind_down() && self.link.is_drained()) {
            self.inlet.leave(0);
            stir(&mut self.inlet, &self.link, &mut self.pulse, true).await.map_err(|_| End::Goodbye)?;
        }
        Err(End::Goodbye)
    }

    async fn greeting(&mut self) -> Result<Greeting, End> {
        loop {
            let mut rest = self.inlet.unread();
            let greeting = self.decoder.decode(&mut rest).map(|frame| {
                let frame = frame?;
                self.refused_receipt = frame.header("receipt").map(Into::into);
                Some(match frame.command {
                    Command::Connect => Greeting::read(&frame).map_err(End::Refused),
                    Command::Disconnect => Err(End::Goodbye),
                    _ => Err(illegal("the first frame must be CONNECT or STOMP").into()),
                })
            });
            self.inlet.leave(rest.len());
            if let Some(greeting) = greeting? {
                return greeting;
            }
            stir(&mut self.inlet, &self.link, &mut self.pulse, true).await?;
        }
    }

    /// A peer that closes on unread bytes fails our next write, though its last frames are still there to be read.
    async fn read_out(&mut self) -> Result<(), End> {
        let Some(commands) = &mut self.commands else { return Ok(()) };
        self.link.is_drained();
        self.ledger.lock().forget_unwritten_settlements();
        loop {
            while !handle_batch(&mut self.inlet, &mut self.decoder, commands)? {}
            commands.client.flush();
            if commands.client.is_closed() || self.inlet.fill().await? == 0 {
                return Ok(());
            }
        }
    }

    async fn close(mut self, end: End) {
        if matches!(end, End::Io(_)) {
            timeout(FAREWELL_LIMIT, self.read_out()).await.ok();
        }
        self.ledger.lock().subscriptions.clear();
        let complaint = match &end {
            End::BadStomp(error) => Some((error.to_string(), self.decoder.peek_receipt(self.inlet.unread()))),
            End::Refused(error) => Some((error.to_string(), self.refused_receipt.take())),
            End::Dismissed(Dismissal::Revoked) | End::Slow | End::Expelled => {
                Some((format!("closed the connection: {end}"), None))
            }
            _ => None,
        };
        let is_orderly = complaint.is_some()
            || matches!(end, End::Goodbye | End::HungUp | End::Truncated | End::Dismissed(Dismissal::Stopping));
        if let Some(mut commands) = self.commands.take() {
            if is_orderly {
                timeout(FAREWELL_LIMIT, self.link.wind_down(&mut commands.client)).await.ok();
            }
            // This also waits for a thread whose write the peer has seen, but which has yet to note it.
            self.link.is_drained();
            commands.settle_written();
        }
        if let Some((problem, receipt)) = complaint {
            self.link.put(|wire, output| {
                wire.error(problem, receipt.as_deref().map(|id| ("receipt-id", id)), output);
                Ok(())
            });
        }
        if is_orderly {
            timeout(LINGER_LIMIT, self.linger()).await.ok();
        }
    }

    async fn linger(&mut self) -> Result<(), End> {
        self.link.shut_down().await?;
        loop {
            self.inlet.leave(0);
            if self.inlet.fill().await? == 0 {
                return Ok(());
            }
        }
    }
}

/// Handles the frames that have wholly arrived, and returns false if one is put off.
fn handle_batch(
    inlet: &mut Inlet<impl AsyncRead + Unpin>,
    decoder: &mut Decoder,
    commands: &mut Commands,
) -> Result<bool, End> {
    while !commands.client.is_closed() {
        let mut rest = inlet.unread();
        let handled = decoder.decode(&mut rest).map(|frame| frame.map(|frame| commands.handle(&frame)));
        if handled == Ok(Some(false)) {
            return Ok(false);
        }
        inlet.leave(rest.len());
        if handled?.is_none() {
            break;
        }
    }
    Ok(true)
}
