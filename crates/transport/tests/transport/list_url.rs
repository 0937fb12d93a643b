//! `updateURIsURL`.

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use crate::client::Client;
use crate::net::{Mood, Net};

/// The error of one round in which no member answers, which names them all.
async fn one_round(place: &str) -> String {
    let uri = format!("failover:()?maxReconnectAttempts=0&updateURIsURL={place}");
    Client::connect(&Net::default(), &uri).status().await
}

const A_AND_B: &str = "failed: cannot connect: mem://a: connection refused; mem://b: connection refused";

#[tokio::test]
async fn a_list_reads_the_same_however_it_was_saved() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().display();
    let texts = [
        "mem://a,mem://b",
        "mem://a\nmem://b\n",
        "mem://a\rmem://b",
        "\u{feff}mem://a,\r\n\r\n \tmem://b ,\r\n",
        "# brokers (east\nmem://a\n#mem://c\nmem://b?tag=1\nMEM://b",
    ];
    for text in texts {
        std::fs::write(file.path(), text).unwrap();
        for place in [format!("{path}"), format!("file:{path}"), format!("file://{path}")] {
            assert_eq!(one_round(&place).await, A_AND_B, "{text:?} at {place}");
        }
    }
}

#[tokio::test]
async fn a_wrong_list_is_named_with_its_cause() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let cases: [(&[u8], &str); 6] = [
        (b"\xff\xfem\0e\0m\0", "valid UTF-8"),
        (b"\n\n", "it names no URI"),
        (b"a:61616", "`a:61616` is not a URI"),
        (b"mem://a mem://b", "separate URIs with commas"),
        (b"tpc://a:1", "did you mean `tcp`?"),
        (&vec![b' '; 2 << 20], "longer than 1048576 bytes"),
    ];
    for (bytes, cause) in cases {
        std::fs::write(file.path(), bytes).unwrap();
        let error = one_round(file.path().to_str().unwrap()).await;
        assert!(error.contains("cannot read the list of URIs at /") && error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn each_round_reads_the_list_and_an_unreadable_one_keeps_the_old() {
    let net = Net::with(&[("a", Mood::Serves), ("b", Mood::Serves), ("c", Mood::Serves)]);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), "mem://a").unwrap();
    let mut client =
        Client::connect(&net, &format!("failover:()?randomize=false&updateURIsURL={}", file.path().display()));
    client.expect(&["connected a"]).await;
    std::fs::write(file.path(), "mem://b,mem://c").unwrap();
    net.kill("a");
    client.expect(&["interrupted a", "resumed b"]).await;
    drop(file);
    net.kill("b");
    client.expect(&["interrupted b", "resumed c"]).await;
}

async fn serve_once(status: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://user:hunter2@{}/uris", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let mut stream = BufReader::new(listener.accept().await.unwrap().0);
        while stream.read_line(&mut String::new()).await.unwrap() > 2 {}
        let response = format!("HTTP/1.1 {status}\r\nContent-Length: 15\r\n\r\nmem://a,mem://b");
        stream.write_all(response.as_bytes()).await.unwrap();
    });
    url
}

#[tokio::test]
async fn a_list_comes_over_http() {
    assert_eq!(one_round(&serve_once("200 OK").await).await, A_AND_B);
    let error = one_round(&serve_once("404 Not Found").await).await;
    assert!(error.contains("/uris: ") && error.contains("404") && !error.contains("hunter2"), "{error}");
}
