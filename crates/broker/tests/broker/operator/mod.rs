mod actions;
mod obstacles;
mod rights;
mod scans;
mod status;

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use towline_broker::{Action, BacklogStatus, Found, Operator, OperatorError, Progress, Selection, Source};

use crate::harness::{World, number, place};

impl World {
    fn root(&self) -> Operator {
        self.broker.operator(Some("root".into()), false)
    }

    /// Runs the committer for as long as a request needs it.
    fn finish<T>(&mut self, request: impl Future<Output = T>) -> T {
        let mut request = pin!(request);
        loop {
            match request.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(outcome) => return outcome,
                Poll::Pending => assert!(self.committer.turn().unwrap(), "the request waits for nothing"),
            }
        }
    }

    /// Scans to the end, and adds the pages up.
    fn scan_as(
        &mut self,
        operator: &Operator,
        source: &Source,
        selection: &Selection,
        action: &Action,
    ) -> Result<Progress, OperatorError> {
        let mut total = Progress::default();
        loop {
            let page = self.finish(operator.scan(source, selection, action, total.next, usize::MAX))?;
            total.found.extend(page.found);
            (total.affected, total.skipped, total.next) =
                (total.affected + page.affected, total.skipped + page.skipped, page.next);
            if total.next.is_none() {
                self.settle();
                return Ok(total);
            }
        }
    }

    /// Returns how many messages were affected, and how many skipped.
    fn act(&mut self, name: &str, selector: &str, action: Action) -> (u64, u64) {
        let progress = self.scan_as(&self.root(), &queue(name), &matching(selector), &action).unwrap();
        (progress.affected, progress.skipped)
    }

    fn look(&mut self, source: &Source) -> Vec<Found> {
        self.scan_as(&self.root(), source, &Selection::default(), &Action::Look).unwrap().found
    }

    fn backlog(&self, name: &str) -> BacklogStatus {
        self.root().queue(&place(name)).unwrap().backlog
    }
}

fn queue(name: &str) -> Source {
    Source::Queue(place(name))
}

fn matching(selector: &str) -> Selection {
    Selection { selector: Some(selector.into()), ..Selection::default() }
}

fn keyed<'a>(found: impl IntoIterator<Item = &'a Found>) -> Selection {
    let keys = found.into_iter().map(|found| found.key.to_string().parse().unwrap());
    Selection { keys: Some(keys.collect()), ..Selection::default() }
}

fn numbers_of(found: &[Found]) -> Vec<u32> {
    found.iter().map(|found| number(&found.message)).collect()
}
