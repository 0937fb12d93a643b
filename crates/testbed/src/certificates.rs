use std::fs;
use std::path::{Path, PathBuf};

use p12_keystore::{Certificate, KeyStore, KeyStoreEntry, PrivateKey, PrivateKeyChain};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::process::Folder;

/// The files of a new certificate authority, and of a server and a client that it vouches for.
pub struct Certificates(Folder);

impl Certificates {
    /// The password of every PKCS#12 store.
    pub const STORE_PASSWORD: &str = "store-secret";

    /// The server's certificate is for `localhost` and `127.0.0.1`.
    pub fn generate() -> Self {
        Self::for_server(&["localhost", "127.0.0.1"])
    }

    /// The server's certificate is for these names only.
    pub fn for_server(names: &[&str]) -> Self {
        let files = Self(Folder::new());
        let mut authority = subject("authority", &[]);
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        fs::write(files.roots(), authority.pem()).unwrap();
        files.store("roots", KeyStoreEntry::Certificate(Certificate::from_der(authority.der()).unwrap()));

        for (party, names) in [("server", names), ("client", &[])] {
            let key = KeyPair::generate().unwrap();
            let certificate = subject(party, names).signed_by(&key, &authority).unwrap();
            fs::write(files.file(&format!("{party}.pem")), certificate.pem()).unwrap();
            fs::write(files.file(&format!("{party}.key")), key.serialize_pem()).unwrap();
            let chain = [certificate.der(), authority.der()].map(|der| Certificate::from_der(der).unwrap());
            let chain = PrivateKeyChain::new(party, PrivateKey::from_der(key.serialized_der()).unwrap(), chain);
            files.store(party, KeyStoreEntry::PrivateKeyChain(chain));
        }
        files
    }

    /// The authority's certificate, as PEM.
    pub fn roots(&self) -> PathBuf {
        self.file("roots.pem")
    }

    /// The client's certificate, as PEM.
    pub fn client_certificate(&self) -> PathBuf {
        self.file("client.pem")
    }

    /// The client's key, as PKCS#8 in PEM.
    pub fn client_key(&self) -> PathBuf {
        self.file("client.key")
    }

    /// The folder of all the files: `roots.pem`, `server.pem`, `server.key`, `client.pem`, `client.key`, and the
    /// PKCS#12 stores `roots.p12`, `server.p12` and `client.p12`.
    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder().join(name)
    }

    fn store(&self, name: &str, entry: KeyStoreEntry) {
        let mut store = KeyStore::new();
        store.add_entry(name, entry);
        // Stretching a public password would only slow the tests.
        let writer = store.writer(Self::STORE_PASSWORD).encryption_iterations(1).mac_iterations(1);
        fs::write(self.file(&format!("{name}.p12")), writer.write().unwrap()).unwrap();
    }
}

fn subject(common_name: &str, names: &[&str]) -> CertificateParams {
    let mut subject = CertificateParams::new(names.iter().map(ToString::to_string).collect::<Vec<_>>()).unwrap();
    subject.distinguished_name.push(DnType::CommonName, common_name);
    subject
}
