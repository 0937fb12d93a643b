use std::time::Duration;

use towline_message::{Destination, Text};
use towline_openwire::limits::MAX_STRING_BYTES;
use towline_openwire::{ConnectionId, ConnectionInfo, ConsumerInfo, Secret};

use crate::session::Rules;
use crate::{ConsumerOptions, Error, RedeliveryPolicy, Result};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// Java keeps a prefetch within a short.
const MAX_PREFETCH: u32 = i16::MAX as u32;

/// What the builder and the URL's `jms.` options come to.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(crate) user: Option<Text>,
    pub(crate) password: Option<Secret>,
    pub(crate) client_id: Option<Text>,
    pub(crate) call_timeout: Duration,
    pub(crate) send_timeout: Duration,
    pub(crate) connect_timeout: Duration,
    pub(crate) close_timeout: Duration,
    pub(crate) max_in_flight: usize,
    pub(crate) max_in_flight_bytes: usize,
    pub(crate) max_transaction_bytes: usize,
    pub(crate) replays: bool,
    pub(crate) compresses: bool,
    pub(crate) stamps_time: bool,
    pub(crate) queue_prefetch: u32,
    pub(crate) topic_prefetch: u32,
    pub(crate) durable_prefetch: u32,
    pub(crate) browser_prefetch: u32,
    pub(crate) max_pending: i32,
    pub(crate) exclusive: bool,
    pub(crate) retroactive: bool,
    pub(crate) dispatch_async: bool,
    pub(crate) drops_expired: bool,
    pub(crate) audit_depth: usize,
    pub(crate) redelivery: RedeliveryPolicy,
    pub(crate) seed: Option<u64>,
    pub(crate) new_id: fn() -> u128,
    pub(crate) is_cluster: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            user: None,
            password: None,
            client_id: None,
            call_timeout: DEFAULT_TIMEOUT,
            send_timeout: DEFAULT_TIMEOUT,
            connect_timeout: DEFAULT_TIMEOUT,
            close_timeout: DEFAULT_TIMEOUT,
            max_in_flight: 1000,
            max_in_flight_bytes: 64 << 20,
            max_transaction_bytes: 256 << 20,
            replays: true,
            compresses: false,
            stamps_time: true,
            queue_prefetch: 1000,
            topic_prefetch: MAX_PREFETCH,
            durable_prefetch: 100,
            browser_prefetch: 500,
            max_pending: 0,
            exclusive: false,
            retroactive: false,
            dispatch_async: true,
            drops_expired: true,
            // A broker syncs acknowledgements within tens of milliseconds, in which a fast consumer makes thousands.
            audit_depth: 1 << 16,
            redelivery: RedeliveryPolicy::default(),
            seed: None,
            new_id: || uuid::Uuid::new_v4().as_u128(),
            is_cluster: false,
        }
    }
}

impl Settings {
    pub(super) fn check(&self) -> Result<(), &'static str> {
        let texts = [self.user.as_ref(), self.password.as_ref().map(|secret| &secret.0), self.client_id.as_ref()];
        if texts.into_iter().flatten().any(|text| text.java_bytes().len() > MAX_STRING_BYTES) {
            return Err("a user name, a password or a client id must be under 64 KiB");
        }
        if self.client_id.as_ref().is_some_and(|id| id.is_empty()) {
            return Err("the client id is empty");
        }
        if self.max_in_flight == 0 {
            return Err("at least one send must be allowed in flight");
        }
        self.redelivery.check()
    }

    /// The login of a new connection.
    pub(crate) fn login(&self, reconnects: bool) -> ConnectionInfo {
        // Brokers recognise repeated sends by this id, so two clients that shared one would lose messages.
        let id = Text::from(format!("ID:towline-{:032x}:1", (self.new_id)()));
        ConnectionInfo {
            client_id: Some(self.client_id.clone().unwrap_or_else(|| id.clone())),
            connection_id: ConnectionId { value: id },
            user_name: self.user.clone(),
            password: self.password.clone(),
            manageable: true,
            client_master: true,
            fault_tolerant: reconnects,
            ..<_>::default()
        }
    }

    /// A consumer's options, completed from the connection's.
    pub(crate) fn consumer(&self, destination: Destination, options: ConsumerOptions) -> Result<(ConsumerInfo, Rules)> {
        let is_queue = destination.kind.is_queue();
        let redelivery = options.redelivery.unwrap_or_else(|| self.redelivery.clone());
        redelivery.check().map_err(Error::invalid_options)?;
        let default_prefetch = match &options.durable_name {
            Some(_) if is_queue => return Err(Error::invalid_options("a durable subscription needs a topic")),
            Some(_) if self.client_id.is_none() => {
                return Err(Error::invalid_options("a durable subscription needs a connection with a client id"));
            }
            Some(_) => self.durable_prefetch,
            None if options.browser && !is_queue => return Err(Error::invalid_options("only a queue can be browsed")),
            None if options.browser => self.browser_prefetch.max(1),
            None if is_queue => self.queue_prefetch,
            None => self.topic_prefetch,
        };
        let info = ConsumerInfo {
            destination,
            prefetch_size: options.prefetch.unwrap_or(default_prefetch).min(MAX_PREFETCH).cast_signed(),
            maximum_pending_message_limit: self.max_pending,
            dispatch_async: self.dispatch_async,
            browser: options.browser,
            selector: options.selector,
            subscription_name: options.durable_name,
            no_local: options.no_local,
            exclusive: options.exclusive.unwrap_or(self.exclusive) && is_queue && !options.browser,
            retroactive: self.retroactive,
            priority: options.priority,
            ..<_>::default()
        };
        let (ack_mode, max_bytes) = (options.ack_mode, options.max_bytes);
        let (audit_depth, drops_expired) = (self.audit_depth, self.drops_expired);
        Ok((info, Rules { ack_mode, redelivery, max_bytes, audit_depth, drops_expired }))
    }
}
