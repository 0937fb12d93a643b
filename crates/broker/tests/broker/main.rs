//! The real core and the real journal, on a simulated disk and clock, with no thread and no socket.

mod advisories;
mod dead_letters;
mod dispatch;
mod flow;
mod forwarding;
mod harness;
mod model;
mod observed;
mod operator;
mod overload;
mod policies;
mod power_cuts;
mod repeats;
mod rights;
mod routing;
mod schedules;
mod xa;
