//! A federation's policies, policy sets and transformers.

use std::collections::{BTreeMap, HashMap, HashSet};

use towline_message::{Destination, DestinationKind};

use super::wildcards::Wildcards;
use crate::config::{Table, Value};
use crate::report::Setting;
use crate::report::Verdict::{Ignored, Unsupported};
use crate::xml::{Element, Rule};

const MAX_HOPS: i64 = 16;
/// Artemis looks no deeper.
const MAX_SET_NESTING: usize = 10;

const POLICY: &[Rule] = &[
    ("include-federated", Ignored, "another broker's link always counts as demand, which never circles"),
    (
        "auto-delete auto-delete-delay auto-delete-message-count",
        Unsupported,
        "a link's subscription stays until it has no demand or the link is removed, however long the link is down",
    ),
    ("enable-divert-bindings", Ignored, "composites and virtual topics always count as demand"),
    ("transformer-ref", Unsupported, "messages cross unchanged until you write a [[federation.transformer]]"),
];

struct Policy<'a> {
    element: Element<'a>,
    keys: Table,
    /// Only a queue policy has one.
    priority: Option<i64>,
}

pub(super) struct Catalog<'a> {
    policies: HashMap<String, Policy<'a>>,
    sets: HashMap<String, Element<'a>>,
    /// The name in the result of each policy that a link uses, with that link's adjustment of the priority.
    used: BTreeMap<(String, i64), String>,
}

impl<'a> Catalog<'a> {
    pub(super) fn read(federation: Element<'a>, wildcards: &Wildcards) -> Self {
        let (mut policies, mut sets, mut names) = (HashMap::new(), HashMap::new(), HashSet::new());
        federation.apply(&[(
            "transformer",
            Unsupported,
            "Towline runs no Java; write its steps in a [[federation.transformer]]",
        )]);
        for element in federation.children() {
            let kind = match element.name() {
                "queue-policy" => Some(DestinationKind::Queue),
                "address-policy" => Some(DestinationKind::Topic),
                "policy-set" => None,
                _ => continue,
            };
            let Some(name) = element.require("name") else { continue };
            element.ignored("no link that is mapped uses it");
            if !names.insert(name.clone()) {
                element.refused("an earlier policy or set has the same name");
            } else if let Some(kind) = kind {
                policies.extend(policy(element, kind, wildcards).map(|policy| (name, policy)));
            } else {
                sets.insert(name, element);
            }
        }
        Self { policies, sets, used: BTreeMap::new() }
    }

    /// The names of a link's policies, with its sets expanded.
    pub(super) fn take_for(&mut self, link: Element, adjustment: i64) -> Vec<String> {
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        self.expand(link, 0, &mut seen, &mut found);
        let name_in_result = |name: String| {
            // A priority belongs to a policy in Towline, so a link that adjusts it needs a copy.
            let adjustment = if self.policies[&name].priority.is_some() { adjustment } else { 0 };
            let copy = if adjustment == 0 { name.clone() } else { format!("{name} {adjustment:+}") };
            self.used.insert((name, adjustment), copy.clone());
            copy
        };
        found.into_iter().map(name_in_result).collect()
    }

    fn expand(&self, holder: Element, depth: usize, seen: &mut HashSet<String>, found: &mut Vec<String>) {
        for reference in holder.named("policy") {
            let Some(name) = reference.require("ref") else { continue };
            let set = self.sets.get(&name).filter(|_| depth < MAX_SET_NESTING);
            if set.is_none() && !self.policies.contains_key(&name) {
                reference.unsupported(format_args!("there is no policy \"{name}\" that can be used here"));
                continue;
            }
            reference.mapped("part of the link's `policies`");
            match set {
                _ if !seen.insert(name.clone()) => {}
                Some(set) => {
                    set.mapped("each link lists the policies themselves");
                    self.expand(*set, depth + 1, seen, found);
                }
                None => found.push(name),
            }
        }
    }

    pub(super) fn write(&self, federation: &mut Table) {
        for ((name, adjustment), copy) in &self.used {
            let (Policy { element, keys, priority }, mut table) = (&self.policies[name], Table::default());
            let section = if priority.is_some() { "queue-policy" } else { "topic-policy" };
            element.mapped(format_args!("a [[federation.{section}]]"));
            table.put("name", copy.as_str(), element);
            table.append(keys.clone());
            if let Some(priority) = priority {
                table.put("priority", priority.saturating_add(*adjustment).clamp(-128, 127), element);
            }
            federation.push(section, table);
        }
    }
}

/// None if it is left with nothing to include.
fn policy<'a>(element: Element<'a>, kind: DestinationKind, wildcards: &Wildcards) -> Option<Policy<'a>> {
    let mut keys = Table::default();
    element.apply(POLICY);
    for key in ["include", "exclude"] {
        let patterns = Vec::from_iter(element.named(key).filter_map(|matcher| pattern(matcher, kind, wildcards)));
        if !patterns.is_empty() {
            keys.put(key, Value::list(patterns.iter().map(|pattern| pattern.name.as_str())), &element);
        } else if key == "include" && element.child(key).is_some() {
            element.unsupported("nothing that it includes can be mapped, so it is left out");
            return None;
        }
    }
    if kind.is_queue() {
        let given = element.number("priority-adjustment").inspect(|(_, attribute)| attribute.mapped("priority"));
        return Some(Policy { element, keys, priority: Some(given.map_or(-1, |(priority, _)| priority)) });
    }
    if let Some((hops, attribute)) = element.number("max-hops") {
        keys.set("max-hops", if hops < 0 { MAX_HOPS } else { hops.clamp(1, MAX_HOPS) }, &attribute);
    }
    Some(Policy { element, keys, priority: None })
}

fn pattern(matcher: Element, kind: DestinationKind, wildcards: &Wildcards) -> Option<Destination> {
    let side = |name| {
        let text = matcher.identity(name).filter(|text| !text.is_empty());
        text.map_or(Some(Destination { kind, name: ">".into() }), |text| wildcards.translate(kind, &text))
    };
    let Some((queue, address)) = side("queue-match").zip(side("address-match")) else {
        const SIGNS: &str =
            "Towline's wildcards stand for whole segments between dots, and for all the rest only at the end";
        if matcher.name() == "exclude" {
            matcher.refused(format_args!("{SIGNS}; without this, what it keeps back would cross"));
        } else {
            matcher.unsupported(SIGNS);
        }
        return None;
    };
    // A queue is its own address in Towline. One that has another address is known by its own name.
    let pattern = queue.intersection(&address).unwrap_or(queue);
    matcher.mapped(Value::from(pattern.name.as_str()));
    Some(pattern)
}
