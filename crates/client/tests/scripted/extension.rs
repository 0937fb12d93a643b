//! What another crate can add through the public API alone, tried on a real broker.

use std::sync::mpsc::{self, Sender};
use std::task::{Context, Poll};

use tokio::net::TcpStream;
use towline_client::transport::{Error, Link, Target, Traffic, Transport, UriError};
use towline_client::{ConnectOptions, Connection, ErrorKind, Frame};
use towline_testbed::{Broker, Kind};

/// Reports the text of each message that is sent.
struct Tap(Link<Frame>, Sender<String>);

impl Transport<Frame> for Tap {
    fn send(&mut self, frame: &Frame) -> Result<(), Error> {
        if let Some(message) = frame.message() {
            self.1.send(format!("{}: {}", frame.name(), message.text().unwrap())).unwrap();
        }
        self.0.send(frame)
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.0.poll_flush(cx)
    }

    fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<Result<Frame, Error>> {
        self.0.poll_receive(cx)
    }

    fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.0.poll_shutdown(cx)
    }

    fn traffic(&self) -> Traffic {
        self.0.traffic()
    }
}

async fn round_trip(connection: &Connection, queue: &str) {
    connection.send(queue, "ahoy").await.unwrap().await.unwrap();
    assert_eq!(connection.consumer(queue).await.unwrap().next().await.unwrap().unwrap().text().unwrap(), "ahoy");
}

#[tokio::test]
async fn a_scheme_and_a_layer_can_be_added() {
    let (address, (tap, tapped)) = (Broker::shared(Kind::Towline).address(), mpsc::channel());
    let options = ConnectOptions::new().layer(move |link, _| Box::new(Tap(link, tap.clone()))).scheme(
        "site",
        move |uri| match uri.authority() {
            "east" => Ok(Target::stream(move || TcpStream::connect(address))),
            other => Err(UriError::new(format!("there is no site {other}"))),
        },
    );
    assert!(options.check("failover:(site://mars)").unwrap_err().to_string().contains("no site mars"));
    let connection = options.connect("failover:(site://east)").await.unwrap();
    round_trip(&connection, "layered").await;
    let sent = tapped.try_recv().unwrap();
    assert!(sent.ends_with("TextMessage: ahoy"), "{sent}");

    // The layer panics on a body that is not text, which ends the connection and not the program.
    let error = connection.send("layered", vec![0]).await.unwrap().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Closed);
}

#[tokio::test]
async fn a_connection_runs_over_an_open_stream() {
    let stream = TcpStream::connect(Broker::shared(Kind::Towline).address()).await.unwrap();
    let connection = ConnectOptions::new().connect_over(stream, "link://east?wireFormat.version=11").await.unwrap();
    round_trip(&connection, "streamed").await;
    connection.close().await.unwrap();
}
