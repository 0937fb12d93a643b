use std::time::Duration;

use crate::uri::parse_list;
use crate::{Options, Uri, UriError};

/// The options of `failover:`.
#[derive(Clone, Debug)]
pub(super) struct Policy {
    pub(super) initial_delay: Duration,
    /// Stands in for the initial delay until the first link is established.
    pub(super) startup_delay: Duration,
    pub(super) max_delay: Duration,
    pub(super) multiplier: f64,
    pub(super) max_rounds: Option<u32>,
    pub(super) max_startup_rounds: Option<u32>,
    pub(super) warn_every: u32,
    pub(super) randomize: bool,
    pub(super) spares: usize,
    /// Empty unless `priorityBackup` is on.
    pub(super) priority: Vec<Uri>,
    pub(super) accepts_lists: bool,
    pub(super) accepts_redirects: bool,
    pub(super) rebalances_on_read: bool,
    pub(super) has_list_url: bool,
    pub(super) has_live_list: bool,
    pub(super) send_timeout: Option<Duration>,
    pub(super) login_timeout: Duration,
    pub(super) drain_timeout: Duration,
}

impl Policy {
    pub(super) fn take(options: &mut Options, first_member: Option<&Uri>) -> Result<Self, UriError> {
        let initial_delay = options.millis("initialReconnectDelay")?.unwrap_or(Duration::from_millis(10));
        let multiplier = options.value("reconnectDelayExponent", "a number from 1 to 1000", |text| {
            text.parse().ok().filter(|factor| (1.0..=1000.0).contains(factor))
        })?;
        let is_exponential = options.flag("useExponentialBackOff")?.unwrap_or(true);
        let max_rounds = take_limit(options, "maxReconnectAttempts")?;
        let pool_size = options.value("backupPoolSize", "a whole number from 0", |text| text.parse().ok())?;
        let priority = options.text("priorityURIs").map(|text| parse_list(&text).map_err(in_priority)).transpose()?;
        let has_priority = options.flag("priorityBackup")?.unwrap_or(false);

        options.refuse("backOffMultiplier", "the multiplier is called `reconnectDelayExponent`")?;
        options.ignore("nestedExtraQueryOptions", "write each option with the prefix `nested.`");
        options.ignore("trackMessages", "a send that awaits its confirmation is always replayed, and no other");
        options.ignore("maxCacheSize", "the send window bounds what is kept for a replay");
        options.ignore("trackTransactionProducers", "the client decides what a transaction's replay needs");
        Ok(Self {
            initial_delay,
            startup_delay: options.millis("reconnectDelay")?.unwrap_or(initial_delay),
            max_delay: options.millis("maxReconnectDelay")?.unwrap_or(Duration::from_secs(30)),
            multiplier: if is_exponential { multiplier.unwrap_or(2.0) } else { 1.0 },
            max_rounds,
            max_startup_rounds: take_limit(options, "startupMaxReconnectAttempts")?.or(max_rounds),
            warn_every: options.number::<i32>("warnAfterReconnectAttempts")?.unwrap_or(10).try_into().unwrap_or(0),
            randomize: options.flag("randomize")?.unwrap_or(true),
            spares: if options.flag("backup")?.unwrap_or(false) { pool_size.unwrap_or(1) } else { 0 },
            priority: match priority {
                _ if !has_priority => Vec::new(),
                Some(uris) => uris,
                None => first_member.into_iter().cloned().collect(),
            },
            accepts_lists: options.flag("updateURIsSupported")?.unwrap_or(true),
            accepts_redirects: options.flag("reconnectSupported")?.unwrap_or(true),
            rebalances_on_read: options.flag("rebalanceUpdateURIs")?.unwrap_or(true),
            has_list_url: false,
            has_live_list: false,
            send_timeout: options.millis("timeout")?.filter(|timeout| !timeout.is_zero()),
            login_timeout: Duration::from_secs(30),
            drain_timeout: Duration::ZERO,
        })
    }

    /// For a plain URI: one attempt, and no other peer.
    pub(super) fn single_attempt(self) -> Self {
        let (max_rounds, max_startup_rounds) = (Some(0), Some(0));
        Self { max_rounds, max_startup_rounds, accepts_lists: false, accepts_redirects: false, ..self }
    }

    pub(super) fn is_priority(&self, uri: &Uri) -> bool {
        self.priority.iter().any(|priority| priority.is_same_place(uri))
    }
}

pub(super) fn in_priority(error: UriError) -> UriError {
    UriError::new(format!("in `priorityURIs`: {error}"))
}

fn take_limit(options: &mut Options, name: &str) -> Result<Option<u32>, UriError> {
    let read = |text: &str| if text == "-1" { Some(None) } else { text.parse().ok().map(Some) };
    Ok(options.value(name, "a whole number from 0, or -1", read)?.flatten())
}
