//! `towline receive`.

mod format;
mod inbox;
mod printer;

use std::cell::Cell;
use std::io::{ErrorKind, IsTerminal, stdout};
use std::iter;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use tokio::runtime::Builder;
use towline_client::{AckMode, ConsumerOptions};

use self::inbox::Inbox;
use self::printer::Printer;
use crate::failure::Failure;
use crate::target::{self, Target};
use crate::{progress, runtime, stop};

/// Up to this `--count`, each message is fetched singly. What is fetched ahead but not printed is kept from other
/// consumers meanwhile, and ActiveMQ may reorder it when it comes back.
const MAX_SINGLE_FETCHES: u64 = 100;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    target: Target,

    /// Where to receive from: `orders`, `queue://orders` or `topic://news`.
    #[arg(value_name = "DEST")]
    destination: String,

    /// Ends after this many messages.
    #[arg(long, value_name = "N")]
    count: Option<u64>,

    /// Ends when no message has come for this long while connected.
    #[arg(long, value_name = "TIME", value_parser = target::duration)]
    idle: Option<Duration>,

    /// Takes only the messages that match this JMS selector.
    #[arg(long, value_name = "EXPR")]
    selector: Option<String>,

    /// Makes or resumes this durable subscription to a topic. NAME is also the client id, unless one is given.
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    durable: Option<String>,

    /// Prints each message as a JSON object, with its headers and properties.
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(options: &Options) -> Result<(), Failure> {
    // A slow reader blocks this thread, so the connection runs on another.
    runtime::run(Builder::new_multi_thread().worker_threads(1), receive(options))
}

async fn receive(options: &Options) -> Result<(), Failure> {
    let mut connect = options.target.options()?;
    let destination = target::destination(&options.destination)?;
    let mut consume = ConsumerOptions::new().ack_mode(AckMode::Client);
    if destination.is_queue() && options.count.is_some_and(|count| count <= MAX_SINGLE_FETCHES) {
        consume = consume.prefetch(0);
    }
    if let Some(selector) = &options.selector {
        consume = consume.selector(selector);
    }
    if let Some(name) = &options.durable {
        if destination.is_queue() {
            return Err(Failure::usage(format_args!("--durable needs a topic, as in topic://{}", destination.name())));
        }
        consume = consume.durable(name);
        if options.target.client_id.is_none() && !options.target.url.contains("jms.clientID=") {
            connect = connect.client_id(name);
        }
    }

    let connection = connect.connect(&options.target.url).await?;
    let consumer = connection.consumer_with(destination, consume).await?;
    let mut inbox = Inbox::new(consumer, connection.clone(), options.idle);

    let printed = Cell::new(0);
    let outcome = tokio::select! {
        biased;
        () = printer::abandoned() => Ok(()),
        () = stop::on_signal(options.target.timeout)? => match options.count {
            Some(count) => Err(Failure::failed(format_args!("stopped after {} of {count} messages", printed.get()))),
            None => Ok(()),
        },
        outcome = print(&mut inbox, options, &printed) => outcome,
        never = progress::show(stdout().is_terminal(), || format!("{} messages printed", printed.get())) => match never {},
    };
    if outcome.is_err() && !connection.is_connected() {
        return outcome;
    }
    let closed = match inbox.consumer.close().await {
        // One broker of a cluster is away, which must not fail what the others have served.
        Err(error) if error.kind() == towline_client::ErrorKind::Interrupted && connection.is_connected() => {
            tracing::warn!("printed messages may come again: {error}");
            Ok(())
        }
        closed => closed,
    };
    outcome.and(closed.map_err(|error| Failure::failed(format_args!("printed messages may come again: {error}"))))?;
    target::say_goodbye(&connection).await;
    Ok(())
}

/// It awaits only between batches, so cancelling it leaves nothing printed but not acknowledged.
async fn print(inbox: &mut Inbox, options: &Options, printed: &Cell<u64>) -> Result<(), Failure> {
    let mut printer = Printer::new(if options.json { format::json } else { format::plain })?;
    let wanted = || options.count.unwrap_or(u64::MAX) - printed.get();
    while wanted() > 0 {
        let Some(first) = inbox.next().await? else { break };
        let arrived = iter::once(Ok(first)).chain(iter::from_fn(|| inbox.consumer.try_receive().transpose()));
        let gathered = printer.gather(arrived.take(wanted() as usize));
        match printer.flush() {
            Ok(lines) => printed.update(|printed| printed + lines),
            Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
            Err(error) => return Err(Failure::failed(format_args!("cannot print: {error}"))),
        }
        gathered?;
        // While messages keep coming, nothing else lets a signal be noticed.
        tokio::task::yield_now().await;
    }
    Ok(())
}
