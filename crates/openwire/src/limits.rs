//! The bounds that hold whatever was negotiated. The encoder keeps within them too.

/// The longest string, in modified UTF-8: its length has 16 bits. Bodies and properties are not strings.
pub const MAX_STRING_BYTES: usize = u16::MAX as usize;

/// How deep objects nest below a command. The producer's id in an advisory about a message lies at depth 4.
pub const MAX_DEPTH: usize = 16;

/// The longest chain of an exception and its causes.
pub const MAX_CAUSES: usize = 64;

/// The array elements and stack frames of one frame, taken together. It is the most that one array can count, and it
/// keeps a few bytes an element from growing into a structure each without end.
pub const MAX_ELEMENTS: usize = i16::MAX as usize;

/// The names and ids that a peer may keep in a decoder's cache: 512 bytes for each slot of Java's largest table.
pub const MAX_CACHE_BYTES: usize = 8 << 20;
