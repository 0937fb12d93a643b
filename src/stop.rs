//! Ending a command early, in good order.

use std::time::Duration;
use std::{io, process};

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

/// From now on, SIGTERM or Ctrl-C completes the returned future. A second one, or the end of `grace`, ends the process.
pub(crate) fn on_signal(grace: Duration) -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (stop, stopped) = oneshot::channel();
    tokio::spawn(async move {
        let mut signalled = async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
        signalled().await;
        stop.send(()).ok();
        tokio::time::timeout(grace, signalled()).await.ok();
        tracing::error!("stopped with work of unknown outcome");
        process::exit(1);
    });
    Ok(async { stopped.await.unwrap_or_default() })
}
