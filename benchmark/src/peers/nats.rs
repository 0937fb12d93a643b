//! NATS JetStream, through `async-nats`.

use std::process::Command;

use anyhow::{Error, Result};
use async_nats::Client;
use async_nats::jetstream::consumer::pull;
use async_nats::jetstream::context::ContextBuilder;
use async_nats::jetstream::stream::{Config, RetentionPolicy};
use async_nats::jetstream::{self, Context};
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use towline_testbed::{Daemon, Port};

use super::{PREFETCH, Peer};

const NAME: &str = "orders";

pub(crate) struct Nats {
    daemon: Daemon,
    port: Port,
}

impl Nats {
    pub(crate) async fn start() -> Result<Self> {
        let port = Port::reserve();
        let daemon = Daemon::start("Server is ready", |folder| {
            let mut server = Command::new("/usr/sbin/nats-server");
            server.args(["-js", "-a", "127.0.0.1", "-p", &port.address().port().to_string(), "-sd"]).arg(folder);
            server
        });
        let nats = Self { daemon, port };
        let queue = Config { name: NAME.into(), retention: RetentionPolicy::WorkQueue, ..Config::default() };
        jetstream::new(nats.connect().await?).create_stream(queue).await?;
        Ok(nats)
    }

    async fn connect(&self) -> Result<Client> {
        Ok(async_nats::connect(self.port.address().to_string()).await?)
    }
}

impl Peer for Nats {
    type Producer = Context;

    fn daemon(&self) -> &Daemon {
        &self.daemon
    }

    async fn producer(&self, in_flight: usize) -> Result<Context> {
        Ok(ContextBuilder::new().max_ack_inflight(in_flight).build(self.connect().await?))
    }

    async fn send(producer: &Context, body: Bytes) -> Result<()> {
        producer.publish(NAME, body).await?.await?;
        Ok(())
    }

    async fn consumer(&self) -> Result<impl Stream<Item = Result<u64>>> {
        // Without a durable name it would linger, and a work queue admits one consumer for a subject.
        let config =
            pull::Config { durable_name: Some(NAME.into()), max_ack_pending: PREFETCH.into(), ..<_>::default() };
        let queue = jetstream::new(self.connect().await?).get_stream(NAME).await?;
        let consumer = queue.get_or_create_consumer(NAME, config).await?;
        let messages = consumer.stream().max_messages_per_batch(PREFETCH.into()).messages().await?;
        Ok(messages.then(async |message| message?.ack().await.map(|()| 1).map_err(Error::from_boxed)))
    }
}
