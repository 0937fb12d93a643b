//! Brokers that share a store: one serves, and the others stand by.

mod faults;
mod life;
mod refusals;

use std::net::TcpStream;
use std::thread;
use std::time::{Duration, Instant};

use towline_testbed::{Broker, Builder, Kind, PATIENCE};

/// For a test that waits for it to lapse. Should it also lapse on a loaded machine, the test must still pass.
const SHORT_LEASE: &str = "1500ms";
/// For one that waits for it to lapse, and needs it to hold until then.
const STEADY_LEASE: &str = "8s";
/// For a test that must not pass by waiting.
const ENDLESS_LEASE: &str = "1h";

fn on_database(url: &str, lease: &str) -> Builder {
    Broker::builder(Kind::Towline).stomp().http().flags(&["--store", url, "--lease", lease])
}

/// Starts a broker whose store is held by another.
fn stand_by(builder: Builder) -> Broker {
    let broker = builder.stopped();
    broker.launch();
    broker.await_log("standing by");
    broker
}

fn is_ready(broker: &Broker) -> bool {
    broker.api().status("/readyz") == 200
}

#[track_caller]
fn assert_stands_by(broker: &Broker) {
    assert_eq!(["/healthz", "/readyz"].map(|path| broker.api().status(path)), [200, 503]);
    assert!([broker.address(), broker.stomp_address()].iter().all(|port| TcpStream::connect(port).is_err()));
}

/// Polls for what gives no notice.
#[track_caller]
fn await_that(mut has_happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !has_happened() {
        assert!(Instant::now() < deadline, "waited in vain");
        thread::sleep(Duration::from_millis(20));
    }
}
