//! `<sslContext>`, and the options of a TLS listener.

use super::spring;
use crate::config::Table;
use crate::report::Setting;
use crate::report::Verdict::{Ignored, Refused};
use crate::url::{Url, UrlOption};
use crate::xml::{Element, Rule};

const CONTEXT: &[Rule] = &[
    ("keyStoreType trustStoreType", Ignored, "the file itself must be PKCS#12, which is checked"),
    (
        "keyStoreAlgorithm trustStoreAlgorithm secureRandomAlgorithm provider",
        Ignored,
        "it chooses among Java's implementations",
    ),
    ("crlPath", Refused, "Towline consults no revocation list, so it would let revoked certificates in"),
];

pub(super) fn listener<'a>(broker: Element<'a>, connector: Element<'a>, protocol: &str, url: &mut Url<'a>) -> Table {
    let mut table = Table::default();
    table.put("protocol", protocol, &connector);
    table.put("address", url.authority.as_str(), &connector);
    let mut take = |name| Vec::from_iter(url.take(name).into_iter().chain(url.take(&format!("transport.{name}"))));
    take("enabledProtocols").iter().for_each(UrlOption::judge_tls_versions);
    for option in take("enabledCipherSuites") {
        option.item.refused("Towline's cipher suites cannot be chosen; remove this to accept them");
    }
    for option in take("verifyHostName") {
        option.item.ignored("it is off");
        if option.is_true() {
            option.item.refused("Towline does not compare a client's certificate with its address");
        }
    }
    let (needed, wanted) = (take("needClientAuth"), take("wantClientAuth"));
    needed.iter().chain(&wanted).for_each(|option| option.item.ignored("it is off, or another option decides"));
    let modes = needed.iter().map(|option| (option, "required")).chain(wanted.iter().map(|it| (it, "optional")));
    let mode = Vec::from_iter(modes.filter(|(option, _)| option.is_true())).into_iter().next();

    let Some(context) = broker.open(&["sslContext", "sslContext"]) else {
        connector.part("certificate").refused("the broker has no <sslContext> that names its key store");
        return table;
    };
    context.apply(CONTEXT);
    context.identity("protocol").filter(|protocol| protocol != "TLS").inspect(|protocol| {
        UrlOption { name: String::new(), value: protocol.clone(), item: context.part("protocol") }.judge_tls_versions();
    });
    store(context, "keyStore", &mut table);
    if let Some((password, attribute)) = context.text("keyStoreKeyPassword") {
        attribute.ignored("it is the store's password");
        if context.text("keyStorePassword").is_none_or(|(other, _)| other != password) {
            attribute.refused("the key must have its store's password; change it with keytool");
        }
    }
    if let Some((option, mode)) = mode {
        table.set("client-certificates", mode, &option.item);
        store(context, "trustStore", &mut table);
    } else {
        context.apply(&[("trustStore trustStorePassword", Ignored, "no listener asks for client certificates")]);
    }
    table
}

fn store(context: Element, name: &str, table: &mut Table) {
    let key = name.to_ascii_lowercase();
    if context.attribute(name).is_none() {
        context.part(name).refused("it is missing, and Towline does not use the stores of Java's system properties");
    }
    if let Some((location, attribute)) = context.text(name)
        && let Some(path) = attribute.check(spring::resource(context, &location))
    {
        table.set(&key, path.display().to_string(), &attribute);
    }
    if let Some((password, attribute)) = context.text(&format!("{name}Password"))
        && let Some(password) = attribute.check(crate::secret::plain(password))
    {
        table.set_secret(&format!("{key}-password"), password, &attribute);
    }
}
