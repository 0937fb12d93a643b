//! Keeps what the flows' consumers are given in step with what they pass on.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;
use towline_openwire::ConsumerControl;

use super::Channel;
use super::flow::{Direction, FlowId, State};
use super::visit::Product;

/// What the windows of a channel's flows may hold together.
pub(super) const WINDOWS_BYTES: usize = 48 << 20;
/// How long a flow may sit on messages that other consumers could take. What it gives back may cross the line again.
const LONGEST_STALL: Duration = Duration::from_secs(5);
/// Leaves the other broker time to put them back in their order.
const STALL_REST: Duration = Duration::from_millis(250);

/// The flows that hold more than their consumers have room for, with how many had landed and since when.
pub(super) type Stalls = BTreeMap<FlowId, (u64, Instant)>;

impl Channel {
    /// Each change costs the other broker work, so a window is changed only by a good deal.
    pub(super) fn fit_window(&mut self, id: FlowId, now: Instant) {
        let wanted = self.window(id, now);
        let flow = &mut self.flows[id];
        if !flow.is_current() || (wanted <= flow.prefetch + flow.prefetch / 2 && wanted > flow.prefetch / 4) {
            return;
        }
        flow.prefetch = wanted;
        let (consumer, held, source) = (flow.consumer, flow.held.len() as u64, flow.key.source.0.clone());
        match (flow.key.direction, &self.visit) {
            (Direction::In, Some(visit)) => {
                // Artemis starts the window afresh, on top of what it has delivered.
                let prefetch =
                    if visit.product() == Product::Artemis { wanted.saturating_sub(held).max(1) } else { wanted };
                let (consumer_id, destination) = (visit.consumer_id(consumer), Some(self.name_there(&source)));
                self.tell(ConsumerControl {
                    consumer_id,
                    destination,
                    prefetch: prefetch as i32,
                    ..ConsumerControl::default()
                });
            }
            _ => drop(self.local.client.set_prefetch(&self.consumer_here(consumer), wanted as u32, |_| false)),
        }
    }

    pub(super) fn shrink_idle_windows(&mut self, now: Instant) {
        let wide = self.flows.iter().filter(|(_, flow)| flow.prefetch > 4).map(|(id, _)| id);
        Vec::from_iter(wide).into_iter().for_each(|id| self.fit_window(id, now));
    }

    pub(super) fn window(&mut self, id: FlowId, now: Instant) -> u64 {
        let (is_paced, horizon) = (self.is_paced(&self.flows[id]), self.horizon());
        let room = WINDOWS_BYTES / self.flows.holding.len().max(1);
        self.flows[id].pace.window(is_paced, room, horizon, now)
    }

    /// A smaller window takes nothing back, so a flow whose consumers are stuck closes, and opens again with that.
    pub(super) fn give_back_surplus(&mut self, now: Instant) {
        let before = std::mem::take(&mut self.stalls);
        for id in self.flows.holding.clone() {
            let Some(flow) = self.flows.get(id).filter(|flow| self.is_paced(flow)) else { continue };
            let (held, landed) = (flow.held.len() as u64, flow.pace.landed);
            if flow.state != State::Open || flow.unsettled > 0 || held <= 2 * self.window(id, now) {
                continue;
            }
            let since = before.get(&id).filter(|(then, _)| *then == landed).map_or(now, |(_, since)| *since);
            if now - since < LONGEST_STALL {
                self.stalls.insert(id, (landed, since));
            } else {
                self.flows[id].retry_at = Some(now + STALL_REST);
                self.close(id, now);
            }
        }
    }
}
