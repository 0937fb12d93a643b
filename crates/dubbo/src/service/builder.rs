//! Opens a service.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use futures_util::future::try_join_all;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use towline_cluster::{Budget, Cluster, Directory, Ejection};

use super::call::{FORCE_TAG, TAG};
use super::keeper::{Discovery, Keeper};
use super::peer::Terms;
use super::{Service, Shared};
use crate::client::Source;
use crate::inventory::inventory;
use crate::protocol::Protocol;
use crate::wanted::{Wanted, given, offers};
use crate::{Client, Error, ErrorKind, Export, Settings};

/// Builds a [`Service`].
#[must_use]
pub struct ServiceBuilder {
    client: Client,
    wanted: Wanted,
    token: Option<String>,
    attachments: Vec<(String, String)>,
    settings: Settings,
    budget: Budget,
    ejection: Ejection,
    allow_empty: bool,
}

impl ServiceBuilder {
    pub(crate) fn new(client: Client, name: &str) -> Self {
        Self {
            client,
            wanted: Wanted::new(name),
            token: None,
            attachments: Vec::new(),
            settings: Settings::new(),
            budget: Budget::new(),
            ejection: Ejection::new(),
            allow_empty: false,
        }
    }

    /// Uses the providers of this group, of any in a list such as `eu,us`, or with `*` of any at all.
    /// By default it uses those that have no group.
    pub fn group(mut self, group: &str) -> Self {
        self.wanted.group = given(group);
        self
    }

    /// Uses the providers of this version, or with `*` of any. By default it uses those that have no version.
    pub fn version(mut self, version: &str) -> Self {
        self.wanted.version = given(version);
        self
    }

    /// Uses only `dubbo` or only `tri`. By default it uses both, and `dubbo` where one process is known to offer both.
    pub fn protocol(mut self, scheme: &str) -> Self {
        self.wanted.scheme = given(scheme);
        self
    }

    /// The token for providers whose URL has none. A registered provider's URL has its own.
    pub fn token(self, token: impl Into<String>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// An attachment for every call.
    pub fn attach(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.attachments.push((key.into(), value.into()));
        self
    }

    /// Sends calls to the providers with this tag or, if there are none, to those without a tag.
    pub fn tag(self, tag: impl Into<String>) -> Self {
        self.attach(TAG, tag)
    }

    /// Makes calls fail when no provider has their tag.
    pub fn force_tag(self) -> Self {
        self.attach(FORCE_TAG, "true")
    }

    /// How calls are made. What these leave open comes from the providers, whose `retries` is also a cap.
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// The limit on retries and hedges over all calls.
    pub fn budget(self, budget: Budget) -> Self {
        Self { budget, ..self }
    }

    /// When failing or slow providers are set aside.
    pub fn ejection(self, ejection: Ejection) -> Self {
        Self { ejection, ..self }
    }

    /// Opens the service even if it has no provider yet, like Dubbo's `check=false`.
    pub fn allow_empty(self) -> Self {
        Self { allow_empty: true, ..self }
    }

    /// Reads the providers and the rules. If there is no provider, the error says what there is instead.
    pub async fn open(self) -> Result<Service, Error> {
        let Self { client, wanted, token, attachments, settings, budget, ejection, allow_empty } = self;
        wanted.check().map_err(invalid)?;
        let options = &client.0.options;
        let own = [("interface", Some(&wanted.interface)), ("group", wanted.group.as_ref())];
        let own = own.into_iter().chain([("version", wanted.version.as_ref())]);
        let cluster = Cluster::builder(wanted.to_string(), Directory::live(&client.0.name))
            .parameters(own.filter_map(|(key, value)| Some((key, value?))))
            .parameters(&options.parameters)
            .settings(settings)
            .budget(budget)
            .ejection(ejection)
            .stale_limit(options.stale_limit)
            .build();

        let (source, wants_load) = (client.source()?, Arc::<AtomicBool>::default());
        let application = options.parameters.get("application");
        let terms = Terms {
            connections: client.0.connections.clone(),
            application: application.cloned(),
            token,
            are_registered: matches!(source, Source::Registry(_)),
            wants_load: wants_load.clone(),
        };
        let mut keeper = Keeper::new(&client, &cluster, terms);
        match source {
            Source::Direct(addresses) => {
                let exports = direct_exports(&wanted, &addresses)?;
                keeper.list(exports.clone());
                if !allow_empty {
                    try_join_all(exports.iter().map(|export| rule_out_fallback(export, &client))).await?;
                }
            }
            Source::Registry(registry) => {
                let mut discovery = Discovery::start(&registry, &wanted, application.map(String::as_str));
                let exports = discovery.settle().await;
                if !allow_empty && !exports.iter().any(|export| wanted.matches(export)) {
                    return Err(match discovery.failure() {
                        Some(cause) => Error::new(ErrorKind::Discovery, format!("cannot find {wanted}: {cause}"))
                            .with_hint((!exports.is_empty()).then(|| offers(&exports, &wanted.to_string()))),
                        None => wanted.missing_from(&registry, &client.0.name, &exports).await,
                    });
                }
                keeper.follow(discovery);
            }
        }

        let (_keeper, dropped) = oneshot::channel();
        tokio::spawn(keeper.run(client.begin_work()?, dropped));
        let (name, signatures) = (wanted.to_string(), Mutex::default());
        Ok(Service(Arc::new(Shared { client, name, cluster, attachments, wants_load, signatures, _keeper })))
    }
}

fn direct_exports(wanted: &Wanted, addresses: &[Export]) -> Result<Vec<Arc<Export>>, Error> {
    let exports = addresses.iter().filter_map(|address| wanted.at(address).transpose());
    let exports: Vec<_> = exports.map(|export| export.map(Arc::new)).collect::<Result<_, _>>().map_err(invalid)?;
    if exports.is_empty() { Err(invalid("no URL has the protocol that was asked for")) } else { Ok(exports) }
}

/// Triple answers a call for an unknown group or version from another export of the interface, so this asks first.
async fn rule_out_fallback(export: &Export, client: &Client) -> Result<(), Error> {
    if export.protocol() != Some(Protocol::Triple) || (export.group().is_none() && export.version().is_none()) {
        return Ok(());
    }
    let (all, service) = (inventory(export, client).await, export.service());
    if all.iter().all(|other| other.interface() != export.interface()) || all.iter().any(|it| it.service() == service) {
        return Ok(());
    }
    let message = format!("{export} does not export {}", service.escape_debug());
    Err(Error::new(ErrorKind::UnknownService, message).with_hint(Some(offers(&all, &service))))
}

fn invalid(cause: impl fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidOptions, cause)
}

impl fmt::Debug for ServiceBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServiceBuilder")
            .field("client", &self.client)
            .field("wanted", &self.wanted)
            .finish_non_exhaustive()
    }
}
