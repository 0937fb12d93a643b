use std::sync::Arc;
use std::task::{Context, Poll};

use super::list_url::ListUrl;
use super::members::Source;
use super::plan::Vetting;
use crate::scheme::{BoxFuture, LiveList};
use crate::{BoxError, Error, ErrorKind, Uri};

/// The lists of members that come from outside: `updateURIsURL`, and live ones.
pub(super) struct Lists {
    url: Option<ListUrl>,
    reading: Option<BoxFuture<Result<Vec<Uri>, BoxError>>>,
    live: Vec<(Source, Uri, LiveList)>,
    vetting: Arc<Vetting>,
}

impl Lists {
    pub(super) fn new(url: Option<ListUrl>, live: Vec<(Uri, LiveList)>, vetting: Arc<Vetting>) -> Self {
        let live = live.into_iter().enumerate().map(|(index, (uri, list))| (Source::Live(index), uri, list)).collect();
        Self { url, reading: None, live, vetting }
    }

    pub(super) fn read(&mut self) {
        if self.reading.is_none() {
            self.reading = self.url.clone().map(|url| Box::pin(url.read()) as _);
        }
    }

    pub(super) fn clear(&mut self) {
        self.reading = None;
        self.live.clear();
    }

    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<(Source, Result<Vec<Uri>, Error>)> {
        if let (Some(url), Some(reading)) = (&self.url, &mut self.reading)
            && let Poll::Ready(list) = reading.as_mut().poll(cx)
        {
            self.reading = None;
            let list = list.and_then(|uris| Ok(self.vetting.members(uris)?));
            return Poll::Ready((Source::Url, list.map_err(|cause| unreadable(url, &cause))));
        }
        for (index, (source, uri, list)) in self.live.iter_mut().enumerate() {
            let Poll::Ready(item) = list.as_mut().poll_next(cx) else { continue };
            let (source, has_ended) = (*source, item.is_none());
            let list = item.unwrap_or_else(|| Err("it has ended".into())).map_err(|cause| unreadable(uri, &cause));
            if has_ended {
                drop(self.live.remove(index));
            }
            return Poll::Ready((source, list.map(|uris| self.usable(uris))));
        }
        Poll::Pending
    }

    /// The members of a live list register themselves, so a wrong one must not hide the others.
    fn usable(&self, uris: Vec<Uri>) -> Vec<Uri> {
        let vet =
            |uri| self.vetting.members([uri]).inspect_err(|error| tracing::warn!(%error, "skipping a listed URI"));
        uris.into_iter().flat_map(vet).flatten().collect()
    }
}

fn unreadable(place: &impl std::fmt::Display, cause: &BoxError) -> Error {
    Error::new(ErrorKind::Io, format!("cannot read the list of URIs at {place}: {cause}"))
}
