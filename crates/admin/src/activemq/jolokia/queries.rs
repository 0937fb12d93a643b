//! The answers to the requests that change nothing.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::{Map, Value, json};

use super::beans::{Bean, Entry, Registry, VERSION};
use super::fault::Fault;
use super::name::{DOMAIN, Name};
use super::request::{Attributes, Options, Query};

/// The version of Jolokia's protocol whose requests are understood.
const PROTOCOL: &str = "7.2";
/// What stands for a part of a list that is deeper than was asked for.
const UNLISTED: u8 = 1;

/// Returns the value as JSON.
pub(super) fn answer(registry: &Registry, query: &Query, options: &Options) -> Result<String, Fault> {
    let value = match query {
        Query::List(path) => return list(registry, path, options),
        Query::Version => json!({
            "agent": VERSION,
            "protocol": PROTOCOL,
            "config": {},
            "details": { "server_product": "towline", "server_version": VERSION },
            "info": { "product": "towline", "version": VERSION },
        }),
        Query::Search(pattern) => registry.find(pattern).iter().map(|entry| options.spell(&entry.name)).collect(),
        Query::Read { name, attributes, path } => {
            let value = read(&registry.find(name), name, attributes, options)?;
            select(value, path).ok_or_else(|| Fault::no_attribute(path.join("/")))?
        }
    };
    Ok(prune(value, options.max_depth, options, &json!("[Depth limit]")).to_string())
}

fn read(found: &[Entry], name: &Name, attributes: &Attributes, options: &Options) -> Result<Value, Fault> {
    let entry = found.first().ok_or_else(|| Fault::no_bean(name))?;
    let names = match attributes {
        Attributes::One(name) => std::slice::from_ref(name),
        Attributes::Several(names) => names,
        Attributes::All => &[],
    };
    let wanted: HashSet<_> = names.iter().map(String::as_str).collect();
    let is_wanted = |name: &str| wanted.is_empty() || wanted.contains(name);

    if name.is_pattern() {
        let all = found.iter().map(|entry| (&entry.name, entry.bean.read(&is_wanted)));
        let all = all.filter(|(_, values)| !values.is_empty());
        let all = Map::from_iter(all.map(|(name, values)| (options.spell(name), Value::Object(values))));
        let unmatched = || Fault::invalid(format_args!("No matching attributes {names:?} found on {name}"));
        return if all.is_empty() { Err(unmatched()) } else { Ok(all.into()) };
    }
    let mut values = entry.bean.read(&is_wanted);
    if let Attributes::One(name) = attributes {
        return values.remove(name).ok_or_else(|| Fault::no_attribute(name));
    }
    for name in names {
        match values.get(name) {
            Some(_) => {}
            None if options.ignores_errors => _ = values.insert(name.clone(), Fault::no_attribute(name).as_attribute()),
            None => return Err(Fault::no_attribute(name)),
        }
    }
    Ok(values.into())
}

/// The path is a domain, the keys of a name, and then a part of that bean's description.
fn list(registry: &Registry, path: &[String], options: &Options) -> Result<String, Fault> {
    let unlisted = json!(UNLISTED);
    if let [domain, keys, within @ ..] = path {
        let name = Name::parse(&format!("{domain}:{keys}"))?;
        let found = registry.find(&name);
        let entry = found.first().filter(|_| !name.is_pattern()).ok_or_else(|| Fault::no_bean(&name))?;
        let part = select(describe(&*entry.bean), within).ok_or_else(|| Fault::no_attribute(within.join("/")))?;
        return Ok(prune(part, options.max_depth, options, &unlisted).to_string());
    }
    let depth = options.max_depth - usize::from(path.is_empty());
    let beans = match depth.checked_sub(1) {
        None => unlisted.to_string(),
        Some(depth) => {
            let found = registry.find(&Name::parse(&format!("{}:*", path.first().map_or(DOMAIN, String::as_str)))?);
            // Thousands of queues share one description.
            let mut classes = HashMap::new();
            for Entry { bean, .. } in &found {
                classes.entry(bean.class()).or_insert_with(|| prune(describe(&**bean), depth, options, &unlisted));
            }
            let keys = |name| options.spell(name).split_off(DOMAIN.len() + 1);
            let beans = found.iter().map(|entry| (keys(&entry.name), &classes[entry.bean.class()]));
            serde_json::to_string(&BTreeMap::from_iter(beans)).map_err(Fault::invalid)?
        }
    };
    Ok(if path.is_empty() { format!(r#"{{"{DOMAIN}":{beans}}}"#) } else { beans })
}

fn describe(bean: &dyn Bean) -> Value {
    let attributes = bean.types().into_iter();
    let attributes = attributes.map(|(name, kind)| (name, json!({ "type": kind, "rw": false, "desc": name })));
    json!({
        "class": format!("{DOMAIN}.broker.jmx.{}", bean.class()),
        "desc": bean.class(),
        "attr": Value::from_iter(attributes),
        "op": bean.target().map(|target| target.describe()).unwrap_or_default(),
    })
}

/// Follows a path of keys and indexes, in which `*` keeps a level as it is.
fn select(value: Value, path: &[String]) -> Option<Value> {
    let Some((step, rest)) = path.split_first() else { return Some(value) };
    match (value, step.as_str()) {
        (Value::Array(items), "*") => Some(items.into_iter().filter_map(|item| select(item, rest)).collect()),
        (Value::Object(fields), "*") => {
            Some(fields.into_iter().filter_map(|(key, field)| Some((key, select(field, rest)?))).collect())
        }
        (Value::Array(items), index) => select(items.into_iter().nth(index.parse().ok()?)?, rest),
        (Value::Object(mut fields), key) => select(fields.remove(key)?, rest),
        _ => None,
    }
}

fn prune(value: Value, depth: usize, options: &Options, marker: &Value) -> Value {
    let (size, inner) = (options.max_collection_size, |value| prune(value, depth - 1, options, marker));
    match value {
        Value::Array(_) | Value::Object(_) if depth == 0 => marker.clone(),
        Value::Array(items) => items.into_iter().take(size).map(inner).collect(),
        Value::Object(fields) => fields.into_iter().take(size).map(|(key, field)| (key, inner(field))).collect(),
        value => value,
    }
}
