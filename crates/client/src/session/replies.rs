//! Replies to requests. All come to one temporary queue, and find their callers by correlation id.

use std::task::Waker;
use std::time::Duration;

use foldhash::HashMap;
use tokio::sync::oneshot;
use towline_message::{Destination, DestinationKind, Text};
use towline_openwire::ConsumerInfo;

use super::clock::Clock;
use super::resource::Resource;
use super::{Answer, Caller, Key, Rules, Session, Taken, tell};
use crate::{AckMode, Error, Message, Outcome, RedeliveryPolicy, Result};

const PREFETCH: i32 = 1000;

pub(super) struct Replies {
    queue: Key,
    consumer: Key,
    destination: Destination,
    callers: HashMap<Text, Caller<Message>>,
    last_number: u64,
    /// It serves only the requests that it has. Artemis may delete a restored queue along with the lost link.
    is_retired: bool,
}

impl Session {
    /// Gives the address and the correlation id for a request, and its reply.
    pub(crate) fn expect_reply(&mut self) -> Result<(Destination, Text, Answer<Message>)> {
        self.check_open()?;
        let replies = self.replies.pop_if(|replies| !replies.is_retired).unwrap_or_else(|| self.open_replies());
        let replies = self.replies.push_mut(replies);
        replies.last_number += 1;
        let correlation_id = Text::from(format!("{}:{}", replies.destination.name, replies.last_number));
        let (caller, answer) = oneshot::channel();
        replies.callers.insert(correlation_id.clone(), caller);
        Ok((replies.destination.clone(), correlation_id, answer))
    }

    pub(crate) fn forget_reply(&mut self, correlation_id: &Text) {
        self.replies.iter_mut().for_each(|replies| drop(replies.callers.remove(correlation_id)));
        self.close_replies(|replies| replies.is_retired && replies.callers.is_empty());
    }

    pub(super) fn retire_replies(&mut self) {
        self.replies.iter_mut().for_each(|replies| replies.is_retired = true);
        self.close_replies(|replies| replies.callers.is_empty());
    }

    fn open_replies(&mut self) -> Replies {
        let kind = DestinationKind::TempQueue;
        let queue = self.add(|session, key| Resource::Temporary(session.temporary(kind, key)), None);
        let destination = self.temporary(kind, queue);
        let info = ConsumerInfo { destination: destination.clone(), prefetch_size: PREFETCH, ..<_>::default() };
        // A reply goes to its caller as it arrives, so none is ever kept.
        let rules = Rules {
            ack_mode: AckMode::Auto,
            redelivery: RedeliveryPolicy::new(),
            max_bytes: usize::MAX,
            audit_depth: 0,
            drops_expired: false,
        };
        let consumer = self.add(|session, key| session.consumer(key, info, rules), None);
        Replies { queue, consumer, destination, callers: HashMap::default(), last_number: 0, is_retired: false }
    }

    pub(super) fn route_replies(&mut self, key: Key, clock: &impl Clock) {
        let Some(index) = self.replies.iter().position(|replies| replies.consumer == key) else { return };
        let taken = self.change(key, |subscription, _| subscription.take(clock, Duration::MAX, Waker::noop()));
        if let Some(Taken::Message(reply)) = taken
            && let Some(correlation_id) = &reply.message.correlation_id
            && let Some(caller) = self.replies[index].callers.remove(correlation_id)
        {
            tell(caller, Ok(Message::wrap(reply.message)));
        }
    }

    pub(super) fn fail_replies_on(&mut self, key: Key, error: &Error) {
        self.fail_replies(|replies| key == replies.queue || key == replies.consumer, error);
    }

    pub(super) fn fail_replies(&mut self, is_hit: impl Fn(&Replies) -> bool, error: &Error) {
        let callers = self.replies.iter_mut().filter(|replies| is_hit(replies)).flat_map(|it| it.callers.drain());
        callers.for_each(|(_, caller)| tell(caller, Err(error.clone().with_outcome(Outcome::Unknown))));
        self.close_replies(is_hit);
    }

    fn close_replies(&mut self, is_over: impl Fn(&Replies) -> bool) {
        for replies in self.replies.extract_if(.., |replies| is_over(replies)).collect::<Vec<_>>() {
            self.release(replies.consumer);
            self.release(replies.queue);
        }
    }
}
