//! The `admin` crate on a network and a clock that are simulated.

use std::convert::Infallible;
use std::net::SocketAddr;

use tempfile::tempdir;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
use tokio::task::JoinHandle;
use tokio::time::Instant;
use towline_admin::{Access, Admin, Backend, Caller, Credentials, Login, Role};
use towline_broker::{Broker, Clock, Config};
use towline_federation::Manager;
use towline_store::Journal;

use super::{Answer, basic, request};

const LOOPBACK: &str = "127.0.0.1:8161";
const LIST: &str = "GET /api/v1/federations";

/// Takes everyone at their word, and never answers the user `stuck`.
struct Trusting {
    has_users: bool,
}

impl Access for Trusting {
    fn has_users(&self) -> bool {
        self.has_users
    }

    fn is_own_host(&self, _: &str) -> bool {
        false
    }

    fn log_in(&self, credentials: Option<Credentials>, _: SocketAddr) -> Login<'_> {
        match credentials.map(|credentials| credentials.user) {
            Some(user) if user == "stuck" => Box::pin(std::future::pending()),
            user => Box::pin(async { Ok(Caller { user, role: Role::Administrator }) }),
        }
    }
}

async fn send(admin: &Admin, listener: &str, text: &str) -> (DuplexStream, JoinHandle<()>) {
    let (mut ours, theirs) = duplex(1 << 20);
    ours.write_all(text.as_bytes()).await.unwrap();
    (ours, tokio::spawn(admin.serve(theirs, listener.parse().unwrap(), LOOPBACK.parse().unwrap())))
}

/// All that comes back until the connection is closed.
async fn exchange(admin: &Admin, listener: &str, text: &str) -> String {
    let mut answer = String::new();
    send(admin, listener, text).await.0.read_to_string(&mut answer).await.unwrap();
    answer
}

async fn ask(admin: &Admin, listener: &str, line: &str, headers: &[&str]) -> Answer {
    Answer::parse(&exchange(admin, listener, &request(line, headers)).await)
}

#[tokio::test]
async fn it_is_ready_only_while_a_broker_is_attached() {
    let (admin, data) = (Admin::new("test", Trusting { has_users: false }), tempdir().unwrap());
    let journal = Box::new(Journal::open(data.path()).unwrap());
    let (broker, _committer) = Broker::open(Config::default(), Clock::system(), journal).unwrap();
    let backend = Backend { federation: Manager::new(broker.clone()), broker };
    let statuses = async || {
        let status = async |line| ask(&admin, LOOPBACK, line, &[]).await.status;
        [status("GET /healthz").await, status("GET /readyz").await, status(LIST).await]
    };
    assert!(admin.attach(backend.clone(), || Err(())).is_err());
    for _ in 0..2 {
        assert_eq!(statuses().await, [200, 503, 503]);
        let _attachment = admin.attach(backend.clone(), || Ok::<_, Infallible>(())).unwrap();
        assert_eq!(statuses().await, [200; 3]);
    }
}

#[tokio::test]
async fn beyond_loopback_only_the_probes_need_no_user() {
    for listener in ["0.0.0.0:8161", "[::]:8161", "192.0.2.1:8161"] {
        let (admin, login) = (Admin::new("test", Trusting { has_users: false }), basic("a", "b"));
        ask(&admin, listener, "GET /healthz", &[]).await.ok();
        ask(&admin, listener, LIST, &[&login]).await.refused(403, "add a [[user]]");
        admin.apply(Trusting { has_users: true });
        ask(&admin, listener, LIST, &[]).await.refused(401, "beyond loopback");
        ask(&admin, listener, LIST, &[&login]).await.refused(503, "not serving");
    }
}

#[tokio::test]
async fn a_request_is_bounded_in_size() {
    let admin = Admin::new("test", Trusting { has_users: false });
    let cookie = |kib: usize| format!("Cookie: {}", "a".repeat(kib << 10));
    ask(&admin, LOOPBACK, "GET /healthz", &[&cookie(31)]).await.ok();
    ask(&admin, LOOPBACK, "GET /healthz", &[&cookie(32)]).await.refused(431, "32 KiB");
    assert!(exchange(&admin, LOOPBACK, &request(LIST, &[&cookie(900)])).await.starts_with("HTTP/1.1 431"));
    ask(&admin, LOOPBACK, LIST, &["Content-Length: 1000000000000"]).await.refused(413, "64 KiB");
    let chunked = request(LIST, &["Transfer-Encoding: chunked"]);
    let chunks = format!("400\r\n{}\r\n", "a".repeat(0x400)).repeat(65);
    Answer::parse(&exchange(&admin, LOOPBACK, &format!("{chunked}{chunks}")).await).refused(413, "64 KiB");
    Answer::parse(&exchange(&admin, LOOPBACK, &format!("{chunked}x\r\n")).await).refused(400, "cannot read the body");
    assert!(exchange(&admin, LOOPBACK, "\0\0\0\u{1}ActiveMQ").await.starts_with("HTTP/1.1 400"));
}

#[tokio::test(start_paused = true)]
async fn a_connection_is_bounded_in_time() {
    let admin = Admin::new("test", Trusting { has_users: true });
    let kept_alive = "GET /healthz HTTP/1.1\r\n\r\n";
    for (text, seconds, answer) in [
        ("", 10, ""),
        ("GET /healthz HT", 10, ""),
        (kept_alive, 10, "alive"),
        (&request(LIST, &["Content-Length: 1"]), 10, "the body took over 10s"),
        (&request(LIST, &[&basic("stuck", "")]), 30, "no answer in 30s"),
    ] {
        let began = Instant::now();
        assert!(exchange(&admin, LOOPBACK, text).await.contains(answer), "{text:?}");
        assert_eq!(began.elapsed().as_secs(), seconds, "{text:?}");
    }
    let (began, (_unread, served)) = (Instant::now(), send(&admin, LOOPBACK, &kept_alive.repeat(6000)).await);
    served.await.unwrap();
    assert!(began.elapsed().as_secs() <= 340);
}
