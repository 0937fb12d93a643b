//! The frames of `dubbo://`: a header of 16 bytes, and a body.

use std::io::Cursor;
use std::mem;
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::{Buf, BufMut, BytesMut};
use tokio::time::Instant;
use towline_hessian::Encoder;
use towline_transport::{BoxError, Correlate, Inbound, KeepAlive, Wire};

use super::response::{self, Response};
use crate::protocol::invocation::millis_until;
use crate::protocol::{Endpoint, Fault, Invocation};

const MAGIC: [u8; 2] = [0xda, 0xbb];
const HEADER_BYTES: usize = 16;

const REQUEST: u8 = 0x80;
const WANTS_REPLY: u8 = 0x40;
const EVENT: u8 = 0x20;
const SERIALIZATION_BITS: u8 = 0x1f;

/// The version of the protocol from which replies carry attachments.
const VERSION: &str = "2.0.2";
/// A buffer that a large request has grown beyond this is given back.
const KEPT_BUFFER_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub(super) enum Frame {
    /// Its caller holds the call, so one that was cancelled while it waited is never written.
    Request {
        id: u32,
        call: Weak<Call>,
    },
    Response {
        id: u32,
        response: Response,
    },
    Ping {
        id: u64,
    },
    Pong {
        id: u64,
    },
    ReadOnly(bool),
    /// Of no concern to a consumer.
    Other,
}

#[derive(Debug)]
pub(super) struct Call {
    pub(super) endpoint: Arc<Endpoint>,
    pub(super) invocation: Arc<Invocation>,
    pub(super) deadline: Instant,
}

impl Correlate for Frame {
    fn set_request_id(&mut self, new_id: u32) {
        if let Self::Request { id, .. } = self {
            *id = new_id;
        }
    }

    fn reply_to(&self) -> Option<u32> {
        if let Self::Response { id, .. } = self { Some(*id) } else { None }
    }
}

pub(super) struct Codec {
    max_payload_bytes: usize,
    heartbeat: Duration,
    output: Cursor<Vec<u8>>,
    descriptor: String,
    /// What is still to come of a body that is too large. Only its own call fails.
    bytes_to_discard: usize,
}

impl Codec {
    pub(super) fn new(max_payload_bytes: usize, heartbeat: Duration) -> Self {
        let max_payload_bytes = max_payload_bytes.min(i32::MAX as usize);
        Self { max_payload_bytes, heartbeat, output: Cursor::default(), descriptor: String::new(), bytes_to_discard: 0 }
    }

    fn write(&mut self, flags: u8, status: u8, id: u64, body: impl FnOnce(&mut Encoder)) -> Result<(), Fault> {
        let written = self.output.position() as usize;
        let mut buffer = mem::take(&mut self.output).into_inner();
        buffer.drain(..written);
        let start = buffer.len();
        buffer.put_slice(&MAGIC);
        buffer.put_slice(&[flags | response::HESSIAN, status]);
        buffer.put_u64(id);
        buffer.put_u32(0);

        let mut encoder = Encoder::after(buffer);
        body(&mut encoder);
        self.output = Cursor::new(encoder.into_bytes());

        let buffer = self.output.get_mut();
        let body_bytes = buffer.len() - start - HEADER_BYTES;
        if body_bytes > self.max_payload_bytes {
            buffer.truncate(start);
            return Err(Fault::request_too_large(body_bytes, self.max_payload_bytes));
        }
        buffer[start + 12..][..4].copy_from_slice(&(body_bytes as u32).to_be_bytes());
        Ok(())
    }

    fn write_request(&mut self, id: u32, Call { endpoint, invocation, deadline }: &Call) -> Result<(), Fault> {
        let millis = millis_until(*deadline)?.to_string();
        let version = endpoint.version.as_deref().unwrap_or("0.0.0");
        let mut descriptor = mem::take(&mut self.descriptor);
        descriptor.clear();
        descriptor.extend(invocation.generic_method().map(|_| "Ljava/lang/String;"));
        invocation.arguments().push_descriptor(&mut descriptor);

        // The provider takes the path and the version from the head. It counts down from `_TO`, and passes that on.
        let own = [
            ("interface", Some(endpoint.interface.as_str())),
            ("group", endpoint.group.as_deref()),
            ("token", endpoint.token.as_deref()),
            ("remote.application", endpoint.application.as_deref()),
            ("timeout", Some(&millis)),
            ("_TO", Some(&millis)),
        ];
        let written = self.write(REQUEST | WANTS_REPLY, 0, id.into(), |body| {
            let head = [VERSION, &endpoint.path, version, invocation.wire_method(), &descriptor];
            head.into_iter().chain(invocation.generic_method()).for_each(|text| body.string(text));
            body.splice(invocation.arguments().stream());
            body.string_map(
                own.into_iter().filter_map(|(key, value)| Some((key, value?))).chain(invocation.attachments()),
            );
        });
        self.descriptor = descriptor;
        written
    }
}

impl Wire for Codec {
    type Frame = Frame;

    fn encode(&mut self, frame: &Frame) -> Result<(), BoxError> {
        let null = |body: &mut Encoder| body.value(&towline_hessian::Value::Null);
        Ok(match frame {
            Frame::Request { id, call } => self.write_request(*id, &*call.upgrade().ok_or("the call was cancelled")?),
            Frame::Ping { id } => self.write(REQUEST | WANTS_REPLY | EVENT, 0, *id, null),
            Frame::Pong { id } => self.write(EVENT, response::OK, *id, null),
            _ => return Err("only a provider sends such a frame".into()),
        }?)
    }

    fn output(&mut self) -> &mut impl Buf {
        &mut self.output
    }

    fn decode(&mut self, unread: &mut BytesMut) -> Result<Option<Frame>, BoxError> {
        if !self.output.has_remaining() && self.output.get_ref().capacity() > KEPT_BUFFER_BYTES {
            self.output = Cursor::default();
        }
        let discarded = self.bytes_to_discard.min(unread.len());
        unread.advance(discarded);
        self.bytes_to_discard -= discarded;

        if unread.iter().zip(MAGIC).any(|(&byte, magic)| byte != magic) {
            return Err("the peer does not speak dubbo://".into());
        }
        let Some(mut header) = unread.get(MAGIC.len()..HEADER_BYTES) else { return Ok(None) };
        let (flags, status, id) = (header.get_u8(), header.get_u8(), header.get_u64());
        let body_bytes = header.get_u32() as usize;
        let body = if body_bytes > self.max_payload_bytes {
            unread.advance(HEADER_BYTES);
            self.bytes_to_discard = body_bytes;
            Err(Fault::reply_too_large(body_bytes, self.max_payload_bytes))
        } else if unread.len() < HEADER_BYTES + body_bytes {
            return Ok(None);
        } else {
            unread.advance(HEADER_BYTES);
            Ok(unread.split_to(body_bytes).freeze())
        };

        let serialization = flags & SERIALIZATION_BITS;
        Ok(Some(match (flags & (REQUEST | EVENT), u32::try_from(id)) {
            (0, Ok(id)) => Frame::Response { id, response: Response { status, serialization, body } },
            (kind, _) if kind != REQUEST | EVENT => Frame::Other,
            _ => match body.ok().and_then(|body| response::text(serialization, &body)).as_deref() {
                Some("R") => Frame::ReadOnly(true),
                Some("W") => Frame::ReadOnly(false),
                _ if flags & WANTS_REPLY != 0 => Frame::Ping { id },
                _ => Frame::Other,
            },
        }))
    }

    fn keep_alive(&self) -> Option<KeepAlive<Frame>> {
        Some(KeepAlive::new(Frame::Ping { id: 0 }, self.heartbeat, 3 * self.heartbeat))
    }

    fn classify(frame: &Frame) -> Inbound<Frame> {
        match *frame {
            Frame::Ping { id } => Inbound::Answer(Frame::Pong { id }),
            Frame::Other => Inbound::Absorb,
            _ => Inbound::Deliver,
        }
    }
}
