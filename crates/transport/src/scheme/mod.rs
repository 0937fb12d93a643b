//! What each scheme stands for.

mod tcp;
mod tls;

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;
use std::{fmt, io};

use tokio::io::{AsyncRead, AsyncWrite};

use crate::uri::nearest;
use crate::{BoxError, Uri, UriError};

pub use tls::Tls;

pub(crate) type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;
pub(crate) type LiveList = Pin<Box<dyn futures_core::Stream<Item = Result<Vec<Uri>, BoxError>> + Send>>;
type Open = Box<dyn FnOnce() -> BoxFuture<io::Result<Box<dyn Stream>>> + Send>;
type Scheme = Arc<dyn Fn(&mut Uri) -> Result<Target, UriError> + Send + Sync>;

pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

/// The schemes that URIs may use. It knows no wire format, so one registry serves every protocol.
#[derive(Clone)]
pub struct Registry {
    schemes: BTreeMap<String, Scheme>,
    tls: Tls,
}

impl Registry {
    /// The built-in schemes: `tcp`, `nio`, `ssl`, `nio+ssl`, their `auto` spellings, and `failover`.
    pub fn new() -> Self {
        let empty = Self { schemes: BTreeMap::new(), tls: Tls::new() };
        let plain = ["tcp", "nio", "auto", "auto+nio"].iter().fold(empty, |all, name| all.scheme(name, tcp::target));
        plain.scheme("failover", |_| Ok(Target(Kind::Members))).tls(Tls::new())
    }

    /// Sets whom the built-in TLS schemes trust, and who they say they are.
    #[must_use]
    pub fn tls(mut self, tls: Tls) -> Self {
        self.tls = tls.clone();
        ["ssl", "nio+ssl", "auto+ssl", "auto+nio+ssl"].iter().fold(self, |all, name| {
            let tls = tls.clone();
            all.scheme(name, move |uri| tls.target(uri))
        })
    }

    /// Adds a scheme, or replaces one.
    ///
    /// `resolve` checks a URI and takes the [options](Uri::options) that it knows. It is called to check a URI and
    /// again for each attempt, so it must start nothing: that is for the [`Target`] to do.
    #[must_use]
    pub fn scheme(
        mut self,
        name: &str,
        resolve: impl Fn(&mut Uri) -> Result<Target, UriError> + Send + Sync + 'static,
    ) -> Self {
        self.schemes.insert(name.to_ascii_lowercase(), Arc::new(resolve));
        self
    }

    pub(crate) fn resolve(&self, uri: &mut Uri) -> Result<Target, UriError> {
        let Some(resolve) = self.schemes.get(uri.scheme()) else {
            let names = || self.schemes.keys().map(String::as_str);
            let advice = match nearest(uri.scheme(), names()) {
                Some(name) => format!("did you mean `{name}`?"),
                None => format!("the schemes are {}", names().collect::<Vec<_>>().join(", ")),
            };
            return Err(UriError::new(format!("unknown scheme `{}`; {advice}", uri.scheme())));
        };
        resolve(uri)
    }

    pub(crate) fn tls_settings(&self) -> &Tls {
        &self.tls
    }
}

impl Default for Registry {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.schemes.keys()).finish()
    }
}

/// What a URI stands for.
pub struct Target(pub(crate) Kind);

pub(crate) enum Kind {
    Stream(Dial),
    /// The members that the URI itself lists.
    Members,
    Live(LiveList),
}

pub(crate) struct Dial {
    pub(crate) open: Open,
    pub(crate) is_encrypted: bool,
}

impl Target {
    /// One peer, to which `open` makes a byte stream. The caller bounds the time that it takes.
    pub fn stream<S, Opening>(open: impl FnOnce() -> Opening + Send + 'static) -> Self
    where
        S: AsyncRead + AsyncWrite + Send + Unpin + 'static,
        Opening: Future<Output = io::Result<S>> + Send + 'static,
    {
        let open = Box::new(|| Box::pin(async { Ok(Box::new(open().await?) as Box<dyn Stream>) }) as BoxFuture<_>);
        Self(Kind::Stream(Dial { open, is_encrypted: false }))
    }

    /// Marks a stream as encrypted: the URIs that its peer sends are then reached by the same scheme.
    #[must_use]
    pub fn encrypted(mut self) -> Self {
        if let Kind::Stream(dial) = &mut self.0 {
            dial.is_encrypted = true;
        }
        self
    }

    /// Failover over a list that changes, with all the options of `failover:`.
    ///
    /// Each item replaces the list. After an error, or the stream's end, the last list stays. The stream must do
    /// nothing until it is polled.
    pub fn live_list(lists: impl futures_core::Stream<Item = Result<Vec<Uri>, BoxError>> + Send + 'static) -> Self {
        Self(Kind::Live(Box::pin(lists)))
    }

    pub(crate) fn into_dial(self, uri: &Uri) -> Result<Dial, UriError> {
        match self.0 {
            Kind::Stream(dial) => Ok(dial),
            _ => Err(UriError::new(format!("`{uri}` is a list, where one peer is needed"))),
        }
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Target").finish_non_exhaustive()
    }
}
