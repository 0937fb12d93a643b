//! Runs a policy's steps on a message.

use towline_message::Message;
use towline_selector::Selector;

use crate::Step;

/// Why a message does not go on.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    Filtered,
    Failed(String),
}

/// Keeps the filters that it has parsed.
#[derive(Default)]
pub(crate) struct Transformer {
    filters: foldhash::HashMap<String, Selector>,
}

impl Transformer {
    /// A message that fails is left as it came.
    pub(crate) fn apply(&mut self, steps: &[Step], message: &mut Message) -> Result<(), Stop> {
        if steps.is_empty() {
            return Ok(());
        }
        if let Some(Err(error)) = message.properties.iter().last() {
            return Err(Stop::Failed(format!("its properties cannot be read: {error}")));
        }
        let original = message.properties.clone();
        steps.iter().try_for_each(|step| self.step(step, message)).inspect_err(|_| message.properties = original)
    }

    fn step(&mut self, step: &Step, message: &mut Message) -> Result<(), Stop> {
        let properties = &message.properties;
        message.properties = match step {
            Step::Set { property, value } => properties.with(property, value.clone()),
            Step::Remove(property) => properties.without(&[property]),
            Step::Rename { from, to } => match properties.get(from) {
                None => return Ok(()),
                Some(_) if properties.get(to).is_some() => {
                    return Err(Stop::Failed(format!("{from:?} cannot be renamed, as there is a property {to:?}")));
                }
                Some(value) => properties.without(&[from]).with(to, value),
            },
            Step::Filter(text) => return self.filter(text)?.matches(message, 0).then_some(()).ok_or(Stop::Filtered),
        };
        Ok(())
    }

    fn filter(&mut self, text: &str) -> Result<&Selector, Stop> {
        if !self.filters.contains_key(text) {
            let selector = Selector::parse(text).map_err(|error| Stop::Failed(error.to_string()))?;
            self.filters.insert(text.to_owned(), selector);
        }
        Ok(&self.filters[text])
    }
}

#[cfg(test)]
mod tests {
    use towline_message::{Properties, Value};

    use super::*;

    fn properties(entries: &[(&str, i32)]) -> Properties {
        entries.iter().map(|&(name, value)| (name, Value::Int(value))).collect()
    }

    #[test]
    fn steps_run_in_order_and_a_failure_changes_nothing() {
        let steps = [
            Step::Remove("secret".into()),
            Step::Rename { from: "old".into(), to: "new".into() },
            Step::Filter("new > 1".into()),
            Step::Set { property: "site".into(), value: Value::Int(9) },
        ];
        let run = |before: Properties| {
            let mut message = Message { properties: before, ..Message::default() };
            (Transformer::default().apply(&steps, &mut message), message.properties)
        };
        assert_eq!(run(properties(&[("secret", 0), ("old", 2)])), (Ok(()), properties(&[("new", 2), ("site", 9)])));
        assert_eq!(run(properties(&[("old", 1)])).0, Err(Stop::Filtered));
        let malformed = Properties::from_encoded(Some(b"\0\0\0\x01\0\x01a\x63".as_slice().into()));
        for before in [properties(&[("secret", 0), ("old", 2), ("new", 3)]), malformed] {
            let (outcome, after) = run(before.clone());
            assert!(matches!(outcome, Err(Stop::Failed(_))) && after == before, "{outcome:?}");
        }
    }
}
