//! A server's side of STOMP 1.0, 1.1 and 1.2, free of I/O. It reads what ActiveMQ Classic reads, which is more than the
//! specifications allow.
//!
//! ```
//! use towline_stomp::{Command, Decoder, END_OF_FRAME, Head, Limits, Reply, Version};
//!
//! let mut input: &[u8] = b"\nSEND\ndestination:/queue/orders\nreceipt:7\n\nhello\0";
//! let frame = Decoder::new(Version::V1_2, Limits::default()).decode(&mut input)?.unwrap();
//! assert_eq!((frame.command, frame.body), (Command::Send, &b"hello"[..]));
//!
//! let mut output = Vec::new();
//! let mut head = Head::new(Reply::Receipt, Version::V1_2, |bytes| output.extend_from_slice(bytes));
//! head.header("receipt-id", frame.header("receipt").unwrap());
//! head.end();
//! output.extend_from_slice(END_OF_FRAME);
//! assert_eq!(output, b"RECEIPT\nreceipt-id:7\n\n\0\n");
//! # Ok::<(), towline_stomp::DecodeError>(())
//! ```

mod decoder;
mod encoder;
mod frame;
mod header;
mod version;

pub use decoder::{DecodeError, Decoder, Limits};
pub use encoder::{END_OF_FRAME, HEART_BEAT, Head, Reply};
pub use frame::{Command, Frame};
pub use version::Version;
