//! OpenWire as a wire format of the transport crate.

use std::fmt;

use bytes::{Buf, BytesMut};
use towline_openwire as openwire;
use towline_openwire::{Command, Decoder, Encoder, Format, KeepAliveInfo, Output, WireFormatInfo};
use towline_transport::{BoxError, Inbound, KeepAlive, Options, UriError, Wire};

use crate::Message;

/// Room for the headers and properties that a broker adds to a message.
const DISPATCH_ALLOWANCE_BYTES: usize = 64 << 10;

/// An OpenWire frame, as a [layer](crate::ConnectOptions::layer) sees it. Its `Debug` form shows no password.
pub struct Frame(pub(crate) openwire::Frame);

impl Frame {
    /// The name of its command in ActiveMQ, such as `MessageDispatch`.
    pub fn name(&self) -> &'static str {
        self.0.command.name()
    }

    /// The message that it sends or delivers.
    pub fn message(&self) -> Option<Message> {
        let envelope = match &self.0.command {
            Command::Message(envelope) => envelope,
            Command::MessageDispatch(dispatch) => dispatch.message.as_ref()?,
            _ => return None,
        };
        Some(Message::wrap(envelope.message.clone()))
    }

    pub(crate) fn one_way(command: impl Into<Command>) -> Self {
        Self(openwire::Frame::one_way(command))
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

pub(crate) struct OpenWire {
    offer: openwire::Options,
    encoder: Encoder,
    decoder: Decoder,
    output: Output,
}

impl OpenWire {
    /// Takes a member's `wireFormat.` options.
    pub(crate) fn new(options: &mut Options) -> Result<Self, UriError> {
        // A stack trace would never be shown.
        let mut offer = openwire::Options { stack_traces: false, ..<_>::default() };
        let version = |text: &str| text.parse().ok().filter(|version| (1..=12).contains(version));
        offer.version = options.value("wireFormat.version", "from 1 to 12", version)?.unwrap_or(offer.version);
        offer.tight = options.flag("wireFormat.tightEncodingEnabled")?.unwrap_or(offer.tight);
        offer.tcp_no_delay = options.flag("wireFormat.tcpNoDelayEnabled")?.unwrap_or(offer.tcp_no_delay);
        offer.stack_traces = options.flag("wireFormat.stackTraceEnabled")?.unwrap_or(offer.stack_traces);
        offer.cache_size = options.number("wireFormat.cacheSize")?.or(offer.cache_size);
        if options.flag("wireFormat.cacheEnabled")? == Some(false) {
            offer.cache_size = None;
        }
        offer.max_frame_bytes = options.number("wireFormat.maxFrameSize")?.or(offer.max_frame_bytes);
        if options.flag("wireFormat.maxFrameSizeEnabled")? == Some(false) {
            offer.max_frame_bytes = None;
        }
        offer.max_inactivity = options.millis("wireFormat.maxInactivityDuration")?.unwrap_or(offer.max_inactivity);
        let initial_delay = options.millis("wireFormat.maxInactivityDurationInitalDelay")?;
        offer.initial_delay = initial_delay.unwrap_or(offer.initial_delay);
        if options.flag("wireFormat.sizePrefixDisabled")? == Some(true) {
            let why = "a frame's size could not be checked before it is read";
            return Err(UriError::new(format!("`wireFormat.sizePrefixDisabled=true` is not supported: {why}")));
        }
        for name in ["host", "providerName", "providerVersion", "platformDetails", "includePlatformDetails"] {
            options.ignore(&format!("wireFormat.{name}"), "it only describes a Java client");
        }
        let (encoder, decoder) = (Encoder::new(Format::HANDSHAKE), Decoder::new(Format::HANDSHAKE));
        Ok(Self { offer, encoder, decoder, output: Output::new() })
    }
}

impl Wire for OpenWire {
    type Frame = Frame;

    fn encode(&mut self, frame: &Frame) -> Result<(), BoxError> {
        Ok(self.encoder.encode(&frame.0, &mut self.output)?)
    }

    fn output(&mut self) -> &mut impl Buf {
        &mut self.output
    }

    fn decode(&mut self, unread: &mut BytesMut) -> Result<Option<Frame>, BoxError> {
        let Some((frame, used)) = self.decoder.decode(unread)? else { return Ok(None) };
        unread.advance(used);
        Ok(Some(Frame(frame)))
    }

    fn offer(&mut self) -> Option<Frame> {
        Some(Frame::one_way(WireFormatInfo::from(&self.offer)))
    }

    fn negotiate(&mut self, theirs: Frame) -> Result<(), BoxError> {
        let Command::WireFormatInfo(info) = &theirs.0.command else {
            return Err(format!("the peer began with {}, not with its wire format", theirs.name()).into());
        };
        let format = self.offer.negotiate(&info.try_into()?);
        // The broker's limit is on what it takes, and a message of just that size comes back larger.
        let max_frame_bytes = self.offer.negotiate(&self.offer).max_frame_bytes + DISPATCH_ALLOWANCE_BYTES;
        (self.encoder, self.decoder) = (Encoder::new(format), Decoder::new(Format { max_frame_bytes, ..format }));
        Ok(())
    }

    fn keep_alive(&self) -> Option<KeepAlive<Frame>> {
        let format = self.encoder.format();
        let rules =
            KeepAlive::new(Frame::one_way(KeepAliveInfo {}), format.keep_alive_period()?, format.max_inactivity?);
        Some(rules.initial_delay(format.initial_delay))
    }

    fn classify(frame: &Frame) -> Inbound<Frame> {
        match frame.0.command {
            Command::KeepAliveInfo(_) if frame.0.response_required => Inbound::Answer(Frame::one_way(KeepAliveInfo {})),
            Command::KeepAliveInfo(_) | Command::Null(_) => Inbound::Absorb,
            _ => Inbound::Deliver,
        }
    }
}
