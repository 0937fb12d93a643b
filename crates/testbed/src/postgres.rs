use std::fs::{self, Permissions};
use std::net::SocketAddr;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, geteuid, kill_process};

use crate::process::{Folder, Process};
use crate::{Certificates, Port};

/// Where Debian's `postgresql` package puts each version.
const VERSIONS: &str = "/usr/lib/postgresql";
/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// A killed server loses nothing that it has written, synced or not. It does lose commits that were not waited for,
/// so `synchronous_commit` is off to catch a client that leaves it so.
const SETTINGS: [&str; 7] = [
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "dynamic_shared_memory_type=mmap",
    "fsync=off",
    "synchronous_commit=off",
    "wal_writer_delay=10s",
    "autovacuum=off",
];

/// A PostgreSQL server on a free loopback port, with its data in a temporary folder. Dropping it ends it.
///
/// It has a database `towline`, owned by an ordinary role of the same name.
pub struct Postgres {
    running: Mutex<Option<Process>>,
    port: Port,
    speaks_tls: bool,
    groups: AtomicU32,
    folder: Folder,
}

impl Postgres {
    /// The password of the role `towline`.
    pub const PASSWORD: &str = "pg-secret";

    /// Starts a server, and returns once it takes connections.
    pub fn start() -> Self {
        Self::create(None)
    }

    /// As [`start`](Self::start), but the role `towline` must use TLS, and show a certificate from the authority.
    pub fn start_with_mutual_tls(certificates: &Certificates) -> Self {
        Self::create(Some(certificates))
    }

    /// The one server that all the tests of a process share, each with a group of its own. Do not stop it.
    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<Postgres> = OnceLock::new();
        SHARED.get_or_init(Self::start)
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// A name that no group on this server has had.
    pub fn new_group(&self) -> String {
        format!("g{}", self.groups.fetch_add(1, Ordering::Relaxed))
    }

    /// The URL of a group's store, for `--store`.
    pub fn url(&self, group: &str) -> String {
        Self::url_at(self.address(), group)
    }

    /// The same through another address, such as a proxy's.
    pub fn url_at(address: SocketAddr, group: &str) -> String {
        format!("postgres://towline:{}@{address}/towline?group={group}", Self::PASSWORD)
    }

    /// Runs SQL as the superuser in a group's schema. Returns the rows, one a line, with `|` between columns.
    pub fn sql(&self, group: &str, script: &str) -> String {
        self.psql("towline", &[&format!("SET search_path = \"towline_{group}\""), script])
    }

    /// Ends it, if it runs, as a crash would: what it has not written is lost, and the next start recovers.
    pub fn crash(&self) {
        if let Some(process) = self.running.lock().take() {
            kill_process(Pid::from_raw(process.id().cast_signed()).unwrap(), Signal::QUIT).unwrap();
            process.finish().ok();
        }
    }

    /// Crashes it, if it runs, and starts it on the same port and data. Returns once it takes connections.
    pub fn restart(&self) {
        self.crash();
        let mut server = self.program("postgres");
        server.args(["-D", "data", "-p", &self.address().port().to_string()]);
        let tls = ["ssl=on", "ssl_cert_file=../server.pem", "ssl_key_file=../server.key", "ssl_ca_file=../roots.pem"];
        for setting in SETTINGS.iter().chain(tls.iter().filter(|_| self.speaks_tls)) {
            server.args(["-c", setting]);
        }
        // SIGKILL would leave its shared memory behind.
        let process = Process::start_ended_by(server, "-QUIT");
        process.log.await_text("ready to accept connections");
        *self.running.lock() = Some(process);
    }

    fn create(certificates: Option<&Certificates>) -> Self {
        let (running, port, groups, folder) = (Mutex::default(), Port::reserve(), AtomicU32::new(1), Folder::new());
        let server = Self { running, port, speaks_tls: certificates.is_some(), groups, folder };
        let path = server.folder.path();
        hand_over(path, 0o700);
        let mut initdb = server.program("initdb");
        initdb.args(["--no-sync", "--no-locale", "--encoding=UTF8", "--auth=trust", "--username=admin", "data"]);
        Process::start(initdb).finish().unwrap_or_else(|log| panic!("initdb failed:\n{log}"));

        let mut rule = "host all all 127.0.0.1/32 scram-sha-256";
        if let Some(certificates) = certificates {
            rule = "hostssl all all 127.0.0.1/32 scram-sha-256 clientcert=verify-ca";
            for file in ["server.pem", "server.key", "roots.pem"] {
                fs::copy(certificates.folder().join(file), path.join(file)).unwrap();
                hand_over(&path.join(file), 0o600);
            }
        }
        fs::write(path.join("data/pg_hba.conf"), format!("host all admin 127.0.0.1/32 trust\n{rule}\n")).unwrap();
        server.restart();
        let role = format!("CREATE ROLE towline LOGIN PASSWORD '{}'", Self::PASSWORD);
        server.psql("postgres", &[&role, "CREATE DATABASE towline OWNER towline"]);
        server
    }

    fn psql(&self, database: &str, scripts: &[&str]) -> String {
        let mut psql = self.program("psql");
        psql.args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1"]);
        psql.arg(format!("postgres://admin@{}/{database}?sslmode=disable", self.address()));
        psql.args(["-c", "SET synchronous_commit = on"]).args(scripts.iter().flat_map(|script| ["-c", script]));
        let output = psql.output().unwrap();
        assert!(output.status.success(), "{scripts:?} failed: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
    }

    fn program(&self, name: &str) -> Command {
        let mut command = Command::new(newest_version().join("bin").join(name));
        command.env_clear().current_dir(self.folder.path());
        let owner = self.folder.path().metadata().unwrap().uid();
        if owner != geteuid().as_raw() {
            command.uid(owner).gid(NOBODY);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}

fn hand_over(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    if geteuid().is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}

fn newest_version() -> PathBuf {
    let versions = fs::read_dir(VERSIONS).into_iter().flatten().map(|entry| entry.unwrap().path());
    let servers = versions.filter(|version| version.join("bin/postgres").exists());
    servers.max().expect("Debian's `postgresql` package should be installed")
}
