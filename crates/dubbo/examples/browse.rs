//! Lists a registry, and makes a generic call from JSON to the provider in `tests/java/dubbo`.
//!
//! `cargo run -p towline-dubbo --example browse -- zookeeper://127.0.0.1:2181`

use std::time::Duration;

use towline_dubbo::{Client, Settings};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::args().nth(1).ok_or("give a registry, such as zookeeper://127.0.0.1:2181")?;
    run(&url).await
}

pub(crate) async fn run(url: &str) -> Result<(), Box<dyn std::error::Error>> {
    let client = Client::connect(url).await?;
    for interface in client.interfaces().await? {
        for export in client.exports(&interface).await? {
            println!("{} at {export}", export.service());
        }
    }

    let values = client.service("towline.Values").open().await?;
    let call = values.request_json("add", "[2, 40]").settings(Settings::new().timeout(Duration::from_secs(10)));
    println!("2 + 40 = {}", call.send().await?.to_json()?);
    Ok(())
}
