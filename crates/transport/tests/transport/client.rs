//! A client of the toy protocol that logs in and replays, as a real one would.

use std::future::poll_fn;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};
use towline_transport::{
    Control, Correlate, Error, ErrorKind, Event, Failover, Pending, Reply, RequestError, Room, Status, Window,
};

use crate::net::Net;
use crate::wire::{Line, connector};

pub(crate) const SECOND: Duration = Duration::from_secs(1);

pub(crate) struct Client {
    pub(crate) window: Window<String, String>,
    pub(crate) control: Control,
    pub(crate) task: JoinHandle<()>,
    statuses: mpsc::UnboundedReceiver<String>,
}

impl Client {
    pub(crate) fn connect(net: &Net, uri: &str) -> Self {
        Self::run(connector().registry(net.registry()).failover(uri.parse().unwrap()).unwrap())
    }

    pub(crate) fn run(mut failover: Failover<Line>) -> Self {
        let (report, statuses) = mpsc::unbounded_channel();
        failover.observe(move |status| {
            drop(report.send(match status {
                Status::Connected(uri) => format!("connected {}", uri.authority()),
                Status::Interrupted(uri, cause) => format!("interrupted {}: {cause}", uri.authority()),
                Status::Resumed(uri) => format!("resumed {}", uri.authority()),
                Status::Failed(error) => format!("failed: {error}"),
                _ => unreachable!(),
            }));
        });
        failover.drain_before_moving(5 * SECOND);
        let (control, (window, pending)) = (failover.control(), Window::new(100, 1 << 24));
        let mut task = Task { failover, pending, is_logged_in: false, is_moving: false };
        Self { window, control, statuses, task: tokio::spawn(poll_fn(move |cx| task.turn(cx))) }
    }

    pub(crate) async fn submit(&self, text: &str, time: Duration) -> Reply<String> {
        self.window.submit(text.to_owned(), Room::bytes(text.len()), Instant::now() + time).await
    }

    pub(crate) async fn ask(&self, text: &str) -> Result<String, RequestError> {
        self.submit(text, 10 * SECOND).await.await
    }

    pub(crate) async fn status(&mut self) -> String {
        timeout(100 * SECOND, self.statuses.recv()).await.expect("a status").unwrap()
    }

    /// Each status must start as given.
    pub(crate) async fn expect(&mut self, starts: &[&str]) {
        for start in starts {
            let status = self.status().await;
            assert!(status.starts_with(start), "expected `{start}`, got `{status}`");
        }
    }

    /// Moves the paused clock on by five minutes, in which nothing may happen.
    pub(crate) async fn expect_calm(&mut self) {
        assert_eq!(timeout(300 * SECOND, self.statuses.recv()).await.ok(), None);
    }
}

struct Task {
    failover: Failover<Line>,
    pending: Pending<String, String>,
    is_logged_in: bool,
    is_moving: bool,
}

impl Task {
    fn turn(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        while let Poll::Ready(event) = self.failover.poll_event(cx) {
            match event {
                Event::Opened { .. } => self.failover.send(&"login".into()).unwrap(),
                Event::Frame(line) => self.hear(&line),
                Event::Moving | Event::Staying => self.is_moving = matches!(event, Event::Moving),
                Event::Lost(_) => {
                    (self.is_logged_in, self.is_moving) = (false, false);
                    self.pending.rewind();
                }
                Event::Failed(error) => self.pending.fail_all(&error),
                _ => unreachable!(),
            }
        }
        while self.pending.poll_expired(cx, || self.failover.outage()).is_ready() {}
        if self.is_moving && self.pending.in_flight() == 0 {
            self.failover.drained();
        }
        while self.write() | (self.failover.poll_flush(cx).is_ready() && self.write()) {}
        if self.pending.is_finished() { self.failover.poll_close(cx) } else { Poll::Pending }
    }

    fn hear(&mut self, line: &Line) {
        match line.0.split_once(' ').unwrap_or((&line.0, "")) {
            ("accepted", _) => {
                self.is_logged_in = true;
                self.failover.established();
            }
            ("refused", _) => self.failover.abandon(Error::new(ErrorKind::Refused, "wrong password")),
            ("busy", _) => self.failover.abandon(Error::new(ErrorKind::Io, "busy")),
            ("members", list) => self.failover.learn(list, false),
            ("rebalance", list) => self.failover.learn(list, true),
            ("go", uri) => self.failover.redirect(uri),
            (_, rest) => {
                if let Some(entry) = line.reply_to().and_then(|id| self.pending.get(id)) {
                    entry.complete(rest.split_once(' ').unwrap().1.to_owned());
                }
            }
        }
    }

    fn write(&mut self) -> bool {
        let mut has_written = false;
        while self.is_logged_in
            && !self.is_moving
            && self.failover.has_room()
            && let Some(entry) = self.pending.next_unsent()
        {
            has_written = true;
            match self.failover.send(&Line(format!("ask {} {}", entry.id(), entry.request()))) {
                Ok(()) => entry.sent(),
                Err(error) => drop(entry.fail(error)),
            }
        }
        has_written
    }
}
