//! One OpenWire connection, from the handshake to the end.

use std::convert::Infallible;
use std::future::pending;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;
use tokio::time::{Instant, Interval, MissedTickBehavior, Sleep, interval_at, sleep_until, timeout};
use towline_broker::{Client, Error, ErrorKind, Flow, Identity, Receipt};
use towline_message::Text;
use towline_openwire::{
    BrokerId, BrokerInfo, Command, ConnectionInfo, DecodeCause, DecodeError, Decoder, Format, Frame, Options,
    WireFormatInfo,
};

use super::commands::Commands;
use super::end::End;
use super::events;
use super::link::Link;
use super::liveness::Liveness;
use crate::inlet::Inlet;
use crate::listener::Service;

const MAX_FRAME_BYTES: usize = 100 << 20;
/// Offered on top of that, so that the largest message that is let in also fits in a dispatch.
const DISPATCH_ALLOWANCE_BYTES: usize = 1 << 20;
const MAX_FRAME_BYTES_BEFORE_LOGIN: usize = 64 << 10;
const LOGIN_LIMIT: Duration = Duration::from_secs(30);
/// A Java connection logs in only when it is first used, and a failover client's spare never does. So a peer that names
/// its library, or sends keep-alives, may be silent for this long before it logs in.
const LAZY_LOGIN_LIMIT: Duration = Duration::from_hours(24);
/// How long a connection that ends in good order may take over its last answers.
const FAREWELL_LIMIT: Duration = Duration::from_secs(2);
/// An oversized frame is skipped only while its bytes keep coming.
const SKIP_PATIENCE: Duration = Duration::from_secs(1);

/// Loose with the cache, which measures fastest end to end: the Java client marshals each tight frame twice.
fn offer() -> Options {
    let max_frame_bytes = Some(MAX_FRAME_BYTES + DISPATCH_ALLOWANCE_BYTES);
    Options { tight: false, stack_traces: false, max_frame_bytes, ..Options::default() }
}

/// Serves a connection until it ends, and logs why it did.
pub(crate) async fn serve(
    reader: impl AsyncRead + Unpin,
    writer: impl AsyncWrite + Send + 'static,
    peer: SocketAddr,
    service: Arc<Service>,
    mut stop: watch::Receiver<bool>,
) {
    let mut connection = Connection {
        link: Link::new(writer, service.broker.clock().clone()),
        inlet: Inlet::new(reader),
        decoder: Decoder::new(Format::HANDSHAKE),
        pulse: None,
        login_limit: LOGIN_LIMIT,
        commands: None,
        service,
    };
    let end = tokio::select! {
        biased;
        Err(end) = connection.run() => end,
        _ = stop.wait_for(|stop| *stop) => End::Stopping,
    };
    let client: Option<Text> =
        connection.commands.as_ref().map(|commands| commands.client.identity().client_id.clone());
    match (&end, client) {
        (End::Goodbye | End::Stopping, _) | (End::HungUp | End::Io(_), None) => {}
        (_, Some(client)) => tracing::warn!(%peer, ?client, "closed a connection: {end}"),
        (_, None) => tracing::warn!(%peer, "closed a connection: {end}"),
    }
    let is_orderly = match &end {
        End::Decode(error) => connection.refuse_oversized(error).await.is_some(),
        other => matches!(other, End::Goodbye | End::Stopping | End::HungUp),
    };
    if is_orderly {
        timeout(FAREWELL_LIMIT, connection.wind_down()).await.ok();
    }
}

struct Connection<R> {
    service: Arc<Service>,
    link: Arc<Link>,
    inlet: Inlet<R>,
    decoder: Decoder,
    pulse: Option<(Interval, Liveness)>,
    login_limit: Duration,
    /// There while it is logged in.
    commands: Option<Commands>,
}

impl<R: AsyncRead + Unpin> Connection<R> {
    async fn run(&mut self) -> Result<Infallible, End> {
        timeout(LOGIN_LIMIT, self.shake_hands()).await.map_err(|_| End::NoLogin(LOGIN_LIMIT))??;
        // A resource adapter closes its connection and opens it again on the same socket.
        loop {
            self.decoder.limit_frames(Some(MAX_FRAME_BYTES_BEFORE_LOGIN));
            let client = self.log_in().await?;
            self.decoder.limit_frames(Some(MAX_FRAME_BYTES));
            self.commands = Some(Commands::new(client));
            self.converse().await?;
            while !self.is_wound_down() {
                let may_read = self.inlet.unread().len() < MAX_FRAME_BYTES_BEFORE_LOGIN;
                stir(&mut self.inlet, &self.link, &mut self.pulse, may_read).await?;
            }
            self.commands = None;
        }
    }

    async fn shake_hands(&mut self) -> Result<(), End> {
        let ours = offer();
        self.link.send(&Frame::one_way(WireFormatInfo::from(&ours)));
        let theirs = match self.next_frame().await?.command {
            Command::WireFormatInfo(theirs) => Options::try_from(&theirs)?,
            other => return Err(End::OutOfTurn(other.name())),
        };
        let format = ours.negotiate(&theirs);
        if format.max_inactivity.is_some() || theirs.provider_name.is_some() {
            self.login_limit = LAZY_LOGIN_LIMIT;
        }
        self.decoder = Decoder::new(format);
        self.link.switch_to(format);
        self.pulse = Liveness::new(&format).map(|liveness| {
            let mut beats = interval_at(Instant::now() + liveness.period(), liveness.period());
            beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
            (beats, liveness)
        });
        let name = &self.service.settings.name;
        self.link.send(&Frame::one_way(BrokerInfo {
            broker_id: Some(BrokerId { value: self.service.broker.id().clone() }),
            broker_name: Some(name.clone()),
            broker_url: Some(format!("tcp://{}", self.service.address).into()),
            ..BrokerInfo::default()
        }));
        Ok(())
    }

    async fn log_in(&mut self) -> Result<Client, End> {
        loop {
            let limit = self.login_limit;
            let frame = timeout(limit, self.next_frame()).await.map_err(|_| End::NoLogin(limit))??;
            let reply_to = frame.response_required.then_some(frame.id);
            match frame.command {
                Command::ConnectionInfo(info) => return self.connect(info, reply_to).await,
                Command::KeepAliveInfo(_) if frame.response_required => self.link.echo(),
                Command::KeepAliveInfo(_) | Command::ConnectionControl(_) => {}
                Command::ShutdownInfo(_) => return Err(End::Goodbye),
                Command::BrokerInfo(_) => return Err(End::NetworkConnector),
                other => return Err(End::OutOfTurn(other.name())),
            }
        }
    }

    async fn connect(&mut self, info: ConnectionInfo, reply_to: Option<i32>) -> Result<Client, End> {
        let connection_id = info.connection_id.value.clone();
        let client_id = info.client_id.as_ref().unwrap_or(&connection_id).clone();
        let identity = Identity { client_id, connection_id, repeats_sends: true, ..Identity::default() };
        match self.service.broker.connect(identity, self.link.clone()).await {
            Ok(mut client) => {
                if let Some(announcement) = self.service.announcer.greet(&self.service.settings, &info) {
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
                timeout(FAREWELL_LIMIT, async { while self.next_frame().await.is_ok() {} }).await.ok();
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
            let may_read = match commands.client.flush() {
                Flow::Open => true,
                Flow::Paused => false,
                Flow::Displaced => return Err(End::Displaced),
                Flow::Abandoned => return Err(End::Abandoned),
                Flow::Slow => return Err(End::Slow),
            };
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

    async fn wind_down(&mut self) -> Result<(), End> {
        while !self.is_wound_down() {
            self.link.bell.rung().await;
            self.link.check()?;
        }
        Ok(())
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

/// Waits for bytes, the bell or a beat.
async fn stir<R: AsyncRead + Unpin>(
    inlet: &mut Inlet<R>,
    link: &Link,
    pulse: &mut Option<(Interval, Liveness)>,
    may_read: bool,
) -> Result<(), End> {
    let beat = async {
        match pulse {
            Some((beats, _)) => beats.tick().await,
            None => pending().await,
        }
    };
    let heard = tokio::select! {
        biased;
        _ = beat => false,
        () = link.bell.rung() => return link.check(),
        read = inlet.fill(), if may_read => match read? {
            0 if inlet.unread().is_empty() => return Err(End::HungUp),
            0 => return Err(End::Truncated),
            _ => true,
        },
    };
    let Some((_, liveness)) = pulse else { return Ok(()) };
    // A peer that we do not listen to cannot be blamed for silence.
    if heard || !may_read {
        liveness.hear();
    }
    if !heard {
        liveness.beat().map_err(End::Silent)?;
        link.keep_alive();
    }
    Ok(())
}

async fn wait_until(mut timer: Pin<&mut Sleep>, deadline: Option<Instant>) {
    let Some(deadline) = deadline else { return pending().await };
    if timer.deadline() != deadline {
        timer.as_mut().reset(deadline);
    }
    timer.await;
}
