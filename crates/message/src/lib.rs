//! What every other crate means by a message, a destination and an id.
//!
//! Bodies and properties stay in the bytes that the sender wrote. They are shared, never copied, and are decoded only
//! by whoever asks for a value.

mod body;
mod destination;
mod id;
mod message;
mod properties;
mod text;
mod value;

pub use body::{BodyError, Content};
pub use destination::{Destination, DestinationKind};
pub use id::{ConsumerId, MessageId, ProducerId};
pub use message::{Blob, Body, BodyKind, Message, Millis};
pub use properties::Properties;
pub use text::Text;
pub use value::{List, Map, Value, ValueError};
