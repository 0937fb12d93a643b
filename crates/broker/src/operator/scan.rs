//! Looking through messages, and acting on them, a page at a time.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use towline_message::{Destination, DestinationKind, Message, Millis, Text};
use towline_selector::Selector;
use towline_store::Position;

use super::{Operator, OperatorError, Outcome};
use crate::catalog::SubscriptionName;
use crate::queue::Queue;
use crate::rules::Right;

/// Where messages wait.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// A queue or a temporary queue.
    Queue(Destination),
    /// A durable subscription.
    Subscription {
        /// The client id that owns it.
        client_id: Text,
        /// Its name.
        name: Text,
    },
    /// The schedule: messages that are due once, those that repeat, and rejected ones on their way back.
    Schedule,
}

/// A test that a selector cannot express. It runs while commits wait, so it has to be quick.
pub type Filter = Arc<dyn Fn(&Message) -> bool + Send + Sync>;

/// The messages that pass all of these. By default, every message.
#[derive(Clone, Default)]
pub struct Selection {
    /// Their keys.
    pub keys: Option<BTreeSet<MessageKey>>,
    /// A JMS selector; a blank one selects everything.
    pub selector: Option<Text>,
    /// Any other test.
    pub filter: Option<Filter>,
}

/// What to do with each message. All but a look and a copy leave alone those that consumers hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Return it. This needs the read right.
    Look,
    /// Delete it. This needs the admin right.
    Remove,
    /// Send it to a queue and delete it, in one write. This needs all that a copy and a removal do.
    MoveTo(Destination),
    /// Send it to a queue. This needs the read right, and the write right there.
    CopyTo(Destination),
    /// Move a dead letter back to the queue or the durable subscription that it came from.
    Retry,
}

/// Names a message within its source, for as long as it is there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct MessageKey {
    /// Which of the source's lists.
    pub(crate) part: usize,
    pub(crate) position: Position,
}

/// Where a scan goes on. It never reaches messages that came after its first page, so it ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bookmark {
    pub(crate) at: MessageKey,
    pub(crate) horizon: u64,
}

/// A message that was looked at.
#[derive(Clone, Debug)]
pub struct Found {
    /// Its key.
    pub key: MessageKey,
    /// The message.
    pub message: Arc<Message>,
    /// How often it was delivered and came back.
    pub redeliveries: u32,
    /// Whether a consumer or a transaction has it.
    pub is_in_flight: bool,
    /// When it is next due, if it is in the schedule.
    pub due: Option<Millis>,
}

/// What one page of a scan did.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    /// What a look found.
    pub found: Vec<Found>,
    /// How many messages it found, deleted or sent.
    pub affected: u64,
    /// How many selected messages it left alone: those in flight, and those with nowhere to go.
    pub skipped: u64,
    /// None once the scan is complete.
    pub next: Option<Bookmark>,
}

/// One page's work for the committer, checked.
pub(crate) struct Scan {
    pub(crate) operator: Operator,
    /// None for the schedule.
    pub(crate) backlog: Option<Arc<Queue>>,
    pub(crate) keys: Option<BTreeSet<MessageKey>>,
    pub(crate) action: Action,
    pub(crate) from: Option<Bookmark>,
    pub(crate) limit: usize,
    selector: Option<Selector>,
    filter: Option<Filter>,
}

impl Scan {
    /// The schedule has all destinations' messages, so there the right is checked for each.
    pub(crate) fn selects(&self, message: &Message, redeliveries: u32) -> bool {
        let right = if self.action == Action::Look { Right::Read } else { Right::Admin };
        self.selector.as_ref().is_none_or(|selector| selector.matches(message, redeliveries))
            && self.filter.as_ref().is_none_or(|filter| filter(message))
            && (self.backlog.is_some() || self.operator.check(right, &message.destination).is_ok())
    }
}

impl Operator {
    /// Does the next page of a scan, for at most `limit` messages. Each page is one atomic write, on disk when this
    /// returns, and is short enough not to hold commits up. A page may find nothing though more follows.
    pub async fn scan(
        &self,
        source: &Source,
        selection: &Selection,
        action: &Action,
        from: Option<Bookmark>,
        limit: usize,
    ) -> Outcome<Progress> {
        let Selection { keys, selector, filter } = selection.clone();
        let selector = selector.filter(|text| !text.trim().is_empty()).map(|text| Selector::parse(&text));
        let selector =
            selector.transpose().map_err(|error| OperatorError::Invalid(format!("wrong selector: {error}")))?;
        let backlog = self.open_source(source, action)?;
        let (operator, action, limit) = (self.clone(), action.clone(), limit.max(1));
        let scan = Scan { operator, backlog, keys, action, from, limit, selector, filter };
        self.errand(move |committer| committer.scan(&scan)).await
    }

    fn open_source(&self, source: &Source, action: &Action) -> Outcome<Option<Arc<Queue>>> {
        let backlog = match source {
            Source::Queue(queue) => self.find_queue(queue)?,
            Source::Subscription { client_id, name } => {
                self.find_subscription(&SubscriptionName { client_id: client_id.clone(), name: name.clone() })?
            }
            Source::Schedule => {
                return match action {
                    Action::Look => Ok(None),
                    Action::Remove => self.check_change().map(|()| None),
                    _ => Err(OperatorError::Invalid("scheduled messages can only be listed and deleted".into())),
                };
            }
        };
        if *action != Action::Remove {
            self.check(Right::Read, &backlog.destination)?;
        }
        if !matches!(action, Action::Look | Action::CopyTo(_)) {
            self.check(Right::Admin, &backlog.destination)?;
        }
        if let Action::MoveTo(target) | Action::CopyTo(target) = action {
            if target.kind != DestinationKind::Queue || *target == backlog.destination {
                return Err(OperatorError::Invalid(format!("messages can go only to another queue, not {target}")));
            }
            self.open_for_sending(target)?;
        }
        Ok(Some(backlog))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.clone() {
            Self::Queue(queue) => queue.fmt(f),
            Self::Subscription { client_id, name } => SubscriptionName { client_id, name }.fmt(f),
            Self::Schedule => f.write_str("the schedule"),
        }
    }
}

impl fmt::Display for MessageKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{}", self.part, self.position.rank, self.position.sequence)
    }
}

impl FromStr for MessageKey {
    type Err = OperatorError;

    fn from_str(text: &str) -> Outcome<Self> {
        let parse = || {
            let (part, position) = text.split_once('-')?;
            let (rank, sequence) = position.split_once('-')?;
            let position = Position { rank: rank.parse().ok()?, sequence: sequence.parse().ok()? };
            Some(Self { part: part.parse().ok()?, position })
        };
        parse().ok_or_else(|| OperatorError::Invalid(format!("{text:?} is not the key of a message")))
    }
}

impl fmt::Display for Bookmark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.at, self.horizon)
    }
}

impl FromStr for Bookmark {
    type Err = OperatorError;

    fn from_str(text: &str) -> Outcome<Self> {
        let parse = || {
            let (at, horizon) = text.rsplit_once('-')?;
            Some(Self { at: at.parse().ok()?, horizon: horizon.parse().ok()? })
        };
        parse().ok_or_else(|| OperatorError::Invalid(format!("{text:?} is not where an earlier page ended")))
    }
}
