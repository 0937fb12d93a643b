use std::fmt;
use std::sync::Arc;

use tokio::sync::mpsc;

use super::plan::Vetting;
use crate::{Uri, UriError};

/// Changes the members of a running [`Failover`](super::Failover) from any task. Once that has ended, it does nothing.
///
/// To *rebalance* is to order the members afresh and move to the first, unless the link is there already or at a
/// priority member. The old link is kept until the new one has answered.
#[derive(Clone)]
pub struct Control {
    pub(super) commands: mpsc::UnboundedSender<Command>,
    pub(super) vetting: Arc<Vetting>,
}

pub(super) enum Command {
    Add(Vec<Uri>),
    Remove(Vec<Uri>),
    Hurry,
    Rebalance,
}

impl Control {
    /// Adds members, with the `nested.` options. If one is wrong, none is added.
    pub fn add(&self, uris: impl IntoIterator<Item = Uri>, rebalance: bool) -> Result<(), UriError> {
        self.order(Command::Add(self.vetting.members(uris)?), rebalance);
        Ok(())
    }

    /// Removes members. A link to one of them stays unless `rebalance` is set.
    pub fn remove(&self, uris: impl IntoIterator<Item = Uri>, rebalance: bool) {
        self.order(Command::Remove(uris.into_iter().collect()), rebalance);
    }

    /// Tries again at once if there is no link. A link that is up stays unless `rebalance` is set.
    pub fn reconnect(&self, rebalance: bool) {
        self.order(Command::Hurry, rebalance);
    }

    fn order(&self, command: Command, rebalance: bool) {
        for command in [command].into_iter().chain(rebalance.then_some(Command::Rebalance)) {
            self.commands.send(command).ok();
        }
    }
}

impl fmt::Debug for Control {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Control").finish_non_exhaustive()
    }
}
