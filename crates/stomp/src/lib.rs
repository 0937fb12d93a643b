//! The STOMP codec.
