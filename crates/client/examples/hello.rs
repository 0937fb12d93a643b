//! Sends a message and receives it.

use towline_client::{Message, Result};

pub(crate) async fn run(url: &str) -> Result<()> {
    let connection = towline_client::connect(url).await?;
    let producer = connection.producer("examples.hello").await?;
    producer.send(Message::from("2 crates").with_property("region", "eu")).await?.await?;

    let mut consumer = connection.consumer("examples.hello").await?;
    if let Some(delivery) = consumer.next().await.transpose()? {
        println!("{} for {:?}", delivery.text()?, delivery.property("region"));
    }
    connection.close().await
}

#[tokio::main]
async fn main() -> Result<()> {
    run(&std::env::args().nth(1).expect("the first argument is the broker's URL")).await
}
