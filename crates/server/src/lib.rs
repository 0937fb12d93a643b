//! Listeners, login, and a front end for each protocol that turns frames into calls on the broker.

mod end;
mod endpoint;
mod fence;
mod gate;
mod inlet;
mod limits;
mod link;
mod listener;
mod liveness;
mod lobby;
mod login;
mod openwire;
mod outlet;
mod prefetch;
mod server;
mod stomp;
mod tls;
mod visit;

pub use endpoint::{Endpoint, Protocol};
pub use fence::Fence;
pub use gate::Admission;
pub use limits::Limits;
pub use listener::Listener;
pub use login::{Accounts, Authenticator, HashError, PasswordHash, Subject, SubjectError};
pub use openwire::Answerer;
pub use server::{Server, Settings};
pub use tls::{Authorities, ClientCertificates, ServerCertificate, Tls, TlsError};
