use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use towline_message::{Millis, Text};

use crate::HashMap;
use crate::error::{Error, ErrorKind};
use crate::links::LINKS_CLIENT_ID;
use crate::operator::{ConnectionStatus, OperatorError};
use crate::outbox::Outbox;

/// Who a connection is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    /// Chosen by the client, and kept when it reconnects.
    pub connection_id: Text,
    /// The JMS client id, which one connection has at a time.
    pub client_id: Text,
    /// The user that it has proved to be; none if it is anonymous.
    pub user: Option<Text>,
    /// Where it comes from, for advisories.
    pub address: Option<Text>,
    /// Whether it may send again, after a reconnect, what it has sent before. Only then are its sends recorded.
    pub repeats_sends: bool,
    /// Whether it is one of this broker's own links, which needs no right.
    pub is_link: bool,
}

impl Identity {
    /// What its durable subscriptions are kept under.
    pub(crate) fn subscriber_id(&self) -> Text {
        if self.is_link { LINKS_CLIENT_ID.into() } else { self.client_id.clone() }
    }

    pub(crate) fn describe_user(&self) -> String {
        self.user.as_ref().map_or_else(|| "an anonymous user".to_owned(), |user| format!("user {user:?}"))
    }

    /// What its sends and branches are known by. Connection ids are no secret, so each user has its own.
    pub(crate) fn key(&self) -> Text {
        self.user
            .as_ref()
            .map_or_else(|| self.connection_id.clone(), |user| format!("{user:?}@{}", self.connection_id).into())
    }
}

/// The connections that are logged in.
#[derive(Default)]
pub(crate) struct Roster {
    connections: HashMap<Text, Seat>,
    /// The connection that has each client id.
    client_ids: HashMap<Text, Text>,
    entered: u64,
}

struct Seat {
    who: Identity,
    since: Millis,
    outbox: Arc<Outbox>,
    successors: Vec<Waker>,
}

impl Roster {
    /// Seats a connection. An earlier one with the same id is told to go, and this one waits until it has.
    pub(crate) fn poll_enter(
        &mut self,
        who: &Identity,
        outbox: &Arc<Outbox>,
        now: Millis,
        cx: &Context,
    ) -> Poll<Result<(), Error>> {
        let is_taken = self.client_ids.get(&who.client_id).is_some_and(|holder| *holder != who.connection_id);
        if is_taken || &*who.client_id == LINKS_CLIENT_ID {
            let problem = format!("client id {:?} is already connected", who.client_id);
            return Poll::Ready(Err(Error::new(ErrorKind::ClientIdInUse, problem)));
        }
        if let Some(seat) = self.connections.get_mut(&who.connection_id) {
            if (&seat.who.user, seat.who.is_link) != (&who.user, who.is_link) {
                let problem = format!("connection id {:?} is another user's", who.connection_id);
                return Poll::Ready(Err(Error::new(ErrorKind::Denied, problem)));
            }
            seat.successors.push(cx.waker().clone());
            seat.outbox.displace();
            return Poll::Pending;
        }
        let seat = Seat { who: who.clone(), since: now, outbox: outbox.clone(), successors: Vec::new() };
        self.connections.insert(who.connection_id.clone(), seat);
        self.client_ids.insert(who.client_id.clone(), who.connection_id.clone());
        self.entered += 1;
        Poll::Ready(Ok(()))
    }

    pub(crate) fn leave(&mut self, who: &Identity) {
        self.client_ids.remove(&who.client_id);
        self.connections.remove(&who.connection_id).into_iter().flat_map(|seat| seat.successors).for_each(Waker::wake);
    }

    /// How many connections there are, and have been.
    pub(crate) fn counts(&self) -> (u64, u64) {
        (self.connections.len() as u64, self.entered)
    }

    /// Their consumers and producers are left for the caller to count.
    pub(crate) fn statuses(&self) -> Vec<ConnectionStatus> {
        let statuses = self.connections.values().map(|seat| ConnectionStatus {
            identity: seat.who.clone(),
            connected_at: seat.since,
            consumers: 0,
            producers: 0,
            unsent_bytes: seat.outbox.bytes() as u64,
        });
        statuses.collect()
    }

    pub(crate) fn expel(&self, connection_id: &Text) -> Result<(), OperatorError> {
        match self.connections.get(connection_id) {
            None => Err(OperatorError::not_found(format_args!("connection {connection_id:?}"))),
            Some(seat) if seat.who.is_link => {
                Err(OperatorError::Invalid(format!("{connection_id:?} is a link's; stop its federation instead")))
            }
            Some(seat) => {
                seat.outbox.expel();
                Ok(())
            }
        }
    }

    pub(crate) fn alert_all(&self) {
        self.connections.values().for_each(|seat| seat.outbox.alert());
    }
}
