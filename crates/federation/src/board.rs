//! Where a link's channels post how it is doing.

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::sync::Weak;

use towline_broker::Broker;
use towline_message::Destination;

use crate::names::ChannelKey;
use crate::{Counts, DemandStatus, Fault, Lag, Link, LinkState, LinkStatus};

#[derive(Default)]
pub(crate) struct Board {
    pub(crate) channels: BTreeMap<ChannelKey, Report>,
    /// Lives while a channel is in charge of a downstream link.
    pub(crate) charge: Weak<()>,
    pub(crate) peer: Option<String>,
    pub(crate) connections: u64,
    pub(crate) counts: Counts,
    pub(crate) lag: Lag,
    pub(crate) last_error: Option<Fault>,
    /// How many of its messages waited in each queue when the last consumer left.
    pub(crate) stranded: BTreeMap<Destination, u64>,
}

/// One channel's part.
#[derive(Default)]
pub(crate) struct Report {
    pub(crate) state: LinkState,
    pub(crate) demand: Vec<DemandStatus>,
    pub(crate) batches_in_doubt: u64,
}

impl Board {
    pub(crate) fn status(&mut self, link: &Link, broker: &Broker) -> LinkStatus {
        self.stranded.retain(|queue, count| {
            *count = (*count).min(broker.appetite(queue, None, broker.site()).map_or(0, |it| it.waiting));
            *count > 0
        });
        let own = self.channels.iter().find(|(key, _)| key.takeover.is_none());
        LinkStatus {
            name: link.name.to_string(),
            role: link.role,
            url: link.remote.address(),
            state: own.map_or(LinkState::Stopped, |(_, report)| report.state),
            peer: self.peer.clone(),
            connections: self.connections,
            demand: self.channels.values().flat_map(|report| report.demand.iter().cloned()).collect(),
            counts: self.counts,
            stranded: self.stranded.values().sum(),
            batches_in_doubt: self.channels.values().map(|report| report.batches_in_doubt).sum(),
            last_error: self.last_error.clone(),
            lag: self.lag,
        }
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, more: Self) {
        self.moved += more.moved;
        self.replies += more.replies;
        self.filtered += more.filtered;
        self.skipped += more.skipped;
        self.dead_lettered += more.dead_lettered;
    }
}
