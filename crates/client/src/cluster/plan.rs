//! From a `cluster:` URL to its members and its rules, with every piece checked.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use towline_cluster::Balancer;
use towline_transport::{Connector, Failover, Uri, UriError};

use crate::Frame;
use crate::discovery::{self, Lists};

pub(crate) const SCHEME: &str = "cluster";

/// The options of `failover:` that choose among brokers, or that end a send which the cluster would move.
const FAILOVER_ONLY: [&str; 10] = [
    "randomize",
    "backup",
    "backupPoolSize",
    "priorityBackup",
    "priorityURIs",
    "updateURIsSupported",
    "updateURIsURL",
    "rebalanceUpdateURIs",
    "reconnectSupported",
    "timeout",
];

pub(crate) struct Plan {
    pub(super) lists: Lists,
    /// The registry, unless the URL lists the members.
    pub(super) registry: Option<Uri>,
    pub(super) dialler: Dialler,
    pub(super) balancer: Balancer,
    pub(super) times: Times,
}

#[derive(Clone, Copy)]
pub(super) struct Times {
    /// How long a member that takes no sends keeps its groups.
    pub(super) group_wait: Duration,
    /// How long a member that has left the registry is kept, at least.
    pub(super) linger: Duration,
    /// How long a member may be down before its sends of unknown outcome go to another.
    pub(super) move_after: Option<Duration>,
}

pub(super) struct Dialler {
    connector: Connector<Frame>,
    /// Has the options that are left for each member's failover.
    url: Uri,
}

impl Plan {
    pub(crate) fn new(connector: &Connector<Frame>, mut url: Uri) -> Result<Self, UriError> {
        let options = url.options();
        let balancer = options.value("loadbalance", "`roundrobin`, `random` or `leastactive`", |name| {
            name.parse().ok().filter(|it| matches!(it, Balancer::RoundRobin | Balancer::Random | Balancer::LeastActive))
        })?;
        // Java's -1 would read as no time at all, the opposite of what it means.
        let mut millis = |name| {
            let read = |text: &str| text.parse().ok().map(Duration::from_millis);
            options.value(name, "a whole number of milliseconds from 0", read)
        };
        let times = Times {
            group_wait: millis("groupWait")?.unwrap_or(Duration::from_secs(10)),
            linger: millis("linger")?.unwrap_or(Duration::from_secs(30)),
            move_after: millis("moveUnconfirmedAfter")?,
        };
        FAILOVER_ONLY.iter().try_for_each(|name| options.refuse(name, "it is for `failover:`, not for `cluster:`"))?;
        // A member that let its broker send it elsewhere would repeat sends where they are not recognised.
        options.set_default("updateURIsSupported", "false");
        options.set_default("reconnectSupported", "false");
        // Sends of unknown outcome wait for this very broker, and have only until their deadline.
        options.set_default("maxReconnectDelay", "1000");

        let dialler = Dialler { connector: connector.clone(), url };
        let (lists, registry) = match dialler.url.members() {
            Some([registry]) if registry.scheme() == discovery::SCHEME => {
                // The options are checked now, although no member is known.
                connector.failover(dialler.url.failover_over([]))?;
                (discovery::brokers(registry)?, Some(registry.clone()))
            }
            Some(members @ [_, ..]) if !members.iter().any(has_registry) => {
                members.iter().try_for_each(|member| dialler.failover(member).map(drop))?;
                (stream::iter([Ok(members.to_vec())]).chain(stream::pending()).boxed(), None)
            }
            _ => {
                let forms = "`cluster:(tcp://a:61616,tcp://b:61616)` or `cluster:(zookeeper://host:2181/path)`";
                return Err(UriError::new(format!("a cluster takes either brokers or one registry: {forms}")));
            }
        };
        Ok(Self { lists, registry, dialler, balancer: balancer.unwrap_or(Balancer::RoundRobin), times })
    }
}

impl Dialler {
    pub(super) fn failover(&self, member: &Uri) -> Result<Failover<Frame>, UriError> {
        self.connector.failover(self.url.failover_over([member.clone()]))
    }
}

/// A member that followed a registry would repeat its sends at brokers that cannot recognise them.
fn has_registry(member: &Uri) -> bool {
    member.scheme() == discovery::SCHEME || member.members().is_some_and(|inner| inner.iter().any(has_registry))
}

/// What makes two URIs one member, and places it on the hash ring: the same for every client, whatever its options.
pub(super) fn address(member: &Uri) -> String {
    match member.members() {
        Some(members) => {
            let mut addresses: Vec<_> = members.iter().map(address).collect();
            addresses.sort();
            addresses.join(",")
        }
        None if member.authority().is_empty() => member.path().to_owned(),
        None => member.authority().to_ascii_lowercase(),
    }
}
