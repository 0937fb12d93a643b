//! The settings that hold until the broker stops.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use towline_broker::{Config, Rules};
use towline_message::Text;
use towline_server::{Answerer, Endpoint, Protocol, Settings};

use super::listeners::Ports;
use super::problem::Problem;
use super::table::Table;
use super::{Flags, Setup, Storage, listeners, values};
use crate::registry::{self, Registry};

#[derive(Debug, PartialEq)]
pub(crate) struct Startup {
    pub(crate) name: Text,
    pub(crate) storage: Storage,
    pub(crate) listeners: BTreeSet<Endpoint>,
    pub(crate) http: BTreeSet<SocketAddr>,
    pub(crate) https: BTreeSet<SocketAddr>,
    announce: Vec<String>,
    rebalance: bool,
    registry: Option<String>,
    advertise: Option<String>,
    memory_limit: u64,
    store_limit: u64,
    transaction_limit: u64,
    duplicate_window: Duration,
}

impl Startup {
    pub(super) fn read(file: &Table, flags: &Flags, Ports { listeners, http, https }: Ports) -> Result<Self, Problem> {
        let default = Config::default();
        let text = |key| file.get(key, |text| Ok::<_, Infallible>(text.to_owned()));
        let announce = file.list("announce", values::broker_url)?;
        let startup = Self {
            name: flags.name.clone().or(file.get("name", values::name)?).unwrap_or(default.name),
            storage: Storage::read(file, flags)?,
            listeners,
            http,
            https,
            announce: if flags.announce.is_empty() { announce } else { flags.announce.clone() },
            rebalance: flags.rebalance.or(file.get("rebalance", values::boolean)?).unwrap_or(false),
            registry: flags.registry.registry.clone().or(text("registry")?),
            advertise: flags.registry.advertise.clone().or(text("advertise")?),
            memory_limit: (flags.memory_limit.or(file.get("memory-limit", values::size)?))
                .unwrap_or(default.memory_limit_bytes as u64),
            store_limit: (flags.store_limit.or(file.get("store-limit", values::size)?))
                .unwrap_or(default.store_limit_bytes),
            transaction_limit: (flags.transaction_limit.or(file.get("transaction-limit", values::transaction_size)?))
                .unwrap_or(default.transaction_limit_bytes as u64),
            duplicate_window: (flags.duplicate_window.or(file.get("duplicate-window", values::duration)?))
                .unwrap_or(default.duplicate_window),
        };
        if startup.rebalance && startup.announce.is_empty() {
            return Err(file.blame("rebalance", "`rebalance` needs brokers to move to: set `announce` or --announce"));
        }
        Ok(startup)
    }

    pub(super) fn registry(&self, file: &Table, flags: &Flags) -> Result<Registry, Problem> {
        let options = registry::Options { registry: self.registry.clone(), advertise: self.advertise.clone() };
        // A certificate names a host rather than an address, so a TLS listener is announced only by `advertise`.
        let openwire = self.listeners.iter().filter(|listener| listener.protocol == Protocol::OpenWire);
        let listener = openwire.filter(|listener| !listener.is_tls || self.advertise.is_some()).min();
        let checked = match listener {
            Some(listener) => options.check(listener.address),
            None if self.registry.is_none() => options.check((Ipv4Addr::LOCALHOST, 0).into()),
            None => Err("--registry needs an OpenWire listener, and --advertise if that speaks TLS".into()),
        };
        checked.map_err(|message| {
            let (key, flag) = if message.starts_with("--advertise") {
                ("advertise", &flags.registry.advertise)
            } else {
                ("registry", &flags.registry.registry)
            };
            if flag.is_some() { Problem::new(None, message) } else { file.blame(key, message.replace("--", "")) }
        })
    }

    pub(crate) fn broker(&self, rules: Rules) -> Config {
        Config {
            name: self.name.clone(),
            memory_limit_bytes: self.memory_limit as usize,
            store_limit_bytes: self.store_limit,
            transaction_limit_bytes: self.transaction_limit as usize,
            duplicate_window: self.duplicate_window,
            rules,
            ..Config::default()
        }
    }

    pub(crate) fn server(&self, links: Option<Answerer>) -> Settings {
        Settings { name: self.name.clone(), announce: self.announce.clone(), rebalance: self.rebalance, links }
    }

    /// Checks that a broker which started with this may take on `setup`, and returns the keys that must wait.
    pub(crate) fn reload_as(&self, setup: &Setup) -> Result<Vec<&'static str>, String> {
        // The ports that are open stay open, whatever the file now says.
        self.listeners.iter().try_for_each(|open| listeners::check_exposure(open, &setup.admission.accounts))?;
        let other = &setup.startup;
        let changed = self.listeners.symmetric_difference(&other.listeners).map(listeners::key);
        let others = [
            ("name", self.name != other.name),
            ("data", self.storage.folder() != other.storage.folder()),
            ("standby", self.storage.standby != other.storage.standby),
            ("store", self.storage.database != other.storage.database),
            ("lease", self.storage.lease != other.storage.lease),
            ("http", self.http != other.http),
            ("tls-listener", self.https != other.https),
            ("announce", self.announce != other.announce),
            ("rebalance", self.rebalance != other.rebalance),
            ("registry", self.registry != other.registry),
            ("advertise", self.advertise != other.advertise),
            ("memory-limit", self.memory_limit != other.memory_limit),
            ("store-limit", self.store_limit != other.store_limit),
            ("transaction-limit", self.transaction_limit != other.transaction_limit),
            ("duplicate-window", self.duplicate_window != other.duplicate_window),
        ];
        let others = others.into_iter().filter_map(|(key, differs)| differs.then_some(key));
        Ok(BTreeSet::from_iter(changed.chain(others)).into_iter().collect())
    }
}
