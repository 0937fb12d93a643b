//! The Hessian 2 format as Dubbo's `hessian-lite` 3 and 4 write and read it, for serde.
//!
//! A stream is a run of values that share tables of classes, types and references. An [`Encoder`] writes one and a
//! [`Decoder`] reads one, each either through serde or as a dynamic [`Value`].
//!
//! ```
//! use serde::{Deserialize, Serialize};
//! use towline_hessian::{Decoder, Encoder};
//!
//! #[derive(Debug, PartialEq, Serialize, Deserialize)]
//! #[serde(rename = "com.acme.Line")]
//! struct Line<'a> {
//!     product: &'a str,
//!     count: i32,
//! }
//!
//! let line = Line { product: "rope", count: 2 };
//! let mut encoder = Encoder::new();
//! assert_eq!(encoder.encode(&line)?, Some("com.acme.Line"));
//! encoder.string("next");
//!
//! let mut decoder = Decoder::new(encoder.as_bytes());
//! assert_eq!(decoder.decode::<Line>()?, line);
//! assert_eq!(decoder.decode::<&str>()?, "next");
//! # Ok::<(), towline_hessian::Error>(())
//! ```
//!
//! A serde name with a dot in it is a Java class. A struct so named is an object of that class, and any other is a map.
//! An enum so named is a Java enum, and any other is a string. A newtype named after one of the classes of
//! [`Value::from_text`] is made from the text that it wraps, and those classes are read as text.
//!
//! # Limits
//!
//! A reference is read as a copy of its target, and one that closes a cycle as null. Values nest at most
//! [`MAX_DEPTH`] deep. A stream may expand to 32 MiB plus 64 times its size, counting 32 bytes for each value and each
//! string and name in full, so that time and memory stay linear in the input.

mod error;
mod library;
mod read;
mod tag;
mod value;
mod write;

pub use error::Error;
pub use read::{Decoder, MAX_DEPTH};
pub use value::Value;
pub use write::Encoder;
