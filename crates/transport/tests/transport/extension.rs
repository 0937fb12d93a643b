//! What another crate can add.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use parking_lot::Mutex;
use tokio::sync::mpsc;
use towline_transport::{BoxError, Error, Link, Registry, Target, Traffic, Transport, Uri};

use crate::client::Client;
use crate::net::{Mood, Net};
use crate::wire::{Line, connector};

/// Appends a word to each request.
struct Sign(Link<Line>, String);

impl Transport<Line> for Sign {
    fn send(&mut self, frame: &Line) -> Result<(), Error> {
        self.0.send(&Line(format!("{} {}", frame.0, self.1)))
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.0.poll_flush(cx)
    }

    fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<Result<Line, Error>> {
        self.0.poll_receive(cx)
    }

    fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.0.poll_shutdown(cx)
    }

    fn traffic(&self) -> Traffic {
        self.0.traffic()
    }
}

#[tokio::test(start_paused = true)]
async fn a_scheme_and_layers_are_added_from_outside() {
    let net = Net::with(&[("a", Mood::Serves)]);
    let registry = Registry::new().scheme("pipe", move |uri| {
        let (net, name) = (net.clone(), uri.authority().to_owned());
        let capacity = uri.options().number("capacity")?.unwrap_or(4096);
        Ok(Target::stream(move || async move {
            let (near, far) = tokio::io::duplex(capacity);
            net.accept(&name, far);
            Ok(near)
        }))
    });
    let connector = connector()
        .registry(registry)
        .layer(|link, _| Box::new(Sign(link, "inner".to_owned())))
        .layer(|link, uri| Box::new(Sign(link, uri.to_string())));

    let client = Client::run(connector.failover("failover:(pipe://a?capacity=1)".parse().unwrap()).unwrap());
    assert_eq!(client.ask("x").await.unwrap(), "x pipe://a inner from a");
    let error = connector.failover("failover:(pipe://a?capcity=1)".parse().unwrap()).unwrap_err();
    assert_eq!(error.to_string(), "in `pipe://a`: unknown option `capcity`; did you mean `capacity`?");
}

type List = Result<Vec<Uri>, BoxError>;

struct Lists(Arc<Mutex<mpsc::UnboundedReceiver<List>>>);

impl futures_core::Stream for Lists {
    type Item = List;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.lock().poll_recv(cx)
    }
}

#[tokio::test(start_paused = true)]
async fn a_scheme_can_be_failover_over_a_live_list() {
    let net = Net::with(&[("a", Mood::Serves), ("b", Mood::Serves)]);
    let (announce, lists) = mpsc::unbounded_channel();
    let lists = Arc::new(Mutex::new(lists));
    let registry = net.registry().scheme("discovery", move |uri| {
        assert_eq!(uri.members().unwrap()[0].authority(), "z1:2181,z2:2181");
        Ok(Target::live_list(Lists(Arc::clone(&lists))))
    });
    let uri = "discovery:(zookeeper://z1:2181,z2:2181/brokers)?randomize=false&nested.wireFormat.maxFrameSize=20"
        .parse()
        .unwrap();
    let mut client = Client::run(connector().registry(registry).failover(uri).unwrap());
    let list = |texts: &[&str]| announce.send(Ok(texts.iter().map(|text| text.parse().unwrap()).collect())).unwrap();

    assert!(client.ask("x").await.unwrap_err().to_string().ends_with("(no list of URIs has come yet)"));
    announce.send(Err("the registry is away".into())).unwrap();
    assert!(client.ask("x").await.unwrap_err().to_string().ends_with("the registry is away)"));
    list(&["wrong://entry", "mem://a"]);
    client.expect(&["connected a"]).await;
    list(&["mem://b"]);
    drop(announce);
    client.expect_calm().await;
    net.kill("a");
    client.expect(&["interrupted a", "resumed b"]).await;
    assert!(client.ask(&"x".repeat(20)).await.unwrap_err().to_string().ends_with("too long"));
}
