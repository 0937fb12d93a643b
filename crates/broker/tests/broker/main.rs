//! The real core and the real journal, on a simulated disk and clock, with no thread and no socket.

mod dead_letters;
mod dispatch;
mod flow;
mod harness;
mod model;
mod observed;
mod power_cuts;
mod repeats;
mod routing;
