//! The client against real Java providers.

mod matrix;
mod protocols;
