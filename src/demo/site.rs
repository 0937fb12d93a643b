//! One of the demo's brokers, in a process of its own.

use std::fs::{self, File};
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Signal, set_parent_process_death_signal};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::{Instant, sleep};

use crate::failure::Failure;
use crate::serve;

const START_LIMIT: Duration = Duration::from_secs(30);
const START_POLL: Duration = Duration::from_millis(20);

pub(super) struct Site {
    pub(super) name: &'static str,
    folder: PathBuf,
    openwire: SocketAddr,
    http: SocketAddr,
    process: Option<Child>,
    _ports: [TcpSocket; 2],
}

impl Site {
    /// Writes its config file, with a link that takes orders from `upstream`.
    pub(super) fn new(parent: &Path, name: &'static str, upstream: Option<&Self>) -> io::Result<Self> {
        let ports = [reserve_port()?, reserve_port()?];
        let (openwire, http, folder) = (ports[0].local_addr()?, ports[1].local_addr()?, parent.join(name));
        let mut config = format!("name = '{name}'\nopenwire = '{openwire}'\nhttp = '{http}'\n");
        if let Some(Self { name, openwire, .. }) = upstream {
            config += &format!(
                "[[federation]]\n\
                 name = 'demo'\n\
                 upstream = [{{ name = '{name}', url = 'tcp://{openwire}', policies = ['orders'] }}]\n\
                 queue-policy = [{{ name = 'orders', include = ['orders'] }}]\n"
            );
        }
        fs::create_dir(&folder)?;
        fs::write(folder.join("towline.toml"), config)?;
        Ok(Self { name, folder, openwire, http, process: None, _ports: ports })
    }

    pub(super) fn url(&self) -> String {
        format!("failover:(tcp://{})?maxReconnectDelay=200", self.openwire)
    }

    pub(super) fn console(&self) -> String {
        format!("http://{}/", self.http)
    }

    /// Returns once it takes connections.
    pub(super) async fn start(&mut self) -> Result<(), Failure> {
        let log = self.folder.join("log");
        let mut command = Command::new(std::env::current_exe()?);
        // A `TOWLINE_STORE` of the user's must not become the demo's, and Ctrl-C is for the demo alone.
        command
            .args(["demo-broker", "--config", "towline.toml"])
            .current_dir(&self.folder)
            .env_clear()
            .process_group(0);
        let process = self.process.insert(command.stdin(Stdio::null()).stderr(File::create(&log)?).spawn()?);

        let deadline = Instant::now() + START_LIMIT;
        while TcpStream::connect(self.openwire).await.is_err() {
            if process.try_wait()?.is_some() || Instant::now() > deadline {
                let log = fs::read_to_string(log)?;
                return Err(Failure::failed(format_args!("{} did not start: {}", self.name, log.trim_end())));
            }
            sleep(START_POLL).await;
        }
        Ok(())
    }

    pub(super) fn kill(&mut self) -> io::Result<()> {
        self.process.take().map_or(Ok(()), |mut process| process.kill().and_then(|()| process.wait().map(drop)))
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.kill().ok();
    }
}

/// A broker can listen on it, and the system gives it to nobody else while that is down.
fn reserve_port() -> io::Result<TcpSocket> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    Ok(socket)
}

/// Serves until the demo has ended, even if that was killed.
pub(crate) fn serve_for_parent(options: &serve::Options) -> Result<(), Failure> {
    set_parent_process_death_signal(Some(Signal::KILL)).map_err(io::Error::from)?;
    serve::run(options, None)
}
