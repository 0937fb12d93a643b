//! `${VARIABLES}` within strings.

use std::env::VarError;

pub(super) type Lookup<'a> = &'a dyn Fn(&str) -> Result<String, VarError>;

/// Replaces each `${NAME}` with the variable's value, as it is, and each `$${` with `${`.
pub(super) fn substitute(mut text: &str, lookup: Lookup) -> Result<String, String> {
    let mut done = String::new();
    while let Some((before, after)) = text.split_once("${") {
        done.push_str(before);
        if before.ends_with('$') {
            done.push('{');
            text = after;
            continue;
        }
        let (name, rest) = after
            .split_once('}')
            .filter(|(name, _)| is_name(name))
            .ok_or("a variable is written ${NAME}, with letters, digits and underscores; $${ stands for a plain ${")?;
        done.push_str(&lookup(name).map_err(|error| match error {
            VarError::NotPresent => format!("the variable {name} is not set"),
            VarError::NotUnicode(_) => format!("the variable {name} is not UTF-8"),
        })?);
        text = rest;
    }
    Ok(done + text)
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}
