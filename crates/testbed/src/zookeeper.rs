use std::fs;
use std::io::{self, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use parking_lot::Mutex;

use crate::process::{Folder, Process};
use crate::{PATIENCE, Port};

/// From Debian's `zookeeper` package. Its manifest names the other jars.
const JAR: &str = "/usr/share/java/zookeeper.jar";

/// A ZooKeeper server on a free loopback port, with its data in a temporary folder. Dropping it kills it.
///
/// It grants sessions of 500 ms to 2 minutes. Its nodes are read and written here through Java's client.
pub struct ZooKeeper {
    running: Mutex<Option<Process>>,
    port: Port,
    control: Port,
    folder: Folder,
}

impl ZooKeeper {
    /// Starts a server, and returns once it listens.
    pub fn start() -> Self {
        let server = Self::stopped();
        server.restart();
        server
    }

    /// Gives a server its port and folder, but leaves it down until [`restart`](Self::restart).
    pub fn stopped() -> Self {
        Self { running: Mutex::default(), port: Port::reserve(), control: Port::reserve(), folder: Folder::new() }
    }

    /// The one server that all the tests of a process share, each under a path of its own. Do not kill it, or expire
    /// its sessions.
    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<ZooKeeper> = OnceLock::new();
        SHARED.get_or_init(Self::start)
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// `zookeeper://127.0.0.1:PORT`, followed by `path`, which is empty or starts with `/`.
    pub fn url(&self, path: &str) -> String {
        format!("zookeeper://{}{path}", self.address())
    }

    /// Sends SIGKILL, if it runs, and waits for it to end. Its port then refuses connections.
    pub fn kill(&self) {
        *self.running.lock() = None;
    }

    /// Kills it, if it runs, and starts it on the same port and data, sessions included. Returns once it listens.
    pub fn restart(&self) {
        self.kill();
        let mut java = Command::new("java");
        java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xshare:auto", "-Xmx128m"]);
        // A killed process loses nothing that it has written, synced or not.
        java.args(["-Dzookeeper.forceSync=no", "-Dzookeeper.preAllocSize=256", "-Dzookeeper.jmx.log4j.disable=true"]);
        java.args(["-cp", &format!("{JAR}:{}", classes().display()), "ControlledZooKeeper"]);
        java.args([&self.port, &self.control].map(|port| port.address().port().to_string()));
        java.current_dir(self.folder.path());
        let process = Process::start(java);
        process.log.await_text("listening for ZooKeeper clients");
        *self.running.lock() = Some(process);
    }

    /// Expires every client's session. Their ephemeral nodes are gone when this returns, unless made again.
    pub fn expire_sessions(&self) {
        self.order("expire", "", "");
    }

    /// Sets a node's data. A missing node is made, with its ancestors, to outlast any session.
    pub fn put(&self, path: &str, data: &str) {
        self.order("put", path, data);
    }

    /// Deletes a node and all below it, if it exists.
    pub fn delete(&self, path: &str) {
        self.order("delete", path, "");
    }

    /// A node's data, if it exists.
    pub fn data(&self, path: &str) -> Option<String> {
        self.order("data", path, "")
    }

    /// The names of a node's children, in order. A missing node has none.
    pub fn children(&self, path: &str) -> Vec<String> {
        let mut names: Vec<_> = self.order("children", path, "").unwrap_or_default().lines().map(Into::into).collect();
        names.sort();
        names
    }

    /// The session that owns a node, if it exists: 0 unless it is ephemeral.
    pub fn owner(&self, path: &str) -> Option<i64> {
        self.order("owner", path, "").map(|session| session.parse().unwrap())
    }

    fn order(&self, verb: &str, path: &str, data: &str) -> Option<String> {
        let mut socket = TcpStream::connect(self.control.address()).expect("ZooKeeper should be running");
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        write!(socket, "{verb}\n{path}\n{data}").unwrap();
        socket.shutdown(Shutdown::Write).unwrap();
        let answer = io::read_to_string(socket).unwrap();
        match answer.split_once('\n') {
            Some(("done", result)) => Some(result.to_owned()),
            Some(("missing", _)) => None,
            _ => panic!("ZooKeeper could not {verb} {path}: {answer}"),
        }
    }
}

/// The folder of the compiled `ControlledZooKeeper`.
fn classes() -> &'static Path {
    static CLASSES: OnceLock<Folder> = OnceLock::new();
    let compile = || {
        assert!(Path::new(JAR).exists(), "{JAR} is missing: install Debian's zookeeper package");
        let folder = Folder::new();
        let source = folder.path().join("ControlledZooKeeper.java");
        fs::write(&source, include_str!("ControlledZooKeeper.java")).unwrap();
        let mut javac = Command::new("javac");
        // The lints that are left out concern the jars, not this source.
        javac.args(["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-Xlint:all,-path,-classfile", "-Werror"]);
        javac.args(["-proc:none", "-cp", JAR]).arg(source);
        Process::start(javac).finish().unwrap_or_else(|log| panic!("javac failed:\n{log}"));
        folder
    };
    CLASSES.get_or_init(compile).path()
}
