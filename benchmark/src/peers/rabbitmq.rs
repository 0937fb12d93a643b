//! RabbitMQ, through `lapin`.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use lapin::options::{BasicAckOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, Channel, Connection};
use towline_testbed::{Daemon, Port};

use super::{PREFETCH, Peer};

const QUEUE: &str = "orders";
const PERSISTENT: u8 = 2;

pub(crate) struct RabbitMq {
    daemon: Daemon,
    port: Port,
    _port_mapper: Daemon,
}

/// A channel, and the connection that must outlive it.
pub(crate) struct Session {
    channel: Channel,
    _connection: Connection,
}

impl RabbitMq {
    /// `queue_type` is `classic` or `quorum`.
    pub(crate) async fn start(queue_type: &str) -> Result<Self> {
        let [port, mapper_port, node_port] = [(); 3].map(|()| Port::reserve());
        let number = |port: &Port| port.address().port().to_string();
        // Left to itself, Erlang would start one that outlives the run.
        let _port_mapper = Daemon::start("epmd running", |_| {
            let mut mapper = Command::new("epmd");
            mapper.args(["-d", "-address", "127.0.0.1", "-port", &number(&mapper_port)]);
            mapper
        });
        let daemon = Daemon::start("Server startup complete", |folder| {
            let config = folder.join("rabbitmq.conf");
            let settings = format!("listeners.tcp.default = {}\nlog.console = true\n", port.address());
            fs::write(&config, settings).expect("the folder should take a file");
            // The one on the PATH would run as the system's service.
            let mut server = Command::new("/usr/lib/rabbitmq/bin/rabbitmq-server");
            server.env("HOME", folder).env("RABBITMQ_MNESIA_BASE", folder).env("RABBITMQ_LOG_BASE", folder);
            server.env("RABBITMQ_CONFIG_FILE", config).env("RABBITMQ_ENABLED_PLUGINS_FILE", folder.join("plugins"));
            server.env("RABBITMQ_NODENAME", format!("{queue_type}@localhost")).env("ERL_FLAGS", "-start_epmd false");
            server.env("ERL_EPMD_PORT", number(&mapper_port)).env("RABBITMQ_DIST_PORT", number(&node_port));
            // The script then becomes the server, whose process is the one to measure.
            server.env("RABBITMQ_ALLOW_INPUT", "1").arg("-noinput");
            server
        });
        let rabbit = Self { daemon, port, _port_mapper };
        let mut arguments = FieldTable::default();
        arguments.insert("x-queue-type".into(), AMQPValue::LongString(queue_type.into()));
        let session = rabbit.connect().await?;
        session.channel.queue_declare(QUEUE.into(), QueueDeclareOptions::durable(), arguments).await?;
        Ok(rabbit)
    }

    async fn connect(&self) -> Result<Session> {
        let connection = Connection::connect(&format!("amqp://{}", self.port.address()), <_>::default()).await?;
        Ok(Session { channel: connection.create_channel().await?, _connection: connection })
    }
}

impl Peer for RabbitMq {
    type Producer = Session;

    fn daemon(&self) -> &Daemon {
        &self.daemon
    }

    async fn producer(&self, _in_flight: usize) -> Result<Session> {
        let session = self.connect().await?;
        session.channel.confirm_select(<_>::default()).await?;
        Ok(session)
    }

    async fn send(producer: &Session, body: Bytes) -> Result<()> {
        let properties = BasicProperties::default().with_delivery_mode(PERSISTENT);
        let sent = producer.channel.basic_publish("".into(), QUEUE.into(), <_>::default(), &body, properties).await?;
        ensure!(sent.await?.is_ack(), "RabbitMQ refused a message");
        Ok(())
    }

    async fn consumer(&self) -> Result<impl Stream<Item = Result<u64>>> {
        let session = self.connect().await?;
        session.channel.basic_qos(PREFETCH, <_>::default()).await?;
        let deliveries = session.channel.basic_consume(QUEUE.into(), "".into(), <_>::default(), <_>::default()).await?;
        // One acknowledgement for all that has come, as Towline's client sends.
        Ok(deliveries.ready_chunks(usize::from(PREFETCH) / 2).then(move |mut batch| {
            let (_open, count) = (&session, batch.len() as u64);
            async move {
                batch.pop().context("a batch is never empty")??.ack(BasicAckOptions { multiple: true }).await?;
                Ok(count)
            }
        }))
    }
}
