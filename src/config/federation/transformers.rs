//! `[[federation.transformer]]`.

use std::collections::BTreeMap;

use toml::de::DeValue;
use towline_federation::{PATH_PROPERTY, Step};
use towline_message::{Text, Value};
use towline_selector::Selector;

use super::new_name;
use crate::config::problem::Problem;
use crate::config::table::Table;
use crate::config::values;

const VERBS: [&str; 4] = ["rename", "set", "remove", "filter"];

pub(super) type Transformers = BTreeMap<Text, Vec<Step>>;

pub(super) fn read(federation: &Table) -> Result<Transformers, Problem> {
    let mut transformers = Transformers::new();
    for table in federation.tables("transformer")? {
        let name = new_name(&table, "transformer", &transformers)?;
        let steps = table.tables("steps")?.iter().map(step).collect::<Result<Vec<_>, _>>()?;
        if steps.is_empty() {
            return Err(table.lacks("steps"));
        }
        transformers.insert(name, steps);
    }
    Ok(transformers)
}

fn step(table: &Table) -> Result<Step, Problem> {
    let verbs = Vec::from_iter(VERBS.into_iter().filter(|verb| table.has(verb)));
    let [verb] = verbs[..] else {
        let message = "a step has exactly one of `rename`, `set`, `remove` and `filter`";
        return Err(table.blame(verbs.last().unwrap_or(&VERBS[0]), message));
    };
    for (key, owner) in [("to", "rename"), ("value", "set")].into_iter().filter(|(_, owner)| *owner != verb) {
        table.forbid(&[key], &format!("goes with `{owner}`"))?;
    }
    Ok(match verb {
        "rename" => {
            let (from, to) = (table.require(verb, property)?, table.require("to", property)?);
            if from == to {
                return Err(table.blame("to", "the new name is the same as the old"));
            }
            Step::Rename { from, to }
        }
        "set" => Step::Set { property: table.require(verb, property)?, value: value(table)? },
        "remove" => Step::Remove(table.require(verb, property)?),
        _ => Step::Filter(table.require(verb, selector)?),
    })
}

fn property(text: &str) -> Result<String, String> {
    values::name(text)?;
    if text == PATH_PROPERTY {
        return Err(format!("links stop loops by {PATH_PROPERTY}, so a transformer cannot change it"));
    }
    // JMS leaves `JMS_` to providers, whose properties are ordinary ones.
    if text.starts_with("JMS") && !text.starts_with("JMS_") {
        return Err("a transformer changes properties, and such names are those of JMS headers".into());
    }
    Ok(text.to_owned())
}

/// The one value whose TOML type counts: to a selector, `1` is not `"1"`.
fn value(step: &Table) -> Result<Value<'static>, Problem> {
    step.require("value", |text| match step.literal("value") {
        Some(DeValue::Integer(number)) => match i64::from_str_radix(number.as_str(), number.radix()) {
            Ok(long) => Ok(i32::try_from(long).map_or(Value::Long(long), Value::Int)),
            Err(_) => Err("a whole number must fit a Java long"),
        },
        Some(DeValue::Float(_)) => {
            text.parse().ok().filter(|number: &f64| number.is_finite()).map(Value::Double).ok_or("give a finite number")
        }
        Some(DeValue::Boolean(flag)) => Ok(Value::Bool(*flag)),
        _ => Ok(Value::String(text.to_owned().into())),
    })
}

/// The text of a selector, checked.
pub(super) fn selector(text: &str) -> Result<String, String> {
    if text.trim().is_empty() {
        return Err("give a selector, or leave it out".into());
    }
    Selector::parse(text).map(|_| text.to_owned()).map_err(|error| error.to_string())
}
