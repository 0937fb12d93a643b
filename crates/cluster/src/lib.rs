//! Calls that survive failing members without causing an avalanche.
