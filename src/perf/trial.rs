//! One run, from connecting to the count of what arrived.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use tokio::task::JoinSet;
use towline_client::{Connection, Destination, Event, Events, Message};

use super::Options;
use super::clients::{self, Audience, Meter, Schedule, Sender};
use super::pace::Pace;
use super::report::Report;
use crate::failure::Failure;
use crate::{progress, target};

/// More than the headers of a message take.
const HEADER_BYTES: usize = 4096;

/// How often to count the receipts, once the producers are done.
const DRAIN_CHECK: Duration = Duration::from_millis(10);

struct Trial {
    senders: Vec<Arc<Sender>>,
    audiences: Vec<Arc<Mutex<Audience>>>,
}

pub(super) async fn run(options: &Options) -> Result<Report<'_>, Failure> {
    let destination = fresh_destination(options.topic);
    let connections = connect(options).await?;

    // All subscribe before any sends, so that a topic loses nothing and setting up is not measured.
    let (sending, receiving) = connections.split_at(options.producers as usize);
    let (mut producers, mut consumers) = (Vec::new(), Vec::new());
    for connection in receiving {
        consumers.push(connection.consumer(&destination).await?);
    }
    for connection in sending {
        producers.push(connection.producer(&destination).await?);
    }

    let start = Instant::now();
    let schedule = Schedule { start, measured: start + options.warm_up..start + options.warm_up + options.duration };
    let audiences = if options.topic { consumers.len() } else { consumers.len().min(1) };
    let trial = Trial {
        senders: (0..producers.len()).map(|number| Sender::new(number, schedule.clone(), options.in_flight)).collect(),
        audiences: (0..audiences).map(|_| Arc::new(Mutex::new(Audience::new(producers.len())))).collect(),
    };
    // These tasks end only if something goes wrong.
    let mut failures = JoinSet::new();
    for (number, connection) in connections.iter().enumerate() {
        failures.spawn(watch(connection.events(), trial.senders.get(number).cloned(), options.allow_failover));
    }
    for (consumer, audience) in consumers.into_iter().zip(trial.audiences.iter().cycle()) {
        failures.spawn(clients::consume(consumer, schedule.clone(), audience.clone()));
    }
    let pace = options.rate.map(|rate| Pace::start(start, schedule.measured.end, rate, producers.len()));
    let message = Message::from(vec![b'x'; options.size as usize]).with_persistence(!options.transient);
    let senders = trial.senders.iter().zip(producers);
    let sending = senders.map(|(sender, producer)| sender.clone().run(producer, message.clone(), pace.clone()));

    let describe = || format!("{} sent, {} received", trial.confirmed(), trial.received());
    tokio::select! {
        biased;
        Some(failure) = failures.join_next() => return Err(failure.map_err(Failure::failed)?),
        outcome = trial.finish(sending.collect(), options.target.timeout) => outcome?,
        never = progress::show(false, describe) => match never {},
    }
    failures.shutdown().await;
    let goodbyes = connections.into_iter().map(|connection| async move { target::say_goodbye(&connection).await });
    goodbyes.collect::<JoinSet<_>>().join_all().await;
    trial.report(options, destination)
}

/// Messages left by another run would spoil the count.
fn fresh_destination(topic: bool) -> Destination {
    let micros = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
    let name = format!("towline.perf.{micros}-{}", std::process::id());
    if topic { Destination::topic(&name) } else { Destination::queue(&name) }
}

/// Opens a connection for each client.
async fn connect(options: &Options) -> Result<Vec<Connection>, Failure> {
    let in_flight = options.in_flight as usize;
    let bytes = in_flight * (options.size as usize + HEADER_BYTES);
    let mut connect = options.target.options()?.max_in_flight(in_flight).max_in_flight_bytes(bytes);
    let mut connections = Vec::new();
    for number in 1..=options.producers + options.consumers {
        if let Some(id) = &options.target.client_id {
            connect = connect.client_id(&format!("{id}-{number}"));
        }
        connections.push(connect.connect(&options.target.url).await?);
    }
    Ok(connections)
}

async fn watch(mut events: Events, sender: Option<Arc<Sender>>, allow_failover: bool) -> Failure {
    let cause = loop {
        match events.next().await {
            Some(Event::Interrupted { cause, .. }) if !allow_failover => break cause,
            Some(Event::Interrupted { .. }) => sender.iter().for_each(|sender| sender.note_interruption()),
            Some(Event::Failed { error, .. }) => break error.to_string(),
            Some(_) => {}
            None => break "the connection ended".into(),
        }
    };
    Failure::failed(format_args!("lost the broker: {cause}"))
}

impl Trial {
    fn confirmed(&self) -> u64 {
        self.senders.iter().map(|sender| sender.confirmed.lock().total).sum()
    }

    fn received(&self) -> u64 {
        self.audiences.iter().map(|audience| audience.lock().received.total).sum()
    }

    /// Waits for the producers, and then for every confirmed message to arrive.
    async fn finish(&self, mut sending: JoinSet<Result<(), Failure>>, patience: Duration) -> Result<(), Failure> {
        while let Some(outcome) = sending.join_next().await {
            outcome.map_err(Failure::failed)??;
        }
        let expected = self.confirmed() * self.audiences.len() as u64;
        let (mut received, mut last_arrival) = (self.received(), Instant::now());
        while received < expected {
            if last_arrival.elapsed() > patience {
                let (lost, patience) = (expected - received, humantime::format_duration(patience));
                let problem = format_args!("{lost} of {expected} messages were lost: none came for {patience}");
                return Err(Failure::failed(problem));
            }
            tokio::time::sleep(DRAIN_CHECK).await;
            if self.received() > received {
                (received, last_arrival) = (self.received(), Instant::now());
            }
        }
        Ok(())
    }

    fn report<'a>(&self, options: &'a Options, destination: Destination) -> Result<Report<'a>, Failure> {
        let sent = self.senders.iter().fold(Meter::new(), |all, sender| all.merge(&sender.confirmed.lock()));
        if sent.measured == 0 {
            return Err(Failure::failed("no send was confirmed within --duration"));
        }
        let received = self.audiences.iter().fold(Meter::new(), |all, audience| all.merge(&audience.lock().received));
        let repeats = self.audiences.iter().map(|audience| audience.lock().repeats).sum();
        let failover_pause = self.senders.iter().filter_map(|sender| *sender.failover_pause.lock()).max();
        Ok(Report { options, destination, sent, received, repeats, failover_pause })
    }
}
