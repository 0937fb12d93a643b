use std::sync::Arc;

use tokio::time::Instant;

use super::{Endpoint, Fault, FaultKind, Invocation, Reply};

/// The connections of one client. Clones share them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Connections {}

impl Connections {
    /// The provider at `endpoint`. Its first call connects. A connection ends with the last provider and call on it.
    pub(crate) fn provider(&self, endpoint: Endpoint) -> Provider {
        Provider(Arc::new(endpoint))
    }
}

/// One exported service at one address. Clones are cheap.
#[derive(Clone, Debug)]
pub(crate) struct Provider(Arc<Endpoint>);

impl Provider {
    pub(crate) fn endpoint(&self) -> &Endpoint {
        &self.0
    }

    /// False while the connection is down, or the provider is shutting down. True before the first call.
    pub(crate) fn is_available(&self) -> bool {
        false
    }

    /// Makes one attempt, which ends by `deadline`. Dropping the future cancels it.
    pub(crate) async fn invoke(&self, _invocation: &Arc<Invocation>, _deadline: Instant) -> Result<Reply, Fault> {
        Err(Fault::not_run(FaultKind::Unavailable, "not built yet"))
    }
}
