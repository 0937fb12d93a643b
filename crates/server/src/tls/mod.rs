//! TLS for the listeners.

mod files;
mod stream;

use std::io;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::sign::SingleCertAndKey;
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

pub use self::files::{Authorities, ServerCertificate, TlsError};
pub(crate) use self::stream::Stream;
use crate::login::Subject;

/// A client's certificate, and those that it sent along.
pub(crate) type Chain = Arc<[CertificateDer<'static>]>;

/// Whether a listener asks clients for a certificate, and whose word it takes for one.
pub enum ClientCertificates {
    /// It does not ask.
    None,
    /// A client may go without, but one that it shows must be valid.
    Optional(Authorities),
    /// Every client must show a valid one.
    Required(Authorities),
}

/// How one listener speaks TLS 1.2 and 1.3.
#[derive(Clone)]
pub struct Tls {
    acceptor: TlsAcceptor,
    clients: Arc<dyn ClientCertVerifier>,
}

impl Tls {
    /// Fails only if rustls cannot use the authorities.
    pub fn new(certificate: ServerCertificate, clients: ClientCertificates) -> Result<Self, TlsError> {
        let provider = Arc::new(provider());
        let trusting = |Authorities(roots)| WebPkiClientVerifier::builder_with_provider(roots, provider.clone());
        let clients = match clients {
            ClientCertificates::None => WebPkiClientVerifier::no_client_auth(),
            ClientCertificates::Optional(authorities) => trusting(authorities).allow_unauthenticated().build()?,
            ClientCertificates::Required(authorities) => trusting(authorities).build()?,
        };
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(clients.clone())
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(certificate.0)));
        Ok(Self { acceptor: Arc::new(config).into(), clients })
    }

    /// For a listener that is not this crate's.
    pub fn acceptor(&self) -> TlsAcceptor {
        self.acceptor.clone()
    }

    pub(crate) async fn accept(&self, socket: TcpStream) -> io::Result<(Stream, Option<Chain>)> {
        let stream = self.acceptor.accept(socket).await?;
        let chain = stream.get_ref().1.peer_certificates().map(Chain::from);
        Ok((Stream::new(stream), chain))
    }

    /// Whom the chain names, if this listener would accept it now. The handshake has proved that the key is held.
    pub(crate) fn subject(&self, chain: Option<&Chain>) -> Result<Option<Subject>, rustls::Error> {
        match chain.and_then(|chain| chain.split_first()).filter(|_| self.clients.offer_client_auth()) {
            Some((own, intermediates)) => {
                self.clients.verify_client_cert(own, intermediates, UnixTime::now())?;
                Ok(Subject::of(own))
            }
            None if self.clients.client_auth_mandatory() => Err(rustls::Error::NoCertificatesPresented),
            None => Ok(None),
        }
    }
}

#[allow(deprecated, reason = "`ring` lacks post-quantum key exchange, but builds with no more than a C compiler")]
fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}
