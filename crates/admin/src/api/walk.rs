//! One request's share of a scan: page after page, until its time or its count is up.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use towline_broker::{Action, Bookmark, Filter, Found, MessageKey, OperatorError, Selection, Source};
use towline_message::Text;

use super::input::{Parsed, Within, given};
use crate::cause;
use crate::visit::Visit;

/// Long enough that a call's own cost is small, and short enough to show progress and to be called off.
const STINT: Duration = Duration::from_secs(1);
/// Of the messages that a look holds at once.
const MAX_PAGE_MESSAGES: u64 = 1000;

/// The `Selection` and `Transfer` of the OpenAPI document, and the parameters of a browse.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Wanted {
    #[serde(deserialize_with = "given")]
    pub(super) to: Option<String>,
    #[serde(deserialize_with = "given")]
    pub(super) keys: Option<Vec<Parsed<MessageKey>>>,
    #[serde(deserialize_with = "given")]
    pub(super) selector: Option<String>,
    #[serde(deserialize_with = "given")]
    pub(super) cause: Option<String>,
    #[serde(deserialize_with = "given")]
    pub(super) limit: Option<Within<1, { u64::MAX }>>,
    #[serde(deserialize_with = "given")]
    pub(super) from: Option<Parsed<Bookmark>>,
}

#[derive(Serialize)]
pub(super) struct Progress {
    pub(super) affected: u64,
    pub(super) skipped: u64,
    pub(super) next: Option<String>,
}

pub(super) struct Walk<'a> {
    visit: &'a Visit,
    source: &'a Source,
    action: Action,
    selection: Selection,
    limit: u64,
    deadline: Option<Instant>,
    next: Option<Bookmark>,
    pages: u64,
    affected: u64,
    skipped: u64,
}

impl<'a> Walk<'a> {
    pub(super) fn new(visit: &'a Visit, source: &'a Source, action: Action, wanted: Wanted) -> Self {
        let keys = wanted.keys.map(|keys| BTreeSet::from_iter(keys.into_iter().map(|key| key.0)));
        let selection = Selection { keys, selector: wanted.selector.map(Text::from), filter: wanted.cause.map(caused) };
        let (limit, next) = (wanted.limit.map_or(u64::MAX, |limit| limit.0), wanted.from.map(|from| from.0));
        let deadline = Some(Instant::now() + STINT);
        Self { visit, source, action, selection, limit, deadline, next, pages: 0, affected: 0, skipped: 0 }
    }

    /// Goes on until it has the message, or knows that there is none.
    pub(super) fn to(key: MessageKey, visit: &'a Visit, source: &'a Source, action: Action) -> Self {
        let wanted = Wanted { keys: Some(vec![Parsed(key)]), limit: Some(Within(1)), ..Wanted::default() };
        Self { deadline: None, ..Self::new(visit, source, action, wanted) }
    }

    /// Does the next page, and returns what a look found on it. None once this request has done its share.
    pub(super) async fn step(&mut self) -> Result<Option<Vec<Found>>, OperatorError> {
        let is_late = self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        if self.pages > 0 && (self.next.is_none() || self.affected >= self.limit || is_late) {
            return Ok(None);
        }
        let is_look = self.action == Action::Look;
        let limit = (self.limit - self.affected).min(if is_look { MAX_PAGE_MESSAGES } else { u32::MAX.into() });
        let page = self.visit.operator.scan(self.source, &self.selection, &self.action, self.next, limit as usize);
        let page = page.await?;
        if !is_look {
            self.visit.count(page.affected);
        }
        self.next = page.next;
        self.pages += 1;
        self.affected += page.affected;
        self.skipped += page.skipped;
        Ok(Some(page.found))
    }

    /// Does this request's share of a change.
    pub(super) async fn finish(mut self) -> Result<Progress, OperatorError> {
        loop {
            match self.step().await {
                Ok(Some(_)) => {}
                Ok(None) => return Ok(self.progress()),
                // A refusal says that nothing has changed. So what is done is reported, and the next call is refused.
                Err(error) if self.affected > 0 && error != OperatorError::Stopped => return Ok(self.progress()),
                Err(error) => return Err(error),
            }
        }
    }

    pub(super) fn progress(&self) -> Progress {
        Progress { affected: self.affected, skipped: self.skipped, next: self.next.map(|next| next.to_string()) }
    }
}

fn caused(wanted: String) -> Filter {
    Arc::new(move |message| cause::normalise(&cause::stated(message).unwrap_or_default()) == wanted)
}
