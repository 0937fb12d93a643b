use std::fmt;

use serde::de::{Expected, Unexpected};

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// A path names at most this many of the innermost steps.
const MAX_STEPS: usize = 8;

/// Why a value cannot be written or read, and where in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Inner>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Inner {
    message: String,
    /// Innermost first.
    steps: Vec<String>,
}

impl Error {
    #[cold]
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self(Box::new(Inner { message: message.to_string(), steps: Vec::new() }))
    }

    pub(crate) fn in_field(self, name: &str) -> Self {
        self.within(format!(".{name}"))
    }

    pub(crate) fn in_item(self, index: usize) -> Self {
        self.within(format!("[{index}]"))
    }

    fn within(mut self, step: String) -> Self {
        if self.0.steps.len() < MAX_STEPS {
            self.0.steps.push(step);
        }
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)?;
        if !self.0.steps.is_empty() {
            f.write_str(", at ")?;
        }
        self.0.steps.iter().rev().try_for_each(|step| f.write_str(step))
    }
}

impl std::error::Error for Error {}

impl serde::ser::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(message)
    }
}

impl serde::de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(message)
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Unit => Unexpected::Other("null"),
            // It may be megabytes long.
            Unexpected::Str(_) => Unexpected::Other("a string"),
            found => found,
        };
        Self::new(format_args!("expected {expected}, found {found}"))
    }
}
