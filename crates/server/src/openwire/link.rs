//! OpenWire's part in writing to a connection.

use towline_broker::Event;
use towline_message::Millis;
use towline_openwire::{Encoder, Format, Frame, KeepAliveInfo, Output};

use super::events;
use crate::end::End;
use crate::link::Wire;

pub(super) type Link = crate::link::Link<Encoder>;

impl Link {
    pub(super) fn switch_to(&self, format: Format) {
        self.adjust(|encoder| *encoder = Encoder::new(format));
    }

    /// Sends one of the front end's own frames, ahead of the broker's events.
    pub(super) fn send(&self, frame: &Frame) {
        self.put(|encoder, output| Ok(Encoder::encode(encoder, frame, output)?));
    }
}

impl Wire for Encoder {
    fn encode(&mut self, event: Event, now: Millis, output: &mut Output) -> Result<(), End> {
        Ok(events::frames(event, now, |frame| Encoder::encode(self, frame, output))?)
    }

    fn encode_keep_alive(&mut self, output: &mut Output) -> Result<(), End> {
        Ok(Encoder::encode(self, &Frame::one_way(KeepAliveInfo {}), output)?)
    }
}
