//! libpq's `sslmode`, `sslrootcert`, `sslcert` and `sslkey`.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature,
    verify_tls13_signature_with_raw_key,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;
use x509_cert::der::{Decode, Encode};
use x509_cert::{Certificate, Version};

use crate::error::{PostgresError, Result};

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Tls {
    pub(crate) verify: Verify,
    pub(crate) roots: Option<PathBuf>,
    pub(crate) certificate: Option<PathBuf>,
    pub(crate) key: Option<PathBuf>,
}

/// What is checked of the server's certificate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Verify {
    #[default]
    Nothing,
    Chain,
    ChainAndName,
}

impl Tls {
    pub(crate) fn trusts_system(&self) -> bool {
        self.roots.as_deref() == Some(Path::new("system"))
    }

    /// The files are read for each connection, so a renewed certificate is picked up.
    pub(crate) fn connector(&self) -> Result<MakeRustlsConnect> {
        #[allow(deprecated, reason = "`ring` builds with no more than a C compiler")]
        let provider = ring::default_provider();
        let algorithms = provider.signature_verification_algorithms;
        let verifier = Verifier { verify: self.verify, trusted: self.load_trusted()?, algorithms };
        let builder = ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
        let builder = builder.expect("ring supports the default versions");
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match self.certificate.as_ref().zip(self.key.as_ref()) {
            Some((chain, file)) => {
                // The parser's own errors quote the text.
                let key = PrivateKeyDer::from_pem_slice(&read("sslkey", file)?);
                let key = key.map_err(|_| unusable("sslkey", file, "it has no unencrypted key in PEM form"))?;
                let config = builder.with_client_auth_cert(certificates("sslcert", chain)?, key);
                config.map_err(|cause| unusable("sslkey", file, cause))?
            }
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"postgresql".into()];
        Ok(MakeRustlsConnect::new(config))
    }

    fn load_trusted(&self) -> Result<Vec<CertificateDer<'static>>> {
        Ok(match &self.roots {
            _ if self.verify == Verify::Nothing => Vec::new(),
            Some(file) if !self.trusts_system() => certificates("sslrootcert", file)?,
            _ => rustls_native_certs::load_native_certs().certs,
        })
    }
}

fn certificates(parameter: &str, file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found = CertificateDer::pem_slice_iter(&read(parameter, file)?).collect::<Result<Vec<_>, _>>().ok();
    found
        .filter(|found| !found.is_empty())
        .ok_or_else(|| unusable(parameter, file, "it has no certificate in PEM form"))
}

fn read(parameter: &str, file: &Path) -> Result<Vec<u8>> {
    let pem = std::fs::read(file).map_err(|cause| unusable(parameter, file, cause))?;
    Ok(pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem).to_vec())
}

fn unusable(parameter: &str, file: &Path, cause: impl Display) -> PostgresError {
    PostgresError::Url(format!("has the `{parameter}` {file:?}, which cannot be used: {cause}"))
}

#[derive(Debug)]
struct Verifier {
    verify: Verify,
    trusted: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// A self-signed certificate that is its own root. OpenSSL marks one as an authority, which rustls refuses as a leaf.
    fn is_pinned(&self, leaf: &CertificateDer<'_>, now: UnixTime) -> bool {
        self.trusted.contains(leaf)
            && Certificate::from_der(leaf).is_ok_and(|leaf| {
                let validity = leaf.tbs_certificate().validity();
                let [start, end] = [validity.not_before, validity.not_after].map(|it| it.to_unix_duration().as_secs());
                (start..=end).contains(&now.as_secs())
            })
    }
}

/// The key of a certificate of X.509 version 1, which rustls does not read and `openssl x509 -req` long made.
fn key_of_version_1(leaf: &CertificateDer<'_>) -> Option<Vec<u8>> {
    let leaf = Certificate::from_der(leaf).ok().filter(|leaf| leaf.tbs_certificate().version() == Version::V1)?;
    leaf.tbs_certificate().subject_public_key_info().to_der().ok()
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.verify != Verify::Nothing && !self.is_pinned(leaf, now) {
            let (leaf, mut roots) = (ParsedCertificate::try_from(leaf)?, RootCertStore::empty());
            roots.add_parsable_certificates(self.trusted.iter().cloned());
            verify_server_cert_signed_by_trust_anchor(&leaf, &roots, intermediates, now, self.algorithms.all)?;
        }
        if self.verify == Verify::ChainAndName {
            verify_server_name(&ParsedCertificate::try_from(leaf)?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, leaf, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match key_of_version_1(leaf) {
            Some(key) => verify_tls13_signature_with_raw_key(message, &key.into(), signature, &self.algorithms),
            None => verify_tls13_signature(message, leaf, signature, &self.algorithms),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
