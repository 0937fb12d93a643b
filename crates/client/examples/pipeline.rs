//! Keeps 500 sends in flight, and tells what became of each.

use towline_client::{ConnectOptions, Outcome, Result};

pub(crate) async fn run(url: &str) -> Result<()> {
    let connection = ConnectOptions::new().max_in_flight(500).connect(url).await?;
    let producer = connection.producer("examples.pipeline").await?;
    for number in 0..2000 {
        let report = move |outcome: Result<()>| match outcome {
            Ok(()) => {}
            Err(error) if error.outcome() == Outcome::NotDone => eprintln!("order {number} can be sent again: {error}"),
            Err(error) => eprintln!("order {number} must be looked up: {error}"),
        };
        producer.send_with(format!("order {number}"), report).await?;
    }
    connection.close().await
}

#[tokio::main]
async fn main() -> Result<()> {
    run(&std::env::args().nth(1).expect("the first argument is the broker's URL")).await
}
