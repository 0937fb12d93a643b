//! `[[federation.queue-policy]]`, `[[federation.topic-policy]]` and `[[federation.policy-set]]`.

use std::collections::{BTreeMap, BTreeSet};

use towline_federation::{DEFAULT_PRIORITY, MAX_HOPS, Policy, PolicyKind, Subscription};
use towline_message::{Destination, DestinationKind, Text};

use super::transformers::{self, Transformers, selector};
use super::{look_up, new_name, not_advisory};
use crate::config::problem::Problem;
use crate::config::table::Table;
use crate::config::values;

const MAX_NESTING: usize = 32;
const WHAT: &str = "policy or policy set";

/// A federation's policies and sets, which share their names.
pub(super) struct Catalog<'a>(BTreeMap<Text, Item<'a>>);

enum Item<'a> {
    Policy(Policy),
    Set(Table<'a>),
}

/// How far the expansion of one list has got.
#[derive(Default)]
struct Expansion<'c> {
    /// The sets that are open, from the outside in.
    path: Vec<&'c Text>,
    seen: BTreeSet<&'c Text>,
    found: Vec<(&'c Text, &'c Policy)>,
}

impl<'a> Catalog<'a> {
    pub(super) fn read(federation: &Table<'a>) -> Result<Self, Problem> {
        let (transformers, mut items) = (transformers::read(federation)?, BTreeMap::new());
        for (key, kind) in [("queue-policy", DestinationKind::Queue), ("topic-policy", DestinationKind::Topic)] {
            for table in federation.tables(key)? {
                items.insert(new_name(&table, WHAT, &items)?, Item::Policy(policy(&table, kind, &transformers)?));
            }
        }
        for table in federation.tables("policy-set")? {
            items.insert(new_name(&table, WHAT, &items)?, Item::Set(table));
        }
        let catalog = Self(items);
        // A set that no link uses is checked too.
        for (name, item) in &catalog.0 {
            if let Item::Set(table) = item {
                catalog.descend(table, &mut Expansion { path: vec![name], ..Expansion::default() })?;
            }
        }
        Ok(catalog)
    }

    /// What a link's `policies` stand for: in order, by name, and each once.
    pub(super) fn expand(&self, link: &Table) -> Result<Vec<(Text, Policy)>, Problem> {
        let mut expansion = Expansion::default();
        self.descend(link, &mut expansion)?;
        Ok(expansion.found.into_iter().map(|(name, policy)| (name.clone(), policy.clone())).collect())
    }

    fn descend<'c>(&'c self, table: &Table, expansion: &mut Expansion<'c>) -> Result<(), Problem> {
        let members = table.require_list("policies", |text| {
            let (name, item) = look_up(&self.0, WHAT, text)?;
            if let Some(start) = expansion.path.iter().position(|open| *open == name) {
                let cycle = Vec::from_iter(expansion.path[start..].iter().chain([&name]).map(|set| format!("{set:?}")));
                return Err(format!("a policy set cannot contain itself, as in {}", cycle.join(" > ")));
            }
            if matches!(item, Item::Set(_)) && expansion.path.len() == MAX_NESTING {
                return Err(format!("policy sets nest at most {MAX_NESTING} deep"));
            }
            Ok((name, item))
        })?;
        for (name, item) in members {
            match item {
                _ if !expansion.seen.insert(name) => {}
                Item::Policy(policy) => expansion.found.push((name, policy)),
                Item::Set(table) => {
                    expansion.path.push(name);
                    self.descend(table, expansion)?;
                    expansion.path.pop();
                }
            }
        }
        Ok(())
    }
}

fn policy(table: &Table, kind: DestinationKind, transformers: &Transformers) -> Result<Policy, Problem> {
    let mut include = table.list("include", |text| not_advisory(pattern(kind, text)?))?;
    if !table.has("include") {
        include.push(Destination { kind, name: ">".into() });
    } else if include.is_empty() {
        return Err(table.blame("include", "`include` is empty; leave it out to include everything"));
    }
    let transformer = table.get("transformer", |name| look_up(transformers, "transformer", name))?;
    let mut policy = Policy {
        kind: PolicyKind::Queue { priority: DEFAULT_PRIORITY },
        include,
        exclude: table.list("exclude", |text| pattern(kind, text))?,
        drain: table.get("drain", values::boolean)?.unwrap_or(false),
        transformer: transformer.map(|(_, steps)| steps.clone()).unwrap_or_default(),
    };
    if kind == DestinationKind::Topic {
        let max_hops = table.get("max-hops", hops)?.unwrap_or(1);
        policy.kind = PolicyKind::Topic { max_hops, subscriptions: subscriptions(table, &policy)? };
    } else if let Some(priority) = table.get("priority", priority)? {
        policy.kind = PolicyKind::Queue { priority };
    }
    Ok(policy)
}

fn subscriptions(owner: &Table, policy: &Policy) -> Result<Vec<Subscription>, Problem> {
    if !policy.drain {
        owner.forbid(&["subscriptions"], "needs drain = true")?;
    }
    let mut names = BTreeSet::new();
    let subscription = |table: &Table| {
        let (client_id, name) = (table.require("client-id", values::name)?, table.require("name", values::name)?);
        if !names.insert((client_id.clone(), name.clone())) {
            return Err(
                table.blame("name", format_args!("the client {client_id:?} already has a subscription {name:?}"))
            );
        }
        Ok(Subscription {
            client_id,
            name,
            topic: table.require("topic", |text| subscribed_topic(text, policy))?,
            selector: table.get("selector", selector)?.map(Text::from),
            no_local: table.get("no-local", values::boolean)?.unwrap_or(false),
        })
    };
    owner.tables("subscriptions")?.iter().map(subscription).collect()
}

/// It stays as the application wrote it, which may be a composite: a broker takes any other text for a new topic.
fn subscribed_topic(text: &str, policy: &Policy) -> Result<Destination, String> {
    let members = text.split(',').map(|member| pattern(DestinationKind::Topic, member.trim()));
    if members.collect::<Result<Vec<_>, _>>()?.iter().all(|member| policy.overlap(member).is_empty()) {
        return Err("its policy does not include this topic, or excludes it".into());
    }
    Ok(Destination::parse(text.trim(), DestinationKind::Topic))
}

fn pattern(kind: DestinationKind, text: &str) -> Result<Destination, String> {
    let pattern = values::pattern_of(kind, text)?;
    if pattern.name.split('.').any(|segment| segment == "#") {
        return Err("the wildcard for all further segments is >, also where the other broker writes #".into());
    }
    let what = if kind.is_queue() { "queue" } else { "topic" };
    if pattern.kind == kind { Ok(pattern) } else { Err(format!("a {what} policy takes only {what}s")) }
}

fn hops(text: &str) -> Result<usize, String> {
    let hops = text.parse().ok().filter(|hops| (1..=MAX_HOPS).contains(hops));
    hops.ok_or_else(|| format!("give a whole number from 1 to {MAX_HOPS}"))
}

fn priority(text: &str) -> Result<i8, String> {
    text.parse().map_err(|_| format!("give a whole number from {} to {}", i8::MIN, i8::MAX))
}
