//! Posts what a channel is doing on its links' boards.

use std::time::Duration;

use towline_message::{Millis, Text};
use towline_transport::Error;

use super::Channel;
use super::flow::{Flow, FlowId, State};
use super::visit::Phase;
use crate::board::Report;
use crate::names::ChannelKey;
use crate::orders::{Leg, Mode};
use crate::{Counts, DemandStatus, Fault, Link, LinkState, Role};

/// The other broker chooses the words.
const MAX_CAUSE_BYTES: usize = 1000;

impl Channel {
    /// Tells why no connection has been made.
    pub(crate) fn note_outage(&self, outage: &Error) {
        if self.visit.is_none() {
            self.blame_all(&outage.to_string());
        }
    }

    /// What its report is posted under on a link's board.
    pub(super) fn key_for(&self, leg: &Leg) -> ChannelKey {
        ChannelKey { link: leg.key.clone(), ..self.key.clone() }
    }

    pub(super) fn report(&mut self) {
        let state = match &self.visit {
            _ if self.orders.mode != Mode::Run => LinkState::Stopping,
            Some(visit) if visit.phase == Phase::Up => LinkState::Connected,
            _ => LinkState::Connecting,
        };
        let has_changed = std::mem::take(&mut self.flows.has_changed);
        for leg in &self.orders.legs {
            let mut board = leg.board.lock();
            let report: &mut Report = board.channels.entry(self.key_for(leg)).or_default();
            report.state = state;
            report.batches_in_doubt = self.batches.in_doubt_there + self.batches.open.len() as u64;
            if has_changed {
                let flows = self.flows.iter().filter(|(_, flow)| flow.key.link == leg.key && !flow.is_for_replies());
                report.demand = flows.map(|(_, flow)| self.describe(flow)).collect();
            }
        }
    }

    pub(super) fn count(&self, link: &crate::names::LinkKey, counts: Counts) {
        self.leg(link).into_iter().for_each(|leg| leg.board.lock().counts += counts);
    }

    /// `arrival` is by the clock of the broker that the batch leaves, and zero if that has not stated it.
    pub(super) fn note_lag(&self, id: FlowId, arrival: Millis) {
        if let Some(leg) = self.leg(&self.flows[id].key.link).filter(|_| arrival > 0) {
            let waited = Duration::from_millis((self.context.broker.clock().now() - arrival).max(0).cast_unsigned());
            let lag = &mut leg.board.lock().lag;
            lag.batches += 1;
            lag.total += waited;
        }
    }

    pub(super) fn note_stranded(&self, flow: &Flow) {
        let (queue, selector) = &flow.key.source;
        let waiting = self.context.broker.appetite(queue, selector.as_ref(), self.site()).map_or(0, |it| it.waiting);
        let is_for_consumers = self.is_paced(flow) && self.orders.mode == Mode::Run;
        if let (Some(leg), stranded @ 1..) =
            (self.leg(&flow.key.link).filter(|_| is_for_consumers), waiting.min(flow.pace.landed))
        {
            *leg.board.lock().stranded.entry(queue.clone()).or_default() += stranded;
        }
    }

    pub(super) fn blame(&mut self, id: FlowId, cause: &str) {
        let (flow, cause) = (&mut self.flows[id], &cause[..cause.floor_char_boundary(MAX_CAUSE_BYTES)]);
        if flow.error.replace(cause.to_owned()).is_none_or(|before| before != cause) {
            self.flows.has_changed = true;
            let key = &self.flows[id].key;
            self.leg(&key.link).into_iter().for_each(|leg| self.post(leg, &format!("{}: {cause}", key.source.0)));
        }
    }

    pub(super) fn blame_all(&self, cause: &str) {
        self.orders.legs.iter().for_each(|leg| self.post(leg, cause));
    }

    pub(super) fn blame_downstreams(&self, cause: impl Fn(&Link) -> Option<String>) {
        for leg in self.orders.legs.iter().filter(|leg| leg.key.role == Role::Downstream) {
            cause(&leg.link).into_iter().for_each(|cause| self.post(leg, &cause));
        }
    }

    /// A cause that repeats is logged once.
    fn post(&self, leg: &Leg, cause: &str) {
        let cause = &cause[..cause.floor_char_boundary(MAX_CAUSE_BYTES)];
        let cause =
            self.key.takeover.as_ref().map_or_else(|| cause.to_owned(), |id| format!("client id {id}: {cause}"));
        let fault = Fault { at_ms: self.context.broker.clock().now(), cause };
        let mut board = leg.board.lock();
        if board
            .last_error
            .as_ref()
            .is_none_or(|last| !last.cause.contains(&fault.cause) && !fault.cause.contains(&last.cause))
        {
            tracing::warn!(cause = ?fault.cause, "link {} has a fault", leg.key);
        }
        board.last_error = Some(fault);
    }

    fn describe(&self, flow: &Flow) -> DemandStatus {
        DemandStatus {
            destination: flow.key.source.0.to_string(),
            selector: flow.selector().map(Text::to_string),
            subscription: self.key.takeover.as_ref().zip(flow.namesake()).map(|(id, name)| format!("{id}:{name}")),
            open: flow.state == State::Open,
            error: flow.error.clone(),
        }
    }
}
