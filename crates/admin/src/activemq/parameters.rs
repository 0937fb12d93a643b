//! The parameters of a query and of a form, which a servlet sees as one set.

use std::collections::BTreeMap;
use std::str::FromStr;

use percent_encoding::percent_decode;

use crate::answer::Refusal;
use crate::reading::cut;

const MAX_PARAMETERS: usize = 1000;
/// How much of a name or a value an error repeats.
const MAX_QUOTED_BYTES: usize = 100;

#[derive(Default)]
pub(super) struct Parameters(pub(super) BTreeMap<String, String>);

impl Parameters {
    pub(super) fn of(query: Option<&str>) -> Result<Self, Refusal> {
        let mut parameters = Self::default();
        parameters.add(query.unwrap_or_default().as_bytes()).map(|()| parameters)
    }

    pub(super) fn add(&mut self, form: &[u8]) -> Result<(), Refusal> {
        for field in form.split(|&byte| byte == b'&').filter(|field| !field.is_empty()) {
            let mut halves = field.splitn(2, |&byte| byte == b'=');
            let mut next = || decode(halves.next().unwrap_or_default());
            let (name, value) = (next()?, next()?);
            if self.0.get(&name).is_some_and(|earlier| *earlier != value) {
                return Err(Refusal::invalid(format_args!("{:?} has two values", cut(&name, MAX_QUOTED_BYTES))));
            }
            self.0.insert(name, value);
            if self.0.len() > MAX_PARAMETERS {
                return Err(Refusal::invalid(format_args!("there are over {MAX_PARAMETERS} parameters")));
            }
        }
        Ok(())
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub(super) fn take(&mut self, name: &str) -> Option<String> {
        self.0.remove(name)
    }

    /// `read` is given the value in lower case, and returns none unless it is as `expected`.
    pub(super) fn take_as<T>(
        &mut self,
        name: &str,
        expected: &str,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, Refusal> {
        let Some(value) = self.take(name) else { return Ok(None) };
        let value = cut(value.trim(), MAX_QUOTED_BYTES);
        let wrong = || Refusal::invalid(format_args!("{name} is {value:?}; it must be {expected}"));
        read(&value.to_ascii_lowercase()).map(Some).ok_or_else(wrong)
    }

    pub(super) fn take_number<N: FromStr>(&mut self, name: &str) -> Result<Option<N>, Refusal> {
        self.take_as(name, "a whole number", |text| text.parse().ok())
    }

    pub(super) fn take_flag(&mut self, name: &str) -> Result<Option<bool>, Refusal> {
        self.take_as(name, "true or false", |text| text.parse().ok())
    }
}

pub(super) fn decode_path(path: &str) -> Result<String, Refusal> {
    let decoded = percent_decode(path.as_bytes()).decode_utf8();
    decoded.map(Into::into).map_err(|_| Refusal::invalid("the path is not percent-encoded UTF-8"))
}

fn decode(encoded: &[u8]) -> Result<String, Refusal> {
    let spaced = Vec::from_iter(encoded.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }));
    let decoded = percent_decode(&spaced).decode_utf8();
    decoded.map(Into::into).map_err(|_| Refusal::invalid("a parameter is not percent-encoded UTF-8"))
}
