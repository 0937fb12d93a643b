//! `${name}` and `${name:default}`.

use std::cell::Cell;
use std::collections::HashMap;

const MAX_NESTING: usize = 16;
/// For all of a file's placeholders together, since a few that name each other can stand for gigabytes.
const MAX_REPLACED_BYTES: usize = 16 << 20;

/// The values that a file's placeholders had from outside it. They are taken as they are.
#[derive(Default)]
pub struct Variables {
    /// Java's system properties. They beat all others.
    pub defined: HashMap<String, String>,
    /// The environment, which is asked last unless the file says otherwise.
    pub environment: HashMap<String, String>,
}

#[derive(Default)]
pub(crate) struct Placeholders {
    pub(crate) variables: Variables,
    /// From properties files. They may hold placeholders in turn.
    pub(crate) properties: HashMap<String, String>,
    pub(crate) files_read: usize,
    /// Whether the environment beats the properties.
    pub(crate) prefers_environment: bool,
    /// Why some properties are not known. Any name could be among them, so neither a default nor a variable will do.
    pub(crate) gap: Option<String>,
    /// Spring leaves `${` alone unless a bean is there to replace it.
    pub(crate) keeps_unknown: bool,
    /// Whether `#{…}` is code.
    pub(crate) has_expressions: bool,
    spent_bytes: Cell<usize>,
}

impl Placeholders {
    pub(crate) fn new(variables: Variables) -> Self {
        Self { variables, ..Self::default() }
    }

    pub(crate) fn replace(&self, text: &str) -> Result<String, String> {
        self.replace_within(text, 0)
    }

    fn replace_within(&self, mut text: &str, depth: usize) -> Result<String, String> {
        if depth > MAX_NESTING {
            return Err(format!("placeholders name each other in a circle, or nest over {MAX_NESTING} deep"));
        }
        if self.has_expressions && text.split_once("#{").is_some_and(|(_, after)| after.contains('}')) {
            return Err("it has a Spring expression, #{…}, which is not evaluated; write its value".into());
        }
        self.spend(text)?;
        let mut done = String::new();
        while let Some((before, after)) = text.split_once("${")
            && let Some(end) = closing_brace(after)
        {
            done.push_str(before);
            done.push_str(&self.value(&after[..end], depth + 1)?);
            text = &after[end + 1..];
        }
        Ok(done + text)
    }

    fn value(&self, placeholder: &str, depth: usize) -> Result<String, String> {
        let whole = self.replace_within(placeholder, depth)?;
        let (name, default) = whole.split_once(':').map_or((&*whole, None), |(name, default)| (name, Some(default)));
        let variable = self.variables.environment.get(name);
        if let Some(value) = self.variables.defined.get(name).or(variable.filter(|_| self.prefers_environment)) {
            return self.spend(value).map(Into::into);
        }
        if self.keeps_unknown {
            return Ok(format!("${{{whole}}}"));
        }
        if let Some(gap) = &self.gap {
            return Err(format!("${{{name}}} is not known, because {gap}; give it with -D {name}=VALUE"));
        }
        if let Some(value) = self.properties.get(name) {
            return self.replace_within(value, depth);
        }
        let value = variable.map(String::as_str).or(default);
        self.spend(value.ok_or_else(|| format!("${{{name}}} has no value; give it with -D {name}=VALUE"))?)
            .map(Into::into)
    }

    fn spend<'a>(&self, text: &'a str) -> Result<&'a str, String> {
        self.spent_bytes.update(|bytes| bytes.saturating_add(text.len() + 1));
        if self.spent_bytes.get() > MAX_REPLACED_BYTES {
            return Err(format!("the file's values come to over {} MiB", MAX_REPLACED_BYTES >> 20));
        }
        Ok(text)
    }
}

fn closing_brace(text: &str) -> Option<usize> {
    let mut open = 1_usize;
    text.bytes().position(|byte| {
        open = open + usize::from(byte == b'{') - usize::from(byte == b'}');
        open == 0
    })
}
