//! Rust values as Java arguments.
//!
//! Whatever is `Serialize` can be an argument. A struct or an enum names its Java class with `#[serde(rename)]`, and the
//! wrappers here stand for the Java types that serde has no word for. Results need neither: a decimal or a date is read
//! by any type that deserializes from its text.
//!
//! ```
//! use serde::{Deserialize, Serialize};
//! use towline_dubbo::IntoArguments;
//! use towline_dubbo::java::{BigDecimal, Date};
//!
//! #[derive(Serialize, Deserialize)]
//! #[serde(rename = "com.acme.Payment", rename_all = "camelCase")]
//! struct Payment {
//!     amount: BigDecimal,
//!     paid_at: Option<Date>,
//! }
//!
//! let payment = Payment { amount: BigDecimal("12.50".into()), paid_at: Some(Date("2024-02-29T08:30:00Z".into())) };
//! // For `pay(long, com.acme.Payment)`.
//! let arguments = (7_i64, &payment).into_arguments()?;
//! # Ok::<(), towline_dubbo::Fault>(())
//! ```

mod arguments;
mod from_json;
mod to_json;
mod type_name;
mod wrappers;

pub use arguments::{Arguments, IntoArguments};
pub(crate) use to_json::{to_json, to_plain_text};
pub use wrappers::*;

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/dubbo-types.md")]
struct Manual;
