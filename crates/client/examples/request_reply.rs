//! A service, and a call to it.

use towline_client::{Connection, Result};

async fn serve_once(connection: &Connection) -> Result<()> {
    let mut requests = connection.consumer("examples.shout").await?;
    if let Some(request) = requests.next().await.transpose()? {
        connection.reply(&request, request.text()?.to_uppercase()).await?.await?;
    }
    Ok(())
}

pub(crate) async fn run(url: &str) -> Result<()> {
    let connection = towline_client::connect(url).await?;
    let (reply, ()) = tokio::try_join!(connection.request("examples.shout", "ahoy"), serve_once(&connection))?;
    println!("{}", reply.text()?);
    connection.close().await
}

#[tokio::main]
async fn main() -> Result<()> {
    run(&std::env::args().nth(1).expect("the first argument is the broker's URL")).await
}
