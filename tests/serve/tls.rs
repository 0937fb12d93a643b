//! STOMP within TLS. The Rust and the Java client's own tests cover OpenWire.

use std::io::Read;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use towline_testbed::{Certificates, Port};

use crate::clients::{Client, Outcome, Stomp, assert_refused, dial, start, users};

const CERTIFIED_USER: &str = "[[user]]\nname = 'billing'\ncertificate-subject = 'CN=client'\n";

fn listener(port: &Port, own: &Certificates, mode: &str, clients: &Certificates) -> String {
    let (address, own, roots) = (port.address(), own.folder().display(), clients.roots());
    format!(
        "[[tls-listener]]\nprotocol = 'stomp'\naddress = '{address}'\ncertificate = '{own}/server.pem'
        key = '{own}/server.key'\nclient-certificates = '{mode}'\nclient-ca = {roots:?}\n"
    )
}

fn log_in(port: &Port, trusted: &Certificates, shown: Option<&Certificates>, user: &str) -> Outcome<Stomp> {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(trusted.roots()).unwrap()).unwrap();
    #[allow(deprecated, reason = "`ring` is the only provider here")]
    let config = ClientConfig::builder().with_root_certificates(roots);
    let config = match shown {
        Some(shown) => {
            let chain = vec![CertificateDer::from_pem_file(shown.client_certificate()).unwrap()];
            config.with_client_auth_cert(chain, PrivateKeyDer::from_pem_file(shown.client_key()).unwrap()).unwrap()
        }
        None => config.with_no_client_auth(),
    };
    let connection = ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap()).unwrap();
    Stomp::over(StreamOwned::new(connection, dial(port.address())), user, &format!("{user} secret"))
}

fn user_of(mut client: Stomp) -> Option<String> {
    // More than a socket holds, so that both sides have to wait for the other.
    let text = "x".repeat(8 << 20);
    client.subscribe("temp-queue://mine").unwrap();
    client.send("temp-queue://mine", &text).unwrap();
    let received = client.receive().unwrap();
    assert!(received.text == text);
    received.user
}

#[test]
fn a_certificate_is_one_way_to_log_in() {
    let (port, ours, foreign) = (Port::reserve(), Certificates::generate(), Certificates::generate());
    let broker = start(&format!("{}{CERTIFIED_USER}{}", listener(&port, &ours, "optional", &ours), users(&["shop"])));
    for (shown, named, user) in [(Some(&ours), "", "billing"), (Some(&ours), "shop", "shop"), (None, "shop", "shop")] {
        assert_eq!(user_of(log_in(&port, &ours, shown, named).unwrap()).unwrap(), user);
    }
    assert_refused(log_in(&port, &ours, None, ""), "are required");
    assert_refused(log_in(&port, &ours, None, "billing"), "wrong");
    assert!(log_in(&port, &ours, Some(&foreign), "shop").is_err());
    broker.await_log("in its TLS handshake: invalid peer certificate");
}

#[test]
fn a_reload_replaces_certificates_and_drops_only_clients_that_are_no_longer_trusted() {
    let (port, old, new) = (Port::reserve(), Certificates::generate(), Certificates::generate());
    let broker = start(&listener(&port, &old, "optional", &old));
    let [mut certified, mut plain] = [Some(&old), None].map(|shown| log_in(&port, &old, shown, "").unwrap());

    assert!(broker.reload(&listener(&port, &new, "required", &old)));
    assert_refused(plain.receive(), "no longer valid");
    certified.send("orders", "hello").unwrap();
    assert_refused(log_in(&port, &old, Some(&old), ""), "invalid peer certificate");
    assert!(log_in(&port, &new, None, "").is_err());

    assert!(broker.reload(&listener(&port, &new, "required", &new)));
    assert_refused(certified.receive(), "no longer valid");

    assert!(broker.reload(CERTIFIED_USER));
    broker.await_log("need a restart: tls-listener");
    log_in(&port, &new, Some(&new), "").unwrap();
}

#[test]
fn the_deadline_covers_the_tls_handshake() {
    let (port, ours) = (Port::reserve(), Certificates::generate());
    let broker = start(&format!("limits.login-timeout = '200ms'\n{}", listener(&port, &ours, "optional", &ours)));
    dial(port.address()).read_to_end(&mut Vec::new()).unwrap();
    broker.await_log("in its TLS handshake: it did not finish within 200ms");
}
