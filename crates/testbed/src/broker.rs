use std::fs;
use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};

use crate::process::{Folder, Log, Process};
use crate::{Api, Certificates, Port, programs};

/// Which product a [`Broker`] is. Each syncs what it confirms, and makes destinations at their first use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `towline serve`.
    Towline,
    /// ActiveMQ Classic 6 with KahaDB.
    Classic,
    /// ActiveMQ Artemis, speaking OpenWire. Its dead letters go to `ActiveMQ.DLQ`, as the others' do.
    Artemis,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 3] = [Self::Towline, Self::Classic, Self::Artemis];
}

/// How to start a [`Broker`].
#[must_use]
pub struct Builder {
    kind: Kind,
    port: Port,
    stomp_port: Option<Port>,
    http_port: Option<Port>,
    folder: Folder,
    scheme: &'static str,
    arguments: Vec<String>,
    is_full_speed: bool,
    /// Towline's config file. Each setting adds tables at its end.
    config: String,
}

impl Builder {
    /// Admits only this user.
    pub fn login(mut self, user: &str, password: &str) -> Self {
        if self.kind == Kind::Towline {
            self.config += &format!("[[user]]\nname = {user:?}\npassword-hash = {:?}\n", Broker::hash(password));
            return self;
        }
        self.java_setting("user", user).java_setting("password", password)
    }

    /// Speaks only TLS, with the server's certificate.
    pub fn tls(self, certificates: &Certificates) -> Self {
        self.secure(certificates, false)
    }

    /// As [`tls`](Self::tls), and admits only clients with a certificate from the same authority.
    pub fn mutual_tls(self, certificates: &Certificates) -> Self {
        self.secure(certificates, true)
    }

    /// Gives Towline a config file, which [`Broker::reload`] replaces.
    pub fn config(mut self, text: &str) -> Self {
        assert_eq!(self.kind, Kind::Towline, "only Towline takes a config file");
        self.config.insert_str(0, &format!("{text}\n"));
        self
    }

    /// Has Towline listen for STOMP too, without TLS.
    pub fn stomp(mut self) -> Self {
        let address = self.stomp_port.insert(Port::reserve()).address();
        self.flags(&["--stomp", &address.to_string()])
    }

    /// Has Towline serve HTTP too: see [`Broker::api`].
    pub fn http(mut self) -> Self {
        let address = self.http_port.insert(Port::reserve()).address();
        self.flags(&["--http", &address.to_string()])
    }

    /// Adds `NAME=VALUE&…` to the URL that a Java broker listens on, as in `wireFormat.maxFrameSize=65536`.
    pub fn listener_options(self, options: &str) -> Self {
        self.java_setting("options", options)
    }

    /// Has Classic keep a queue's order when consumers return its messages. The others always do.
    pub fn strict_order(self) -> Self {
        if self.kind == Kind::Classic { self.java_setting("strictOrder", "true") } else { self }
    }

    /// Has a Java broker run as in production, for a benchmark. It then starts more slowly.
    pub fn full_speed(mut self) -> Self {
        self.is_full_speed = true;
        self
    }

    /// Gives Artemis a queue federation with its defaults, which serves its consumers from another Artemis.
    pub fn consuming_from(self, far: SocketAddr) -> Self {
        assert_eq!(self.kind, Kind::Artemis, "only Artemis has its federation");
        self.java_setting("upstream", &format!("tcp://{far}"))
    }

    /// Gives Classic a network connector with its defaults, which serves the consumers of another Classic.
    pub fn forwarding_to(self, near: SocketAddr) -> Self {
        assert_eq!(self.kind, Kind::Classic, "only Classic has network connectors");
        self.java_setting("network", &format!("static:(tcp://{near})"))
    }

    /// Adds flags to `towline serve`.
    pub fn flags(mut self, flags: &[&str]) -> Self {
        assert_eq!(self.kind, Kind::Towline, "only Towline takes flags");
        self.arguments.extend(flags.iter().map(ToString::to_string));
        self
    }

    /// Gives the broker its port and folder, but leaves it down until [`Broker::restart`].
    pub fn stopped(self) -> Broker {
        if !self.config.is_empty() {
            fs::write(self.config_file(), &self.config).unwrap();
        }
        Broker { running: Mutex::default(), setup: self }
    }

    /// Returns once the broker listens.
    pub fn start(self) -> Broker {
        let broker = self.stopped();
        broker.restart();
        broker
    }

    fn secure(mut self, certificates: &Certificates, is_mutual: bool) -> Self {
        let (address, password) = (self.port.address(), Certificates::STORE_PASSWORD);
        self.scheme = "ssl";
        for store in ["server.p12", "roots.p12"] {
            fs::copy(certificates.folder().join(store), self.folder.path().join(store)).unwrap();
        }
        if self.kind != Kind::Towline {
            let builder = self.java_setting("storePassword", password);
            return if is_mutual { builder.java_setting("needClientAuth", "true") } else { builder };
        }
        self.config += &format!("[[tls-listener]]\nprotocol = 'openwire'\naddress = '{address}'\n");
        self.config += &format!("keystore = 'server.p12'\nkeystore-password = '{password}'\n");
        if is_mutual {
            self.config += "client-certificates = 'required'\n";
            self.config += &format!("truststore = 'roots.p12'\ntruststore-password = '{password}'\n");
        }
        self
    }

    fn config_file(&self) -> PathBuf {
        self.folder.path().join("towline.toml")
    }

    fn java_setting(mut self, name: &str, value: &str) -> Self {
        assert_ne!(self.kind, Kind::Towline, "Towline has no setting for {name}");
        self.arguments.push(format!("{name}={value}"));
        self
    }

    fn command(&self) -> Command {
        let address = self.port.address();
        let mut command = match self.kind {
            Kind::Towline => programs::towline(),
            Kind::Classic => programs::classic("ClassicBroker"),
            Kind::Artemis => programs::artemis("ArtemisBroker"),
        };
        if self.is_full_speed && self.kind != Kind::Towline {
            command = programs::at_full_speed(&command);
        }
        match self.kind {
            Kind::Towline if self.scheme == "ssl" => command.arg("serve"),
            Kind::Towline => command.args(["serve", "--openwire", &address.to_string()]),
            Kind::Classic | Kind::Artemis => command.arg(format!("port={}", address.port())),
        };
        if !self.config.is_empty() {
            command.arg("--config").arg(self.config_file());
        }
        command.args(&self.arguments).current_dir(self.folder.path());
        command
    }
}

/// A broker on a free loopback port, with its data in a temporary folder. Dropping it kills it.
pub struct Broker {
    running: Mutex<Option<Process>>,
    setup: Builder,
}

impl Broker {
    /// Starts a broker with no login and no TLS, and returns once it listens.
    pub fn start(kind: Kind) -> Self {
        Self::builder(kind).start()
    }

    /// For a broker with options.
    pub fn builder(kind: Kind) -> Builder {
        Builder {
            kind,
            port: Port::reserve(),
            stomp_port: None,
            http_port: None,
            folder: Folder::new(),
            scheme: "tcp",
            arguments: Vec::new(),
            is_full_speed: false,
            config: String::new(),
        }
    }

    /// What `towline hash-password` makes of a password.
    pub fn hash(password: &str) -> String {
        let mut command = programs::towline();
        let mut child = command.arg("hash-password").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(password.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "the password should be hashed");
        String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
    }

    /// The one broker of this kind that all the tests of a process share. Do not kill it.
    pub fn shared(kind: Kind) -> &'static Self {
        static SHARED: [OnceLock<Broker>; Kind::ALL.len()] = [const { OnceLock::new() }; _];
        SHARED[kind as usize].get_or_init(|| Self::start(kind))
    }

    /// Which product this is.
    pub fn kind(&self) -> Kind {
        self.setup.kind
    }

    /// Where it listens for OpenWire.
    pub fn address(&self) -> SocketAddr {
        self.setup.port.address()
    }

    /// Where it listens for STOMP.
    pub fn stomp_address(&self) -> SocketAddr {
        self.setup.stomp_port.as_ref().expect("the broker should listen for STOMP").address()
    }

    /// Its HTTP API.
    pub fn api(&self) -> Api {
        Api::at(self.setup.http_port.as_ref().expect("the broker should serve HTTP").address())
    }

    /// `tcp://127.0.0.1:PORT`, or `ssl://…` with TLS.
    pub fn url(&self) -> String {
        format!("{}://{}", self.setup.scheme, self.address())
    }

    /// Sends SIGKILL, if it runs, and waits for it to end. Its port then refuses connections.
    pub fn kill(&self) {
        *self.running.lock() = None;
    }

    /// Kills it, if it runs, and starts it on the same port and data. Returns once it listens.
    pub fn restart(&self) {
        self.launch();
        self.await_log("listening for OpenWire");
    }

    /// As [`restart`](Self::restart), but returns at once, since it may stand by or refuse to start.
    pub fn launch(&self) {
        self.kill();
        *self.running.lock() = Some(Process::start(self.setup.command()));
    }

    /// Sends SIGSTOP.
    pub fn freeze(&self) {
        self.signal(Signal::STOP);
    }

    /// Sends SIGCONT.
    pub fn thaw(&self) {
        self.signal(Signal::CONT);
    }

    /// Sends SIGTERM, and waits for it to end with success.
    pub fn stop(&self) {
        self.signal(Signal::TERM);
        self.await_end().unwrap_or_else(|log| panic!("the broker failed:\n{log}"));
    }

    /// Waits for it to end by itself. If it fails, the error is its log.
    pub fn await_end(&self) -> Result<(), String> {
        self.running.lock().take().expect("the broker should be running").finish()
    }

    /// Replaces Towline's whole config file, for its next start.
    pub fn rewrite(&self, config: &str) {
        fs::write(self.setup.config_file(), config).unwrap();
    }

    /// Replaces Towline's whole config file and sends SIGHUP. Returns whether the file was taken on.
    pub fn reload(&self, config: &str) -> bool {
        self.rewrite(config);
        let seen = self.log().len();
        self.signal(Signal::HUP);
        self.running_log().await_any(seen, &["INFO reloaded", "the reload failed", "no config file"]);
        self.log()[seen..].contains("INFO reloaded")
    }

    /// The running process's id.
    pub fn process_id(&self) -> u32 {
        self.running.lock().as_ref().expect("the broker should be running").id()
    }

    /// What it has logged since its last start.
    pub fn log(&self) -> String {
        self.running_log().text()
    }

    /// Waits until [`log`](Self::log) has `text`.
    pub fn await_log(&self, text: &str) {
        self.running_log().await_text(text);
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.process_id().cast_signed()).unwrap(), signal).unwrap();
    }

    fn running_log(&self) -> Arc<Log> {
        self.running.lock().as_ref().expect("the broker should be running").log.clone()
    }
}
