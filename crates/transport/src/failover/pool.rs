use std::fmt::Debug;
use std::task::{Context, Poll};

use super::search::LinkId;
use crate::scheme::BoxFuture;
use crate::{Connector, Error, ErrorKind, Link, Uri};

/// A peer greets a client that has not logged in with a frame or two.
const MAX_EARLY_FRAMES: usize = 16;

/// The links that are not the current one: those being dialled, and spares, which are kept alive.
pub(super) struct Pool<F> {
    connector: Connector<F>,
    slots: Vec<(LinkId, Slot<F>)>,
}

enum Slot<F> {
    Dialling(BoxFuture<Result<Link<F>, Error>>),
    Spare(Link<F>, Vec<F>),
}

pub(super) enum News {
    Dialled(LinkId),
    Failed(LinkId, Error),
}

impl<F: Debug + Send + 'static> Pool<F> {
    pub(super) fn new(connector: Connector<F>) -> Self {
        Self { connector, slots: Vec::new() }
    }

    pub(super) fn dial(&mut self, id: LinkId, uri: Uri) {
        self.slots.push((id, Slot::Dialling(Box::pin(self.connector.dial(uri)))));
    }

    pub(super) fn discard(&mut self, id: LinkId) {
        self.slots.retain(|slot| slot.0 != id);
    }

    pub(super) fn clear(&mut self) {
        self.slots.clear();
    }

    /// A spare, with the frames that it has received.
    pub(super) fn take(&mut self, id: LinkId) -> (Link<F>, Vec<F>) {
        match self.slots.extract_if(.., |slot| slot.0 == id).next() {
            Some((_, Slot::Spare(link, frames))) => (link, frames),
            _ => unreachable!("the machine opens only links that it was told are dialled"),
        }
    }

    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<News> {
        for (id, slot) in &mut self.slots {
            let id = *id;
            match slot.poll(cx) {
                Poll::Pending => {}
                Poll::Ready(Ok(())) => return Poll::Ready(News::Dialled(id)),
                Poll::Ready(Err(error)) => {
                    self.discard(id);
                    return Poll::Ready(News::Failed(id, error));
                }
            }
        }
        Poll::Pending
    }
}

impl<F> Slot<F> {
    /// Ready when a dial ends or a spare fails.
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        match self {
            Self::Dialling(dial) => dial.as_mut().poll(cx).map_ok(|link| *self = Self::Spare(link, Vec::new())),
            Self::Spare(link, frames) => {
                while let Poll::Ready(frame) = link.poll_receive(cx)? {
                    if frames.len() == MAX_EARLY_FRAMES {
                        return Poll::Ready(Err(Error::new(ErrorKind::Protocol, "too many frames before the login")));
                    }
                    frames.push(frame);
                }
                let _ = link.poll_flush(cx)?;
                Poll::Pending
            }
        }
    }
}
