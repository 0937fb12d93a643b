//! What senders and receivers share: a machine that may crash, and calls that are held to their deadline.

use std::future::pending;
use std::net::Ipv4Addr;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout_at};
use towline_client::{ConnectOptions, Connection, RedeliveryPolicy};

use crate::chance::{any_of, millis, one_in};
use crate::history::History;
use crate::network::{Crash, Network, SCHEME, member_url};
use crate::trace::{self, Promise};

/// Timers are rounded up to a millisecond.
const SLACK: Duration = Duration::from_millis(2);

pub(crate) struct Application {
    pub(crate) address: Ipv4Addr,
    pub(crate) history: History,
    broker: Ipv4Addr,
    network: Network,
    timeout: Duration,
    crashed: Notify,
}

impl Application {
    pub(crate) fn new(number: usize, broker: Ipv4Addr, network: &Network, history: &History) -> Self {
        Self {
            address: Ipv4Addr::new(192, 0, 2, 100 + number as u8),
            history: history.clone(),
            broker,
            network: network.clone(),
            timeout: Duration::from_millis(any_of([300, 1000, 5000])),
            crashed: Notify::new(),
        }
    }

    pub(crate) fn crash(&self, crash: Crash) {
        self.network.end_process(self.address, crash);
        self.crashed.notify_one();
    }

    /// Runs `work` on one connection after another, across crashes, until it returns that it has finished.
    pub(crate) async fn live<Work: Future<Output = bool>>(
        &self,
        client_id: Option<&str>,
        work: impl Fn(Connection) -> Work,
    ) {
        loop {
            let life = async {
                let Some(connection) = self.connect(client_id).await else { return false };
                let is_finished = work(connection.clone()).await;
                self.call("close", connection.close()).await.ok();
                is_finished
            };
            tokio::select! {
                biased;
                () = self.crashed.notified() => {}
                is_finished = life => if is_finished { return },
            }
            sleep(millis(1..=50)).await;
        }
    }

    async fn connect(&self, client_id: Option<&str>) -> Option<Connection> {
        let redelivery = RedeliveryPolicy::new().max_redeliveries(None).delay(millis(0..=20));
        let options = ConnectOptions::new().scheme(SCHEME, self.network.start_process(self.address).scheme());
        let options = options.seed(fastrand::u64(..)).ids(|| fastrand::u128(..));
        let options = options.timeout(self.timeout).max_in_flight(any_of([3, 1000])).redelivery(redelivery);
        let options = client_id.into_iter().fold(options, |options, id| options.client_id(id));
        // A timestamp would come from the real clock, and a consumer's check for repeats hides some of the broker's.
        let jms = format!("jms.disableTimeStampsByDefault=true&jms.checkForDuplicates={}", one_in(4));
        let url = format!("failover:({})?maxReconnectDelay=100&{jms}", member_url(self.broker));
        let connection = self.call("connect", options.connect(&url)).await;
        connection.inspect_err(|error| trace::note("connect failed", format_args!("{}: {error}", self.address))).ok()
    }

    /// The deadline of a call that begins now.
    pub(crate) fn deadline(&self) -> Instant {
        Instant::now() + self.timeout
    }

    pub(crate) async fn call<T>(&self, what: &str, call: impl Future<Output = T>) -> T {
        self.call_by(self.deadline(), what, call).await
    }

    pub(crate) async fn call_by<T>(&self, deadline: Instant, what: &str, call: impl Future<Output = T>) -> T {
        if let Ok(outcome) = timeout_at(deadline + SLACK, call).await {
            return outcome;
        }
        trace::violate(Promise::NoCallHangs, format_args!("{}: `{what}` outlived its deadline", self.address));
        pending().await
    }
}
