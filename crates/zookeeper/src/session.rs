//! One session after another, and calls that wait for the next.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use zookeeper_client::{self as zk, Client, SessionState};

use crate::{Error, Url, View};

/// How long ZooKeeper is asked to keep the announcements of a process that has fallen silent.
const SESSION_TIMEOUT: Duration = Duration::from_secs(10);

/// The pause before something that failed is tried again, which doubles up to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

const DIAGNOSIS_TIMEOUT: Duration = Duration::from_secs(1);

/// A connection to an ensemble, which opens a new session whenever one ends. Clones share it.
#[derive(Clone, Debug)]
pub struct ZooKeeper {
    link: watch::Receiver<Link>,
    timeout: Duration,
}

#[derive(Debug)]
enum Link {
    Up(Client),
    Down { cause: String },
}

impl Link {
    fn outage(&self) -> Option<String> {
        match self {
            Self::Up(_) => None,
            Self::Down { cause } => Some(cause.clone()),
        }
    }
}

impl ZooKeeper {
    /// Connects to the servers of `url` within `timeout`, which then bounds each call too.
    ///
    /// The URL's path is not a root: every call takes a whole path.
    pub async fn connect(url: &Url, timeout: Duration) -> Result<Self, Error> {
        let zookeeper = Self::start(url, timeout);
        zookeeper.call(url.path(), |_| async { Ok(()) }).await?;
        Ok(zookeeper)
    }

    /// As [`connect`](Self::connect), but leaves the waiting to the first call.
    pub fn start(url: &Url, timeout: Duration) -> Self {
        let servers = url.servers().to_vec();
        let (sender, link) = watch::channel(Link::Down { cause: format!("{}: no answer yet", servers.join(",")) });
        tokio::spawn(async move {
            tokio::select! {
                () = sender.closed() => {}
                () = keep_sessions(&servers, &sender) => {}
            }
        });
        Self { link, timeout }
    }

    /// A handle to the same connection whose calls have another timeout.
    #[must_use]
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { link: self.link.clone(), timeout }
    }

    /// Follows why no session is connected, which is `None` while one is. The other views do not tell of that.
    /// A server that falls silent is noticed within half of the session's timeout.
    pub fn watch_outage(&self) -> View<Option<String>> {
        let mut zookeeper = self.clone();
        let (sender, view) = watch::channel(zookeeper.link.borrow_and_update().outage());
        tokio::spawn(async move {
            loop {
                tokio::select! {
                    () = sender.closed() => return,
                    () = zookeeper.interrupted() => {}
                }
                let outage = zookeeper.link.borrow_and_update().outage();
                if *sender.borrow() != outage {
                    sender.send_replace(outage);
                }
            }
        });
        view
    }

    /// A node's data, or `None` if there is no such node.
    pub async fn read(&self, path: &str) -> Result<Option<Vec<u8>>, Error> {
        let node = self.call(path, |client| async move { if_present(client.get_data(path).await) }).await?;
        Ok(node.map(|(data, _)| data))
    }

    /// The names of a node's children, in order. A missing node has none.
    pub async fn list(&self, path: &str) -> Result<Vec<String>, Error> {
        let names = self.call(path, |client| async move { if_present(client.list_children(path).await) }).await?;
        let mut names = names.unwrap_or_default();
        names.sort();
        Ok(names)
    }

    /// Repeats `request` until ZooKeeper answers it, or the timeout passes.
    pub(crate) async fn call<T, F>(&self, path: &str, mut request: impl FnMut(Client) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, zk::Error>>,
    {
        let (mut zookeeper, mut pause) = (self.clone(), Pause::default());
        self.in_time(async {
            loop {
                match request(zookeeper.client().await).await {
                    Err(error) if is_outage(&error) => pause.wait().await,
                    answer => return answer.map_err(|error| refusal(path, &error)),
                }
            }
        })
        .await
    }

    pub(crate) async fn in_time<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        timeout(self.timeout, work).await.unwrap_or_else(|_| {
            let cause = self.link.borrow().outage().unwrap_or_else(|| "connected, but with no answer".into());
            Err(Error::Unreachable { timeout: self.timeout, cause })
        })
    }

    /// Waits until a session is connected.
    pub(crate) async fn client(&mut self) -> Client {
        loop {
            if let Link::Up(client) = &*self.link.borrow_and_update() {
                return client.clone();
            }
            self.interrupted().await;
        }
    }

    /// Waits until the connection is no longer the one that [`client`](Self::client) last gave.
    pub(crate) async fn interrupted(&mut self) {
        // The sender goes only with the runtime.
        if self.link.changed().await.is_err() {
            std::future::pending().await
        }
    }
}

async fn keep_sessions(servers: &[String], link: &watch::Sender<Link>) {
    let (ensemble, mut pause) = (servers.join(","), Pause::default());
    loop {
        match Client::connector().with_session_timeout(SESSION_TIMEOUT).with_fail_eagerly().connect(&ensemble).await {
            Ok(client) => {
                pause = Pause::default();
                follow(&client, &ensemble, link).await;
            }
            Err(_) => {
                let cause = join_all(servers.iter().map(|server| diagnose(server))).await.join("; ");
                link.send_replace(Link::Down { cause });
            }
        }
        pause.wait().await;
    }
}

/// Reports a session's connections until it ends.
async fn follow(client: &Client, ensemble: &str, link: &watch::Sender<Link>) {
    let mut states = client.state_watcher();
    let mut state = states.state();
    while !state.is_terminated() {
        link.send_replace(if state == SessionState::Disconnected {
            tracing::warn!("lost the connection to ZooKeeper at {ensemble}; what it last said stays in force");
            Link::Down { cause: format!("{ensemble}: the connection was lost") }
        } else {
            tracing::info!("connected to ZooKeeper at {ensemble}");
            Link::Up(client.clone())
        });
        state = states.changed().await;
    }
    tracing::warn!("the session with ZooKeeper at {ensemble} has ended ({state}); opening another");
    link.send_replace(Link::Down { cause: format!("{ensemble}: the session has ended ({state})") });
}

/// The library says only that no server would do, so this finds out why.
async fn diagnose(server: &str) -> String {
    match timeout(DIAGNOSIS_TIMEOUT, TcpStream::connect(server)).await {
        Ok(Ok(_)) => format!("{server}: it accepts connections, but grants no ZooKeeper session"),
        Ok(Err(error)) => format!("{server}: {error}"),
        Err(_) => format!("{server}: no answer"),
    }
}

/// Whether the request may succeed once ZooKeeper is back. `Custom` is the library's word for a socket's error.
pub(crate) fn is_outage(error: &zk::Error) -> bool {
    use zk::Error::{ClientClosed, ConnectionLoss, Custom, SessionExpired, SessionMoved, Throttled, Timeout};
    matches!(error, ClientClosed | ConnectionLoss | Custom(_) | SessionExpired | SessionMoved | Throttled | Timeout)
}

pub(crate) fn refusal(path: &str, error: &zk::Error) -> Error {
    Error::Refused { path: path.into(), cause: error.to_string() }
}

pub(crate) fn if_present<T>(answer: Result<T, zk::Error>) -> Result<Option<T>, zk::Error> {
    match answer {
        Err(zk::Error::NoNode) => Ok(None),
        answer => answer.map(Some),
    }
}

/// A wait that grows each time.
#[derive(Default)]
pub(crate) struct Pause(Duration);

impl Pause {
    pub(crate) async fn wait(&mut self) {
        self.0 = (self.0 * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        sleep(self.0).await;
    }
}

/// Paces a task that cannot give up, and warns once of each run of refusals.
#[derive(Default)]
pub(crate) struct Setbacks {
    pause: Pause,
    warned: bool,
}

impl Setbacks {
    pub(crate) async fn suffer(&mut self, path: &str, error: &zk::Error) {
        if !is_outage(error) && !std::mem::replace(&mut self.warned, true) {
            tracing::warn!("{}; trying again", refusal(path, error));
        }
        self.pause.wait().await;
    }
}
