//! Lets one channel at a time carry a downstream link, which a reload may take off the connection that it shared.
//!
//! Otherwise its new channel would send a queue's later messages while the old one still settles the earlier ones.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Channel;
use crate::Role;
use crate::names::LinkKey;
use crate::orders::{Leg, Mode};

/// The links that a channel is in charge of. Each one's board sees whether its token still lives.
pub(super) type Charges = BTreeMap<LinkKey, Arc<()>>;

impl Channel {
    /// Returns false while another channel still has flows of the link.
    pub(super) fn take_charge(&mut self, leg: &Leg) -> bool {
        if !self.awaits_charge(leg) {
            return true;
        }
        let mut board = leg.board.lock();
        let is_free = board.charge.strong_count() == 0;
        if is_free {
            board.charge = Arc::downgrade(self.charges.entry(leg.key.clone()).or_default());
        }
        is_free
    }

    pub(super) fn review_charges(&mut self) {
        let (legs, flows) = (&self.orders.legs, &self.flows);
        self.charges.retain(|link, _| {
            legs.iter().any(|leg| leg.key == *link) || flows.iter().any(|(_, flow)| flow.key.link == *link)
        });
        self.needs_plan |= legs.iter().any(|leg| self.awaits_charge(leg));
    }

    fn awaits_charge(&self, leg: &Leg) -> bool {
        (leg.key.role, self.orders.mode) == (Role::Downstream, Mode::Run) && !self.charges.contains_key(&leg.key)
    }
}
