//! The JMS selector language, as ActiveMQ Classic implements it. `docs/selectors.md` is its reference.
//!
//! ```
//! use towline_message::{Message, Value};
//! use towline_selector::Selector;
//!
//! let selector = Selector::parse("region IN ('eu', 'uk') AND total > 100")?;
//! let properties = [("region", Value::String("eu".into())), ("total", Value::Double(249.5))];
//! let order = Message { properties: properties.into_iter().collect(), ..Message::default() };
//! assert!(selector.matches(&order, 0));
//! # Ok::<(), towline_selector::Error>(())
//! ```

mod error;
mod expression;
mod field;
mod function;
mod java_regex;
mod lexer;
mod like;
mod operators;
mod parser;

use std::fmt;
use std::sync::Arc;

use towline_message::Message;

pub use error::Error;
use expression::Expression;
pub use field::Scope;

/// A parsed selector. It is cheap to clone.
#[derive(Clone)]
pub struct Selector {
    text: Arc<str>,
    condition: Arc<Expression>,
}

impl Selector {
    /// Parses a selector. A blank one selects every message.
    pub fn parse(text: &str) -> Result<Self, Error> {
        Ok(Self { condition: Arc::new(parser::parse(text)?), text: text.into() })
    }

    /// Whether it selects a message that has been delivered `redeliveries` times before.
    pub fn matches(&self, message: &Message, redeliveries: u32) -> bool {
        self.selects(&Scope::new(message, redeliveries))
    }

    /// The same, and quicker when many selectors are tried on one message.
    pub fn selects(&self, scope: &Scope) -> bool {
        operators::truth(&self.condition.evaluate(scope)) == Some(true)
    }
}

impl fmt::Debug for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Selector").field(&self.text).finish()
    }
}
