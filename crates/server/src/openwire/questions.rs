//! Questions from other brokers' links. They travel in the token of a `ConnectionControl`, and so do the answers.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;

use bytes::Bytes;
use tokio::task::JoinSet;
use towline_broker::{Error, ErrorKind, Identity};
use towline_openwire::{ConnectionControl, DataResponse, DataStructure, Frame};

use super::events;
use super::link::Link;

/// A link has two questions open at most.
const MAX_OPEN: usize = 8;
/// More than a message of the largest size, which may be on its way.
const MAX_UNREAD_BYTES: usize = 128 << 20;

type Answer = Pin<Box<dyn Future<Output = Result<Bytes, Error>> + Send>>;
type Ask = dyn Fn(&Identity, &[u8]) -> Answer + Send + Sync;

/// Answers the questions of other brokers' links, which may take any time. It checks their rights itself.
#[derive(Clone)]
pub struct Answerer(Arc<Ask>);

impl Answerer {
    /// `ask` is given who asks, and what.
    pub fn new<F>(ask: impl Fn(&Identity, &[u8]) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Bytes, Error>> + Send + 'static,
    {
        Self(Arc::new(move |who, question| Box::pin(ask(who, question))))
    }
}

impl fmt::Debug for Answerer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Answerer").finish_non_exhaustive()
    }
}

/// One connection's open questions, which end with it.
pub(super) struct Questions {
    answerer: Option<Answerer>,
    open: Option<JoinSet<()>>,
}

impl Questions {
    pub(super) fn new(answerer: Option<Answerer>) -> Self {
        Self { answerer, open: None }
    }

    pub(super) fn ask(&mut self, who: &Identity, question: &[u8], id: i32, link: &Arc<Link>) -> Result<(), Error> {
        let answerer = self.answerer.as_ref().ok_or_else(|| Error::new(ErrorKind::Denied, "it serves no links"))?;
        let open = self.open.get_or_insert_default();
        while open.try_join_next().is_some() {}
        // A peer that does not read its answers would have them pile up.
        if open.len() >= MAX_OPEN || link.unwritten_bytes() >= MAX_UNREAD_BYTES {
            return Err(Error::new(ErrorKind::NoRoom, "this connection has too many questions open"));
        }
        let (answer, link) = (answerer.0(who, question), link.clone());
        open.spawn(async move {
            link.send(&Frame::one_way(match answer.await {
                Ok(token) => {
                    let control = ConnectionControl { token: Some(token), ..ConnectionControl::default() };
                    DataResponse { correlation_id: id, data: Some(DataStructure::command(control)) }.into()
                }
                Err(error) => events::reply(id, Err(events::exception(&error))),
            }));
        });
        Ok(())
    }
}
