use serde::Deserialize;

use super::{Fault, FaultKind};

/// What a method returned. The default is Java's `null`.
#[derive(Clone, Debug, Default)]
pub struct Reply {}

impl Reply {
    /// Reads the result as a `T`.
    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Fault> {
        Err(Fault::ran(FaultKind::BadResult, "not built yet"))
    }

    /// The result as compact JSON, in which every number is exact.
    pub fn to_json(&self) -> Result<String, Fault> {
        Err(Fault::ran(FaultKind::BadResult, "not built yet"))
    }

    /// An attachment that the provider sent back.
    pub fn attachment(&self, _key: &str) -> Option<&str> {
        None
    }
}
