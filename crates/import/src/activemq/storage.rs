//! `<persistenceAdapter>` and the limits of `<systemUsage>`.

use std::collections::HashMap;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::TUNING;
use crate::config::{Table, Value};
use crate::report::Setting;
use crate::report::Verdict::{Ignored, Unsupported};
use crate::secret;
use crate::url::Url;
use crate::xml::{Element, is_among};

const IN_URL: &str = "part of `store`";
const UNKNOWN: &str = "the connection's security may depend on it; remove it, and complete `store` afterwards";
const OWN_JOURNAL: &str = "Towline has its own journal, in `data`, and stored messages come over by a link";

pub(super) fn read(root: Element, broker: Element, config: &mut Table) {
    let folders = "dataDirectory dataDirectoryFile tmpDataDirectory schedulerDirectory schedulerDirectoryFile \
        tempDataStore jobSchedulerStore";
    broker.apply(&[(folders, Ignored, OWN_JOURNAL)]);
    if let Some(attribute) = broker.attribute("persistenceAdapter") {
        attribute.unsupported("only an adapter within <broker> is read; Towline uses its journal, in `data`");
    }
    for adapter in broker.within(&["persistenceAdapter"]).chain(broker.within(&["persistenceFactory"])) {
        match adapter.name() {
            "kahaDB" | "mKahaDB" | "kahaDBPersistenceAdapter" => {
                adapter.ignored(OWN_JOURNAL);
                adapter.apply(&[("locker", Unsupported, "set `standby` for brokers that share a folder")]);
            }
            "jdbcPersistenceAdapter" => database(root, adapter, config),
            _ => adapter.unsupported(OWN_JOURNAL),
        }
    }
    let Some(usage) = broker.open(&["systemUsage", "systemUsage"]) else { return };
    for (name, key) in [("memoryUsage", "memory-limit"), ("storeUsage", "store-limit")] {
        let Some(limit) = usage.open(&[name, name]) else { continue };
        if let Some((bytes, attribute)) = limit.size("limit") {
            config.set(key, Value::size(bytes), &attribute);
        }
        limit.apply(&[
            ("percentOfJvmHeap", Ignored, "Towline has no heap to share out; `memory-limit` has a default"),
            ("percentLimit total", Unsupported, "give `store-limit` as a size"),
        ]);
        limit.rest(Ignored, TUNING);
    }
    usage.apply(&[("tempUsage jobSchedulerUsage", Ignored, "Towline has one store, with one limit")]);
}

fn database(root: Element, adapter: Element, config: &mut Table) {
    let id = adapter.identity("dataSource");
    let is_named = |bean: &Element| {
        let own = bean.attribute("id").or(bean.attribute("name"));
        own.zip(id.as_ref()).is_some_and(|(own, id)| id.strip_prefix('#') == Some(own.raw()))
    };
    let bean = root.named("bean").find(is_named).or_else(|| adapter.child("dataSource")?.child("bean"));
    let Some((bean, url)) = bean.and_then(|bean| Some((bean, postgres_url(bean)?))) else {
        return adapter
            .unsupported("Towline's only database is PostgreSQL, which this file does not name; it uses its journal");
    };
    bean.mapped("store");
    let pool = "it is for Java's pool of connections";
    bean.apply(&[("class name init-method destroy-method", Ignored, pool)]);
    bean.named("property").for_each(|property| property.ignored(pool));
    adapter.open(&["dataSource"]);
    adapter.mapped("store; Towline has its own tables, and stored messages come over by a link");
    config.put("store", url, &bean);
    if let Some(locker) = adapter.child("locker") {
        locker.ignored("brokers that share a store always take turns by a lease, whose length is `lease`");
    }
    adapter.rest(Ignored, TUNING);
}

/// None if the bean is for another database.
fn postgres_url(bean: Element) -> Option<String> {
    let named = bean.named("property").filter_map(|property| Some((property.attribute("name")?.raw(), property)));
    let properties: HashMap<_, _> = named.collect();
    let value = |property: Element| {
        property.identity("name");
        property.identity("value").or_else(|| property.open(&["value"])?.content())
    };
    let take = |names: &str| {
        let property = *names.split(' ').find_map(|name| properties.get(name))?;
        value(property).map(|value| (value, property))
    };
    let used = |names| take(names).inspect(|(_, property)| property.mapped(IN_URL)).map(|(value, _)| value);
    let mut url = if let Some((text, property)) = take("url jdbcUrl URL") {
        let rest = text.trim().strip_prefix("jdbc:postgresql:")?;
        let host = if rest.starts_with("//") { "" } else { "//localhost/" };
        property.mapped(IN_URL);
        Url::parse(&format!("postgresql:{host}{}", if rest == "/" { "" } else { rest }), &property)?
    } else {
        bean.attribute("class").filter(|class| class.raw().starts_with("org.postgresql."))?;
        let (host, port) = (used("serverName"), used("portNumber").filter(|port| port != "0"));
        let authority = format!("{}:{}", host.as_deref().unwrap_or("localhost"), port.as_deref().unwrap_or("5432"));
        let path = encode(&used("databaseName").unwrap_or_default());
        Url { scheme: String::new(), authority, path, options: Vec::new() }
    };
    // The driver takes each setting from its URL or from the bean.
    let mut setting = |name, of_bean| {
        let option = url.take(name).inspect(|option| option.item.mapped(IN_URL));
        option.map(|option| option.value).or(used(of_bean))
    };
    let (user, password) = (setting("user", "username user"), setting("password", "password"));
    let password = password.and_then(|password| bean.part("password").check(secret::plain(password)));
    let asks_for_tls = setting("ssl", "ssl").is_some_and(|value| !value.eq_ignore_ascii_case("false"));
    let mode = setting("sslmode", "sslMode sslmode").or(asks_for_tls.then(|| "verify-full".into()));
    let parameters = [("user", user), ("password", password), ("sslmode", mode)];
    let parameters = parameters.into_iter().chain([("sslrootcert", setting("sslrootcert", "sslRootCert"))]);
    let query = Vec::from_iter(parameters.filter_map(|(name, value)| Some(format!("{name}={}", encode(&value?)))));

    let guards = |name: &str| {
        let name = name.to_ascii_lowercase();
        ["ssl", "gss", "auth", "channelbinding", "socketfactory"].iter().any(|word| name.contains(word))
            || is_among(&name, "connectionproperties datasourceproperties properties")
    };
    for option in &url.options {
        if guards(&option.name) { option.item.refused(UNKNOWN) } else { option.item.ignored("it is for Java's driver") }
    }
    let unused = properties.iter().filter(|(_, property)| property.verdict().is_none());
    unused.filter(|(name, _)| guards(name)).for_each(|(_, property)| property.refused(UNKNOWN));
    let mark = if query.is_empty() { "" } else { "?" };
    Some(format!("postgres://{}/{}{mark}{}", url.authority, url.path, query.join("&")))
}

fn encode(text: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}
