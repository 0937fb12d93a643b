//! What goes to the link.

use std::mem;
use std::task::Context;

use towline_openwire as openwire;
use towline_openwire::Envelope;
use towline_transport as transport;

use super::{Link, Task};
use crate::{Error, Frame};

impl Task {
    pub(super) fn write(&mut self, cx: &mut Context<'_>) {
        loop {
            let is_all_queued = self.queue_commands() && self.queue_sends();
            if self.failover.poll_flush(cx).is_pending() || !self.failover.has_room() {
                return;
            }
            if is_all_queued {
                break;
            }
        }
        if self.link == Link::Draining && self.pending.in_flight() == 0 && self.shared.session.lock().is_quiet() {
            self.failover.drained();
        }
    }

    /// False if the link's batch is full first.
    fn queue_commands(&mut self) -> bool {
        while self.failover.has_room() {
            let mut batch = mem::take(&mut self.batch);
            self.shared.session.lock().transmit(|| self.pending.fresh_id(), &mut batch);
            let is_done = batch.is_empty();
            for frame in batch.drain(..).map(Frame) {
                match self.failover.send(&frame) {
                    Ok(()) => {}
                    Err(error) if frame.0.response_required => {
                        self.answer(frame.0.id, Err(Error::of_transport(&error)))
                    }
                    // Both sides would disagree from here on about what was acknowledged or is open.
                    Err(error) => self.failover.abandon(error),
                }
            }
            self.batch = batch;
            if is_done {
                return true;
            }
        }
        false
    }

    /// False if the link's batch is full first.
    fn queue_sends(&mut self) -> bool {
        while self.link == Link::Up
            && let Some(mut entry) = self.pending.next_unsent()
        {
            if !self.failover.has_room() {
                return false;
            }
            let (id, is_repeat) = (entry.id().cast_signed(), entry.was_sent());
            let outgoing = entry.request_mut();
            outgoing.is_repeat = is_repeat;
            let sent = match outgoing.sender.refusal() {
                _ if outgoing.claim.as_ref().is_some_and(|claim| !claim.write()) => {
                    Err(transport::Error::new(transport::ErrorKind::Closed, "the cluster took the send back"))
                }
                Some(error) => Err(error.clone().into_transport(transport::ErrorKind::Refused)),
                None => {
                    let mut envelope = Envelope::new(outgoing.message.clone());
                    if envelope.message.id.producer != *outgoing.sender.id() {
                        envelope.producer_id = Some(outgoing.sender.id().clone());
                    }
                    self.failover.send(&Frame(openwire::Frame::request(id, envelope)))
                }
            };
            match sent {
                Ok(()) => entry.sent(),
                Err(error) => drop(entry.fail(error)),
            }
        }
        true
    }
}
