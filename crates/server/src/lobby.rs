//! Counts the open connections, and decides which must go.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::future::poll_fn;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;
use std::task::{Poll, Waker};

use parking_lot::Mutex;
use towline_broker::{Error, ErrorKind};
use towline_message::Text;

use crate::Limits;
use crate::login::Standing;

/// Why the server closes a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Dismissal {
    #[error("the broker is stopping")]
    Stopping,
    #[error("it had not logged in when the limit of {0} unfinished handshakes was reached")]
    Crowded(usize),
    #[error("its login is no longer valid")]
    Revoked,
}

/// A peer's host, as far as an address tells: one host may own a whole IPv6 network of 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Origin(IpAddr);

impl From<IpAddr> for Origin {
    fn from(address: IpAddr) -> Self {
        Self(match address.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        })
    }
}

/// The way to one connection's task.
pub(crate) struct Seat {
    number: u64,
    origin: Origin,
    notice: Mutex<(Option<Dismissal>, Waker)>,
}

impl Seat {
    pub(crate) fn dismiss(&self, why: Dismissal) {
        let (dismissal, task) = &mut *self.notice.lock();
        dismissal.get_or_insert(why);
        task.wake_by_ref();
    }

    pub(crate) fn dismissed(&self) -> impl Future<Output = Dismissal> {
        poll_fn(|cx| {
            let (dismissal, task) = &mut *self.notice.lock();
            task.clone_from(cx.waker());
            dismissal.map_or(Poll::Pending, Poll::Ready)
        })
    }
}

/// Connections of one origin that have not logged in, and are alike in having greeted or not.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Crowd {
    origin: Origin,
    has_greeted: bool,
}

/// Room for a newcomer is made at the cost of the largest crowd. So those who never log in push out their own kind,
/// and neither keep a client out nor end another host's idle Java connection.
#[derive(Default)]
pub(crate) struct Lobby {
    arrivals: u64,
    strangers: usize,
    crowds: BTreeMap<Crowd, BTreeMap<u64, Arc<Seat>>>,
    crowds_by_size: BTreeSet<(usize, Crowd)>,
    members: BTreeMap<u64, (Arc<Seat>, Arc<Standing>)>,
    /// How many members have each [`Standing::key`].
    keys: HashMap<(Option<Text>, Text), usize>,
    is_closed: bool,
}

impl Lobby {
    pub(crate) fn enter(&mut self, address: IpAddr, limits: &Limits) -> Arc<Seat> {
        self.arrivals += 1;
        let notice = Mutex::new((self.is_closed.then_some(Dismissal::Stopping), Waker::noop().clone()));
        let seat = Arc::new(Seat { number: self.arrivals, origin: address.into(), notice });
        self.join_crowd(&seat, false, limits);
        seat
    }

    pub(crate) fn linger(&mut self, seat: &Arc<Seat>, limits: &Limits) {
        if self.leave(seat) {
            self.join_crowd(seat, true, limits);
        }
    }

    pub(crate) fn admit(&mut self, seat: &Arc<Seat>, standing: Standing, limit: usize) -> Result<(), Error> {
        // A failover client may be back before its lost connection is noticed, and is about to displace that.
        if self.members.len() >= limit && self.keys.get(&standing.key()) != Some(&1) {
            return Err(Error::new(ErrorKind::NoRoom, format!("the limit of {limit} connections is reached")));
        }
        self.leave(seat);
        *self.keys.entry(standing.key()).or_default() += 1;
        self.members.insert(seat.number, (seat.clone(), Arc::new(standing)));
        Ok(())
    }

    /// Returns whether it was there.
    pub(crate) fn leave(&mut self, seat: &Seat) -> bool {
        let Some((_, standing)) = self.members.remove(&seat.number) else {
            return [false, true].into_iter().any(|has_greeted| {
                let crowd = Crowd { origin: seat.origin, has_greeted };
                self.change(crowd, |seats| seats.remove(&seat.number)).is_some()
            });
        };
        if let Entry::Occupied(count) = self.keys.entry(standing.key()).and_modify(|count| *count -= 1)
            && *count.get() == 0
        {
            count.remove();
        }
        true
    }

    pub(crate) fn members(&self) -> Vec<(Arc<Seat>, Arc<Standing>)> {
        self.members.values().cloned().collect()
    }

    /// Dismisses everyone, and whoever still comes.
    pub(crate) fn close(&mut self) {
        self.is_closed = true;
        let (strangers, members) = (self.crowds.values().flat_map(BTreeMap::values), self.members.values());
        strangers.chain(members.map(|(seat, _)| seat)).for_each(|seat| seat.dismiss(Dismissal::Stopping));
    }

    fn join_crowd(&mut self, seat: &Arc<Seat>, has_greeted: bool, limits: &Limits) {
        let limit = limits.handshakes.min(limits.sockets.saturating_sub(self.members.len()));
        while self.strangers >= limit
            && let Some(&(_, largest)) = self.crowds_by_size.last()
            && let Some((_, oldest)) = self.change(largest, BTreeMap::pop_first)
        {
            oldest.dismiss(Dismissal::Crowded(limit));
        }
        self.change(Crowd { origin: seat.origin, has_greeted }, |seats| seats.insert(seat.number, seat.clone()));
    }

    fn change<T>(&mut self, crowd: Crowd, change: impl FnOnce(&mut BTreeMap<u64, Arc<Seat>>) -> T) -> T {
        let mut seats = self.crowds.remove(&crowd).unwrap_or_default();
        self.crowds_by_size.remove(&(seats.len(), crowd));
        self.strangers -= seats.len();
        let outcome = change(&mut seats);
        self.strangers += seats.len();
        if !seats.is_empty() {
            self.crowds_by_size.insert((seats.len(), crowd));
            self.crowds.insert(crowd, seats);
        }
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::login::Login;

    const LIMIT: usize = 8;

    fn limits() -> Limits {
        Limits { handshakes: LIMIT, ..Limits::default() }
    }

    fn enter(lobby: &mut Lobby, address: &str) -> Arc<Seat> {
        lobby.enter(address.parse().unwrap(), &limits())
    }

    fn dismissal(seat: &Seat) -> Option<Dismissal> {
        seat.notice.lock().0
    }

    #[test]
    fn a_flood_pushes_out_its_own_oldest() {
        let mut lobby = Lobby::default();
        let (elsewhere, idle_java) = (enter(&mut lobby, "192.0.2.1"), enter(&mut lobby, "2001:db8::1"));
        lobby.linger(&idle_java, &limits());
        let flood = Vec::from_iter((2..102).map(|host| enter(&mut lobby, &format!("2001:db8::{host}"))));
        assert_eq!([dismissal(&elsewhere), dismissal(&idle_java)], [None, None]);
        let (gone, left) = flood.split_at(flood.len() - (LIMIT - 2));
        assert!(gone.iter().all(|seat| dismissal(seat) == Some(Dismissal::Crowded(LIMIT))));
        assert!(left.iter().all(|seat| dismissal(seat).is_none()));

        flood.iter().chain([&elsewhere, &idle_java]).for_each(|seat| _ = lobby.leave(seat));
        assert_eq!((lobby.strangers, lobby.crowds.len(), lobby.crowds_by_size.len()), (0, 0, 0));
    }

    #[test]
    fn handshakes_get_the_sockets_that_members_leave() {
        let (mut lobby, limits) = (Lobby::default(), Limits { sockets: 4, ..limits() });
        let storm = [(); 4].map(|()| lobby.enter([192, 0, 2, 1].into(), &limits));
        for seat in &storm[..3] {
            let standing = Standing { login: Login::of("", ""), user: None, connection_id: "a".into() };
            lobby.admit(seat, standing, 3).unwrap();
        }
        assert!(storm.iter().all(|seat| dismissal(seat).is_none()));
        lobby.enter([192, 0, 2, 1].into(), &limits);
        assert_eq!(storm.each_ref().map(|seat| dismissal(seat)), [None, None, None, Some(Dismissal::Crowded(1))]);

        storm.iter().for_each(|seat| _ = lobby.leave(seat));
        assert!(lobby.keys.is_empty());
    }

    #[test]
    fn those_who_only_greet_do_not_keep_out_newcomers_from_their_address() {
        let mut lobby = Lobby::default();
        for _ in 0..LIMIT {
            let seat = enter(&mut lobby, "192.0.2.1");
            lobby.linger(&seat, &limits());
        }
        let newcomers = [(); 3].map(|()| enter(&mut lobby, "192.0.2.1"));
        assert!(newcomers.iter().all(|seat| dismissal(seat).is_none()));
    }
}
