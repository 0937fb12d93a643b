//! Calls the provider in `tests/java/dubbo` with Rust types, and tells its failures apart.
//!
//! `cargo run -p towline-dubbo --example place_order -- zookeeper://127.0.0.1:2181`

use std::time::Duration;

use serde::Deserialize;
use towline_dubbo::{Client, Outcome, Settings};

#[derive(Deserialize)]
struct Order {
    id: i64,
    /// A `BigDecimal`, with every digit.
    total: String,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::args().nth(1).ok_or("give a URL, such as zookeeper://127.0.0.1:2181")?;
    run(&url).await
}

pub(crate) async fn run(url: &str) -> Result<(), Box<dyn std::error::Error>> {
    let client = Client::builder().application("checkout").connect(url).await?;
    let settings = Settings::new().timeout(Duration::from_secs(10));

    // Reading twice does no harm, so this call is repeated even if an attempt may have run.
    let values = client.service("towline.Values").settings(settings.clone().idempotent(true)).open().await?;
    let order: Order = values.call("sampleOrder", ()).await?;
    println!("order {} comes to {}", order.id, order.total);

    // This one is repeated only if it surely has not run.
    let orders = client.service("towline.Orders").settings(settings).open().await?;
    match orders.request("place", (order.id.to_string(),)).attach("trace-id", "4bf92f35").send().await {
        Ok(reply) => println!("placed with {}", reply.decode::<String>()?),
        Err(error) => match (error.exception(), error.outcome()) {
            (Some(exception), _) => println!("refused: {exception}"),
            (None, Outcome::NotRun) => println!("not placed: {error}"),
            (None, _) => println!("perhaps placed, so look it up before trying again: {error}"),
        },
    }

    client.close().await;
    Ok(())
}
