//! `openwire`, `stomp`, `http` and `[[tls-listener]]`.

use std::collections::{BTreeSet, HashMap};
use std::convert::Infallible;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use towline_server::{Accounts, Authorities, ClientCertificates, Endpoint, Protocol, ServerCertificate, Tls, TlsError};

use super::problem::Problem;
use super::table::Table;
use super::{Flags, values};

const PROTOCOLS: [(&str, Protocol); 2] = [("openwire", Protocol::OpenWire), ("stomp", Protocol::Stomp)];
/// HTTP is not one of the server's protocols.
const TLS_PROTOCOLS: [(&str, Option<Protocol>); 3] =
    [("openwire", Some(Protocol::OpenWire)), ("stomp", Some(Protocol::Stomp)), ("http", None)];
const DEFAULT_PORTS: [u16; 2] = [61616, 61613];
const DEFAULT_HTTP_PORT: u16 = 8161;

/// The ports to open.
pub(super) struct Ports {
    pub(super) listeners: BTreeSet<Endpoint>,
    pub(super) http: BTreeSet<SocketAddr>,
    pub(super) https: BTreeSet<SocketAddr>,
}

/// What the TLS listeners show and trust.
#[derive(Default)]
pub(super) struct Certificates {
    pub(super) tls: HashMap<Endpoint, Tls>,
    pub(super) https: HashMap<SocketAddr, Tls>,
}

pub(super) fn read(file: &Table, flags: &Flags, accounts: &Accounts) -> Result<(Ports, Certificates), Problem> {
    let (mut listeners, mut certificates, mut https_tables) = (BTreeSet::new(), Certificates::default(), Vec::new());
    let mut add = |endpoint: Endpoint| {
        let clashes = |other: &&Endpoint| **other == endpoint || overlap(other.address, endpoint.address);
        if let Some(other) = listeners.iter().find(clashes) {
            return Err(format!("{endpoint} cannot share its port with {other}"));
        }
        listeners.insert(endpoint);
        check_exposure(&endpoint, accounts)
    };
    for ((key, protocol), flagged) in PROTOCOLS.into_iter().zip([&flags.openwire, &flags.stomp]) {
        let written = file.list(key, values::address)?;
        for &address in if flagged.is_empty() { &written } else { flagged } {
            add(Endpoint { protocol, address, is_tls: false }).map_err(|message| {
                if flagged.is_empty() { file.blame(key, message) } else { Problem::new(None, message) }
            })?;
        }
    }
    for table in file.tables("tls-listener")? {
        let Some(protocol) = table.require("protocol", values::choice(&TLS_PROTOCOLS))? else {
            https_tables.push(table);
            continue;
        };
        let endpoint = Endpoint { protocol, address: table.require("address", values::address)?, is_tls: true };
        add(endpoint).map_err(|message| table.blame("address", message))?;
        let tls = Tls::new(own_certificate(&table)?, client_certificates(&table)?);
        certificates.tls.insert(endpoint, tls.map_err(unusable(&table, "client-certificates"))?);
    }
    let mut http = http(file, flags, &listeners)?;
    let mut https = BTreeSet::new();
    for table in https_tables {
        let address = table.require("address", values::address)?;
        check_http_port(address, &listeners, http.iter().chain(&https)).map_err(|it| table.blame("address", it))?;
        let client_keys = ["client-certificates", "client-ca", "truststore", "truststore-password"];
        table.forbid(&client_keys, "is not for HTTP, where users log in with a password")?;
        let tls = Tls::new(own_certificate(&table)?, ClientCertificates::None);
        certificates.https.insert(address, tls.map_err(unusable(&table, "certificate"))?);
        https.insert(address);
    }
    if listeners.is_empty() && http.is_empty() && https.is_empty() {
        // A key that is there is an empty list, which asks for none.
        for ((_, protocol), port) in PROTOCOLS.into_iter().zip(DEFAULT_PORTS).filter(|((key, _), _)| !file.has(key)) {
            listeners.insert(Endpoint { protocol, address: (Ipv4Addr::LOCALHOST, port).into(), is_tls: false });
        }
        if listeners.is_empty() {
            return Err(file.blame("stomp", "a broker needs at least one listener"));
        }
        http.extend((!file.has("http")).then_some(SocketAddr::from((Ipv4Addr::LOCALHOST, DEFAULT_HTTP_PORT))));
    }
    Ok((Ports { listeners, http, https }, certificates))
}

/// Beyond loopback, HTTP needs no consent: without users it serves only the probes there.
fn http(file: &Table, flags: &Flags, listeners: &BTreeSet<Endpoint>) -> Result<BTreeSet<SocketAddr>, Problem> {
    let (written, mut http) = (file.list("http", values::address)?, BTreeSet::new());
    for &address in if flags.http.is_empty() { &written } else { &flags.http } {
        check_http_port(address, listeners, http.iter()).map_err(|message| {
            if flags.http.is_empty() { file.blame("http", message) } else { Problem::new(None, message) }
        })?;
        http.insert(address);
    }
    Ok(http)
}

fn check_http_port<'a>(
    address: SocketAddr,
    listeners: &BTreeSet<Endpoint>,
    mut http: impl Iterator<Item = &'a SocketAddr>,
) -> Result<(), String> {
    let listener = listeners.iter().find(|other| overlap(other.address, address)).map(Endpoint::to_string);
    let twin = http.find(|other| **other == address || overlap(**other, address)).map(|it| format!("HTTP on {it}"));
    listener.or(twin).map_or(Ok(()), |other| Err(format!("HTTP on {address} cannot share its port with {other}")))
}

/// `0.0.0.0` takes its port on every IPv4 address, and `[::]` on those of both kinds.
pub(super) fn overlap(one: SocketAddr, other: SocketAddr) -> bool {
    let [one_ip, other_ip] = [one, other].map(|address| address.ip().to_canonical());
    let covers = |wide: IpAddr, ip: IpAddr| wide == ip || (wide.is_unspecified() && (wide.is_ipv6() || ip.is_ipv4()));
    one.port() == other.port() && one.port() != 0 && (covers(one_ip, other_ip) || covers(other_ip, one_ip))
}

/// Refuses to let in anyone from the network, unless that was asked for by name.
pub(super) fn check_exposure(listener: &Endpoint, accounts: &Accounts) -> Result<(), String> {
    if listener.address.ip().to_canonical().is_loopback() || !accounts.is_empty() || accounts.allow_anonymous {
        return Ok(());
    }
    Err(format!(
        "there are no users, so anyone on the network could use {listener}; \
         add a [[user]], or say so with --allow-anonymous or allow-anonymous = true"
    ))
}

/// The key that names this listener.
pub(super) fn key(listener: &Endpoint) -> &'static str {
    let plain = PROTOCOLS.into_iter().find(|(_, protocol)| *protocol == listener.protocol && !listener.is_tls);
    plain.map_or("tls-listener", |(key, _)| key)
}

fn own_certificate(table: &Table) -> Result<ServerCertificate, Problem> {
    if table.has("keystore") {
        table.forbid(&["certificate", "key"], "cannot go with `keystore`")?;
        let certificate = ServerCertificate::from_pkcs12(&table.file("keystore")?, &password(table, "keystore")?);
        return certificate.map_err(unusable(table, "keystore"));
    }
    table.forbid(&["keystore-password"], "needs `keystore`")?;
    let key = if table.has("key") { "key" } else { "certificate" };
    ServerCertificate::from_pem(&table.file("certificate")?, &table.file(key)?).map_err(|error| {
        let is_keys_fault = matches!(error, TlsError::NoKey | TlsError::WrongKey | TlsError::KindOfKey);
        unusable(table, if is_keys_fault { key } else { "certificate" })(error)
    })
}

fn client_certificates(table: &Table) -> Result<ClientCertificates, Problem> {
    let modes = [("none", None), ("optional", Some(false)), ("required", Some(true))];
    let Some(is_required) = table.get("client-certificates", values::choice(&modes))?.flatten() else {
        let reason = "needs `client-certificates`, set to \"optional\" or \"required\"";
        table.forbid(&["client-ca", "truststore", "truststore-password"], reason)?;
        return Ok(ClientCertificates::None);
    };
    let authorities = if table.has("truststore") {
        table.forbid(&["client-ca"], "cannot go with `truststore`")?;
        let authorities = Authorities::from_pkcs12(&table.file("truststore")?, &password(table, "truststore")?);
        authorities.map_err(unusable(table, "truststore"))?
    } else {
        table.forbid(&["truststore-password"], "needs `truststore`")?;
        Authorities::from_pem(&table.file("client-ca")?).map_err(unusable(table, "client-ca"))?
    };
    Ok(if is_required { ClientCertificates::Required(authorities) } else { ClientCertificates::Optional(authorities) })
}

fn password(table: &Table, store: &str) -> Result<String, Problem> {
    Ok(table.get(&format!("{store}-password"), |text| Ok::<_, Infallible>(text.to_owned()))?.unwrap_or_default())
}

fn unusable(table: &Table, key: &str) -> impl Fn(TlsError) -> Problem {
    move |error| table.blame(key, format_args!("cannot use `{key}`: {error}"))
}
