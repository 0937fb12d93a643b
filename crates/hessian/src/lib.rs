//! The Hessian 2 format, for serde.
