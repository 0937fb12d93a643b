//! Links between brokers. `docs/federation.md` is the manual.
//!
//! The [`Manager`] turns settings into *channels*. A channel is one OpenWire connection to another broker and one
//! client of this broker, and carries one link, or two that share it. Each of its *flows* is a consumer at one end whose
//! messages go to the other. They cross in batches: the other broker prepares its part in an XA branch, this broker
//! stores its part together with a mark that says so, and then the branch is committed.

mod board;
mod channel;
mod downstream;
mod driver;
mod manager;
mod names;
mod orders;
mod plan;
mod policy;
mod remote;
mod seen;
mod settings;
mod status;
mod transform;

pub use manager::Manager;
pub use settings::{
    DEFAULT_PRIORITY, DownstreamGrant, Federation, Link, MAX_HOPS, Policy, PolicyKind, Remote, Role, Settings, Step,
    Subscription,
};
pub use status::{Counts, DemandStatus, Fault, FederationStatus, Lag, LinkState, LinkStatus, State, Status};
pub use towline_broker::PATH_PROPERTY;
