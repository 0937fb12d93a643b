//! Each program in `examples/` runs against Towline.
#![expect(dead_code, reason = "each `main` only reads the URL")]

use towline_testbed::{Broker, Kind};

#[path = "../../examples/hello.rs"]
mod hello;
#[path = "../../examples/pipeline.rs"]
mod pipeline;
#[path = "../../examples/request_reply.rs"]
mod request_reply;
#[path = "../../examples/transaction.rs"]
mod transaction;

#[tokio::test]
async fn the_examples_run() {
    let url = crate::support::failover(&Broker::shared(Kind::Towline).url());
    hello::run(&url).await.unwrap();
    pipeline::run(&url).await.unwrap();
    request_reply::run(&url).await.unwrap();
    transaction::run(&url).await.unwrap();

    let connection = towline_client::connect(&url).await.unwrap();
    assert_eq!(crate::support::drain(&connection, "examples.pipeline").await.len(), 2000);
    assert_eq!(crate::support::drain(&connection, "examples.invoices").await, ["invoice for order 7"]);
}
