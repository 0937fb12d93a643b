//! Who the members are, and what each may be given. It is told of lists, links and the time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use towline_transport::Uri;

use super::member::{Health, Member, MemberId};
use super::plan::{Times, address};
use super::{Cluster, Pool};
use crate::Error;
use crate::options::Settings;
use crate::session::clock::after;

pub(super) struct Roster {
    /// By address.
    seats: BTreeMap<String, Seat>,
    times: Times,
    random: fastrand::Rng,
}

struct Seat {
    member: Arc<Member>,
    health: Health,
    /// Orders the takers, so that clients which send little do not all start with the same broker.
    rank: u64,
    /// When it may be dismissed, if it has left the list.
    leaves_at: Option<Instant>,
    /// Until when it keeps its groups, while it is down or off the list.
    keeps_groups_until: Option<Instant>,
    /// When its sends of unknown outcome are moved, while it is down.
    moves_at: Option<Instant>,
}

impl Seat {
    fn is_up(&self) -> bool {
        matches!(self.health, Health::Up)
    }

    fn is_fit(&self) -> bool {
        self.is_up() && self.leaves_at.is_none()
    }

    fn has_ended(&self) -> bool {
        matches!(self.health, Health::Ended(_))
    }

    fn change(&mut self, times: Times, now: Instant, change: impl FnOnce(&mut Self)) {
        let (was_fit, was_up) = (self.is_fit(), self.is_up());
        change(self);
        if self.is_fit() || self.has_ended() {
            self.keeps_groups_until = None;
        } else if was_fit {
            self.keeps_groups_until = Some(after(now, times.group_wait));
        }
        if self.is_up() != was_up {
            self.moves_at = times.move_after.filter(|_| was_up).map(|wait| after(now, wait));
        }
        if self.is_up() || self.has_ended() {
            self.member.set_given_up(self.has_ended() && times.move_after.is_some());
        }
        self.member.set_state(self.is_up(), self.leaves_at.is_none());
    }
}

/// What the passing of time has brought.
#[derive(Default)]
pub(super) struct Due {
    pub(super) dismissed: Vec<Arc<Member>>,
    pub(super) has_changed: bool,
}

impl Roster {
    pub(super) fn new(times: Times, seed: u64) -> Self {
        Self { seats: BTreeMap::new(), times, random: fastrand::Rng::with_seed(seed) }
    }

    /// Takes a new list. `dial` makes the member for a URI that has none, unless the URI is unusable.
    pub(super) fn list(&mut self, uris: &[Uri], now: Instant, mut dial: impl FnMut(&Uri) -> Option<Arc<Member>>) {
        let (times, listed) = (self.times, uris.iter().map(|uri| (address(uri), uri)).collect::<BTreeMap<_, _>>());
        for (address, seat) in &mut self.seats {
            if !listed.contains_key(address) && seat.leaves_at.is_none() {
                tracing::info!(uri = %seat.member.uri(), "a broker has left the registry");
                seat.change(times, now, |seat| seat.leaves_at = Some(after(now, times.linger)));
            } else if listed.contains_key(address) && seat.leaves_at.is_some() {
                seat.change(times, now, |seat| seat.leaves_at = None);
                seat.member.connection.reconnect(false);
            }
        }
        for (address, uri) in listed {
            if let Some(seat) = self.seats.get(&address) {
                seat.member.follow(uri);
            } else if let Some(member) = dial(uri) {
                let (health, rank) = (Health::Dialling, self.random.u64(..));
                // Other clients may be sending its groups to it already.
                let keeps_groups_until = Some(after(now, times.group_wait));
                let seat = Seat { member, health, rank, leaves_at: None, keeps_groups_until, moves_at: None };
                self.seats.insert(address, seat);
            }
        }
    }

    /// Notes a member's health, and gives the member unless it has been dismissed.
    pub(super) fn hear(&mut self, id: MemberId, health: Health, now: Instant) -> Option<Arc<Member>> {
        let seat = self.seats.values_mut().find(|seat| seat.member.id == id)?;
        seat.change(self.times, now, |seat| seat.health = health);
        Some(seat.member.clone())
    }

    pub(super) fn advance(&mut self, now: Instant) -> Due {
        let mut due = Due::default();
        self.seats.retain(|_, seat| {
            due.has_changed |= seat.keeps_groups_until.take_if(|until| *until <= now).is_some();
            if seat.moves_at.take_if(|at| *at <= now).is_some() {
                seat.member.set_given_up(true);
                due.has_changed = true;
            }
            // One that has given up goes at once, so that it is dialled afresh if it is listed again.
            let is_over = seat.leaves_at.is_some_and(|at| at <= now || seat.has_ended()) && !seat.member.has_sends();
            due.dismissed.extend(is_over.then(|| seat.member.clone()));
            !is_over
        });
        due.has_changed |= !due.dismissed.is_empty();
        due
    }

    /// When [`advance`](Self::advance) next has something to do. A member that stays for its sends needs no timer.
    pub(super) fn deadline(&self, now: Instant) -> Option<Instant> {
        let times = |seat: &Seat| [seat.leaves_at.filter(|at| *at > now), seat.keeps_groups_until, seat.moves_at];
        self.seats.values().flat_map(times).flatten().min()
    }

    /// Tells the balancers who may be picked.
    pub(super) fn publish(&self, cluster: &Cluster, settings: &Settings) {
        // With no better choice, a broker that is off the list but connected will do: the registry may have lost it.
        let has_fit = self.seats.values().any(Seat::is_fit);
        let takes = |seat: &Seat| if has_fit { seat.is_fit() } else { seat.is_up() };
        let mut takers: Vec<_> = self.seats.iter().filter(|(_, seat)| takes(seat)).collect();
        takers.sort_by_key(|(_, seat)| seat.rank);
        for (_, seat) in &takers {
            let share = |whole: usize| whole.div_ceil(takers.len());
            seat.member.set_share(share(settings.max_in_flight), share(settings.max_in_flight_bytes));
        }
        let keepers = self.seats.iter().filter(|(_, seat)| takes(seat) || seat.keeps_groups_until.is_some());
        fill(&cluster.takers, takers, |member| member.status.clone());
        fill(&cluster.keepers, keepers, |_| <_>::default());
        cluster.changed.notify_waiters();
    }

    pub(super) fn any_up(&self) -> Option<&Member> {
        self.seats.values().find(|seat| seat.is_up()).map(|seat| &*seat.member)
    }

    pub(super) fn is_dialling(&self) -> bool {
        self.seats.values().any(|seat| matches!(seat.health, Health::Dialling))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.seats.is_empty()
    }

    /// Why each member that is not connected is not.
    pub(super) fn outages(&self) -> impl Iterator<Item = String> {
        self.seats.values().filter_map(|seat| match &seat.health {
            Health::Up => None,
            Health::Dialling => Some(format!("{}: no answer yet", seat.member.uri())),
            Health::Down(cause) => Some(cause.clone()),
            Health::Ended(error) => Some(format!("{}: {error}", seat.member.uri())),
        })
    }

    /// A member's last error, if all are listed and have given up.
    pub(super) fn failure(&self) -> Option<&Error> {
        let errors = self.seats.values().map(|seat| match &seat.health {
            Health::Ended(error) if seat.leaves_at.is_none() => Some(error),
            _ => None,
        });
        errors.reduce(Option::and).flatten()
    }
}

fn fill<'a>(
    pool: &Pool,
    seats: impl IntoIterator<Item = (&'a String, &'a Seat)>,
    status: impl Fn(&Member) -> towline_cluster::Status,
) {
    pool.directory().set(seats.into_iter().map(|(address, Seat { member, .. })| {
        towline_cluster::Member::builder(address, member.clone()).status(status(member)).build()
    }));
}
