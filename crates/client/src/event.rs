use tokio::sync::broadcast::error::RecvError;
use tokio::sync::broadcast::{self, Receiver, Sender};
use towline_transport::Status;

use crate::Error;

/// How many events wait for an observer before it misses the oldest.
const BACKLOG: usize = 64;

/// A change of a connection's link. URIs are shown without their options.
///
/// A cluster is interrupted when its last broker is lost, and resumes with the first that answers.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// The first broker has accepted the login.
    #[non_exhaustive]
    Connected {
        /// That broker.
        uri: String,
    },
    /// The link is gone. This comes before any attempt to reconnect.
    #[non_exhaustive]
    Interrupted {
        /// The broker that it led to.
        uri: String,
        /// What ended it.
        cause: String,
    },
    /// A broker has accepted the login again.
    #[non_exhaustive]
    Resumed {
        /// That broker.
        uri: String,
    },
    /// The connection has given up. It is the last event.
    #[non_exhaustive]
    Failed {
        /// What every call now fails with.
        error: Error,
    },
}

/// A connection's events, starting with the latest so far. One who falls 64 behind misses the oldest.
#[derive(Debug)]
pub struct Events {
    latest: Option<Event>,
    later: Option<Receiver<Event>>,
}

impl Events {
    /// The next event, or none once the connection has ended. It is safe to cancel.
    pub async fn next(&mut self) -> Option<Event> {
        if let Some(latest) = self.latest.take() {
            return Some(latest);
        }
        loop {
            match self.later.as_mut()?.recv().await {
                Ok(event) => return Some(event),
                Err(RecvError::Lagged(_)) => {}
                Err(RecvError::Closed) => return None,
            }
        }
    }
}

pub(crate) struct Observers {
    latest: Option<Event>,
    sender: Option<Sender<Event>>,
}

impl Observers {
    pub(crate) fn new() -> Self {
        Self { latest: None, sender: Some(broadcast::channel(BACKLOG).0) }
    }

    pub(crate) fn subscribe(&self) -> Events {
        Events { latest: self.latest.clone(), later: self.sender.as_ref().map(Sender::subscribe) }
    }

    pub(crate) fn connected(&self) -> Option<String> {
        match self.latest.as_ref()? {
            Event::Connected { uri } | Event::Resumed { uri } => Some(uri.clone()),
            Event::Interrupted { .. } | Event::Failed { .. } => None,
        }
    }

    pub(crate) fn report(&mut self, status: &Status) {
        let event = match status {
            Status::Connected(uri) => Event::Connected { uri: uri.to_string() },
            Status::Interrupted(uri, cause) => Event::Interrupted { uri: uri.to_string(), cause: cause.to_string() },
            Status::Resumed(uri) => Event::Resumed { uri: uri.to_string() },
            Status::Failed(error) => Event::Failed { error: Error::of_transport(error) },
            _ => return,
        };
        self.publish(event);
    }

    pub(crate) fn publish(&mut self, event: Event) {
        if let Some(sender) = &self.sender {
            sender.send(event.clone()).ok();
        }
        self.latest = Some(event);
    }

    pub(crate) fn close(&mut self) {
        self.sender = None;
        self.latest.take_if(|latest| !matches!(latest, Event::Failed { .. }));
    }
}
