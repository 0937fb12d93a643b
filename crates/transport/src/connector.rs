use std::fmt::{self, Debug};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::alarm::LONGEST;
use crate::failover::Plan;
use crate::layer::{self, Settings};
use crate::scheme::{BoxFuture, Dial, Stream};
use crate::{Error, ErrorKind, Failover, Link, Options, Registry, Target, Uri, UriError, Wire};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// Opens links that carry frames of type `F`: a wire format, the schemes, and the layers. Clones are cheap.
pub struct Connector<F> {
    wire: MakeWire<F>,
    registry: Registry,
    layers: Vec<Layer<F>>,
    timeout: Duration,
    seed: Option<u64>,
}

type MakeWire<F> = Arc<dyn Fn(&mut Options) -> Result<Handshake<F>, UriError> + Send + Sync>;
type Handshake<F> = Box<dyn FnOnce(Box<dyn Stream>, Uri, Settings) -> BoxFuture<Result<Link<F>, Error>> + Send>;
type Layer<F> = Arc<dyn Fn(Link<F>, &Uri) -> Link<F> + Send + Sync>;

impl<F: Debug + Send + 'static> Connector<F> {
    /// A connector with the built-in schemes.
    ///
    /// `wire` makes the wire format for one link, and takes the member's options that it knows, such as `wireFormat.*`.
    /// It is also called just to check a URI.
    pub fn new<W: Wire<Frame = F>>(wire: impl Fn(&mut Options) -> Result<W, UriError> + Send + Sync + 'static) -> Self {
        let wire = Arc::new(move |options: &mut Options| {
            let wire = wire(options)?;
            let handshake: Handshake<F> =
                Box::new(|stream, uri, settings| Box::pin(layer::open(stream, wire, uri, settings)));
            Ok(handshake)
        });
        Self { wire, registry: Registry::new(), layers: Vec::new(), timeout: DEFAULT_TIMEOUT, seed: None }
    }

    /// Uses these schemes.
    #[must_use]
    pub fn registry(mut self, registry: Registry) -> Self {
        self.registry = registry;
        self
    }

    /// Wraps each link after its handshake, outside the built-in layers and those added before.
    #[must_use]
    pub fn layer(mut self, wrap: impl Fn(Link<F>, &Uri) -> Link<F> + Send + Sync + 'static) -> Self {
        self.layers.push(Arc::new(wrap));
        self
    }

    /// How long DNS, TCP, TLS and the handshake may take together, unless the URI says; 30 s by default. The wait for
    /// [`Failover::established`] may take as long again.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout.min(LONGEST);
        self
    }

    /// Makes shuffling and jitter repeat from run to run.
    #[must_use]
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// Checks the whole URI, and gives a failover that starts to connect when it is first polled.
    ///
    /// For a plain URI, that makes one attempt and never reconnects.
    pub fn failover(&self, uri: Uri) -> Result<Failover<F>, UriError> {
        let connector = self.clone();
        let check = Box::new(move |uri: &mut Uri| connector.prepare(uri).map(|(dial, ..)| dial.is_encrypted));
        let plan = Plan::new(uri, &self.registry, check, self.timeout)?;
        Ok(Failover::new(self.clone(), plan, self.seed.unwrap_or_else(|| fastrand::u64(..))))
    }

    /// A failover whose only link runs over a stream that is already open. `uri` names the peer in errors and gives the
    /// options of the wire format and the layers; its scheme need not be registered.
    pub fn over(
        &self,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        uri: Uri,
    ) -> Result<Failover<F>, UriError> {
        let stream = Arc::new(Mutex::new(Some(stream)));
        let registry = self.registry.clone().scheme(uri.scheme(), move |_| {
            let stream = Arc::clone(&stream);
            Ok(Target::stream(move || {
                std::future::ready(stream.lock().take().ok_or(std::io::ErrorKind::NotConnected.into()))
            }))
        });
        self.clone().registry(registry).failover(uri)
    }

    /// Opens one link to a plain URI.
    pub fn dial(&self, mut uri: Uri) -> impl Future<Output = Result<Link<F>, Error>> + Send + use<F> {
        let prepared = self.prepare(&mut uri).and_then(|parts| uri.options().finish().map(|_| parts));
        let (layers, timeout) = (self.layers.clone(), self.timeout);
        async move {
            let (dial, handshake, settings) = prepared?;
            let timeout = settings.connect_timeout.unwrap_or(timeout);
            let mut stage = "connecting";
            let opening = async {
                let stream = (dial.open)().await?;
                stage = "in the handshake";
                handshake(stream, uri.clone(), settings).await
            };
            let Ok(link) = tokio::time::timeout(timeout, opening).await else {
                return Err(Error::new(ErrorKind::TimedOut, format!("timed out {stage} after {timeout:?}")));
            };
            Ok(layers.iter().fold(link?, |link, wrap| wrap(link, &uri)))
        }
    }

    /// Lets the scheme, the wire format and the layers each take their options.
    fn prepare(&self, uri: &mut Uri) -> Result<(Dial, Handshake<F>, Settings), UriError> {
        let dial = self.registry.resolve(uri)?.into_dial(uri)?;
        Ok((dial, (self.wire)(uri.options())?, Settings::take(uri.options())?))
    }
}

impl<F> Clone for Connector<F> {
    fn clone(&self) -> Self {
        Self { wire: Arc::clone(&self.wire), registry: self.registry.clone(), layers: self.layers.clone(), ..*self }
    }
}

impl<F> Debug for Connector<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connector").field("registry", &self.registry).finish_non_exhaustive()
    }
}
