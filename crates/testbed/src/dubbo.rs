//! Java providers and a Java consumer on Dubbo, from `tests/java/dubbo`.
//!
//! A provider serves two interfaces over both `dubbo://` and `tri://`: [`VALUES`], which echoes every kind of value,
//! and [`ORDERS`], which names its provider, throws and stalls.
//!
//! It counts [attempts](Provider::attempts) by call id: the attachment `call-id` or else, on [`ORDERS`], the first
//! argument.

use std::collections::HashMap;
use std::fs;
use std::net::SocketAddr;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::process::{Folder, Log, Process};
use crate::{Port, programs, sockets};

/// The interface in `Values.java`.
pub const VALUES: &str = "towline.Values";

/// The interface in `Orders.java`.
pub const ORDERS: &str = "towline.Orders";

/// The host that providers register: 127.0.0.1 as one number, since Dubbo refuses the usual spelling.
pub const HOST: &str = "2130706433";

/// A release of Dubbo.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    /// Dubbo 3.3.
    V3_3,
    /// Dubbo 3.2.
    V3_2,
}

impl Release {
    /// Every release.
    pub const ALL: [Self; 2] = [Self::V3_3, Self::V3_2];
}

/// How to start a [`Provider`].
#[must_use]
pub struct Builder {
    release: Release,
    name: String,
    dubbo: Port,
    tri: Port,
    folder: Folder,
    settings: Vec<String>,
}

impl Builder {
    /// Registers at `zookeeper://HOST:PORT`, in both layouts and with local metadata. The URL may have Dubbo's
    /// options, as in `?session=4000`.
    pub fn registry(self, url: &str) -> Self {
        self.setting("registry", url)
    }

    /// Names its application, which is otherwise `shop`.
    pub fn application(self, name: &str) -> Self {
        self.setting("application", name)
    }

    /// Registers in one layout only: `interface` or `instance`.
    pub fn layout(self, register_mode: &str) -> Self {
        self.setting("layout", register_mode)
    }

    /// Keeps its application's metadata in ZooKeeper.
    pub fn remote_metadata(self) -> Self {
        self.setting("metadata", "remote")
    }

    /// Serves one protocol only: `dubbo` or `tri`.
    pub fn protocol(self, scheme: &str) -> Self {
        self.setting("protocols", scheme)
    }

    /// Exports [`ORDERS`] with these parameters, as in `group=eu&version=2.0&token=secret&dubbo.tag=blue&weight=5`.
    /// Each call adds an export; with none, there is one without parameters. `warmup` is 0 unless it is given.
    pub fn export(self, parameters: &str) -> Self {
        self.setting("export", parameters)
    }

    /// Also exports `towline.Extras`, the interface in `Extras.java`.
    pub fn extras(self) -> Self {
        self.setting("extras", "true")
    }

    /// Gives the provider its ports and folder, but leaves it down until [`Provider::restart`].
    pub fn stopped(self) -> Provider {
        Provider { running: Mutex::default(), stall_orders: AtomicU32::new(0), setup: self }
    }

    /// Returns once the provider serves and is registered.
    pub fn start(self) -> Provider {
        let provider = self.stopped();
        provider.restart();
        provider
    }

    fn setting(mut self, name: &str, value: &str) -> Self {
        self.settings.push(format!("{name}={value}"));
        self
    }

    fn command(&self) -> Command {
        let mut command = programs::dubbo(self.release, "Provider");
        command.arg(format!("name={}", self.name)).arg("application=shop");
        command.arg(format!("dubbo={}", self.dubbo.address().port())).arg(format!("tri={}", self.tri.address().port()));
        command.args(&self.settings).current_dir(self.folder.path());
        command
    }
}

/// A Dubbo provider on two free loopback ports. Dropping it kills it.
pub struct Provider {
    running: Mutex<Option<Process>>,
    stall_orders: AtomicU32,
    setup: Builder,
}

impl Provider {
    /// For a provider that answers to this name. It has no registry unless it is given one.
    pub fn builder(release: Release, name: &str) -> Builder {
        let (dubbo, tri) = (Port::reserve(), Port::reserve());
        Builder { release, name: name.to_owned(), dubbo, tri, folder: Folder::new(), settings: Vec::new() }
    }

    /// The one unregistered provider of this release that all the tests of a process share. Do not kill or stall it.
    ///
    /// Its name is `shared`. It exports [`ORDERS`] plainly, as `group=eu&version=2.0`, and as
    /// `group=locked&token=secret`.
    pub fn shared(release: Release) -> &'static Self {
        static SHARED: [OnceLock<Provider>; Release::ALL.len()] = [const { OnceLock::new() }; _];
        SHARED[release as usize].get_or_init(|| {
            let plain = Self::builder(release, "shared").export("");
            plain.export("group=eu&version=2.0").export("group=locked&token=secret").start()
        })
    }

    /// What `who` and `place` return.
    pub fn name(&self) -> &str {
        &self.setup.name
    }

    /// Where it listens for `dubbo` or for `tri`.
    pub fn address(&self, scheme: &str) -> SocketAddr {
        match scheme {
            "dubbo" => self.setup.dubbo.address(),
            "tri" => self.setup.tri.address(),
            _ => panic!("a provider does not speak {scheme}"),
        }
    }

    /// `dubbo://127.0.0.1:PORT` or `tri://127.0.0.1:PORT`.
    pub fn url(&self, scheme: &str) -> String {
        format!("{scheme}://{}", self.address(scheme))
    }

    /// Sends SIGKILL, if it runs, and waits for it to end. It stays registered until its session expires.
    pub fn kill(&self) {
        *self.running.lock() = None;
    }

    /// Sends SIGTERM, and waits while it unregisters, warns its consumers and finishes its calls.
    pub fn stop(&self) {
        let process = self.running.lock().take().expect("the provider should be running");
        assert!(Command::new("sh").args(["-c", &format!("kill {}", process.id())]).status().unwrap().success());
        // A JVM that a signal ends reports failure, however clean its shutdown.
        let _ = process.finish();
    }

    /// Kills it, if it runs, and starts it on the same ports. Returns once it serves and is registered.
    pub fn restart(&self) {
        self.kill();
        let process = Process::start(self.setup.command());
        process.log.await_text("serving\n");
        sockets::assert_on_loopback(process.id());
        *self.running.lock() = Some(process);
    }

    /// Makes `place` hold its thread until [`resume`](Self::resume).
    pub fn stall(&self) {
        self.order_stall("on");
    }

    /// Lets the stalled calls finish.
    pub fn resume(&self) {
        self.order_stall("off");
    }

    /// How many requests arrived with each call id, over all its lives. Those that a full thread pool refused
    /// unread have the id `turned away`.
    pub fn attempts(&self) -> HashMap<String, usize> {
        self.tally("attempts")
    }

    /// How often `place`, `sleep` or `fail` began with each id, over all its lives.
    pub fn runs(&self) -> HashMap<String, usize> {
        self.tally("runs")
    }

    /// What it has logged since its last start.
    pub fn log(&self) -> String {
        self.running_log().text()
    }

    fn order_stall(&self, state: &str) {
        let order = format!("{state} {}", self.stall_orders.fetch_add(1, Ordering::Relaxed));
        let draft = self.setup.folder.path().join("stall.new");
        fs::write(&draft, &order).unwrap();
        fs::rename(draft, self.setup.folder.path().join("stall")).unwrap();
        self.running_log().await_text(&format!("stall {order}\n"));
    }

    fn tally(&self, file: &str) -> HashMap<String, usize> {
        let mut counts = HashMap::new();
        // The provider makes the file when it first has something to count.
        for id in fs::read_to_string(self.setup.folder.path().join(file)).unwrap_or_default().lines() {
            *counts.entry(id.to_owned()).or_default() += 1;
        }
        counts
    }

    fn running_log(&self) -> Arc<Log> {
        self.running.lock().as_ref().expect("the provider should be running").log.clone()
    }
}

/// The names of the providers of [`ORDERS`] that a Java consumer's consistent hashing picks over `dubbo://`, for the
/// keys `key-0`, `key-1` and so on.
pub fn java_picks(release: Release, registry: &str, keys: usize) -> Vec<String> {
    let folder = Folder::new();
    let mut command = programs::dubbo(release, "Consumer");
    command.args(["task=pick", &format!("registry={registry}"), &format!("keys={keys}")]).current_dir(folder.path());
    let process = Process::start(command);
    let log = process.log.clone();
    log.await_text("consuming\n");
    sockets::assert_on_loopback(process.id());
    process.finish().unwrap_or_else(|cause| panic!("Java failed:\n{cause}"));
    log.text().lines().filter_map(|line| line.strip_prefix("picked ")).map(str::to_owned).collect()
}
