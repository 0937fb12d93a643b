//! Whether there is room for a send, in the store and in the queues that it reaches.

use std::sync::atomic::Ordering::SeqCst;

use towline_message::Millis;

use super::Client;
use crate::config::has_passed;
use crate::directory::{Keep, Parcel, Target};
use crate::error::{Error, ErrorKind};
use crate::outbox::Receipt;
use crate::queue::Role;
use crate::rules::WhenFull;

pub(super) enum Verdict {
    Go,
    /// The connection is alerted when it is worth asking again.
    Wait,
    Refuse(Error),
}

impl Client {
    pub(super) fn verdict<'a>(
        &self,
        parcels: impl IntoIterator<Item = &'a Parcel>,
        receipt: &Receipt,
        asked_at: Millis,
    ) -> Verdict {
        let store_lacks_room = self.store_lacks_room(receipt);
        let mut verdict = Verdict::Go;
        for (message, Target { queue, keep, .. }) in
            parcels.into_iter().flat_map(|parcel| parcel.targets.iter().map(|target| (&parcel.message, target)))
        {
            let is_stored = *keep != Keep::InMemory;
            let is_own_limit = queue.makes_wait(is_stored, &self.outbox);
            if !(is_own_limit || is_stored && store_lacks_room) {
                continue;
            }
            let policy =
                if queue.role == Role::Schedule { self.rules.policy(&message.destination) } else { queue.policy() };
            if let WhenFull::FailAfter(patience) = policy.when_full
                && has_passed(patience, asked_at, self.now())
            {
                let problem = match (is_own_limit, is_stored) {
                    (true, true) => format!("{} is at its store limit", queue.destination),
                    (true, false) => format!("{} is at its memory limit", queue.destination),
                    (false, _) => format!("the broker's store has no room for {}", queue.destination),
                };
                return Verdict::Refuse(Error::new(ErrorKind::NoRoom, problem));
            }
            verdict = Verdict::Wait;
        }
        verdict
    }

    /// At the store's limit everyone waits. On a full disk those who can be told are refused instead.
    pub(super) fn store_lacks_room(&self, receipt: &Receipt) -> bool {
        if self.shared.disk_full.load(SeqCst) {
            !matches!(receipt, Receipt::Reply(_))
        } else {
            self.shared.at_store_limit.load(SeqCst)
        }
    }
}
