//! From a link's URL to its one reconnect loop.

use towline_client::Frame;
use towline_client::internals::{schemes, wire};
use towline_transport::{BoxError, Connector, Failover, Registry, Tls, Uri};

use crate::Remote;

/// Nobody waits at a link to notice that it is stuck, so it finds a dead peer sooner than a client does.
const MAX_INACTIVITY_MS: &str = "15000";
const MAX_RECONNECT_DELAY_MS: &str = "2000";

impl Remote {
    /// Checks the URL with its options, and the PEM. It opens nothing.
    pub fn check(&self) -> Result<Uri, String> {
        self.failover(schemes(), 0).and_then(|_| Ok(self.url.parse()?)).map_err(|error| error.to_string())
    }

    /// The URL without its options, which may be secret.
    pub(crate) fn address(&self) -> String {
        self.url.parse::<Uri>().map_or_else(|_| "a URL that cannot be read".to_owned(), |uri| uri.to_string())
    }

    /// It is used only as a list and a back-off. Nothing is replayed.
    pub(crate) fn failover(&self, schemes: Registry, seed: u64) -> Result<Failover<Frame>, BoxError> {
        let mut uri: Uri = self.url.parse()?;
        if uri.members().is_none() {
            uri = "failover:(tcp://member:1)".parse::<Uri>()?.failover_over([uri]);
        }
        uri.options().set_default("maxReconnectDelay", MAX_RECONNECT_DELAY_MS);
        let connector = Connector::new(|options| {
            options.set_default("wireFormat.maxInactivityDuration", MAX_INACTIVITY_MS);
            wire(options)
        });
        Ok(connector.registry(schemes.tls(self.tls()?)).seed(seed).failover(uri)?)
    }

    fn tls(&self) -> Result<Tls, BoxError> {
        let tls = self.tls_roots.iter().try_fold(Tls::new(), |tls, roots| tls.trust_pem(roots))?;
        Ok(self.tls_identity.iter().try_fold(tls, |tls, (chain, key)| tls.identity_pem(chain, key))?)
    }
}
