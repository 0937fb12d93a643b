//! Turns each order into exactly one invoice.

use std::time::Duration;

use towline_client::{AckMode, ConsumerOptions, Result};

pub(crate) async fn run(url: &str) -> Result<()> {
    let connection = towline_client::connect(url).await?;
    connection.send("examples.orders", "order 7").await?.await?;

    let options = ConsumerOptions::new().ack_mode(AckMode::Individual);
    let mut orders = connection.consumer_with("examples.orders", options).await?;
    while let Some(order) = orders.receive(Duration::from_millis(200)).await? {
        let mut transaction = connection.transaction();
        transaction.ack(&order)?;
        transaction.send("examples.invoices", format!("invoice for {}", order.text()?))?;
        // Even when the outcome is unknown, either the invoice exists or the order comes again.
        if let Err(error) = transaction.commit().await {
            eprintln!("{error}");
        }
    }
    connection.close().await
}

#[tokio::main]
async fn main() -> Result<()> {
    run(&std::env::args().nth(1).expect("the first argument is the broker's URL")).await
}
