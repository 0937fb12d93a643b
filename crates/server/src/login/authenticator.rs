use std::net::SocketAddr;

use towline_broker::Error;
use towline_message::Text;

use super::{Accounts, Credentials, Verifier};

/// Checks passwords as a listener does, for a port that is served elsewhere.
///
/// It has a line of its own, so an operator gets in while a storm of clients is logging in.
pub struct Authenticator(Verifier);

impl Default for Authenticator {
    fn default() -> Self {
        Self(Verifier::new())
    }
}

impl Authenticator {
    /// Returns the user that a name and a password prove, or none for one who is let in as anonymous.
    pub async fn identify(
        &self,
        accounts: &Accounts,
        credentials: Option<(Text, Text)>,
        peer: SocketAddr,
    ) -> Result<Option<Text>, Error> {
        let (user, password) = credentials.unzip();
        accounts.prove(&Credentials { user, password }, None, peer, &self.0).await
    }
}
