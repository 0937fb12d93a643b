//! One service: its providers as a cluster, and the calls to them.

mod builder;
mod call;
mod keeper;
mod peer;
mod roster;
mod settings;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;
use towline_cluster::{Cluster, Counters, MemberCounters};

pub use self::builder::ServiceBuilder;
pub use self::call::Call;
use self::peer::Peer;
use crate::client::Source;
use crate::{Client, Error, Export, IntoArguments, Signature};

/// The providers of one interface, group and version. Clones are cheap, and share one budget for retries.
///
/// A task keeps its providers and rules current until the last clone is dropped or the client is closed.
#[derive(Clone)]
pub struct Service(Arc<Shared>);

struct Shared {
    client: Client,
    name: String,
    cluster: Cluster<Peer>,
    attachments: Vec<(String, String)>,
    wants_load: Arc<AtomicBool>,
    /// What the providers published, and the list of providers that it was read for.
    signatures: Mutex<Option<(Members, Arc<[Signature]>)>>,
    _keeper: oneshot::Sender<()>,
}

type Members = Arc<[towline_cluster::Member<Peer>]>;

impl Service {
    /// Calls a method with a tuple of arguments, such as `()` or `("a", 1)`, and reads its result as a `T`.
    ///
    /// The call ends by its deadline. Dropping the future cancels it, and leaves unknown whether it ran.
    pub async fn call<T: DeserializeOwned>(&self, method: &str, arguments: impl IntoArguments) -> Result<T, Error> {
        Ok(self.request(method, arguments).send().await?.decode()?)
    }

    /// Begins a typed call that has attachments or settings of its own.
    pub fn request<'a>(&'a self, method: &'a str, arguments: impl IntoArguments) -> Call<'a> {
        Call::typed(self, method, arguments.into_arguments())
    }

    /// Begins a generic call, whose arguments are a JSON array.
    ///
    /// The arguments are checked against the types that the providers published, which also choose among overloads.
    /// To name one, write the method as `find(long)`.
    pub fn request_json<'a>(&'a self, method: &'a str, array: &'a str) -> Call<'a> {
        Call::generic(self, method, array)
    }

    /// The providers that calls may go to now, before routing.
    pub fn exports(&self) -> Vec<Export> {
        self.members().iter().map(|member| Export::clone(member.service().export())).collect()
    }

    /// Totals of calls, attempts and retries.
    pub fn counters(&self) -> Counters {
        self.0.cluster.counters()
    }

    /// What is known of each provider.
    pub fn member_counters(&self) -> Vec<MemberCounters> {
        self.0.cluster.member_counters()
    }

    fn members(&self) -> Members {
        self.0.cluster.directory().members().unwrap_or_default()
    }

    /// Reads the signatures once for each list of providers. A call can do without them, so a failure leaves the last.
    async fn signatures(&self) -> Arc<[Signature]> {
        let members = self.members();
        let known = self.0.signatures.lock().clone();
        let last = match known {
            Some((listed, signatures)) if Arc::ptr_eq(&listed, &members) => return signatures,
            known => known.map(|(_, signatures)| signatures).unwrap_or_default(),
        };
        let Ok(Source::Registry(registry)) = self.0.client.source() else { return last };
        let exports: Vec<_> = members.iter().map(|member| &**member.service().export()).collect();
        let signatures = registry.signatures_of_all(&exports).await.map_or(last, Arc::from);
        *self.0.signatures.lock() = Some((members, signatures.clone()));
        signatures
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service").field("name", &self.0.name).field("exports", &self.exports()).finish()
    }
}
