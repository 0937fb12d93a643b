//! Failover: [`machine`] decides, free of I/O and clocks, and [`driver`] carries its decisions out.

mod control;
mod driver;
mod list_url;
mod lists;
mod machine;
mod members;
mod plan;
mod policy;
mod pool;
mod search;

pub use control::Control;
pub use driver::Failover;
pub(crate) use plan::Plan;

use crate::{Error, Uri};

/// What a [`Failover`] tells the protocol that owns it.
///
/// Each link's events are `Opened`, its frames, and `Lost`. No frame of a link comes after its `Lost`.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<F> {
    /// A link has finished its handshake. Log in, restore the protocol's state, and call [`Failover::established`]
    /// once the peer has accepted, or else [`Failover::abandon`].
    #[non_exhaustive]
    Opened {
        /// The member that it leads to.
        uri: Uri,
        /// Whether an earlier link was opened, so that some peer may know this client.
        is_reconnect: bool,
    },
    /// A frame arrived on the current link.
    Frame(F),
    /// A link to a better member is ready. Start nothing new, and call [`Failover::drained`] when nothing is in flight.
    /// It comes only if [`Failover::drain_before_moving`] asked for it.
    Moving,
    /// The move is off, and the current link stays.
    Staying,
    /// The current link is gone, with whatever it had not written.
    Lost(Error),
    /// No link will come. It is the last event.
    Failed(Error),
}

/// What a [`Failover`] tells its observers.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Status {
    /// The first link is established.
    Connected(Uri),
    /// The established link is gone. This comes before any attempt to reconnect.
    Interrupted(Uri, Error),
    /// A link is established again.
    Resumed(Uri),
    /// It has given up.
    Failed(Error),
}
