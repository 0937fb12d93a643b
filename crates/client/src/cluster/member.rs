//! One broker of a cluster, and a send's stay with it.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::mpsc;
use towline_cluster::{Lease, Status};
use towline_message as inner;
use towline_transport::{self as transport, Control, Failover, RequestError, Uri};

use crate::options::Settings;
use crate::task::Outgoing;
use crate::{Connection, Error, Frame, Result};

/// Unique in the process, since a message that names one may be given to another connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct MemberId(u64);

/// What the members' tasks tell the router.
pub(super) enum Notice {
    Health(MemberId, Health),
    Outcome { send: u32, claim: Claim, reply: Result<Result<()>, RequestError> },
}

#[derive(Clone, Debug)]
pub(crate) enum Health {
    /// Its first attempt has not ended.
    Dialling,
    Up,
    /// The text names the broker and the cause.
    Down(String),
    Ended(Error),
}

/// Tells the router when a member's link changes.
pub(crate) struct Reporter {
    id: MemberId,
    notices: mpsc::UnboundedSender<Notice>,
    last: Health,
}

impl Reporter {
    /// `outage` tells why there is no link, if there is none.
    pub(crate) fn link(&mut self, outage: Option<&transport::Error>) {
        let is_silent = |(_, cause): &(Uri, transport::Error)| cause.kind() == transport::ErrorKind::TimedOut;
        let health = match (outage.map(transport::Error::attempts), &self.last) {
            (None, Health::Up) => return,
            (None, _) => Health::Up,
            (Some(attempts), Health::Dialling) if attempts.iter().all(is_silent) => return,
            (Some(attempts), last) => {
                let causes: Vec<_> = attempts.iter().map(|(uri, cause)| format!("{uri}: {cause}")).collect();
                let cause = causes.join("; ");
                if matches!(last, Health::Down(known) if *known == cause) {
                    return;
                }
                Health::Down(cause)
            }
        };
        self.report(health);
    }

    pub(crate) fn report(&mut self, health: Health) {
        self.notices.send(Notice::Health(self.id, health.clone())).ok();
        self.last = health;
    }
}

#[derive(Debug)]
pub(super) struct Member {
    pub(super) id: MemberId,
    uri: Mutex<Uri>,
    pub(super) connection: Connection,
    control: Control,
    /// Unavailable while it has its share of the window, so that a slow broker does not hold the others up.
    pub(super) status: Status,
    load: Mutex<Load>,
    is_up: AtomicBool,
    is_listed: AtomicBool,
    is_given_up: AtomicBool,
}

/// The sends that are placed with a member and their bytes, and its share of each.
#[derive(Debug, Default)]
struct Load {
    sends: usize,
    bytes: usize,
    share: (usize, usize),
}

impl Member {
    pub(super) fn dial(
        uri: Uri,
        failover: Failover<Frame>,
        settings: Arc<Settings>,
        notices: mpsc::UnboundedSender<Notice>,
    ) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let id = MemberId(COUNT.fetch_add(1, Relaxed));
        let (uri, control) = (Mutex::new(uri), failover.control());
        let connection = Connection::spawn(failover, settings, Some(Reporter { id, notices, last: Health::Dialling }));
        let [is_up, is_listed, is_given_up] = [false, true, false].map(AtomicBool::new);
        let (status, load) = (Status::new(), Mutex::default());
        Self { id, uri, connection, control, status, load, is_up, is_listed, is_given_up }
    }

    pub(super) fn uri(&self) -> Uri {
        self.uri.lock().clone()
    }

    /// Has its next link use `listed`, as when its broker has come back at the same address with TLS.
    pub(super) fn follow(&self, listed: &Uri) {
        let mut uri = self.uri.lock();
        if *uri == *listed {
            return;
        }
        self.control.remove([uri.clone()], false);
        match self.control.add([listed.clone()], false) {
            Ok(()) => uri.clone_from(listed),
            Err(error) => {
                tracing::warn!(%error, "skipping a broker's new entry");
                self.control.add([uri.clone()], false).ok();
            }
        }
    }

    /// As the router last heard, which keeps its choices in step with its recalls.
    pub(super) fn is_up(&self) -> bool {
        self.is_up.load(Acquire)
    }

    pub(super) fn is_listed(&self) -> bool {
        self.is_listed.load(Acquire)
    }

    pub(super) fn set_state(&self, is_up: bool, is_listed: bool) {
        self.is_up.store(is_up, Release);
        self.is_listed.store(is_listed, Release);
    }

    /// Whether `moveUnconfirmedAfter` lets its sends of unknown outcome go to another member.
    pub(super) fn is_given_up(&self) -> bool {
        self.is_given_up.load(Acquire)
    }

    pub(super) fn set_given_up(&self, is_given_up: bool) {
        self.is_given_up.store(is_given_up, Release);
    }

    pub(super) fn has_ended(&self) -> bool {
        self.connection.handle.session().check_open().is_err()
    }

    pub(super) fn has_sends(&self) -> bool {
        self.load.lock().sends > 0
    }

    pub(super) fn set_share(&self, sends: usize, bytes: usize) {
        self.change_load(|load| load.share = (sends, bytes));
    }

    fn change_load(&self, change: impl FnOnce(&mut Load)) {
        let mut load = self.load.lock();
        change(&mut load);
        self.status.set_available(load.sends < load.share.0 && load.bytes < load.share.1);
    }

    /// Queues the front's send number `number` on this member's connection.
    pub(super) fn offer(
        self: Arc<Self>,
        (number, send): (u32, &mut Outgoing),
        deadline: Instant,
        lease: Option<Lease<Arc<Self>>>,
        notices: mpsc::UnboundedSender<Notice>,
    ) {
        let (sender, claim, bytes) = (self.connection.own_sender(), Claim::default(), send.message.memory_bytes());
        rename(&mut send.message, sender.next_id());
        let copy = Outgoing { claim: Some(claim.clone()), ..Outgoing::new(send.message.clone(), sender, send.since) };
        self.change_load(|load| (load.sends, load.bytes) = (load.sends + 1, load.bytes + bytes));
        send.placement = Some(Placement { member: self.clone(), claim: claim.clone(), bytes, _lease: lease });
        let report = move |reply| drop(notices.send(Notice::Outcome { send: number, claim, reply }));
        self.connection.handle.window().push_with(copy, deadline.into(), report);
    }
}

/// A broker recognises repeats only among ids that its own connection gave out, in order. So a message takes a new id
/// at each member, and keeps its first as its `JMSMessageID`.
pub(super) fn rename(message: &mut Arc<inner::Message>, id: inner::MessageId) {
    let own = &mut Arc::make_mut(message).id;
    *own = inner::MessageId { text: own.text.take().or_else(|| Some(own.to_string().into())), ..id };
}

/// Which member has a send of the front's.
pub(crate) struct Placement {
    pub(super) member: Arc<Member>,
    pub(super) claim: Claim,
    bytes: usize,
    _lease: Option<Lease<Arc<Member>>>,
}

impl Drop for Placement {
    fn drop(&mut self) {
        self.claim.cancel();
        self.member.change_load(|load| (load.sends, load.bytes) = (load.sends - 1, load.bytes - self.bytes));
    }
}

/// Settles the race between a member that would write a send and the router that would take it back.
#[derive(Clone, Default)]
pub(crate) struct Claim(Arc<AtomicU8>);

impl Claim {
    const WRITTEN: u8 = 1;
    const CANCELLED: u8 = 2;

    /// Whether the member may write the send, for the first time or again.
    pub(crate) fn write(&self) -> bool {
        self.0.compare_exchange(0, Self::WRITTEN, AcqRel, Acquire).unwrap_or_else(|state| state) & Self::CANCELLED == 0
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.0.load(Acquire) & Self::CANCELLED != 0
    }

    /// Cancels the send only if it has never been written, and tells if so.
    pub(super) fn recall(&self) -> bool {
        self.0.compare_exchange(0, Self::CANCELLED, AcqRel, Acquire).unwrap_or_else(|state| state) & Self::WRITTEN == 0
    }

    fn cancel(&self) {
        self.0.fetch_or(Self::CANCELLED, AcqRel);
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
