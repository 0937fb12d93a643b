//! Certificates and keys, from PEM or PKCS#12.

use std::sync::Arc;

use p12_keystore::{KeyStore, KeyStoreEntry, Pkcs12Archive, Pkcs12ImportPolicy};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};
use rustls::server::VerifierBuilderError;
use rustls::sign::CertifiedKey;
use rustls::{InconsistentKeys, RootCertStore};
use x509_cert::Certificate;
use x509_cert::der::{Any, Decode, Encode, Tag, TagNumber, Tagged};

/// How a Java keystore in the older JKS format begins.
const JKS_MAGIC: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];

/// Why a file is of no use. It quotes nothing of the file, which may hold a key.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum TlsError {
    #[error("found no certificate in PEM form")]
    NoCertificate,
    #[error("found no unencrypted private key in PEM form")]
    NoKey,
    #[error("the key does not belong to the first certificate")]
    WrongKey,
    #[error("the key must be the certificate's, and RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519")]
    KindOfKey,
    #[error("this is a JKS store; convert it with keytool -importkeystore -deststoretype PKCS12")]
    Jks,
    #[error("the password is wrong, or this is not a PKCS#12 store ({0})")]
    Store(#[from] p12_keystore::error::Error),
    #[error("the store must hold one private key with its certificate, and holds {0}")]
    KeyCount(usize),
    #[error(transparent)]
    Authorities(#[from] VerifierBuilderError),
    #[error(transparent)]
    Unusable(#[from] rustls::Error),
}

/// A listener's own certificate chain and key.
pub struct ServerCertificate(pub(super) CertifiedKey);

impl ServerCertificate {
    /// The chain starts with the server's own certificate.
    pub fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self, TlsError> {
        Self::new(certificates(chain)?, PrivateKeyDer::from_pem_slice(without_bom(key)).map_err(|_| TlsError::NoKey)?)
    }

    /// The store must hold one key.
    pub fn from_pkcs12(store: &[u8], password: &str) -> Result<Self, TlsError> {
        let store = KeyStore::from_pkcs12(not_jks(store)?, password, Pkcs12ImportPolicy::Strict)?;
        let keys = Vec::from_iter(store.entries().filter_map(|(_, entry)| match entry {
            KeyStoreEntry::PrivateKeyChain(key) => Some(key),
            _ => None,
        }));
        let [key] = keys[..] else { return Err(TlsError::KeyCount(keys.len())) };
        let chain = key.certs().iter().map(|certificate| certificate.as_der().to_vec().into());
        Self::new(chain.collect(), PrivatePkcs8KeyDer::from(key.key().as_der().to_vec()).into())
    }

    fn new(chain: Vec<CertificateDer<'static>>, key: PrivateKeyDer<'static>) -> Result<Self, TlsError> {
        let key = chain.first().and_then(|own| with_public_half(&key, own)).unwrap_or(key);
        match CertifiedKey::from_der(chain, key, &super::provider()) {
            Err(rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => Err(TlsError::WrongKey),
            Err(rustls::Error::General(_)) => Err(TlsError::KindOfKey),
            other => Ok(Self(other?)),
        }
    }
}

/// Those who may sign a client's certificate.
pub struct Authorities(pub(super) Arc<RootCertStore>);

impl Authorities {
    /// Trusts every certificate in the text.
    pub fn from_pem(pem: &[u8]) -> Result<Self, TlsError> {
        Self::new(certificates(pem)?)
    }

    /// Trusts every certificate in the store.
    pub fn from_pkcs12(store: &[u8], password: &str) -> Result<Self, TlsError> {
        let bags = Pkcs12Archive::from_pkcs12(not_jks(store)?, password)?.certs;
        Self::new(bags.iter().map(|bag| bag.cert.as_der().to_vec().into()).collect())
    }

    fn new(certificates: Vec<CertificateDer<'static>>) -> Result<Self, TlsError> {
        let mut roots = RootCertStore::empty();
        certificates.into_iter().try_for_each(|certificate| roots.add(certificate))?;
        Ok(Self(Arc::new(roots)))
    }
}

/// Java leaves the public half out of an elliptic-curve key (RFC 5915), and `ring` needs it. None for any other key.
fn with_public_half(key: &PrivateKeyDer, certificate: &[u8]) -> Option<PrivateKeyDer<'static>> {
    let public_half = Tag::ContextSpecific { constructed: true, number: TagNumber(1) };
    let PrivateKeyDer::Pkcs8(key) = key else { return None };
    let wrapper = Vec::<Any>::from_der(key.secret_pkcs8_der()).ok()?;
    let mut fields = Vec::<Any>::from_der(wrapper.get(2)?.value()).ok()?;
    if fields.get(1)?.tag() != Tag::OctetString || fields.last()?.tag() == public_half {
        return None;
    }
    let certificate = Certificate::from_der(certificate).ok()?;
    let point = certificate.tbs_certificate().subject_public_key_info().subject_public_key.to_der().ok()?;
    fields.push(Any::new(public_half, point).ok()?);
    Some(PrivateKeyDer::Sec1(fields.to_der().ok()?.into()))
}

fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(without_bom(pem)).collect();
    found.ok().filter(|found| !found.is_empty()).ok_or(TlsError::NoCertificate)
}

fn without_bom(pem: &[u8]) -> &[u8] {
    pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem)
}

fn not_jks(store: &[u8]) -> Result<&[u8], TlsError> {
    if store.starts_with(&JKS_MAGIC) { Err(TlsError::Jks) } else { Ok(store) }
}
