//! The real binary, given what a user or a broken client may give it.

mod broker;
mod frames;
mod start_up;
