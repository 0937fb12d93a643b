//! The OpenWire codec, free of I/O.
