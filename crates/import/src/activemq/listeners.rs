//! `<transportConnectors>`.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use super::accounts::Accounts;
use super::{MISSING, TUNING, tls};
use crate::config::{Table, Value};
use crate::report::Verdict::{Ignored, Unsupported};
use crate::report::{Item, Setting};
use crate::url::Url;
use crate::xml::{Element, Rule, is_among};

const MAX_FRAME_BYTES: u64 = 512 << 20;

const CONNECTOR: &[Rule] = &[
    ("name", Ignored, "Towline names a listener by its address"),
    (
        "disableAsyncDispatch enableStatusMonitor auditNetworkProducers warnOnRemoteClose displayStackTrace \
         taskRunnerFactory",
        Ignored,
        TUNING,
    ),
    ("discoveryUri discoveryAgent", Unsupported, "Towline has no multicast; `registry` announces it in ZooKeeper"),
    (
        "updateClusterClients rebalanceClusterClients updateClusterClientsOnRemove updateClusterFilter \
         publishedAddressPolicy",
        Unsupported,
        "Towline tells clients of a fixed list: set `announce`, and perhaps `rebalance`",
    ),
];

const SOCKET_OPTIONS: &str = "closeAsync trace soTimeout soWriteTimeout soLinger socketBufferSize ioBufferSize \
    tcpNoDelay keepAlive backlog daemon useQueueForAccept connectionTimeout reuseAddress minmumWireFormatVersion \
    useInactivityMonitor useKeepAlive threadName stackSize logWriterName dynamicManagement startLogging jmxPort";

/// A limit that each of ActiveMQ's listeners has for itself, and Towline has once.
#[derive(Default)]
struct Limit<'a>(Vec<(u64, Item<'a>)>);

impl<'a> Limit<'a> {
    fn add_option(&mut self, url: &mut Url<'a>, name: &str) {
        if let Some(option) = url.take(name) {
            let number = option.value.parse().ok().filter(|&number| number > 0);
            self.0.extend(option.item.check(number.ok_or("give a whole number above 0")).map(|it| (it, option.item)));
        }
    }

    fn add_attribute(&mut self, connector: Element<'a>, name: &str) {
        if let Some((number, attribute)) = connector.positive(name) {
            self.0.push((number, attribute.item()));
        }
    }

    /// No client that ActiveMQ served may be refused, so it holds only if every listener has it.
    fn write(
        &self,
        key: &str,
        listeners: usize,
        merge: fn(u64, u64) -> u64,
        value: fn(u64) -> Value,
        limits: &mut Table,
    ) {
        let Some(merged) = self.0.iter().map(|(number, _)| *number).reduce(merge) else { return };
        if self.0.len() < listeners {
            let reason = format!("`{key}` holds for all listeners, and not all have this; its default holds");
            return self.0.iter().for_each(|(_, item)| item.unsupported(&reason));
        }
        limits.put(key, value(merged), &self.0[0].1);
        self.0.iter().for_each(|(_, item)| item.mapped(format_args!("{key} = {}, for all listeners", value(merged))));
    }
}

pub(super) fn read(broker: Element, accounts: Option<&Accounts>, config: &mut Table) {
    let (mut plain, mut count, mut exposed) = (BTreeMap::<_, (Element, Vec<_>)>::new(), 0, None);
    let [mut connections, mut frames, mut producers, mut consumers] = std::array::from_fn(|_| Limit::default());
    for connector in broker.within(&["transportConnectors"]).filter(|child| child.name() == "transportConnector") {
        let Some((protocol, mut url)) = endpoint(connector) else { continue };
        let (is_tls, address) = (url.scheme.ends_with("ssl"), url.authority.clone());
        connector.mapped(format_args!("{protocol} on {address}{}", if is_tls { ", with TLS" } else { "" }));
        connector.apply(CONNECTOR);
        connector.fixed("allowLinkStealing", false, Unsupported, "only a failover client replaces its own connection");
        count += 1;
        exposed = exposed.or((!is_loopback(&address)).then_some(connector));
        connections.add_option(&mut url, "maximumConnections");
        frames.add_option(&mut url, "wireFormat.maxFrameSize");
        producers.add_attribute(connector, "maximumProducersAllowedPerConnection");
        consumers.add_attribute(connector, "maximumConsumersAllowedPerConnection");
        if is_tls {
            config.push("tls-listener", tls::listener(broker, connector, protocol, &mut url));
        } else {
            plain.entry(protocol).or_insert((connector, Vec::new())).1.push(address);
        }
        judge_options(&url, is_tls);
    }
    if count == 0 {
        broker.part("listeners").refused("it has no <transportConnector> for OpenWire or STOMP, which Towline speaks");
    }
    if let Some(context) = broker.child("sslContext").filter(|context| context.verdict().is_none()) {
        context.ignored("no listener that is mapped uses it");
    }
    for (protocol, (connector, addresses)) in plain {
        config.put(protocol, Value::list(addresses), &connector);
    }
    if let (None, Some(connector)) = (accounts, exposed) {
        config.put("allow-anonymous", true, &connector);
        config.remark("As on ActiveMQ, anyone on the network may connect. Remove this when you add users.");
        connector.part("without a login").mapped("allow-anonymous = true, so anyone on the network may connect");
    }
    let mut limits = Table::default();
    connections.write("max-connections", count, u64::saturating_add, Value::count, &mut limits);
    frames.write("max-frame-size", count, u64::max, |bytes| Value::size(bytes.min(MAX_FRAME_BYTES)), &mut limits);
    producers.write("max-producers-per-connection", count, u64::max, Value::count, &mut limits);
    consumers.write("max-consumers-per-connection", count, u64::max, Value::count, &mut limits);
    config.nest("limits", limits);
}

/// None for a listener that does not open.
fn endpoint(connector: Element<'_>) -> Option<(&'static str, Url<'_>)> {
    if let Some((starts, attribute)) = connector.flag("autoStart") {
        attribute.accounted_for();
        if !starts {
            connector.ignored("it does not start with the broker");
            return None;
        }
    }
    let Some(text) = connector.require("uri") else {
        connector.unsupported("its URL is not known");
        return None;
    };
    let mut url = Url::parse(&text, &connector)?;
    let protocol = if is_among(&url.scheme, "tcp nio ssl nio+ssl auto auto+nio auto+ssl auto+nio+ssl") {
        "openwire"
    } else if is_among(&url.scheme, "stomp stomp+nio stomp+ssl stomp+nio+ssl") {
        "stomp"
    } else {
        connector.unsupported(format_args!("Towline does not speak {}, so this port stays closed", url.scheme));
        return None;
    };
    if url.scheme.starts_with("auto") {
        let protocols = url.take("auto.protocols");
        if protocols.is_some_and(|it| !it.value.split(',').any(|name| name.trim() == "default")) {
            connector.unsupported("Towline does not detect protocols, and this port is not for OpenWire");
            return None;
        }
        connector.part("protocol detection").unsupported("Towline speaks only OpenWire on this port");
    }
    Some((protocol, url))
}

fn judge_options(url: &Url, is_tls: bool) {
    for option in &url.options {
        let name = option.name.strip_prefix("transport.").unwrap_or(&option.name);
        if name == "wireFormat.maxDataLength" {
            option.item.unsupported("Towline limits whole frames; set `max-frame-size` in [limits]");
        } else if is_among(name, SOCKET_OPTIONS) || name.starts_with("wireFormat.") {
            option.item.ignored(TUNING);
        } else if is_tls {
            option.item.refused("Towline has no such option, and on a TLS listener security may depend on it");
        } else {
            option.item.unsupported(MISSING);
        }
    }
}

fn is_loopback(address: &str) -> bool {
    address.starts_with("localhost:") || address.parse().is_ok_and(|it: SocketAddr| it.ip().is_loopback())
}
