use std::collections::VecDeque;
use std::mem;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use towline_store::Change;

use super::errands::Errand;
use super::job::Job;

/// How long a job that nobody waits for may wait for one that somebody does, before it gets a sync of its own.
pub(super) const LINGER: Duration = Duration::from_millis(10);

/// The jobs that have come in since the committer last looked.
#[derive(Default)]
pub(crate) struct Mailbox {
    state: Mutex<State>,
    bell: Condvar,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    /// The reads that need not wait for their turn, which a flood of sends would make late.
    loads: Vec<Job>,
    /// Changes to the catalog. They are kept apart, so that the committer can take them ahead of their turn.
    catalog: Vec<Vec<Change>>,
    has_urgent: bool,
    /// The committer is not going to look again soon, so any job has to wake it.
    is_asleep: bool,
    /// The committer has gone.
    is_closed: bool,
}

impl State {
    fn is_empty(&self) -> bool {
        self.jobs.is_empty() && self.loads.is_empty()
    }
}

impl Mailbox {
    /// Takes all of `jobs`.
    pub(crate) fn post(&self, jobs: &mut Vec<Job>) {
        if !jobs.is_empty() {
            let is_urgent = jobs.iter().any(Job::is_urgent);
            self.deliver(jobs.drain(..), is_urgent);
        }
    }

    pub(crate) fn post_one(&self, job: Job) {
        let is_urgent = job.is_urgent();
        self.deliver([job], is_urgent);
    }

    /// An errand that will never run is dropped, which its sender notices.
    pub(crate) fn post_errand(&self, errand: Errand) {
        self.post_one(Job::Errand(errand));
        if self.state.lock().is_closed {
            self.close();
        }
    }

    pub(super) fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        let (errands, others): (VecDeque<_>, _) = state.jobs.drain(..).partition(|job| matches!(job, Job::Errand(_)));
        state.jobs = others;
        drop(state);
        drop(errands);
    }

    pub(crate) fn post_catalog(&self, changes: Vec<Change>) {
        self.state.lock().catalog.push(changes);
        self.post_one(Job::Catalog);
    }

    pub(super) fn collect_catalog(&self) -> Vec<Vec<Change>> {
        mem::take(&mut self.state.lock().catalog)
    }

    fn deliver(&self, jobs: impl IntoIterator<Item = Job>, is_urgent: bool) {
        let mut state = self.state.lock();
        for job in jobs {
            if job.may_overtake() { state.loads.push(job) } else { state.jobs.push_back(job) }
        }
        state.has_urgent |= is_urgent;
        let must_wake = mem::take(&mut state.is_asleep) || is_urgent;
        drop(state);
        if must_wake {
            self.bell.notify_one();
        }
    }

    /// Moves the waiting jobs to the end of `jobs`, but for the loads.
    pub(super) fn collect(&self, jobs: &mut VecDeque<Job>) {
        let mut state = self.state.lock();
        state.has_urgent = false;
        if jobs.is_empty() { mem::swap(&mut state.jobs, jobs) } else { jobs.append(&mut state.jobs) }
    }

    pub(super) fn count_loads(&self) -> usize {
        self.state.lock().loads.len()
    }

    pub(super) fn collect_loads(&self) -> Vec<Job> {
        mem::take(&mut self.state.lock().loads)
    }

    /// Waits until a job is urgent, or [`LINGER`] has passed. Returns whether there is any job.
    pub(super) fn linger(&self) -> bool {
        let mut state = self.state.lock();
        self.bell.wait_while_for(&mut state, |state| !state.has_urgent, LINGER);
        !state.is_empty()
    }

    /// Waits until there is any job.
    pub(super) fn sleep_until(&self, deadline: Instant) {
        let mut state = self.state.lock();
        state.is_asleep = true;
        self.bell.wait_while_until(&mut state, |state| state.is_empty(), deadline);
        state.is_asleep = false;
    }
}
