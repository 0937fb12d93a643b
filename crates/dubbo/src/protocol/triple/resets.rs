//! Cancels calls without ending the connection.
//!
//! Dropping a stream resets it, and Netty takes more than 200 resets in 30 seconds for an attack: it closes the
//! connection, and every other call on it is lost. So beyond a budget, a cancelled call's answer is awaited and thrown
//! away. The provider stops no method for a reset anyway, and it has been told the deadline.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use h2::RecvStream;
use h2::client::ResponseFuture;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

use crate::protocol::MAX_CALLS;

/// Two periods of ours can overlap one of Netty's.
const RESETS_PER_PERIOD: u32 = 80;
const PERIOD: Duration = Duration::from_secs(30);
/// A call that is not answered even by then is reset after all.
const MAX_LINGER: Duration = Duration::from_secs(600);

pub(super) struct Resets {
    /// When the period began, and the resets since.
    spent: Mutex<(Instant, u32)>,
    lingering: Arc<Semaphore>,
}

impl Resets {
    pub(super) fn new() -> Self {
        Self { spent: Mutex::new((Instant::now(), 0)), lingering: Arc::new(Semaphore::new(MAX_CALLS)) }
    }

    pub(super) fn await_response(&self, response: ResponseFuture) -> Awaited<'_> {
        Awaited { resets: self, response: Some(response) }
    }

    fn try_spend(&self) -> bool {
        let mut spent = self.spent.lock();
        if spent.0.elapsed() >= PERIOD {
            *spent = (Instant::now(), 0);
        }
        spent.1 = spent.1.saturating_add(1);
        spent.1 <= RESETS_PER_PERIOD
    }
}

/// The head of a response. Dropping it early cancels the call.
pub(super) struct Awaited<'a> {
    resets: &'a Resets,
    response: Option<ResponseFuture>,
}

impl Future for Awaited<'_> {
    type Output = Result<http::Response<RecvStream>, h2::Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let head = ready!(Pin::new(self.response.as_mut().expect("it is not polled after its end")).poll(cx));
        self.response = None;
        Poll::Ready(head)
    }
}

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        if let Some(response) = self.response.take()
            && !self.resets.try_spend()
            && let Ok(place) = Arc::clone(&self.resets.lingering).try_acquire_owned()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(async move {
                timeout(MAX_LINGER, discard(response)).await.ok();
                drop(place);
            });
        }
    }
}

async fn discard(response: ResponseFuture) -> Result<(), h2::Error> {
    let mut body = response.await?.into_body();
    while let Some(piece) = body.data().await {
        body.flow_control().release_capacity(piece?.len())?;
    }
    body.trailers().await.map(drop)
}
