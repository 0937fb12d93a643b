//! One OpenWire connection, from the handshake to the end.

use std::convert::Infallible;
use std::future::pending;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{Instant, Sleep, sleep_until, timeout, timeout_at};
use towline_broker::{Client, Error, ErrorKind, Identity, Receipt};
use towline_openwire::{
    BrokerId, BrokerInfo, Command, ConnectionInfo, DecodeCause, DecodeError, Decoder, Encoder, Format, Frame, Options,
    WireFormatInfo,
};

use super::commands::Commands;
use super::events;
use super::link::Link;
use crate::Limits;
use crate::end::{End, FAREWELL_LIMIT};
use crate::inlet::Inlet;
use crate::liveness::{Liveness, Pulse, stir};
use crate::lobby::Dismissal;
use crate::login::{Credentials, denied};
use crate::visit::Visit;

/// Offered on top of the frame limit, so that the largest message that is let in also fits in a dispatch.
const DISPATCH_ALLOWANCE_BYTES: usize = 1 << 20;
/// An oversized frame is skipped only while its bytes keep coming.
const SKIP_PATIENCE: Duration = Duration::from_secs(1);

/// Loose with the cache, which measures fastest end to end: the Java client marshals each tight frame twice.
fn offer(frame_bytes: usize) -> Options {
    // The offer binds both ways, and what was stored before the limit was lowered must still go out.
    let max_frame_bytes = Some(frame_bytes.max(Limits::default().frame_bytes) + DISPATCH_ALLOWANCE_BYTES);
    Options { tight: false, stack_traces: false, max_frame_bytes, ..Options::default() }
}

/// Serves a connection until it ends, and logs why it did.
///
/// The steps before login and after the end are boxed, or every connection's task would keep room for them for life.
pub(crate) async fn serve(reader: impl AsyncRead + Unpin, writer: impl AsyncWrite + Send + 'static, visit: Visit) {
    let mut connection = Connection {
        link: Link::new(writer, Encoder::new(Format::HANDSHAKE), visit.service.broker.clock().clone()),
        inlet: visit.inlet(reader),
        decoder: Decoder::new(Format::HANDSHAKE),
        pulse: None,
        commands: None,
        visit: &visit,
    };
    let end = tokio::select! {
        biased;
        Err(end) = connection.run() => end,
        why = visit.dismissed() => End::Dismissed(why),
    };
    end.log(visit.peer, connection.commands.as_ref().map(|commands| &commands.client));
    Box::pin(connection.part(end)).await;
}

struct Connection<'a, R> {
    visit: &'a Visit,
    link: Arc<Link>,
    inlet: Inlet<R>,
    decoder: Decoder,
    pulse: Option<Pulse>,
    /// There while it is logged in.
    commands: Option<Commands>,
}

impl<R: AsyncRead + Unpin> Connection<'_, R> {
    async fn run(&mut self) -> Result<Infallible, End> {
        let Limits { frame_bytes, frame_bytes_before_login, login_timeout, .. } = self.visit.limits();
        self.decoder.limit_frames(Some(frame_bytes_before_login));
        let greeting = Box::pin(timeout_at(self.visit.login_deadline(), self.shake_hands(frame_bytes)));
        let mut is_lazy = greeting.await.map_err(|_| End::NoLogin(login_timeout))??;
        // A resource adapter closes its connection and opens it again on the same socket.
        loop {
            self.decoder.limit_frames(Some(frame_bytes_before_login));
            let client = Box::pin(self.log_in(is_lazy)).await?;
            self.commands = Some(Commands::new(client, self.visit.service.settings.links.clone()));
            self.decoder.limit_frames(Some(frame_bytes));
            self.converse().await?;
            while !self.is_wound_down() {
                let may_read = self.inlet.unread().len() < frame_bytes_before_login;
                stir(&mut self.inlet, &self.link, &mut self.pulse, may_read).await?;
            }
            (self.commands, is_lazy) = (None, true);
        }
    }

    /// Returns whether the client may be one that logs in only when it is first used.
    async fn shake_hands(&mut self, frame_bytes: usize) -> Result<bool, End> {
        let ours = offer(frame_bytes);
        self.link.send(&Frame::one_way(WireFormatInfo::from(&ours)));
        let theirs = match self.next_frame().await?.command {
            Command::WireFormatInfo(theirs) => Options::try_from(&theirs)?,
            other => return Err(End::OutOfTurn(other.name())),
        };
        let format = ours.negotiate(&theirs);
        self.decoder = Decoder::new(format);
        self.link.switch_to(format);
        // A peer may leave two periods between its keep-alives. It is given twice that, for a pause of its own.
        let period = format.keep_alive_period();
        let silence = period.map(|period| period * 4);
        self.pulse = Liveness::new(period, silence, format.initial_delay).map(Liveness::start);
        let service = &self.visit.service;
        self.link.send(&Frame::one_way(BrokerInfo {
            broker_id: Some(BrokerId { value: service.broker.id().clone() }),
            broker_name: Some(service.settings.name.clone()),
            broker_url: Some(service.endpoint.url(service.address).into()),
            ..BrokerInfo::of_towline(service.broker.site())
        }));
        Ok(format.max_inactivity.is_some() || theirs.provider_name.is_some())
    }

    async fn log_in(&mut self, is_lazy: bool) -> Result<Client, End> {
        let Limits { login_timeout, lazy_login_timeout, .. } = self.visit.limits();
        let (limit, deadline) = if is_lazy {
            self.visit.linger();
            (lazy_login_timeout, Instant::now() + lazy_login_timeout)
        } else {
            (login_timeout, self.visit.login_deadline())
        };
        let (info, reply_to) = timeout_at(deadline, self.await_login()).await.map_err(|_| End::NoLogin(limit))??;
        self.connect(info, reply_to).await
    }

    async fn await_login(&mut self) -> Result<(ConnectionInfo, Option<i32>), End> {
        loop {
            let frame = self.next_frame().await?;
            match frame.command {
                Command::ConnectionInfo(info) => return Ok((info, frame.response_required.then_some(frame.id))),
                Command::KeepAliveInfo(_) if frame.response_required => self.link.echo(),
                Command::KeepAliveInfo(_) | Command::ConnectionControl(_) => {}
                Command::ShutdownInfo(_) => return Err(End::Goodbye),
                Command::BrokerInfo(_) => return Err(End::NetworkConnector),
                other => return Err(End::OutOfTurn(other.name())),
            }
            // One read can bring tens of thousands of these, and other connections share this thread.
            tokio::task::consume_budget().await;
        }
    }

    async fn connect(&mut self, info: ConnectionInfo, reply_to: Option<i32>) -> Result<Client, End> {
        let connection_id = info.connection_id.value.clone();
        let client_id = info.client_id.as_ref().unwrap_or(&connection_id).clone();
        let identity = Identity { client_id, connection_id, repeats_sends: true, ..Identity::default() };
        let credentials = Credentials { user: info.user_name.clone(), password: info.password.clone().map(|it| it.0) };
        match self.visit.log_in(credentials, identity, self.link.clone()).await {
            Ok(mut client) => {
                if let Some(announcement) = self.visit.service.announcer.greet(&self.visit.service.settings, &info) {
                    self.link.send(&Frame::one_way(announcement));
                }
                client.answer(reply_to.map_or(Receipt::None, events::receipt), Ok(()));
                Ok(client)
            }
            Err(error) => {
                let exception = events::exception(&error);
                self.link.send(&Frame::one_way(match reply_to {
                    Some(id) => events::reply(id, Err(exception)),
                    None => events::complaint(exception),
                }));
                // Closing at once could make the client report a broken socket instead.
                timeout(FAREWELL_LIMIT, self.skip_to_end()).await.ok();
                Err(error.into())
            }
        }
    }

    /// Handles one batch of frames after another, until the client closes.
    async fn converse(&mut self) -> Result<(), End> {
        let mut pull_timer = pin!(sleep_until(Instant::now()));
        while let Some(commands) = &mut self.commands {
            while let Some((frame, bytes)) = self.decoder.decode(self.inlet.unread())? {
                self.inlet.consume(bytes);
                commands.handle(frame, &self.link)?;
                if commands.client.is_closed() {
                    return Ok(());
                }
            }
            let may_read = End::may_read(commands.client.flush())?;
            if self.inlet.is_saturated() {
                tokio::task::yield_now().await;
            }
            let pull_end = commands.next_pull_end();
            tokio::select! {
                biased;
                () = wait_until(pull_timer.as_mut(), pull_end) => commands.end_pulls(Instant::now()),
                stirred = stir(&mut self.inlet, &self.link, &mut self.pulse, may_read) => stirred?,
            }
        }
        Ok(())
    }

    /// Gives a client that may still be listening its last answers.
    async fn part(&mut self, end: End) {
        let visit = self.visit;
        let is_orderly = match &end {
            // A peer can draw out its frame for ever, and is logged in all the while.
            End::Decode(error) => tokio::select! {
                _ = visit.dismissed() => false,
                refused = self.refuse_oversized(error) => refused.is_some(),
            },
            End::Dismissed(Dismissal::Revoked) => {
                let refusal = events::exception(&denied("the login is no longer valid"));
                self.link.send(&Frame::one_way(events::complaint(refusal)));
                true
            }
            other => matches!(other, End::Goodbye | End::Dismissed(_) | End::HungUp),
        };
        if is_orderly && let Some(commands) = &mut self.commands {
            timeout(FAREWELL_LIMIT, self.link.wind_down(&mut commands.client)).await.ok();
        }
    }

    /// Tells the sender of an oversized message why it failed. Otherwise a failover client would take the close for a
    /// broken link and send the message again for ever. It listens only once it has written the whole frame.
    async fn refuse_oversized(&mut self, error: &DecodeError) -> Option<()> {
        let (DecodeCause::FrameTooLarge { bytes, .. }, Some(commands)) = (error.cause(), &mut self.commands) else {
            return None;
        };
        let read = async |inlet: &mut Inlet<R>| {
            timeout(SKIP_PATIENCE, inlet.fill()).await.ok()?.ok().filter(|&count| count > 0)
        };
        while self.inlet.unread().len() < Decoder::HEAD_BYTES {
            read(&mut self.inlet).await?;
        }
        let id = self.decoder.peek_request(self.inlet.unread())?;
        let mut left = size_of::<i32>() + bytes;
        while self.inlet.unread().len() < left {
            left -= self.inlet.unread().len();
            self.inlet.consume(self.inlet.unread().len());
            read(&mut self.inlet).await?;
        }
        commands.client.answer(events::receipt(id), Err(Error::new(ErrorKind::NoRoom, error.to_string())));
        Some(())
    }

    /// Whether everything that was asked has been answered and written.
    fn is_wound_down(&mut self) -> bool {
        self.commands.as_mut().is_none_or(|commands| commands.client.wind_down() && self.link.is_drained())
    }

    /// Decodes nothing, so a refused peer fills no cache, and a large frame behind its login does not cut this short.
    async fn skip_to_end(&mut self) -> Result<Infallible, End> {
        loop {
            self.inlet.leave(0);
            stir(&mut self.inlet, &self.link, &mut self.pulse, true).await?;
        }
    }

    async fn next_frame(&mut self) -> Result<Frame, End> {
        loop {
            if let Some((frame, bytes)) = self.decoder.decode(self.inlet.unread())? {
                self.inlet.consume(bytes);
                return Ok(frame);
            }
            stir(&mut self.inlet, &self.link, &mut self.pulse, true).await?;
        }
    }
}

async fn wait_until(mut timer: Pin<&mut Sleep>, deadline: Option<Instant>) {
    let Some(deadline) = deadline else { return pending().await };
    if timer.deadline() != deadline {
        timer.as_mut().reset(deadline);
    }
    timer.await;
}
