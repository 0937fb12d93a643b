//! What an operator may see and do. Every check of rights is here, whichever HTTP route asks.

mod actions;
mod error;
mod scan;
mod status;
mod survey;

use std::sync::Arc;

use futures_channel::oneshot;
use towline_message::{Destination, Millis, Text};

pub use self::error::OperatorError;
pub(crate) use self::scan::Scan;
pub use self::scan::{Action, Bookmark, Filter, Found, MessageKey, Progress, Selection, Source};
pub use self::status::{
    BacklogStatus, BranchStatus, ConnectionStatus, ConsumerStatus, Counts, Obstacle, Overview, QueueStatus, Stored,
    SubscriptionStatus, SyncTimes, TopicStatus,
};
use crate::broker::Shared;
use crate::committer::Committer;
use crate::roster::Identity;
use crate::rules::{Right, Rules};

type Outcome<T> = Result<T, OperatorError>;

/// One user's view of the broker, under the rules as they were when it was made. Make one for each request.
///
/// An *administrator* has the admin right on all queues and topics. A *viewer* changes nothing, whatever its rights.
/// Both see the status of everything; anyone else sees that of the destinations on which it has some right.
#[derive(Clone)]
pub struct Operator {
    shared: Arc<Shared>,
    identity: Arc<Identity>,
    rules: Arc<Rules>,
    is_administrator: bool,
    is_viewer: bool,
}

/// What an operator may do with one destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rights {
    /// See its messages.
    pub read: bool,
    /// Send to it.
    pub write: bool,
    /// Make, remove, pause and purge it.
    pub admin: bool,
}

impl Operator {
    pub(crate) fn new(shared: Arc<Shared>, user: Option<Text>, is_viewer: bool) -> Self {
        let (identity, rules) = (Identity { user, ..Identity::default() }, shared.directory.read().rules.clone());
        let everything = [Destination::queue(">"), Destination::topic(">")];
        let is_administrator = !is_viewer && everything.iter().all(|all| rules.allows(&identity, Right::Admin, all));
        Self { shared, identity: Arc::new(identity), rules, is_administrator, is_viewer }
    }

    /// Its user; none if it is anonymous.
    pub fn user(&self) -> Option<&Text> {
        self.identity.user.as_ref()
    }

    /// The broker's clock.
    pub fn now(&self) -> Millis {
        self.shared.clock.now()
    }

    /// Whether it is an administrator.
    pub fn is_administrator(&self) -> bool {
        self.is_administrator
    }

    /// Whether it is a viewer.
    pub fn is_viewer(&self) -> bool {
        self.is_viewer
    }

    /// Its rights on a destination, or on all that a pattern or a composite covers.
    pub fn rights(&self, destination: &Destination) -> Rights {
        let has = |right| self.check(right, destination).is_ok();
        Rights { read: has(Right::Read), write: has(Right::Write), admin: has(Right::Admin) }
    }

    /// Refuses all but an administrator.
    pub fn check_administrator(&self) -> Outcome<()> {
        self.check_change()?;
        if self.is_administrator { Ok(()) } else { Err(self.lacks("the admin right on queue://> and topic://>")) }
    }

    /// Refuses all but those who see the status of everything.
    pub fn check_oversight(&self) -> Outcome<()> {
        if self.is_viewer { Ok(()) } else { self.check_administrator() }
    }

    fn check_change(&self) -> Outcome<()> {
        if self.is_viewer { Err(self.lacks("more than the read-only role")) } else { Ok(()) }
    }

    fn lacks(&self, what: &str) -> OperatorError {
        OperatorError::Denied(format!("this needs {what}, which {} does not have", self.identity.describe_user()))
    }

    /// Temporary destinations are open to every client, but only their owner may consume from them.
    pub(crate) fn check(&self, right: Right, destination: &Destination) -> Outcome<()> {
        if !matches!(right, Right::Read) {
            self.check_change()?;
        }
        destination.members().iter().try_for_each(|member| match right {
            Right::Read | Right::Admin if member.kind.is_temporary() => self.check_administrator(),
            _ => Ok(self.rules.check(&self.identity, right, member)?),
        })
    }

    fn oversees(&self) -> bool {
        self.is_administrator || self.is_viewer
    }

    fn sees(&self, destination: &Destination) -> bool {
        let has_a_right = |member: &Destination| {
            !member.kind.is_temporary()
                && [Right::Read, Right::Write, Right::Admin]
                    .into_iter()
                    .any(|right| self.rules.allows(&self.identity, right, member))
        };
        self.oversees() || destination.members().iter().all(has_a_right)
    }

    /// Has the committer do a short piece of work, and returns once whatever that wrote is on disk.
    async fn errand<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Committer) -> Result<Outcome<T>, towline_store::Error> + Send + 'static,
    ) -> Outcome<T> {
        let (reply, outcome) = oneshot::channel();
        self.shared.mailbox.post_errand(Box::new(move |committer| {
            let outcome = work(committer)?;
            Ok(Box::new(move || drop(reply.send(outcome))))
        }));
        outcome.await.unwrap_or(Err(OperatorError::Stopped))
    }
}
