//! Runs the tasks in steps, on a clock that jumps from one timer to the next.

use std::future::pending;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::runtime::{Builder, EnterGuard, Runtime};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

#[derive(Clone)]
pub(crate) struct Scheduler {
    runtime: Arc<Runtime>,
    step: Arc<Step>,
}

#[derive(Default)]
struct Step {
    /// The step goes on for as long as the clock shows this time.
    outlasts: Mutex<Option<Instant>>,
    end: Notify,
}

impl Scheduler {
    pub(crate) fn new() -> Self {
        let step = Arc::<Step>::default();
        let watched = step.clone();
        let when_idle = move || {
            if *watched.outlasts.lock() != Some(Instant::now()) {
                watched.end.notify_waiters();
            }
        };
        let runtime = Builder::new_current_thread().enable_time().start_paused(true).on_thread_park(when_idle).build();
        Self { runtime: Arc::new(runtime.expect("a runtime starts")), step }
    }

    pub(crate) fn enter(&self) -> EnterGuard<'_> {
        self.runtime.enter()
    }

    /// Moves the clock to the next timer, but not past `limit`, and runs the tasks until all of them wait.
    pub(crate) fn step(&self, limit: Instant) {
        let now = Instant::now();
        *self.step.outlasts.lock() = (now < limit).then_some(now);
        let alarm = async {
            sleep_until(limit).await;
            pending().await
        };
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                () = self.step.end.notified() => {}
                () = alarm, if now < limit => {}
            }
        });
    }
}
