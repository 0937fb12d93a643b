//! A running broker of any product.

use std::fmt;

use anyhow::Result;
use clap::ValueEnum;
use towline_testbed::{Broker, Kind};

use crate::machine::output;
use crate::meter::Meter;
use crate::peers::{self, Nats, Peer, RabbitMq};
use crate::workload::{Outcome, Workload, towline};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Product {
    Towline,
    Classic,
    Artemis,
    Nats,
    RabbitmqClassic,
    RabbitmqQuorum,
}

impl Product {
    pub(crate) fn settings(self) -> &'static str {
        match self {
            Self::Towline => "The defaults",
            Self::Classic => "KahaDB with zeroed files, syncing always; a heap of 2 GiB",
            Self::Artemis => {
                "The libaio journal, syncing always, with its buffer's timeout set to the disk; a heap of 2 GiB"
            }
            Self::Nats => "A work-queue stream in files, which **does not sync** before it confirms",
            Self::RabbitmqClassic | Self::RabbitmqQuorum => "A durable queue, persistent messages, publisher confirms",
        }
    }
}

impl fmt::Display for Product {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Towline => "Towline",
            Self::Classic => "ActiveMQ Classic",
            Self::Artemis => "Artemis",
            Self::Nats => "NATS JetStream",
            Self::RabbitmqClassic => "RabbitMQ classic",
            Self::RabbitmqQuorum => "RabbitMQ quorum",
        })
    }
}

pub(crate) enum Contender {
    OpenWire(Box<Broker>),
    Nats(Nats),
    RabbitMq(RabbitMq),
}

impl Contender {
    pub(crate) async fn start(product: Product) -> Result<Self> {
        let open_wire = |kind| Self::OpenWire(Broker::builder(kind).full_speed().start().into());
        Ok(match product {
            Product::Towline => open_wire(Kind::Towline),
            Product::Classic => open_wire(Kind::Classic),
            Product::Artemis => open_wire(Kind::Artemis),
            Product::Nats => Self::Nats(Nats::start().await?),
            Product::RabbitmqClassic => Self::RabbitMq(RabbitMq::start("classic").await?),
            Product::RabbitmqQuorum => Self::RabbitMq(RabbitMq::start("quorum").await?),
        })
    }

    pub(crate) fn version(&self) -> Result<String> {
        let described = match self {
            Self::OpenWire(broker) if broker.kind() == Kind::Towline => output(towline()?.arg("--version"))?,
            Self::OpenWire(broker) => broker.log(),
            Self::Nats(nats) => nats.daemon().log(),
            Self::RabbitMq(rabbit) => rabbit.daemon().log(),
        };
        let after = ["towline ", "version ", "Version:", "Starting RabbitMQ "].map(|lead| described.split_once(lead));
        let words = after.into_iter().flatten().filter_map(|(_, rest)| rest.split_whitespace().next());
        Ok(words.into_iter().find(|word| word.starts_with(char::is_numeric)).unwrap_or("unknown").into())
    }

    pub(crate) fn meter(&self) -> Meter {
        let process_id = match self {
            Self::OpenWire(broker) => broker.process_id(),
            Self::Nats(nats) => nats.daemon().process_id(),
            Self::RabbitMq(rabbit) => rabbit.daemon().process_id(),
        };
        Meter { process_id }
    }

    pub(crate) fn takes(&self, workload: &Workload) -> bool {
        matches!(self, Self::OpenWire(_)) || workload.is_portable()
    }

    pub(crate) async fn run(&self, workload: &Workload) -> Result<Outcome> {
        match self {
            Self::OpenWire(broker) => workload.perf(&broker.url()),
            Self::Nats(nats) => peers::load(nats, workload).await,
            Self::RabbitMq(rabbit) => peers::load(rabbit, workload).await,
        }
    }
}
