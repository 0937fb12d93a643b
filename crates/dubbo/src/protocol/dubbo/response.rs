//! What a response means. Its caller's task reads it, so that the connection's task only moves bytes.

use bytes::Bytes;
use towline_hessian::{Decoder, Value};

use super::jsonb;
use crate::java;
use crate::protocol::fault::Stage;
use crate::protocol::refusal::Subject;
use crate::protocol::{Fault, FaultKind, Reply};

pub(super) const HESSIAN: u8 = 2;
const FASTJSON2: u8 = 23;

pub(super) const OK: u8 = 20;
const BAD_REQUEST: u8 = 40;

#[derive(Debug)]
pub(super) struct Response {
    pub(super) status: u8,
    pub(super) serialization: u8,
    pub(super) body: Result<Bytes, Fault>,
}

impl Response {
    /// Whether the provider could not decode the request.
    pub(super) fn is_undecoded(&self) -> bool {
        self.status == BAD_REQUEST
    }

    pub(super) fn read(self, subject: Subject<'_>) -> Result<Reply, Fault> {
        let body = self.body?;
        if self.status != OK {
            let (kind, stage) = meaning(self.status);
            let text = text(self.serialization, &body).unwrap_or_else(|| format!("status {}", self.status));
            return Err(subject.explain(&text, kind, stage));
        }
        if self.serialization != HESSIAN {
            return Err(Fault::unreadable_reply(format_args!(
                "its serialization is {}, not Hessian",
                self.serialization
            )));
        }
        // An int of one byte says what follows: an exception, a value or null, and from 3 up attachments too.
        let Some(form @ 0x90..=0x95) = body.first().copied() else {
            return Err(Fault::unreadable_reply("it is neither a value nor an exception"));
        };
        let (content, has_attachments) = ((form - 0x90) % 3, form >= 0x93);
        let stream = body.slice(1..);
        if content == 0 {
            return Err(subject.thrown(&stream));
        }
        let has_value = content == 1;
        let attachments = match has_attachments {
            true => attachments(&stream, has_value).map_err(Fault::unreadable_reply)?,
            false => Vec::new(),
        };
        Ok(Reply::new(has_value.then_some(stream), attachments))
    }
}

fn attachments(stream: &[u8], has_value: bool) -> Result<Vec<(String, String)>, towline_hessian::Error> {
    let mut decoder = Decoder::new(stream);
    if has_value {
        decoder.skip()?;
    }
    let Value::Map { entries, .. } = decoder.value()? else { return Ok(Vec::new()) };
    // Every reply states the protocol's version.
    let own = entries.iter().filter(|(key, value)| key.as_str() != Some("dubbo") && *value != Value::Null);
    Ok(own.map(|(key, value)| (java::to_plain_text(key), java::to_plain_text(value))).collect())
}

/// What a status says when its text says no more.
fn meaning(status: u8) -> (FaultKind, Stage) {
    match status {
        25 | 50 => (FaultKind::BadResult, Stage::Ran),
        30 | 31 => (FaultKind::TimedOut, Stage::Unknown),
        60 => (FaultKind::UnknownService, Stage::Refused),
        100 => (FaultKind::Overloaded, Stage::Refused),
        _ => (FaultKind::Provider, Stage::Unknown),
    }
}

/// The string in the body of an error or an event.
pub(super) fn text(serialization: u8, body: &[u8]) -> Option<String> {
    match serialization {
        HESSIAN => Decoder::new(body).decode().ok(),
        FASTJSON2 => jsonb::string(body),
        _ => None,
    }
}
