//! One call, from its arguments to its result.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use towline_cluster::Setting;

use super::Service;
use crate::ErrorKind::{BadArgument, UnknownMethod, UnknownService};
use crate::client::Source;
use crate::error::choices;
use crate::inventory::inventory;
use crate::protocol::Invocation;
use crate::signature::{Method, guesses, values_in};
use crate::wanted::offers;
use crate::{Arguments, Error, Fault, Outcome, Reply, Settings};

pub(super) const TAG: &str = "dubbo.tag";
pub(super) const FORCE_TAG: &str = "dubbo.force.tag";
/// Asks a provider for its load, and carries the answer.
pub(super) const LOAD: &str = "lb_adaptive";

/// A call that is yet to be sent.
#[must_use]
pub struct Call<'a> {
    service: &'a Service,
    method: &'a str,
    input: Input<'a>,
    attachments: Vec<(String, String)>,
    settings: Option<Arc<Settings>>,
}

enum Input<'a> {
    Typed(Result<Arguments, Fault>),
    Json(&'a str),
}

/// A call as the cluster sees it.
#[derive(Clone)]
pub(super) struct Request {
    invocation: Arc<Invocation>,
    settings: Option<Arc<Settings>>,
}

impl<'a> Call<'a> {
    pub(super) fn typed(service: &'a Service, method: &'a str, arguments: Result<Arguments, Fault>) -> Self {
        Self { service, method, input: Input::Typed(arguments), attachments: Vec::new(), settings: None }
    }

    pub(super) fn generic(service: &'a Service, method: &'a str, array: &'a str) -> Self {
        Self { service, method, input: Input::Json(array), attachments: Vec::new(), settings: None }
    }

    /// Sets an attachment, which the provider finds in its `RpcContext`.
    pub fn attach(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.attachments.push((key.into(), value.into()));
        self
    }

    /// Sends it to the providers with this tag, as [`ServiceBuilder::tag`](crate::ServiceBuilder::tag) does.
    pub fn tag(self, tag: impl Into<String>) -> Self {
        self.attach(TAG, tag)
    }

    /// Settings for this call alone. They beat all others, except a provider's cap on retries.
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings: Some(Arc::new(settings)), ..self }
    }

    /// Each setting that it would be sent with now, and where that comes from.
    pub async fn explain(&self) -> Result<Vec<Setting>, Error> {
        let (method, arguments) = match &self.input {
            Input::Typed(arguments) => (self.method, arguments.clone()?),
            Input::Json(array) => {
                let method = Method::parse(self.method);
                (method.name, self.encode(&method, array).await?)
            }
        };
        Ok(self.service.0.cluster.explain(&self.request(method, arguments)?))
    }

    /// Makes the call, which ends by its deadline. Under failsafe and failback, a failure gives Java's `null`.
    pub async fn send(self) -> Result<Reply, Error> {
        let _work = self.service.0.client.begin_work()?;
        match &self.input {
            Input::Typed(arguments) => match self.invoke(self.method, arguments.clone()?).await {
                Err(error) if matches!(error.kind(), UnknownMethod | BadArgument) => {
                    Err(error.with_hint(Box::pin(self.what_exists(self.method)).await))
                }
                result => result,
            },
            Input::Json(array) => Box::pin(self.send_json(array)).await,
        }
    }

    async fn send_json(&self, array: &str) -> Result<Reply, Error> {
        let method = Method::parse(self.method);
        match self.invoke(method.name, self.encode(&method, array).await?).await {
            Err(error) if is_overloaded(&error) => self.try_overloads(method.name, array).await.unwrap_or_else(|| {
                let hint = format!("name an overload by its types, as in \"{}(java.lang.String,int)\"", method.name);
                Err(error.with_hint(Some(hint)))
            }),
            Err(error) => {
                let hint = match (error.kind(), self.service.0.client.source()) {
                    (UnknownService | UnknownMethod, Ok(Source::Direct(_))) => self.ask_what_exists(method.name).await,
                    (UnknownMethod | BadArgument, _) => self.what_exists(method.name).await,
                    _ => None,
                };
                Err(error.with_hint(hint))
            }
            result => result,
        }
    }

    async fn encode(&self, method: &Method<'_>, array: &str) -> Result<Arguments, Error> {
        values_in(array)?;
        let names = self.method_names();
        if !names.is_empty() && !names.contains(method.name) {
            let message = format!("{} has no method {:?}", self.service.0.name, method.name);
            return Err(Error::new(UnknownMethod, message).with_hint(self.what_exists(method.name).await));
        }
        let signatures = self.service.signatures().await;
        let overloads: Vec<_> = signatures.iter().filter(|signature| signature.name() == method.name).collect();
        match method.full_types() {
            _ if !overloads.is_empty() => method.bind(&overloads, array),
            Some(types) => Ok(Arguments::from_json_with_types(&types, array)?),
            None => Ok(Arguments::from_json(array)?),
        }
    }

    /// Where no types are published, tries those that the values suggest. The provider refuses a wrong guess unrun.
    async fn try_overloads(&self, method: &str, array: &str) -> Option<Result<Reply, Error>> {
        for types in guesses(&values_in(array).ok()?) {
            let Ok(arguments) = Arguments::from_json_with_types(&types, array) else { continue };
            match self.invoke(method, arguments).await {
                Err(error) if error.kind() == UnknownMethod && error.outcome() == Outcome::NotRun => {}
                result => return Some(result),
            }
        }
        None
    }

    async fn invoke(&self, method: &str, arguments: Arguments) -> Result<Reply, Error> {
        Ok(self.service.0.cluster.call(self.request(method, arguments)?).await?.unwrap_or_default())
    }

    fn request(&self, method: &str, arguments: Arguments) -> Result<Request, Fault> {
        let mut invocation = Invocation::new(method, arguments);
        for (key, value) in self.service.0.attachments.iter().chain(&self.attachments) {
            invocation.attach(key, value)?;
        }
        if self.service.0.wants_load.load(Relaxed) {
            invocation.attach(LOAD, "1")?;
        }
        Ok(Request { invocation: Arc::new(invocation), settings: self.settings.clone() })
    }

    /// The names of the methods that any provider has, or none if one of them does not say.
    fn method_names(&self) -> BTreeSet<String> {
        let members = self.service.members();
        let exports = members.iter().map(|member| member.service().export());
        let all_say = exports.clone().all(|export| export.methods().next().is_some());
        exports.filter(|_| all_say).flat_map(|export| export.methods()).map(Into::into).collect()
    }

    /// Without a registry, only a provider can say.
    async fn ask_what_exists(&self, method: &str) -> Option<String> {
        let export = self.service.members().first()?.service().export().clone();
        let all = inventory(&export, &self.service.0.client).await;
        match all.iter().find(|other| other.service() == export.service()) {
            Some(own) => Some(format!("its methods are: {}", choices(own.methods(), method))),
            None => (!all.is_empty()).then(|| offers(&all, &export.service())),
        }
    }

    async fn what_exists(&self, method: &str) -> Option<String> {
        let names = self.method_names();
        if !names.contains(method) {
            return (!names.is_empty()).then(|| format!("its methods are: {}", choices(names, method)));
        }
        let signatures = self.service.signatures().await;
        let overloads: Vec<_> = signatures.iter().filter(|signature| signature.name() == method).collect();
        (!overloads.is_empty()).then(|| format!("expected: {}", choices(overloads, method)))
    }
}

fn is_overloaded(error: &Error) -> bool {
    error.outcome() == Outcome::NotRun && error.fault().is_some_and(|fault| fault.to_string().contains("is overloaded"))
}

impl fmt::Debug for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call")
            .field("service", &self.service.0.name)
            .field("method", &self.method)
            .finish_non_exhaustive()
    }
}

impl AsRef<Arc<Invocation>> for Request {
    fn as_ref(&self) -> &Arc<Invocation> {
        &self.invocation
    }
}

impl towline_cluster::Request for Request {
    fn method(&self) -> &str {
        self.invocation.method()
    }

    fn argument(&self, index: usize) -> Option<Cow<'_, str>> {
        self.invocation.arguments().text(index).map(Cow::Owned)
    }

    fn attachment(&self, key: &str) -> Option<&str> {
        self.invocation.attachment(key)
    }

    fn tag(&self) -> Option<&str> {
        self.attachment(TAG)
    }

    fn force_tag(&self) -> bool {
        self.attachment(FORCE_TAG).is_some_and(|flag| flag.eq_ignore_ascii_case("true"))
    }

    fn settings(&self) -> Option<&Settings> {
        self.settings.as_deref()
    }
}
