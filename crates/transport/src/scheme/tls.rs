use std::sync::{Arc, OnceLock};
use std::{fmt, io};

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme, SupportedCipherSuite,
};
use tokio_rustls::TlsConnector;

use super::Target;
use super::tcp::{Tcp, socket_flag};
use crate::{BoxError, Error, ErrorKind, Options, Uri, UriError};

/// The options that only the TLS schemes take.
pub(super) const OPTIONS: [&str; 7] = [
    "tls.caFile",
    "tls.certFile",
    "tls.keyFile",
    "verifyHostName",
    "socket.verifyHostName",
    "socket.enabledProtocols",
    "socket.enabledCipherSuites",
];

type Roots = Arc<[CertificateDer<'static>]>;

/// Whom a TLS client trusts, and who it says it is. A URI's `tls.caFile`, `tls.certFile` and `tls.keyFile` override it.
#[derive(Clone, Default)]
pub struct Tls {
    roots: Option<Roots>,
    identity: Option<Arc<CertifiedKey>>,
}

impl Tls {
    /// Trusts the platform's roots, and shows no certificate.
    pub fn new() -> Self {
        Self::default()
    }

    /// Trusts the certificates in this PEM text, and no others.
    pub fn trust_pem(mut self, pem: &[u8]) -> Result<Self, Error> {
        self.roots = Some(certificates(pem)?.into());
        Ok(self)
    }

    /// Shows this certificate chain, leaf first, to a peer that asks for one.
    pub fn identity_pem(mut self, chain_pem: &[u8], key_pem: &[u8]) -> Result<Self, Error> {
        // The parser's own errors quote the text.
        let key = PrivateKeyDer::from_pem_slice(without_bom(key_pem));
        let key = key.map_err(|_| Error::new(ErrorKind::Tls, "found no unencrypted private key in PEM form"))?;
        let identity = CertifiedKey::from_der(certificates(chain_pem)?, key, &Tls::provider());
        self.identity = Some(Arc::new(identity.map_err(|cause| Error::new(ErrorKind::Tls, cause))?));
        Ok(self)
    }

    #[allow(deprecated, reason = "`ring` lacks post-quantum key exchange, but builds with no more than a C compiler")]
    pub(crate) fn provider() -> CryptoProvider {
        ring::default_provider()
    }

    pub(crate) fn roots(&self) -> Result<Roots, BoxError> {
        static PLATFORM: OnceLock<Roots> = OnceLock::new();
        let platform = || PLATFORM.get_or_init(|| rustls_native_certs::load_native_certs().certs.into());
        let roots = self.roots.as_ref().unwrap_or_else(platform);
        if roots.is_empty() {
            Err("the platform has no root certificates; set `tls.caFile`".into())
        } else {
            Ok(roots.clone())
        }
    }

    pub(super) fn target(&self, uri: &mut Uri) -> Result<Target, UriError> {
        let tcp = Tcp::take(uri)?;
        let name = ServerName::try_from(tcp.host.clone());
        let name = name.map_err(|_| UriError::new(format!("`{uri}` has a host that no certificate can name")))?;
        let options = uri.options();
        let tls = self.clone().with_files(options)?;
        let verifies_host = socket_flag(options, "verifyHostName")?.unwrap_or(true);
        let builder = choose_protocols(options)?;
        let connect = move || async move {
            let config = tls.config(builder, verifies_host);
            let config = config.map_err(|cause| io::Error::other(rustls::Error::General(cause.to_string())))?;
            TlsConnector::from(Arc::new(config)).connect(name, tcp.connect().await?).await
        };
        Ok(Target::stream(connect).encrypted())
    }

    /// The files are read for each attempt, so a renewed certificate is picked up.
    fn with_files(mut self, options: &mut Options) -> Result<Self, UriError> {
        let wrong = |name: &str, cause: &dyn fmt::Display| UriError::new(format!("cannot use `{name}`: {cause}"));
        let mut read = |name| options.text(name).map(std::fs::read).transpose().map_err(|cause| wrong(name, &cause));
        if let Some(pem) = read("tls.caFile")? {
            self = self.trust_pem(&pem).map_err(|cause| wrong("tls.caFile", &cause))?;
        }
        match (read("tls.certFile")?, read("tls.keyFile")?) {
            (None, None) => Ok(self),
            (None, Some(_)) => Err(wrong("tls.keyFile", &"it needs `tls.certFile`")),
            (Some(chain), key) => {
                self.identity_pem(&chain, key.as_ref().unwrap_or(&chain)).map_err(|cause| wrong("tls.certFile", &cause))
            }
        }
    }

    fn config(&self, builder: Builder, verifies_host: bool) -> Result<ClientConfig, BoxError> {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(self.roots()?.iter().cloned());
        let verifier = WebPkiServerVerifier::builder_with_provider(store.into(), builder.crypto_provider().clone());
        let builder = match verifier.build()? {
            verifier if verifies_host => builder.with_webpki_verifier(verifier),
            verifier => builder.dangerous().with_custom_certificate_verifier(Arc::new(AnyName(verifier))),
        };
        Ok(match self.identity.clone() {
            Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))),
            None => builder.with_no_client_auth(),
        })
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").field("has_identity", &self.identity.is_some()).finish_non_exhaustive()
    }
}

type Builder = rustls::ConfigBuilder<ClientConfig, rustls::WantsVerifier>;

/// Java's lists may also name what rustls does not offer. It is enough that something is left.
fn choose_protocols(options: &mut Options) -> Result<Builder, UriError> {
    let is_listed = |list: &Option<String>, name: &str| {
        list.as_ref().is_none_or(|list| list.split(',').any(|listed| listed.trim() == name))
    };
    let (protocols, suites) = (options.text("socket.enabledProtocols"), options.text("socket.enabledCipherSuites"));
    let versions = [("TLSv1.3", &TLS13), ("TLSv1.2", &TLS12)].into_iter();
    let versions: Vec<_> =
        versions.filter(|(name, _)| is_listed(&protocols, name)).map(|(_, version)| version).collect();
    if versions.is_empty() {
        return Err(UriError::new("`socket.enabledProtocols` must name `TLSv1.3` or `TLSv1.2`"));
    }
    let mut provider = Tls::provider();
    let java_name = |suite: &SupportedCipherSuite| suite.suite().as_str().unwrap_or_default().replace("TLS13_", "TLS_");
    let offered = provider.cipher_suites.iter().map(java_name).collect::<Vec<_>>().join(", ");
    provider.cipher_suites.retain(|suite| is_listed(&suites, &java_name(suite)));
    ClientConfig::builder_with_provider(Arc::new(provider)).with_protocol_versions(&versions).map_err(|_| {
        UriError::new(format!("`socket.enabledCipherSuites` must name, for an enabled protocol, one of {offered}"))
    })
}

fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, Error> {
    let found = CertificateDer::pem_slice_iter(without_bom(pem)).collect::<Result<Vec<_>, _>>().ok();
    found
        .filter(|found| !found.is_empty())
        .ok_or_else(|| Error::new(ErrorKind::Tls, "found no certificate in PEM form"))
}

fn without_bom(pem: &[u8]) -> &[u8] {
    pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem)
}

/// `verifyHostName=false`. rustls checks the name last, so the chain has been verified when it objects to that.
#[derive(Debug)]
struct AnyName(Arc<WebPkiServerVerifier>);

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self.0.verify_server_cert(leaf, intermediates, name, ocsp, now) {
            Err(rustls::Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) => Ok(ServerCertVerified::assertion()),
            outcome => outcome,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.0.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.0.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_verify_schemes()
    }
}
