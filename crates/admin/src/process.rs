//! What the HTTP port is told of the process around the broker, and what it asks of it.

use tokio::sync::oneshot;
use towline_federation::Federation;

/// Why no broker is serving.
#[derive(Clone, Debug)]
pub enum Phase {
    /// It is opening its store.
    Starting,
    /// It cannot have the store, for this reason.
    StandingBy(String),
    /// It will not serve again.
    Stopping,
}

/// Takes the outcome of an order, or what is wrong with its settings.
pub type Reply<T> = oneshot::Sender<Result<T, String>>;

/// Work for whoever knows the config file. The caller's rights have been checked.
pub enum Order {
    /// Reload the file, and name the keys whose change needs a restart.
    Reload(Reply<Vec<&'static str>>),
    /// Read one federation, and check it against the settings.
    ReadFederation {
        /// In TOML.
        text: String,
        /// Those that it has to get along with, unless it replaces them.
        deployed: Vec<Federation>,
        /// Takes the federation.
        reply: Reply<Federation>,
    },
}
