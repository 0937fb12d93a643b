//! From a byte stream to a link: framing, negotiation, and the layers around them.

mod correlation;
mod framed;
mod inactivity;
mod negotiation;
mod trace;
mod write_timeout;

use std::time::Duration;

use self::framed::Framed;
use self::inactivity::Inactivity;
use self::trace::Trace;
use self::write_timeout::WriteTimeout;
use crate::scheme::Stream;
use crate::{Error, Link, Options, Uri, UriError, Wire};

pub use correlation::{Correlate, Correlation};

/// A member's options that hold whatever its scheme.
pub(crate) struct Settings {
    pub(crate) connect_timeout: Option<Duration>,
    write_timeout: Option<Duration>,
    watches_silence: bool,
    sends_keep_alives: bool,
    traces: bool,
}

impl Settings {
    pub(crate) fn take(options: &mut Options) -> Result<Self, UriError> {
        options.ignore("keepAliveResponseRequired", "each side sends its own keep-alives");
        let mut limit = |name| Ok(options.millis(name)?.filter(|limit| !limit.is_zero()));
        Ok(Self {
            connect_timeout: [limit("connectionTimeout")?, limit("connectAttemptTimeout")?].into_iter().flatten().min(),
            write_timeout: limit("soWriteTimeout")?,
            watches_silence: options.flag("useInactivityMonitor")?.unwrap_or(true),
            sends_keep_alives: options.flag("useKeepAlive")?.unwrap_or(true),
            traces: options.flag("trace")?.unwrap_or(false),
        })
    }
}

pub(crate) async fn open<W: Wire>(
    stream: Box<dyn Stream>,
    wire: W,
    uri: Uri,
    settings: Settings,
) -> Result<Link<W::Frame>, Error> {
    let mut framed = Framed::new(stream, wire);
    negotiation::negotiate(&mut framed).await?;
    let keep_alive = framed.wire.keep_alive();
    let mut link: Link<W::Frame> = Box::new(framed);
    if settings.traces {
        link = Box::new(Trace { inner: link, uri });
    }
    if let Some(limit) = settings.write_timeout {
        link = Box::new(WriteTimeout::new(link, limit));
    }
    Ok(Box::new(Inactivity::<W>::new(link, keep_alive, &settings)))
}
