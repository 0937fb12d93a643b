//! What goes wrong, and when.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use crate::application::Application;
use crate::chance::{any_of, millis, one_in};
use crate::host::Host;
use crate::network::{Crash, Network};
use crate::socket::Connection;
use crate::trace;

type Fault = fn(&Storm);

const FAULTS: [Fault; 14] = [
    Storm::cut,
    Storm::half_open,
    Storm::black_hole,
    Storm::delay,
    Storm::partition,
    Storm::kill,
    Storm::cut_power,
    Storm::crash_in_a_write,
    Storm::crash_in_a_write,
    Storm::stop,
    Storm::fail_disk,
    Storm::slow_disk,
    Storm::fill_disk,
    Storm::crash_application,
];

pub(crate) struct Storm {
    network: Network,
    hosts: Vec<Arc<Host>>,
    applications: Vec<Arc<Application>>,
}

impl Storm {
    pub(crate) fn new(network: Network, hosts: Vec<Arc<Host>>, applications: Vec<Arc<Application>>) -> Self {
        Self { network, hosts, applications }
    }

    /// A storm has only some kinds of fault, so that those which need a long life to matter are not always cut short.
    pub(crate) async fn rage_until(self, calm: Instant) {
        let (mut kinds, longest_pause) = (FAULTS, any_of([100, 200, 400]));
        fastrand::shuffle(&mut kinds);
        let kinds = &kinds[..fastrand::usize(2..=kinds.len())];
        while Instant::now() < calm {
            sleep(millis(0..=longest_pause)).await;
            kinds[fastrand::usize(..kinds.len())](&self);
        }
        self.hosts.iter().for_each(|host| host.disk.set_capacity(u64::MAX));
        trace::note("calm", "no new faults");
    }

    fn cut(&self) {
        self.strike_connection("fault: cut", |connection| {
            connection.sever();
            (0..2).for_each(|side| connection.reset(side));
        });
    }

    /// One end is told. What it last wrote may arrive long after it has connected again.
    fn half_open(&self) {
        self.strike_connection("fault: half-open connection", |connection| {
            let side = usize::from(one_in(3));
            connection.sever();
            connection.hold(side, soon());
            connection.reset(side);
        });
    }

    fn black_hole(&self) {
        self.strike_connection("fault: black hole", Connection::sever);
    }

    fn delay(&self) {
        self.strike_connection("fault: delay", |connection| connection.hold(fastrand::usize(..2), soon()));
    }

    /// Cuts a broker off from some machines: in one direction, the other, or both.
    fn partition(&self) {
        let (broker, until, ways) = (self.host("fault: partition").address(), soon(), any_of([0..1, 1..2, 0..2]));
        let others = self.hosts.iter().map(|host| host.address()).chain(self.applications.iter().map(|it| it.address));
        for other in others.filter(|_| fastrand::bool()) {
            let both: [(Ipv4Addr, Ipv4Addr); 2] = [(broker, other), (other, broker)];
            both[ways.clone()].iter().for_each(|&(from, to)| self.network.block(from, to, until));
        }
    }

    fn kill(&self) {
        self.host("fault: kill").crash(Crash::Kill);
    }

    fn cut_power(&self) {
        self.host("fault: power cut").crash(Crash::PowerCut);
    }

    fn crash_in_a_write(&self) {
        let crash = any_of([Crash::Kill, Crash::PowerCut, Crash::PowerCut]);
        self.host("fault: crash in a disk operation").crash_after(fastrand::u64(..12), crash);
    }

    fn stop(&self) {
        self.host("fault: clean stop").stop();
    }

    fn fail_disk(&self) {
        let disk = &self.host("fault: failed write or sync").disk;
        if fastrand::bool() { disk.fail_next_write() } else { disk.fail_next_sync() }
    }

    fn slow_disk(&self) {
        self.host("fault: slow syncs").slow_syncs(soon());
    }

    /// Something else takes all the room that is free, and may give it back before the calm.
    fn fill_disk(&self) {
        let disk = self.host("fault: full disk").disk.clone();
        disk.set_capacity(disk.used_bytes());
        if fastrand::bool() {
            tokio::spawn(async move {
                sleep_until(soon()).await;
                disk.set_capacity(u64::MAX);
            });
        }
    }

    fn crash_application(&self) {
        let application = &self.applications[fastrand::usize(..self.applications.len())];
        trace::note("fault: application crash", application.address);
        application.crash(any_of([Crash::Kill, Crash::PowerCut]));
    }

    fn host(&self, fault: &'static str) -> &Host {
        let host = &self.hosts[fastrand::usize(..self.hosts.len())];
        trace::note(fault, host.address());
        host
    }

    /// Prefers a connection that has bytes on their way.
    fn strike_connection(&self, fault: &'static str, strike: impl FnOnce(&mut Connection)) {
        let mut sound = self.network.connections();
        sound.retain(|connection| connection.lock().is_sound());
        fastrand::shuffle(&mut sound);
        if let Some(connection) = sound.iter().max_by_key(|connection| connection.lock().is_busy()) {
            let mut connection = connection.lock();
            trace::note(fault, format_args!("{:?}", connection.addresses()));
            strike(&mut connection);
        }
    }
}

/// Some faults end before anyone has noticed, and some outlast the keep-alives and the deadlines.
fn soon() -> Instant {
    Instant::now() + Duration::from_millis(fastrand::u64(10..=any_of([100, 1200])))
}
