//! TCP and TLS on loopback.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use towline_transport::{ErrorKind, Registry, RequestError, Tls};

use crate::client::Client;
use crate::net::{Mood, Net};
use crate::wire::connector;

struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "Test authority");
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    fn trusted(&self) -> Tls {
        Tls::new().trust_pem(self.0.pem().as_bytes()).unwrap()
    }

    /// A certificate and its key, as one PEM text.
    fn issue(&self, name: &str) -> String {
        let key = KeyPair::generate().unwrap();
        CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, &self.0).unwrap().pem()
            + &key.serialize_pem()
    }

    fn acceptor(&self, name: &str, wants_certificate: bool) -> TlsAcceptor {
        #[allow(deprecated, reason = "it is the provider that the crate uses")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone()).unwrap();
        let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
        let clients = if wants_certificate { clients } else { clients.allow_unauthenticated() };
        let pem = self.issue(name).into_bytes();
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(clients.build().unwrap())
            .with_single_cert(
                vec![CertificateDer::from_pem_slice(&pem).unwrap()],
                PrivateKeyDer::from_pem_slice(&pem).unwrap(),
            );
        Arc::new(config.unwrap()).into()
    }
}

async fn listen() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

async fn serve(tls: Option<TlsAcceptor>) -> u16 {
    let ((listener, port), net) = (listen().await, Net::with(&[("a", Mood::Serves)]));
    tokio::spawn(async move {
        // Refused streams stay open, so that their alerts are not lost to a reset.
        let mut refused = Vec::new();
        loop {
            let (stream, _) = listener.accept().await.unwrap();
            match &tls {
                None => net.accept("a", stream),
                Some(tls) => match tls.accept(stream).into_fallible().await {
                    Ok(stream) => net.accept("a", stream),
                    Err(failure) => refused.push(failure),
                },
            }
        }
    });
    port
}

async fn ask(tls: Tls, uri: &str) -> Result<usize, RequestError> {
    let failover = connector().registry(Registry::new().tls(tls)).failover(uri.parse().unwrap()).unwrap();
    Client::run(failover).ask(&"x".repeat(100_000)).await.map(|answer| answer.len() - " from a".len())
}

#[tokio::test]
async fn tcp_takes_its_options_and_a_local_address() {
    let port = serve(None).await;
    let options = "tcpNoDelay=false&socket.keepAlive=true&socketBufferSize=65536";
    for uri in [format!("tcp://localhost:{port}/"), format!("nio://127.0.0.1:{port}/127.0.0.1:0?{options}")] {
        assert_eq!(ask(Tls::new(), &uri).await.unwrap(), 100_000);
    }
}

#[tokio::test]
async fn tls_checks_the_chain_always_and_the_name_by_default() {
    let authority = Authority::new();
    let port = serve(Some(authority.acceptor("localhost", false))).await;
    let (right, stranger) = (authority.trusted(), Authority::new().trusted());
    let cases = [
        (&right, "localhost", "", None),
        (&right, "localhost", "socket.enabledProtocols=TLSv1.1,TLSv1.2", None),
        (&right, "localhost", "socket.enabledCipherSuites=TLS_AES_128_GCM_SHA256", None),
        (&right, "127.0.0.1", "", Some("not valid for name")),
        (&right, "127.0.0.1", "socket.verifyHostName=false", None),
        (&stranger, "localhost", "", Some("invalid peer certificate")),
        (&stranger, "127.0.0.1", "verifyHostName=false", Some("invalid peer certificate")),
    ];
    for (tls, host, options, refusal) in cases {
        // With no limit on attempts, only the nature of the fault can end them.
        match (ask(tls.clone(), &format!("failover:(nio+ssl://{host}:{port}?{options})")).await, refusal) {
            (Ok(bytes), None) => assert_eq!(bytes, 100_000),
            (Err(error), Some(refusal)) if error.to_string().contains(refusal) => {
                assert_eq!(error.cause().kind(), ErrorKind::Tls);
            }
            (outcome, _) => panic!("{host}?{options}: {outcome:?}"),
        }
    }
}

#[tokio::test]
async fn a_client_certificate_comes_from_the_builder_or_from_files() {
    let authority = Authority::new();
    let uri = format!("ssl://localhost:{}", serve(Some(authority.acceptor("localhost", true))).await);
    assert_eq!(ask(authority.trusted(), &uri).await.unwrap_err().cause().kind(), ErrorKind::Tls);

    let pem = authority.issue("client");
    let tls = authority.trusted().identity_pem(pem.as_bytes(), pem.as_bytes()).unwrap();
    assert_eq!(ask(tls, &uri).await.unwrap(), 100_000);

    let folder = tempfile::tempdir().unwrap();
    let [ca, identity] = ["ca.pem", "client.pem"].map(|name| folder.path().join(name));
    std::fs::write(&ca, format!("\u{feff}{}", authority.0.pem().replace('\n', "\r\n"))).unwrap();
    std::fs::write(&identity, pem).unwrap();
    let uri = format!("{uri}?tls.caFile={}&tls.certFile={}", ca.display(), identity.display());
    assert_eq!(ask(Tls::new(), &uri).await.unwrap(), 100_000);
}

/// AMQ-9569.
#[tokio::test]
async fn a_stalled_tls_handshake_ends_at_the_connect_timeout() {
    let (_never_accepts, port) = listen().await;
    let error = ask(Authority::new().trusted(), &format!("ssl://127.0.0.1:{port}?connectionTimeout=50")).await;
    assert!(error.unwrap_err().to_string().ends_with("timed out connecting after 50ms"));
}

#[tokio::test]
async fn a_list_comes_over_https_with_the_registrys_roots() {
    let (authority, (listener, port)) = (Authority::new(), listen().await);
    let (acceptor, list) = (authority.acceptor("localhost", false), format!("tcp://127.0.0.1:{}", serve(None).await));
    tokio::spawn(async move {
        let mut stream = BufReader::new(acceptor.accept(listener.accept().await.unwrap().0).await.unwrap());
        while stream.read_line(&mut String::new()).await.unwrap() > 2 {}
        let response = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{list}", list.len());
        stream.write_all(response.as_bytes()).await.unwrap();
        stream.shutdown().await.unwrap();
    });
    let uri = format!("failover:()?updateURIsURL=https://localhost:{port}/");
    assert_eq!(ask(authority.trusted(), &uri).await.unwrap(), 100_000);
}
