use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use towline_message::Text;

use super::{storage, values};
use crate::registry;

/// The settings that have a flag and a variable. Each beats the key of the same name, so none has a default here.
#[derive(clap::Args, Default)]
pub(crate) struct Flags {
    /// The broker's name, as clients see it [default: localhost].
    #[arg(long, env = "TOWLINE_NAME", value_parser = values::name)]
    pub(super) name: Option<Text>,

    /// The folder for the journal, which is made if it is missing [default: data].
    #[arg(long, env = "TOWLINE_DATA", value_name = "DIR")]
    pub(super) data: Option<PathBuf>,

    /// Stands by while another broker has the data folder, and takes over when that ends.
    #[arg(long, env = "TOWLINE_STANDBY", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub(super) standby: Option<bool>,

    /// A database to use in place of the folder, as in postgres://user@host/database?group=name. Of the brokers that
    /// share it, one serves and the others stand by.
    #[arg(long, env = "TOWLINE_STORE", hide_env_values = true, value_name = "URL")]
    pub(super) store: Option<String>,

    /// How long after its last sign of life a broker on PostgreSQL is replaced [default: 5s].
    #[arg(long, env = "TOWLINE_LEASE", value_name = "TIME", value_parser = storage::lease)]
    pub(super) lease: Option<Duration>,

    /// Where to listen for OpenWire clients [default, if no listener is named: 127.0.0.1:61616].
    #[arg(long, env = "TOWLINE_OPENWIRE", value_name = "HOST:PORT", value_parser = values::address)]
    #[arg(value_delimiter = ',')]
    pub(super) openwire: Vec<SocketAddr>,

    /// Where to listen for STOMP clients [default, if no listener is named: 127.0.0.1:61613].
    #[arg(long, env = "TOWLINE_STOMP", value_name = "HOST:PORT", value_delimiter = ',', value_parser = values::address)]
    pub(super) stomp: Vec<SocketAddr>,

    /// Where to serve the probes and the API [default, if no listener is named: 127.0.0.1:8161].
    #[arg(long, env = "TOWLINE_HTTP", value_name = "HOST:PORT", value_delimiter = ',', value_parser = values::address)]
    pub(super) http: Vec<SocketAddr>,

    /// The host names under which HTTP takes changes, besides addresses and localhost.
    #[arg(long, env = "TOWLINE_HTTP_HOSTS", value_name = "NAME", value_delimiter = ',', value_parser = values::host_name)]
    pub(super) http_hosts: Vec<String>,

    /// Lets in clients with no login: beyond loopback when there are no users, or besides the users.
    #[arg(long, env = "TOWLINE_ALLOW_ANONYMOUS", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub(super) allow_anonymous: Option<bool>,

    /// Brokers to tell failover clients of, as in tcp://a:61616,tcp://b:61616.
    #[arg(long, env = "TOWLINE_ANNOUNCE", value_name = "URL", value_delimiter = ',', value_parser = values::broker_url)]
    pub(super) announce: Vec<String>,

    /// Asks each new failover client to move to the next of the announced brokers.
    #[arg(long, env = "TOWLINE_REBALANCE", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub(super) rebalance: Option<bool>,

    /// How much memory waiting messages may take; the rest go to disk [default: 128MiB].
    #[arg(long, env = "TOWLINE_MEMORY_LIMIT", value_name = "SIZE", value_parser = values::size)]
    pub(super) memory_limit: Option<u64>,

    /// How much may be stored before producers are held back [default: 100GiB].
    #[arg(long, env = "TOWLINE_STORE_LIMIT", value_name = "SIZE", value_parser = values::size)]
    pub(super) store_limit: Option<u64>,

    /// How much the sends of all open transactions may take; further sends are refused [default: 1GiB].
    #[arg(long, env = "TOWLINE_TRANSACTION_LIMIT", value_name = "SIZE", value_parser = values::transaction_size)]
    pub(super) transaction_limit: Option<u64>,

    /// How long after a connection is lost its repeated sends are still recognised [default: 24h].
    #[arg(long, env = "TOWLINE_DUPLICATE_WINDOW", value_name = "TIME", value_parser = values::duration)]
    pub(super) duplicate_window: Option<Duration>,

    #[command(flatten)]
    pub(super) registry: registry::Options,
}
