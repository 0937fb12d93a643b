//! `CONNECT` and its answer.

use std::time::Duration;

use towline_broker::{Error, Identity};
use towline_message::Text;
use towline_openwire::Output;
use towline_stomp::{END_OF_FRAME, Frame, Head, Reply, Version};
use uuid::Uuid;

use super::illegal;
use crate::liveness::{Liveness, MIN_BEAT};
use crate::login::Credentials;

const SERVER: &str = concat!("Towline/", env!("CARGO_PKG_VERSION"));

/// What a client asked for, and is granted.
pub(super) struct Greeting {
    pub(super) version: Version,
    pub(super) identity: Identity,
    pub(super) credentials: Credentials,
    /// How often the client sends a heart-beat, and how often it wants one; zero for never.
    sends: Duration,
    wants: Duration,
    request_id: Option<String>,
}

impl Greeting {
    pub(super) fn read(frame: &Frame) -> Result<Self, Error> {
        let accepted = frame.header("accept-version").unwrap_or("1.0");
        let version = Version::negotiate(accepted)
            .ok_or_else(|| illegal(format!("accept-version is {accepted:?}; the versions are 1.0, 1.1 and 1.2")))?;
        let beats = frame.header("heart-beat").unwrap_or("0,0");
        let (sends, wants) = beats
            .split_once(',')
            .and_then(|(sends, wants)| period(sends).zip(period(wants)))
            .ok_or_else(|| illegal(format!("heart-beat is {beats:?}; it must be two numbers, as in 10000,10000")))?;

        let text = |name| frame.header(name).map(Text::from);
        let connection_id = Text::from(format!("ID:{}", Uuid::new_v4().simple()));
        let client_id = text("client-id").filter(|id| !id.is_empty()).unwrap_or_else(|| connection_id.clone());
        Ok(Self {
            version,
            identity: Identity { connection_id, client_id, repeats_sends: false, ..Identity::default() },
            credentials: Credentials { user: text("login"), password: text("passcode") },
            sends,
            wants,
            request_id: frame.header("request-id").or(frame.header("receipt")).map(Into::into),
        })
    }

    /// Each side gets a margin of two: we beat twice as often as agreed, and bear twice the agreed silence.
    pub(super) fn liveness(&self) -> Option<Liveness> {
        let agreed = |period: Duration| Some(period).filter(|period| !period.is_zero());
        let (keep_alive, silence) = (agreed(self.wants / 2), agreed(self.sends * 2));
        Liveness::new(keep_alive, silence, Duration::ZERO)
    }

    pub(super) fn answer(&self, output: &mut Output) {
        let mut head = Head::new(Reply::Connected, self.version, |bytes| output.put(bytes));
        head.header("version", self.version);
        head.header("server", SERVER);
        head.header("session", &self.identity.client_id);
        head.header("heart-beat", format_args!("{},{}", self.wants.as_millis(), self.sends.as_millis()));
        if let Some(id) = &self.request_id {
            head.header("response-id", id);
            head.header("receipt-id", id);
        }
        head.end();
        output.put(END_OF_FRAME);
    }
}

fn period(millis: &str) -> Option<Duration> {
    Some(match millis.trim().parse::<i64>().ok()? {
        ..=0 => Duration::ZERO,
        millis => Duration::from_millis(millis.cast_unsigned()).max(2 * MIN_BEAT),
    })
}
