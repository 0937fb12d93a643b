//! Seeded runs of the machine against a world that fails at every step, and then heals.

use std::collections::BTreeMap;

use super::*;
use crate::failover::members::Source;

const HOSTS: [&str; 4] = ["a", "b", "c", "d"];

fn uri(host: &str) -> Uri {
    format!("tcp://{host}:1").parse().unwrap()
}

fn machine(hosts: &[&str], query: &str, seed: u64) -> Machine {
    let uris: Vec<_> = hosts.iter().map(|host| uri(host)).collect();
    let mut outer: Uri = format!("failover:()?{query}").parse().unwrap();
    Machine::new(Policy::take(outer.options(), uris.first()).unwrap(), uris, seed)
}

fn broken() -> Error {
    Error::new(ErrorKind::Io, "broken")
}

/// Plays the driver, and checks each action against what a driver could carry out.
struct World {
    machine: Machine,
    rng: Rng,
    now: Instant,
    dials: BTreeMap<LinkId, Uri>,
    spares: Vec<LinkId>,
    current: Option<LinkId>,
    is_up: bool,
    is_moving: bool,
    is_reading: bool,
    has_failed: bool,
    log: Vec<String>,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let query = format!(
            "randomize={}&backup={}&backupPoolSize={}&priorityBackup={}&maxReconnectAttempts={}&maxReconnectDelay=3000",
            rng.bool(),
            rng.bool(),
            rng.u8(0..4),
            rng.bool(),
            rng.choice([-1, -1, -1, 0, 3]).unwrap(),
        );
        let mut machine = machine(&HOSTS[..rng.usize(0..=4)], &query, seed);
        machine.policy.drain_timeout = Duration::from_secs(rng.u64(0..2));
        machine.policy.has_list_url = rng.bool();
        let (now, dials, spares, log) = (Instant::now(), BTreeMap::new(), Vec::new(), Vec::new());
        machine.advance(now);
        let (is_up, is_moving, is_reading, has_failed) = (false, false, false, false);
        let mut world =
            Self { machine, rng, now, dials, spares, current: None, is_up, is_moving, is_reading, has_failed, log };
        world.act();
        world
    }

    fn act(&mut self) {
        while let Some(action) = self.machine.next_action() {
            assert!(!self.has_failed, "{action:?} after the end");
            self.log.push(format!("{action:?}"));
            match action {
                Action::Dial(link, uri) => {
                    assert!(self.current.is_some() || !self.is_up, "dialled before telling of the interruption");
                    self.dials.insert(link, uri);
                }
                Action::Discard(link) => {
                    let spare = self.spares.extract_if(.., |spare| *spare == link).next();
                    assert!(self.dials.remove(&link).is_some() || spare.is_some());
                }
                Action::ReadList => self.is_reading = true,
                Action::Open { link, .. } => {
                    assert_eq!(self.spares.extract_if(.., |spare| *spare == link).count(), 1);
                    assert_eq!(self.current.replace(link), None);
                }
                Action::Moving => assert!(self.is_up && !std::mem::replace(&mut self.is_moving, true)),
                Action::Staying => assert!(std::mem::take(&mut self.is_moving)),
                Action::Lose(_) => {
                    assert!(self.current.take().is_some());
                    self.is_moving = false;
                }
                Action::Report(Status::Interrupted(..)) => assert!(std::mem::take(&mut self.is_up)),
                Action::Report(Status::Failed(_)) => self.has_failed = true,
                Action::Report(_) => assert!(!std::mem::replace(&mut self.is_up, true)),
            }
        }
        let deadline = self.machine.deadline();
        assert!(deadline.is_none_or(|deadline| deadline > self.now), "the driver would spin");
        if !self.has_failed {
            assert!(self.is_up || deadline.is_some() || self.is_reading || !self.dials.is_empty(), "stuck");
            assert!(self.dials.len() + self.spares.len() <= 3 * HOSTS.len(), "links leak");
            assert_eq!(self.machine.outage().is_none(), self.is_up);
        }
    }

    fn some_uris(&mut self) -> Vec<Uri> {
        HOSTS.iter().filter(|_| self.rng.u8(0..3) == 0).map(|host| uri(host)).collect()
    }

    fn finish_dial(&mut self, link: LinkId) {
        self.dials.remove(&link);
        self.spares.push(link);
        self.machine.dialled(link, self.now);
    }

    fn pass_time(&mut self, time: Duration) {
        self.now = self.machine.deadline().into_iter().fold(self.now + time, Instant::min);
        self.machine.advance(self.now);
    }

    fn misbehave(&mut self) {
        let (now, uris, rebalance) = (self.now, self.some_uris(), self.rng.bool());
        match self.rng.u8(0..20) {
            0..4 => self.rng.choice(self.dials.keys().copied()).into_iter().for_each(|link| self.finish_dial(link)),
            4..8 => {
                // Any recent link: a dial, a spare, the current one, or one that is gone.
                let link = LinkId(self.machine.last_link.saturating_sub(self.rng.u64(0..5)));
                self.dials.remove(&link);
                self.spares.retain(|spare| *spare != link);
                self.machine.link_failed(link, broken(), now);
            }
            8..11 => self.current.into_iter().for_each(|link| self.machine.established(link, now)),
            11 => self.machine.add(uris, now),
            12 => self.machine.remove(&uris, now),
            13 => self.machine.learn(uris, rebalance, now),
            14 if rebalance => self.machine.rebalance(now),
            14 => self.machine.redirect(uri(self.rng.choice(HOSTS).unwrap()), now),
            15 => drop(self.machine.drained(now)),
            16 if std::mem::take(&mut self.is_reading) => {
                self.machine.listed(Source::Url, if rebalance { Ok(uris) } else { Err(broken()) }, now);
            }
            _ => {
                let time = Duration::from_millis(self.rng.u64(0..5000));
                self.pass_time(time);
            }
        }
        self.act();
    }

    fn behave(&mut self) {
        if let Some(&link) = self.dials.keys().next() {
            self.finish_dial(link);
        } else if let Some(link) = self.current.filter(|_| !self.is_up) {
            self.machine.established(link, self.now);
        } else if std::mem::take(&mut self.is_reading) {
            self.machine.listed(Source::Url, Ok(vec![uri("a")]), self.now);
        } else {
            self.pass_time(Duration::from_secs(5));
        }
        self.act();
    }
}

fn run(seed: u64) -> Vec<String> {
    let mut world = World::new(seed);
    (0..300).for_each(|_| world.misbehave());
    world.machine.add(HOSTS.map(uri).into(), world.now);
    world.act();
    (0..60).for_each(|_| world.behave());
    let Machine { policy, .. } = &world.machine;
    if world.has_failed {
        assert!(policy.max_rounds.is_some());
    } else {
        assert!(world.is_up && world.dials.is_empty() && world.machine.deadline().is_none(), "it never settles");
        assert_eq!(world.spares.len(), policy.spares);
        assert!(policy.priority.is_empty() || policy.is_priority(world.machine.current().unwrap()));
    }
    world.log
}

#[test]
fn under_any_faults_it_keeps_one_link_never_sticks_and_recovers() {
    for seed in 0..500 {
        assert!(std::panic::catch_unwind(|| run(seed)).is_ok(), "seed {seed}");
    }
}

#[test]
fn a_seed_decides_the_whole_run() {
    (0..10).for_each(|seed| assert_eq!(run(seed), run(seed)));
}

fn next_dial(machine: &mut Machine) -> Option<LinkId> {
    std::iter::from_fn(|| machine.next_action()).find_map(|action| match action {
        Action::Dial(link, _) => Some(link),
        _ => None,
    })
}

/// AMQ-6248.
#[test]
fn a_late_error_from_a_dead_link_leaves_the_new_one_alone() {
    let (mut machine, mut now) = (machine(&["a", "b"], "", 1), Instant::now());
    let connect = |machine: &mut Machine, now| {
        machine.advance(now);
        let link = next_dial(machine).unwrap();
        machine.dialled(link, now);
        machine.established(link, now);
        link
    };
    let old = connect(&mut machine, now);
    machine.link_failed(old, broken(), now);
    now = machine.deadline().unwrap();
    connect(&mut machine, now);
    while machine.next_action().is_some() {}

    machine.link_failed(old, broken(), now);
    assert!(machine.next_action().is_none() && machine.outage().is_none());
}

#[test]
fn delays_follow_the_options_with_jitter_below_each() {
    let cases: [(&str, &[u64]); 4] = [
        ("", &[10, 20, 40, 80, 160]),
        ("initialReconnectDelay=100&reconnectDelayExponent=3&maxReconnectDelay=1000", &[100, 300, 900, 1000, 1000]),
        ("initialReconnectDelay=100&useExponentialBackOff=false&maxReconnectDelay=50", &[100, 100, 100]),
        ("reconnectDelay=500", &[500, 1000]),
    ];
    for (query, delays) in cases {
        let (mut machine, mut now) = (machine(&["a"], query, 7), Instant::now());
        for delay in delays.iter().copied().map(Duration::from_millis) {
            machine.advance(now);
            let link = next_dial(&mut machine).unwrap();
            machine.link_failed(link, broken(), now);
            let rest = machine.deadline().unwrap() - now;
            assert!((delay / 2..delay).contains(&rest), "{query}: {rest:?} for {delay:?}");
            now += rest;
        }
    }
}

#[test]
fn randomize_spreads_clients_evenly() {
    let mut counts = BTreeMap::<_, u32>::new();
    for seed in 0..400 {
        *counts.entry(machine(&HOSTS, "", seed).order()[0].to_string()).or_default() += 1;
    }
    assert!(counts.len() == 4 && counts.values().all(|count| (70..130).contains(count)), "{counts:?}");
}

#[test]
fn a_list_that_is_read_after_a_link_is_up_rebalances_unless_told_not_to() {
    for rebalances in [true, false] {
        let mut machine = machine(&["a"], &format!("randomize=false&rebalanceUpdateURIs={rebalances}"), 1);
        let now = Instant::now();
        machine.advance(now);
        let link = next_dial(&mut machine).unwrap();
        machine.dialled(link, now);
        machine.established(link, now);
        machine.listed(Source::Url, Ok(vec![uri("b")]), now);
        assert_eq!(next_dial(&mut machine).is_some(), rebalances);
    }
}
