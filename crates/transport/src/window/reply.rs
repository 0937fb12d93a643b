use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::sync::oneshot;

use crate::Error;

/// The outcome of a request, which comes by its deadline. The request goes on if this is dropped.
#[derive(Debug)]
pub struct Reply<T>(oneshot::Receiver<Result<T, RequestError>>);

impl<T> Future for Reply<T> {
    type Output = Result<T, RequestError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0)
            .poll(cx)
            .map(|sent| sent.unwrap_or_else(|_| Err(RequestError::new(Error::closed(), true))))
    }
}

/// A request ended with no answer from the peer.
#[derive(Clone, Debug)]
pub struct RequestError {
    cause: Error,
    was_sent: bool,
}

impl RequestError {
    pub(super) fn new(cause: Error, was_sent: bool) -> Self {
        Self { cause, was_sent }
    }

    /// Whether the peer may have carried it out. If not, no link was ever given it, and it is safe to repeat.
    pub fn is_outcome_unknown(&self) -> bool {
        self.was_sent
    }

    /// What ended it.
    pub fn cause(&self) -> &Error {
        &self.cause
    }
}

impl fmt::Display for RequestError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", if self.was_sent { "outcome unknown" } else { "not done" }, self.cause)
    }
}

impl std::error::Error for RequestError {}

/// Where an outcome goes. Using it consumes it, so no request ends twice.
pub(super) enum Completion<T> {
    Future(oneshot::Sender<Result<T, RequestError>>),
    Callback(Box<dyn FnOnce(Result<T, RequestError>) + Send>),
    Nobody,
}

impl<T> Completion<T> {
    pub(super) fn future() -> (Self, Reply<T>) {
        let (sender, receiver) = oneshot::channel();
        (Self::Future(sender), Reply(receiver))
    }

    pub(super) fn finish(self, outcome: Result<T, RequestError>) {
        match self {
            Self::Future(sender) => drop(sender.send(outcome)),
            Self::Callback(callback) => {
                if catch_unwind(AssertUnwindSafe(|| callback(outcome))).is_err() {
                    tracing::error!("a request's callback panicked");
                }
            }
            Self::Nobody => {}
        }
    }
}
