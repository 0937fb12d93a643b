//! A client for Towline, ActiveMQ Classic and Artemis that fails over and pipelines its sends.
#![allow(dead_code)]

mod error;
mod handles;
mod message;

pub use bytes::Bytes;
pub use error::{Error, ErrorKind, Outcome, Result};
pub use handles::*;
pub use message::{Body, Destination, Message, MessageId, Value};
