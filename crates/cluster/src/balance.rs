//! Choosing one of a route's candidates.

use std::cell::Cell;
use std::fmt;
use std::str::FromStr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::error::parse_name;
use crate::health::{Health, Load};
use crate::settings::Policy;
use crate::view::{Candidate, Route};
use crate::{ParseError, Request, Strategy};

/// How a member is chosen. It parses from, and is displayed as, Dubbo's name for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Balancer {
    /// `random`: in proportion to weight.
    Random,
    /// `roundrobin`: in proportion to weight, evenly interleaved.
    RoundRobin,
    /// `leastactive`: the fewest calls of the method in flight.
    LeastActive,
    /// `shortestresponse`: the lowest mean latency × (calls in flight + 1).
    ShortestResponse,
    /// `adaptive`: the better of two at random, by reported load, latency, calls in flight, success and weight.
    Adaptive,
    /// `consistenthash`: by the request's arguments, exactly as Dubbo picks. It ignores weights.
    ConsistentHash,
}

impl fmt::Display for Balancer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Random => "random",
            Self::RoundRobin => "roundrobin",
            Self::LeastActive => "leastactive",
            Self::ShortestResponse => "shortestresponse",
            Self::Adaptive => "adaptive",
            Self::ConsistentHash => "consistenthash",
        })
    }
}

impl FromStr for Balancer {
    type Err = ParseError;

    fn from_str(name: &str) -> Result<Self, ParseError> {
        use Balancer::*;
        parse_name("balancer", name, &[Random, RoundRobin, LeastActive, ShortestResponse, Adaptive, ConsistentHash])
    }
}

/// The member that sticky calls keep to.
pub(crate) type Sticky = Mutex<Weak<Health>>;

/// How fit a candidate is for an attempt, from best to worst. The balancer sees only the fittest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Fresh,
    Ejected,
    Tried,
    Unavailable,
    UnavailableAndTried,
}

fn rank<S>(candidate: &Candidate<S>, tried: &[impl AsRef<str>], now: Instant) -> Rank {
    let Candidate { member, health, .. } = candidate;
    match (member.status().is_available(), tried.iter().any(|address| address.as_ref() == member.address())) {
        // Only a first attempt probes: a retry may be the call's last chance.
        (true, false) if health.is_ejected() && !(tried.is_empty() && health.probe_is_due(now)) => Rank::Ejected,
        (true, false) => Rank::Fresh,
        (true, true) => Rank::Tried,
        (false, false) => Rank::Unavailable,
        (false, true) => Rank::UnavailableAndTried,
    }
}

/// A candidate's index in its route, and its weight now.
#[derive(Clone, Copy)]
struct Entry {
    index: usize,
    weight: u32,
}

thread_local! {
    /// Kept between choices, so that they allocate nothing.
    static POOL: Cell<Vec<Entry>> = const { Cell::new(Vec::new()) };
}

/// The index of the candidate for the next attempt. The route must have one.
pub(crate) fn choose<S>(
    route: &Route<S>,
    policy: &Policy,
    request: &impl Request,
    tried: &[impl AsRef<str>],
    now: Instant,
) -> usize {
    let mut pool = POOL.take();
    let entries = route.candidates.iter().enumerate().map(|(index, it)| (Entry { index, weight: it.weight(now) }, it));
    let weighted = policy.balancer != Balancer::ConsistentHash && policy.strategy != Strategy::Available;
    keep_least(&mut pool, entries.map(|(entry, it)| (entry, (rank(it, tried, now), weighted && entry.weight == 0))));

    let chosen = if policy.strategy == Strategy::Available {
        pool[0].index
    } else if policy.sticky {
        let mut last = route.core.sticky.lock();
        let kept = pool.iter().find(|entry| Arc::as_ptr(&route.candidates[entry.index].health) == last.as_ptr());
        kept.map(|entry| entry.index).unwrap_or_else(|| {
            let chosen = balance(route, policy, request, &mut pool, now);
            *last = Arc::downgrade(&route.candidates[chosen].health);
            chosen
        })
    } else {
        balance(route, policy, request, &mut pool, now)
    };
    POOL.set(pool);
    chosen
}

/// Fills `pool` with the entries that have the lowest score.
fn keep_least<K: Ord + Copy>(pool: &mut Vec<Entry>, scored: impl Iterator<Item = (Entry, K)>) {
    let mut least = None;
    for (entry, score) in scored {
        if least.is_none_or(|least| score < least) {
            least = Some(score);
            pool.clear();
        }
        if least == Some(score) {
            pool.push(entry);
        }
    }
}

fn balance<S>(route: &Route<S>, policy: &Policy, request: &impl Request, pool: &mut [Entry], now: Instant) -> usize {
    if let [only] = pool {
        return only.index;
    }
    // Weights are all 0 or none is, and all 0 means equal shares.
    pool.iter_mut().for_each(|entry| entry.weight = entry.weight.max(1));
    let load = |entry: &Entry| &route.candidates[entry.index].load;
    match policy.balancer {
        Balancer::Random => random(pool),
        Balancer::RoundRobin => round_robin(route, pool),
        Balancer::LeastActive => least(pool, |entry| load(entry).in_flight()),
        Balancer::ShortestResponse => least(pool, |entry| expected_wait(load(entry), now)),
        Balancer::Adaptive => adaptive(route, policy, pool, now),
        Balancer::ConsistentHash => route.roster.with_ring(policy.hash_nodes, |ring| {
            let find = |position| pool.binary_search_by_key(&position, |it| route.candidates[it.index].position).ok();
            let found = ring.walk(request, &policy.hash_arguments).find_map(find);
            pool[found.expect("every member has points on the ring")].index
        }),
    }
}

fn random(pool: &[Entry]) -> usize {
    let mut left = fastrand::u64(..pool.iter().map(|entry| u64::from(entry.weight)).sum::<u64>());
    let hit = pool.iter().find(|entry| left.checked_sub(entry.weight.into()).map(|rest| left = rest).is_none());
    hit.expect("the draw is below the sum of the weights").index
}

/// The entry with the lowest score; among equals, weighted random.
fn least<K: Ord + Copy>(pool: &[Entry], score: impl Fn(&Entry) -> K) -> usize {
    let (mut chosen, mut least, mut total) = (pool[0].index, score(&pool[0]), u64::from(pool[0].weight));
    for entry in &pool[1..] {
        let (score, weight) = (score(entry), u64::from(entry.weight));
        if score < least {
            (chosen, least, total) = (entry.index, score, weight);
        } else if score == least {
            total += weight;
            if fastrand::u64(..total) < weight {
                chosen = entry.index;
            }
        }
    }
    chosen
}

/// The score of shortest response, and the calls in flight to break ties.
fn expected_wait(load: &Load, now: Instant) -> (Duration, u32) {
    let (in_flight, samples) = (load.in_flight(), load.samples.lock());
    // With no mean, Dubbo scores 0, and a stalled member draws every call. Here it draws one at a time.
    let guess = match (in_flight, samples.last_ended) {
        (0, _) => Duration::ZERO,
        (_, Some(_)) => samples.recent,
        (_, None) => Duration::MAX,
    };
    (samples.mean(now).unwrap_or(guess).saturating_mul(in_flight + 1), in_flight)
}

fn round_robin<S>(route: &Route<S>, pool: &[Entry]) -> usize {
    let _turn = route.turn.lock();
    let (mut chosen, mut most, mut total) = (pool[0].index, i64::MIN, 0);
    for &Entry { index, weight } in pool {
        let load = &route.candidates[index].load;
        let reweighted = load.credit_weight.load(Relaxed) != weight;
        let credit = i64::from(weight) + if reweighted { 0 } else { load.credit.load(Relaxed) };
        load.credit_weight.store(weight, Relaxed);
        load.credit.store(credit, Relaxed);
        total += i64::from(weight);
        if credit > most {
            (chosen, most) = (index, credit);
        }
    }
    route.candidates[chosen].load.credit.store(most - total, Relaxed);
    chosen
}

fn adaptive<S>(route: &Route<S>, policy: &Policy, pool: &[Entry], now: Instant) -> usize {
    let first = fastrand::usize(..pool.len());
    let pair = [pool[first], pool[(first + fastrand::usize(1..pool.len())) % pool.len()]];
    let reported = |entry: &Entry| route.candidates[entry.index].member.status().load();
    let both_report = pair.iter().all(|entry| reported(entry).is_some());
    least(&pair, |entry| {
        let load = &route.candidates[entry.index].load;
        let samples = load.samples.lock();
        // What is known of a member that has long been passed over is out of date, so it gets a call.
        if load.in_flight() == 0 && samples.last_ended.is_none_or(|ended| now > ended + policy.timeout * 2) {
            return 0;
        }
        let cpu = reported(entry).filter(|_| both_report).unwrap_or(1.0);
        let cost = cpu * ((samples.recent.as_secs_f64() * 1000.0).sqrt() + 1.0) * f64::from(load.in_flight() + 1);
        // The bits of positive floats are in the order of their values.
        (cost / ((1.0 - samples.failure_rate) * f64::from(entry.weight) + 1.0)).to_bits()
    })
}
