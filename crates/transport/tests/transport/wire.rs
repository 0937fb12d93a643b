//! A protocol of lines. `hello N` opens it, where N is the longest silence in milliseconds.

use std::time::Duration;

use bytes::{Buf, BufMut, BytesMut};
use towline_transport::{BoxError, Connector, Correlate, Inbound, KeepAlive, Wire};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Line(pub(crate) String);

impl From<&str> for Line {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl Correlate for Line {
    fn set_request_id(&mut self, id: u32) {
        self.0 = format!("ask {id} {}", self.0);
    }

    fn reply_to(&self) -> Option<u32> {
        self.0.strip_prefix("answer ")?.split(' ').next()?.parse().ok()
    }
}

struct Lines {
    output: BytesMut,
    max_bytes: usize,
    max_silence: Duration,
}

pub(crate) fn connector() -> Connector<Line> {
    let connector = Connector::new(|options| {
        Ok(Lines {
            output: BytesMut::new(),
            max_bytes: options.number("wireFormat.maxFrameSize")?.unwrap_or(1 << 24),
            max_silence: options.millis("wireFormat.maxInactivityDuration")?.unwrap_or(Duration::from_secs(30)),
        })
    });
    connector.seed(1)
}

impl Wire for Lines {
    type Frame = Line;

    fn encode(&mut self, Line(text): &Line) -> Result<(), BoxError> {
        if text.len() > self.max_bytes {
            return Err("the line is too long".into());
        }
        self.output.put_slice(text.as_bytes());
        self.output.put_u8(b'\n');
        Ok(())
    }

    fn output(&mut self) -> &mut impl Buf {
        &mut self.output
    }

    fn decode(&mut self, unread: &mut BytesMut) -> Result<Option<Line>, BoxError> {
        let Some(end) = unread.iter().position(|&byte| byte == b'\n') else { return Ok(None) };
        Ok(Some(str::from_utf8(&unread.split_to(end + 1)[..end])?.into()))
    }

    fn offer(&mut self) -> Option<Line> {
        Some(Line(format!("hello {}", self.max_silence.as_millis())))
    }

    fn negotiate(&mut self, Line(theirs): Line) -> Result<(), BoxError> {
        let millis = theirs.strip_prefix("hello ").ok_or("not a greeting")?.parse()?;
        self.max_silence = self.max_silence.min(Duration::from_millis(millis));
        Ok(())
    }

    fn keep_alive(&self) -> Option<KeepAlive<Line>> {
        (!self.max_silence.is_zero()).then(|| KeepAlive::new("beat".into(), self.max_silence / 3, self.max_silence))
    }

    fn classify(frame: &Line) -> Inbound<Line> {
        match frame.0.as_str() {
            "beat" => Inbound::Absorb,
            "beat?" => Inbound::Answer("beat".into()),
            _ => Inbound::Deliver,
        }
    }
}
