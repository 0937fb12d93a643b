//! `towline send`.

mod lines;
mod tally;

use std::cell::RefCell;
use std::io::{IsTerminal, stdin};
use std::pin::pin;

use clap::value_parser;
use tokio::runtime::Builder;
use tokio::sync::{Notify, mpsc};
use towline_client::{Message, Outcome, Producer};

use self::lines::Batch;
use self::tally::Tally;
use crate::failure::Failure;
use crate::target::{self, Target};
use crate::{progress, runtime, stop};

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    target: Target,

    /// Where to send: `orders`, `queue://orders` or `topic://news`.
    #[arg(value_name = "DEST")]
    destination: String,

    /// The text of the one message to send. Without it, each line of standard input is a message.
    #[arg(allow_negative_numbers = true)]
    body: Option<String>,

    /// How many sends may await their confirmation.
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u32).range(1..=1_000_000))]
    in_flight: u32,

    /// A string property for every message. Repeat the flag for more.
    #[arg(long = "property", value_name = "K=V", value_parser = property)]
    properties: Vec<(String, String)>,

    /// Sends messages that need not survive the broker.
    #[arg(long)]
    transient: bool,
}

pub(crate) fn run(options: Options) -> Result<(), Failure> {
    runtime::run(&mut Builder::new_current_thread(), send(options))
}

async fn send(Options { target, destination, body, in_flight, properties, transient }: Options) -> Result<(), Failure> {
    let connect = target.options()?.max_in_flight(in_flight as usize);
    let destination = target::destination(&destination)?;
    let message = move |text: &str| {
        let message = Message::from(text).with_persistence(!transient);
        properties.iter().fold(message, |message, (name, value)| message.with_property(name, value.as_str()))
    };

    let connection = connect.connect(&target.url).await?;
    let producer = connection.producer(destination).await?;
    let outcome = match body {
        Some(body) => async { Ok(producer.send(message(&body)).await?.await?) }.await,
        None => send_lines(&producer, lines::read(stdin(), message), stop::on_signal(target.timeout * 2)?).await,
    };
    match outcome {
        Ok(()) => target::say_goodbye(&connection).await,
        Err(_) => target::hang_up(&connection).await,
    }
    outcome
}

/// Sends until the input ends or a line fails, and then waits for the sends in flight.
async fn send_lines(
    producer: &Producer,
    mut batches: mpsc::Receiver<Batch<Message>>,
    stop: impl Future<Output = ()>,
) -> Result<(), Failure> {
    let tally = RefCell::new(Tally::default());
    let failed = Notify::new();
    // Outcomes are counted as they come: a cluster goes on while one broker holds an early line in doubt.
    let (report, mut outcomes) = mpsc::unbounded_channel::<(u64, towline_client::Result<()>)>();

    let sending = async {
        let mut stop = pin!(stop);
        let mut batch = Batch::new().into_iter();
        for line in 1.. {
            let next = async {
                if batch.len() == 0 {
                    batch = batches.recv().await?.into_iter();
                }
                batch.next()
            };
            // It halts only between lines: a send that is dropped as it gets room would go out uncounted.
            let message = tokio::select! {
                biased;
                () = failed.notified() => break,
                () = &mut stop => Err("stopped by a signal".to_owned()),
                next = next => match next {
                    Some(message) => message.map_err(|error| error.to_string()),
                    None => break,
                },
            };
            let report = report.clone();
            let report = move |outcome| drop(report.send((line, outcome)));
            let sent = async { producer.send_with(message?, report).await.map_err(|error| error.to_string()) };
            if let Err(cause) = sent.await {
                tally.borrow_mut().fail(line, Outcome::NotDone, cause);
                break;
            }
        }
        drop(report);
    };
    let confirming = async {
        while let Some((line, outcome)) = outcomes.recv().await {
            match outcome {
                Ok(()) => tally.borrow_mut().confirmed += 1,
                Err(error) => {
                    tally.borrow_mut().fail(line, error.outcome(), &error);
                    failed.notify_one();
                }
            }
        }
    };
    let progress = progress::show(stdin().is_terminal(), || format!("{} lines confirmed", tally.borrow().confirmed));
    tokio::select! {
        // Confirmations come first, so that no line follows one that is known to have failed.
        _ = async { tokio::join!(biased; confirming, sending) } => {}
        never = progress => match never {},
    }
    tally.into_inner().verdict().map_err(Failure::Failed)
}

fn property(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write it as NAME=VALUE")?;
    Ok((name.into(), value.into()))
}
