use std::mem;
use std::sync::Arc;

use towline_message::Destination;

use crate::broker::Shared;
use crate::committer::Job;
use crate::consumer::Consumer;
use crate::drops::DropCause;
use crate::outbox::Outbox;
use crate::queue::Queue;

/// The work that a batch of calls has made due. It is put off until the batch ends and no lock is held, so that each
/// queue dispatches, the committer is woken and each socket is written for the whole batch at once.
#[derive(Default)]
pub(crate) struct Effects {
    jobs: Vec<Job>,
    queues: Vec<Arc<Queue>>,
    consumers: Vec<Arc<Consumer>>,
    outboxes: Vec<Arc<Outbox>>,
    drops: Vec<(Destination, DropCause, u64)>,
}

impl Effects {
    pub(crate) fn submit(&mut self, job: Job) {
        self.jobs.push(job);
    }

    pub(crate) fn count_drops(&mut self, destination: &Destination, cause: DropCause, count: u64) {
        match self.drops.last_mut() {
            Some(last) if (&last.0, last.1) == (destination, cause) => last.2 += count,
            _ if count > 0 => self.drops.push((destination.clone(), cause, count)),
            _ => {}
        }
    }

    pub(crate) fn dispatch(&mut self, queue: Arc<Queue>) {
        self.queues.push(queue);
    }

    /// The consumer may have room again, or have reached the end of what it waits for.
    pub(crate) fn resume(&mut self, consumer: Arc<Consumer>) {
        if !self.consumers.last().is_some_and(|last| Arc::ptr_eq(last, &consumer)) {
            self.consumers.push(consumer);
        }
    }

    pub(crate) fn flush(&mut self, outbox: Arc<Outbox>) {
        self.outboxes.push(outbox);
    }

    /// Carries everything out, and whatever that makes due in turn.
    pub(crate) fn apply(&mut self, shared: &Shared) {
        loop {
            shared.mailbox.post(&mut self.jobs);
            if self.queues.is_empty() && self.consumers.is_empty() && self.outboxes.is_empty() {
                return self
                    .drops
                    .drain(..)
                    .for_each(|(from, cause, count)| shared.drops.lock().count(from, cause, count));
            }
            let now = shared.clock.now();
            self.drain(|effects| &mut effects.consumers, |consumer, effects| consumer.resume(now, effects));
            self.drain(|effects| &mut effects.queues, |queue, effects| queue.dispatch(now, effects));
            self.flush_outboxes();
        }
    }

    /// Writes what the connections have been told so far, ahead of the rest.
    pub(crate) fn flush_outboxes(&mut self) {
        self.drain(|effects| &mut effects.outboxes, |outbox, effects| outbox.flush(effects));
    }

    /// Works off one list as it is now, keeping its allocation.
    fn drain<T>(&mut self, list: fn(&mut Self) -> &mut Vec<T>, mut work: impl FnMut(T, &mut Self)) {
        let mut items = mem::take(list(self));
        items.drain(..).for_each(|item| work(item, self));
        items.append(list(self));
        *list(self) = items;
    }
}
