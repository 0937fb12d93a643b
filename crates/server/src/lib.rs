//! Listeners and protocol front ends.
