//! One run: set-up, a storm of faults, calm, and the verdict.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::application::Application;
use crate::drive::Sabotage;
use crate::faults::Storm;
use crate::history::History;
use crate::host::Host;
use crate::network::Network;
use crate::plan::Plan;
use crate::scheduler::Scheduler;
use crate::trace::{self, Promise};
use crate::{receiver, sender};

const STORM: Duration = Duration::from_secs(3);
/// How long the system has to start, and to deliver everything once the faults have ended. A link whose peer lost power
/// in the handshake spends 30 s of that on its `connectionTimeout`.
const PATIENCE: Duration = Duration::from_secs(45);
/// A topic's messages cross only links that have heard of its subscribers.
const DEMAND_SPREADS: Duration = Duration::from_millis(700);
const LOOK_EVERY: Duration = Duration::from_millis(50);
/// A committer that takes this many steps in no time is spinning.
const MAX_STEPS_AT_ONCE: u32 = 10_000;

/// Gives the committers their turns between the steps of the tasks.
pub(crate) struct World {
    scheduler: Scheduler,
    hosts: Vec<Arc<Host>>,
}

impl World {
    /// Lets time pass. A store calls this from within its sync, so the broker's connections and all the others go on
    /// while its committer waits for the disk, as they do when that has a thread.
    pub(crate) fn pass(self: &Arc<Self>, time: Duration) {
        let (mut now, mut steps) = (Instant::now(), 0);
        let end = now + time;
        self.scheduler.step(now);
        while now < end {
            let due = self.hosts.iter().filter_map(|host| host.work(self)).fold(end, Instant::min);
            self.scheduler.step(due);
            (now, steps) = if now == Instant::now() { (now, steps + 1) } else { (Instant::now(), 0) };
            assert!(steps < MAX_STEPS_AT_ONCE, "a committer spins");
        }
    }

    fn wait_until(self: &Arc<Self>, what: &str, is_done: impl Fn() -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !is_done() && !trace::is_violated() {
            self.pass(LOOK_EVERY);
            if Instant::now() > deadline {
                trace::violate(Promise::Recovers, format_args!("waited {PATIENCE:?} for {what}"));
            }
        }
    }
}

pub(crate) fn run(scheduler: Scheduler, sabotage: Option<Sabotage>) {
    let (plan, network, history) = (Plan::draw(), Network::default(), History::default());
    tracing::info!("{plan:?}");
    let hosts = Vec::from_iter(plan.sites.iter().map(|site| Arc::new(Host::new(site, &network, sabotage))));
    let world = Arc::new(World { scheduler, hosts: hosts.clone() });
    let mut applications = Vec::new();
    let mut launch = |broker| {
        let application = Arc::new(Application::new(applications.len(), broker, &network, &history));
        applications.push(application.clone());
        application
    };

    let consumers =
        Vec::from_iter(plan.inboxes.iter().flat_map(|inbox| inbox.consumers.iter().map(move |at| (inbox, *at))));
    for &(inbox, broker) in &consumers {
        tokio::spawn(receiver::run(launch(broker), inbox.clone()));
    }
    world.wait_until("the first subscriptions", || history.subscribers() == consumers.len());
    if hosts.len() > 1 {
        world.pass(DEMAND_SPREADS);
    }

    let calm = Instant::now() + STORM;
    let start = |(broker, routes)| tokio::spawn(sender::run(launch(broker), routes, calm));
    let senders = Vec::from_iter(plan.senders.into_iter().map(start));
    let storm = tokio::spawn(Storm::new(network, hosts, applications).rage_until(calm));
    world.wait_until("the calm", || storm.is_finished());
    world.wait_until("each sender to be confirmed again", || senders.iter().all(|sender| sender.is_finished()));
    world.wait_until("the stores to be drained", || world.hosts.iter().all(|host| host.is_drained()));
    // A run that was cut short still has messages in its stores, which would all count as lost.
    if !trace::is_violated() {
        history.judge();
    }
}
