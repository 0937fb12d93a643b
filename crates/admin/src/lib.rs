//! The broker's HTTP port. It outlives the broker, which is attached only while it serves.
//!
//! A request passes `connections`, which bounds what a peer may hold. `Admin::router` then has two sets of routes:
//!
//! - `open` routes need no login, and their bodies are never read. They must tell nothing of the broker.
//! - `guarded` routes are behind `guard`, which logs the caller in and only then reads the body: 16 MiB for a send, and
//!   else 64 KiB. Its 401 asks a browser for a password unless the request has `X-Requested-With`.
//!
//! A guarded route takes a `Visit`, whose `operator` makes every check of rights, or, if it must answer on a standby, a
//! `Visitor`. An `OperatorError` converts to a `Refusal`.
//!
//! Whatever its method, every change is made as `visit.change(action, target, future).await`, which refuses a foreign
//! origin or host and writes the audit line. `visit.count` adds messages to that line. So under `guard::LAX_PATHS` a
//! POST may read and a GET may change. Elsewhere a foreign POST, PUT or DELETE is refused even before the login.
//!
//! `reading` turns a message into what people read. `answer::aside` keeps long work off the runtime's threads.

mod access;
mod activemq;
mod admin;
mod answer;
mod api;
mod cause;
mod connections;
mod console;
mod guard;
mod hangup;
mod metrics;
mod probes;
mod process;
mod reading;
mod site;
mod visit;

pub use access::{Access, Caller, Credentials, Login, Role};
pub use admin::{Admin, Attachment, Backend};
pub use connections::MAX_CONNECTIONS;
pub use metrics::LeaseStatus;
pub use process::{Order, Phase, Reply};
