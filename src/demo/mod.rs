//! `towline demo`: two linked brokers, each killed in turn, and a count of what came through.

mod ledger;
mod site;
mod traffic;

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::pin::pin;
use std::time::Duration;

use clap::value_parser;
use tokio::runtime::Builder;
use tokio::time::sleep;

use self::site::Site;
pub(crate) use self::site::serve_for_parent;
use self::traffic::Traffic;
use crate::failure::Failure;
use crate::target::duration;
use crate::{runtime, stop};

/// A broker is down for one step, which the sends that wait for it must outlast.
const LONGEST_STEP: Duration = Duration::from_secs(20);
const STOP_LIMIT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Orders a second.
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u32).range(1..=100_000))]
    rate: u32,

    /// How long each of the five steps takes, up to 20s.
    #[arg(long, value_name = "TIME", default_value = "4s", value_parser = step)]
    step: Duration,
}

pub(crate) fn run(options: &Options) -> Result<(), Failure> {
    runtime::run(&mut Builder::new_current_thread(), async {
        let (folder, mut stop) = (tempfile::tempdir()?, pin!(stop::on_signal(STOP_LIMIT)?));
        let mut shop = Site::new(folder.path(), "shop", None)?;
        let mut warehouse = Site::new(folder.path(), "warehouse", Some(&shop))?;
        let mut traffic = tokio::select! {
            () = &mut stop => return Err(Failure::failed("stopped before the count")),
            traffic = play(&mut shop, &mut warehouse, options) => traffic?,
        };
        // A person may want to look around; a script wants the verdict.
        if io::stdout().is_terminal() {
            say("\nThe orders go on, and the consoles stay open, until Ctrl-C.")?;
            tokio::select! { () = stop => {}, failure = traffic.flow() => return Err(failure) }
        }
        Ok(())
    })
}

async fn play(shop: &mut Site, warehouse: &mut Site, options: &Options) -> Result<Traffic, Failure> {
    shop.start().await?;
    warehouse.start().await?;
    say("An application sends numbered orders to the broker \"shop\". A link carries them to the broker")?;
    say("\"warehouse\", where another application receives them. Each is on disk before it is confirmed.\n")?;
    say(format_args!("  shop's console:       {}", shop.console()))?;
    say(format_args!("  warehouse's console:  {}\n", warehouse.console()))?;
    let mut traffic = Traffic::start(&shop.url(), &warehouse.url(), options.rate).await?;

    say(format_args!("{:<38}{:>10}{:>10}{:>10}", "", "sent", "confirmed", "received"))?;
    let mut watch = async |event: &str| {
        write!(io::stdout(), "{event:<38}").and_then(|()| io::stdout().flush())?;
        tokio::select! { () = sleep(options.step) => {}, failure = traffic.flow() => return Err(failure) }
        let ledger = traffic.ledger();
        say(format_args!("{:>10}{:>10}{:>10}", ledger.sent, ledger.confirmed, ledger.received))
    };
    watch("Both brokers are up").await?;
    for site in [warehouse, shop] {
        site.kill()?;
        watch(&format!("{} is killed, with SIGKILL", site.name)).await?;
        site.start().await?;
        watch(&format!("{} is started again", site.name)).await?;
    }

    traffic.settle().await;
    let ledger = traffic.ledger();
    say(format_args!("\n{ledger}"))?;
    if ledger.is_flawless() { Ok(traffic) } else { Err(Failure::failed("the counts do not agree")) }
}

fn say(line: impl Display) -> Result<(), Failure> {
    Ok(writeln!(io::stdout(), "{line}")?)
}

fn step(text: &str) -> Result<Duration, String> {
    let step = duration(text)?;
    if step <= LONGEST_STEP { Ok(step) } else { Err(format!("the most is {LONGEST_STEP:?}")) }
}
