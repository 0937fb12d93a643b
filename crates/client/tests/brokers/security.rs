use std::fs;

use towline_client::ErrorKind;
use towline_client::transport::Tls;
use towline_testbed::{Broker, Certificates, Kind};

use crate::support::*;

on_every_broker!(login_and_tls_admit_only_the_right_client);

async fn login_and_tls_admit_only_the_right_client(kind: Kind) {
    let certificates = Certificates::generate();
    let broker = Broker::builder(kind).login("shop", "right horse").mutual_tls(&certificates).start();
    let [roots, chain, key] = [certificates.roots(), certificates.client_certificate(), certificates.client_key()]
        .map(|path| fs::read(path).unwrap());
    let trusting = Tls::new().trust_pem(&roots).unwrap();
    let known = options().tls(trusting.clone().identity_pem(&chain, &key).unwrap());

    let connection =
        known.connect(&format!("{}?jms.userName=shop&jms.password=right+horse", broker.url())).await.unwrap();
    send(&connection, "orders", &["secret"]).await;
    assert_eq!(drain(&connection, "orders").await, ["secret"]);

    // A retry would end as a timeout.
    let error = known.credentials("shop", "wrong horse").connect(&failover(&broker.url())).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unauthorized, "{error}");
    assert!(!format!("{error} {error:?}").contains("horse"));

    let stranger = Tls::new().trust_pem(&fs::read(Certificates::generate().roots()).unwrap()).unwrap();
    for tls in [trusting, stranger.identity_pem(&chain, &key).unwrap()] {
        let error = options().tls(tls).credentials("shop", "right horse").connect(&broker.url()).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Disconnected, "{error}");
    }
}
