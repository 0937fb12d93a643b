//! What this broker's consumers want.

use std::collections::BTreeSet;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;
use towline_message::{Destination, Text};

/// All that is wanted at one moment. Advisories and temporary destinations are left out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Demand {
    /// What consumers, durable subscriptions, virtual topics' queues and composite topics want.
    pub wants: BTreeSet<Want>,
    /// The durable subscriptions of applications, and those under [`LINKS_CLIENT_ID`](crate::LINKS_CLIENT_ID).
    pub subscriptions: BTreeSet<Subscription>,
    /// The queues that exist.
    pub queues: BTreeSet<Destination>,
}

/// Stands for any number of consumers that want the same.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Want {
    /// A queue, a topic or a pattern.
    pub destination: Destination,
    /// Which of a queue's messages. A topic's are all wanted.
    pub selector: Option<Text>,
    /// The sites that it has come through; none if an application here wants it.
    pub path: Vec<Text>,
    /// The whole destination of the application's durable subscription that wants it.
    pub subscribed: Option<Destination>,
}

/// A durable subscription.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subscription {
    /// The client id that owns it.
    pub client_id: Text,
    /// Its name.
    pub name: Text,
    /// The topic, pattern or composite that it collects from.
    pub topic: Destination,
    /// Its selector.
    pub selector: Option<Text>,
    /// Whether it skips what its own client sent.
    pub no_local: bool,
}

/// How a queue's consumers are doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Appetite {
    /// How many more messages those in question would take at once.
    pub credit: u64,
    /// How many messages wait, whoever wants them.
    pub waiting: u64,
    /// How many those in question have been given so far.
    pub taken: u64,
}

/// Counts the changes of demand.
#[derive(Default)]
pub(crate) struct Changes(Mutex<(u64, Option<Waker>)>);

impl Changes {
    pub(crate) fn note(&self) {
        let mut state = self.0.lock();
        state.0 += 1;
        state.1.take().into_iter().for_each(Waker::wake);
    }

    pub(crate) fn poll(&self, seen: u64, cx: &Context) -> Poll<u64> {
        let mut state = self.0.lock();
        if state.0 != seen {
            return Poll::Ready(state.0);
        }
        state.1 = Some(cx.waker().clone());
        Poll::Pending
    }
}
