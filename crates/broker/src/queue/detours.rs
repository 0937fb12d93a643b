//! Keeps a queue's messages from taking a longer way to a consumer, or wandering back and forth between brokers.

use std::sync::Arc;

use towline_selector::Scope;

use super::Waiting;
use crate::consumer::Consumer;
use crate::links::{Journey, Relay};

/// So many ticks after its consumer has left, a message may go back. Many applications open a consumer for each receive.
const GRACE_TICKS: u8 = 2;
const MAX_DEPARTED: usize = 16;

#[derive(Default)]
pub(super) struct Detours {
    /// Applications' consumers that left a moment ago, with the ticks for which they still count.
    departed: Vec<(Arc<Consumer>, u8)>,
}

impl Detours {
    /// Whether a link should leave a message to one of the `others`.
    ///
    /// It does if another link leads to the same application more directly. It also does if it would take the message
    /// back to where that has been, unless every other way is back too and none is shorter.
    pub(super) fn forbids<'a>(
        &'a self,
        relay: &Relay,
        waiting: &Waiting,
        others: impl Iterator<Item = &'a Arc<Consumer>>,
    ) -> bool {
        let journey = Journey::of(&waiting.message);
        let leads_back = relay.leads_back(&journey);
        let is_better = |other: &Consumer| match &other.request.relay {
            None => leads_back,
            Some(other) if other.path.len() < relay.path.len() => {
                leads_back || other.path.first() == relay.path.first()
            }
            Some(other) => leads_back && !other.leads_back(&journey),
        };
        let mut all = others.chain(self.departed.iter().map(|(consumer, _)| consumer));
        let scope = Scope::new(&waiting.message, waiting.redeliveries);
        all.any(|other| is_better(other) && other.wants(&scope))
    }

    pub(super) fn note_departure(&mut self, consumer: Arc<Consumer>) {
        self.departed.retain(|(earlier, _)| earlier.request.selector != consumer.request.selector);
        if self.departed.len() < MAX_DEPARTED {
            self.departed.push((consumer, GRACE_TICKS));
        }
    }

    /// Returns whether a departed consumer has stopped counting.
    pub(super) fn tick(&mut self) -> bool {
        self.departed.iter_mut().for_each(|(_, ticks)| *ticks -= 1);
        self.departed.extract_if(.., |(_, ticks)| *ticks == 0).count() > 0
    }
}
