//! Checks passwords off the runtime, a few at a time, and each only once.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::num::NonZero;
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;
use ring::hmac;
use ring::rand::SystemRandom;
use tokio::sync::Semaphore;
use towline_message::Text;

use super::PasswordHash;
use crate::lobby::Origin;

/// Hashes take at most half the cores, and at most this many.
const MAX_AT_ONCE: usize = 4;
/// Origins share this many lanes, of which each has one check in line. A host that guesses thus delays mostly itself.
const LANES: usize = 64;
/// This many right passwords are remembered, and as many wrong ones.
const MAX_VERDICTS: usize = 1 << 16;

/// Stands for a name, a password and a hash together, under a key that ends with the process.
type Fingerprint = [u8; 32];

pub(crate) struct Verifier {
    key: hmac::Key,
    scatter: RandomState,
    lanes: [tokio::sync::Mutex<()>; LANES],
    workers: Arc<Semaphore>,
    verdicts: Arc<Mutex<Verdicts>>,
}

/// Kept apart, so that guesses cannot make it forget a right password.
#[derive(Default)]
struct Verdicts {
    right: HashSet<Fingerprint>,
    wrong: HashSet<Fingerprint>,
    #[cfg(test)]
    hashes: usize,
}

impl Verdicts {
    fn get(&self, attempt: &Fingerprint) -> Option<bool> {
        let is_right = self.right.contains(attempt);
        (is_right || self.wrong.contains(attempt)).then_some(is_right)
    }

    fn insert(&mut self, attempt: Fingerprint, is_right: bool) {
        let known = if is_right { &mut self.right } else { &mut self.wrong };
        if known.len() == MAX_VERDICTS {
            known.clear();
        }
        known.insert(attempt);
        #[cfg(test)]
        (self.hashes += 1);
    }
}

impl Verifier {
    pub(crate) fn new() -> Self {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        Self {
            key: hmac::Key::generate(hmac::HMAC_SHA256, &SystemRandom::new()).expect("the system has random bytes"),
            scatter: RandomState::new(),
            lanes: [const { tokio::sync::Mutex::const_new(()) }; LANES],
            workers: Arc::new(Semaphore::new((cores / 2).clamp(1, MAX_AT_ONCE))),
            verdicts: Arc::default(),
        }
    }

    /// Picks a hash for a name that has none, always the same, so that refusing it costs what refusing a user does.
    pub(super) fn decoy<'a>(
        &self,
        name: &Text,
        hashes: impl Iterator<Item = &'a PasswordHash>,
    ) -> Option<&'a PasswordHash> {
        let name = self.scatter.hash_one(name);
        hashes.min_by_key(|hash| self.scatter.hash_one((name, hash.output())))
    }

    /// A check with no origin is the broker's own, and waits behind no host's guesses.
    pub(crate) async fn verify(
        &self,
        name: &Text,
        password: Text,
        hash: &PasswordHash,
        origin: Option<Origin>,
    ) -> bool {
        let attempt = self.fingerprint([name.as_bytes(), password.as_bytes(), hash.to_string().as_bytes()]);
        let known = || self.verdicts.lock().get(&attempt);
        if let Some(is_right) = known() {
            return is_right;
        }
        let _lane = match origin {
            Some(origin) => Some(self.lanes[self.scatter.hash_one(origin) as usize % LANES].lock().await),
            None => None,
        };
        // In a storm of reconnects, the first in line has answered for all.
        if let Some(is_right) = known() {
            return is_right;
        }
        let Ok(worker) = self.workers.clone().acquire_owned().await else { return false };
        if let Some(is_right) = known() {
            return is_right;
        }
        let (hash, verdicts) = (hash.clone(), self.verdicts.clone());
        // The permit goes with the work, which runs on if its connection ends.
        let work = tokio::task::spawn_blocking(move || {
            let is_right = hash.matches(&password);
            verdicts.lock().insert(attempt, is_right);
            drop(worker);
            is_right
        });
        work.await.unwrap_or(false)
    }

    fn fingerprint(&self, parts: [&[u8]; 3]) -> Fingerprint {
        let mut context = hmac::Context::with_key(&self.key);
        for part in parts {
            context.update(&part.len().to_be_bytes());
            context.update(part);
        }
        context.sign().as_ref().try_into().expect("SHA-256 has 32 bytes")
    }
}

#[cfg(test)]
mod tests {
    use tokio::task::JoinSet;

    use super::*;
    use crate::login::{Accounts, Login};

    #[tokio::test]
    async fn a_storm_pays_for_one_hash_whether_the_user_is_known_or_not() {
        let passwords = [("shop".into(), PasswordHash::new("right").unwrap())].into();
        let shared = Arc::new((Accounts { passwords, ..Accounts::default() }, Verifier::new()));
        let attempts = [("shop", "right", true), ("shop", "wrong", false), ("nobody", "right", false)];
        for (earlier, (user, password, is_right)) in attempts.into_iter().enumerate() {
            let storm = JoinSet::from_iter((0..500).map(|_| {
                let (shared, login) = (shared.clone(), Login::of(user, password));
                async move { shared.0.identify(&login, None, &shared.1).await.is_ok() }
            }));
            assert_eq!(storm.join_all().await, [is_right; 500]);
            assert_eq!(shared.1.verdicts.lock().hashes, earlier + 1);
        }
    }
}
