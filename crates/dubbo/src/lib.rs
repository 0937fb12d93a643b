//! Calls Apache Dubbo providers.

pub mod java;
mod protocol;

pub use java::{Arguments, IntoArguments};
pub use protocol::{Exception, Fault, FaultKind, Reply};
