//! `towline call`.

mod list;

use std::io::{Write, stdout};
use std::time::Duration;

use clap::value_parser;
use tokio::runtime::Builder;
use towline_dubbo::cluster::{Balancer, Strategy};
use towline_dubbo::{Arguments, Client, ErrorKind, Service, Settings};

use crate::failure::Failure;
use crate::runtime;
use crate::target::duration;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// A registry, as in `zookeeper://host:2181`, or providers, as in `dubbo://host:20880` or `tri://a,tri://b`.
    url: String,

    /// The Java interface's full name, or `group/interface:version`.
    #[arg(required_unless_present = "list")]
    service: Option<String>,

    /// The method's name, or one of its overloads, as in `find(long)`.
    #[arg(required_unless_present = "list")]
    method: Option<String>,

    /// The arguments, as in `["text", 7]`.
    #[arg(value_name = "JSON_ARRAY", default_value = "[]")]
    arguments: String,

    /// Lists the registry's services or, with SERVICE, that interface's providers and methods.
    #[arg(long, conflicts_with_all = ["method", "explain", "Choice", "Policy", "attachments", "token"])]
    list: bool,

    /// Prints the settings that the call would have, and where each comes from, in place of making it.
    #[arg(long)]
    explain: bool,

    /// The time for the call, over all its attempts. ZooKeeper has as long for each of its answers.
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = duration)]
    timeout: Duration,

    /// An attachment for the provider. Repeat the flag for more.
    #[arg(long = "attachment", value_name = "K=V", value_parser = pair)]
    attachments: Vec<(String, String)>,

    /// The token of a provider that is named directly. A registry has its providers' tokens.
    #[arg(long, allow_hyphen_values = true)]
    token: Option<String>,

    #[command(flatten, next_help_heading = "Choice of provider")]
    choice: Choice,

    #[command(flatten, next_help_heading = "On failure")]
    policy: Policy,
}

#[derive(clap::Args)]
struct Choice {
    /// The service's group: a name, a list of names, or `*`.
    #[arg(long, value_name = "NAME")]
    group: Option<String>,

    /// The service's version, or `*`.
    #[arg(long)]
    version: Option<String>,

    /// Uses only the providers of this protocol.
    #[arg(long, value_parser = ["dubbo", "tri"])]
    protocol: Option<String>,

    /// Prefers the providers with this tag.
    #[arg(long)]
    tag: Option<String>,

    /// The caller's name, for providers and routing rules.
    #[arg(long, value_name = "NAME")]
    application: Option<String>,

    /// random, roundrobin, leastactive, shortestresponse, adaptive or consistenthash [default: the provider's]
    #[arg(long, value_name = "NAME")]
    balancer: Option<Balancer>,
}

#[derive(clap::Args)]
struct Policy {
    /// The most attempts after the first, unless the provider allows fewer [default: 2]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=100))]
    retries: Option<u32>,

    /// Declares that running the method twice does no harm, so that it is repeated even when it may have run.
    #[arg(long)]
    idempotent: bool,

    /// The time for one attempt of an idempotent call, in place of the default hedges.
    #[arg(long, value_name = "TIME", value_parser = duration)]
    attempt_timeout: Option<Duration>,

    /// Also asks a further provider after each such time without an answer [default: a third of the time left]
    #[arg(long, value_name = "TIME", value_parser = duration, requires = "idempotent")]
    hedge_after: Option<Duration>,

    /// failover, failfast, forking, broadcast or available [default: failover]
    #[arg(long, value_name = "NAME", value_parser = strategy)]
    strategy: Option<Strategy>,
}

pub(crate) fn run(options: &Options) -> Result<(), Failure> {
    // Broken JSON is reported whether or not anyone can be reached.
    Arguments::from_json(&options.arguments).map_err(|fault| Failure::usage(format_args!("JSON_ARRAY: {fault}")))?;
    let lines = runtime::run(&mut Builder::new_current_thread(), async { options.results().await.map_err(failure) })?;
    let mut out = stdout().lock();
    Ok(lines.iter().try_for_each(|line| writeln!(out, "{line}"))?)
}

impl Options {
    async fn results(&self) -> Result<Vec<String>, towline_dubbo::Error> {
        let mut client = Client::builder().registry_timeout(self.timeout);
        if let Some(name) = &self.choice.application {
            client = client.application(name);
        }
        let client = client.connect(&self.url).await?;
        match (&self.service, &self.method) {
            (None, _) => list::interfaces(&client).await,
            (Some(service), None) => list::exports(&client, service).await,
            (Some(service), Some(method)) => self.call(&self.open(&client, service).await?, method).await,
        }
    }

    async fn open(&self, client: &Client, name: &str) -> Result<Service, towline_dubbo::Error> {
        let Choice { group, version, protocol, tag, .. } = &self.choice;
        let mut service = client.service(name);
        service = group.iter().fold(service, |service, group| service.group(group));
        service = version.iter().fold(service, |service, version| service.version(version));
        service = protocol.iter().fold(service, |service, scheme| service.protocol(scheme));
        service = tag.iter().fold(service, |service, tag| service.tag(tag));
        service = self.token.iter().fold(service, |service, token| service.token(token));
        self.attachments.iter().fold(service, |service, (key, value)| service.attach(key, value)).open().await
    }

    async fn call(&self, service: &Service, method: &str) -> Result<Vec<String>, towline_dubbo::Error> {
        let call = service.request_json(method, &self.arguments).settings(self.settings());
        Ok(match self.explain {
            true => call.explain().await?.iter().map(ToString::to_string).collect(),
            false => vec![call.send().await?.to_json()?],
        })
    }

    fn settings(&self) -> Settings {
        let Policy { retries, idempotent, attempt_timeout, hedge_after, strategy } = self.policy;
        let mut settings = Settings::new().timeout(self.timeout);
        settings = idempotent.then_some(true).into_iter().fold(settings, Settings::idempotent);
        settings = retries.into_iter().fold(settings, Settings::retries);
        settings = attempt_timeout.into_iter().fold(settings, Settings::attempt_timeout);
        settings = hedge_after.into_iter().fold(settings, Settings::hedge_after);
        settings = strategy.into_iter().fold(settings, Settings::strategy);
        self.choice.balancer.into_iter().fold(settings, Settings::balancer)
    }
}

fn failure(error: towline_dubbo::Error) -> Failure {
    if error.kind() == ErrorKind::InvalidOptions { Failure::usage(error) } else { Failure::failed(error) }
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.into(), value.into())).ok_or("give a name, a `=` and a value")
}

fn strategy(name: &str) -> Result<Strategy, String> {
    match name.parse() {
        Ok(Strategy::Failsafe | Strategy::Failback) => Err("it would hide a failure from the exit status".into()),
        parsed => parsed.map_err(|error| error.to_string()),
    }
}
