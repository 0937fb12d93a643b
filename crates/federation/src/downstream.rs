//! What a downstream link asks the other Towline, and how that answers. Both travel as JSON.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};
use towline_broker::{Appetite, Broker, Demand, Error, ErrorKind, Identity, Want};
use towline_message::{Destination, DestinationKind, Text};

use crate::DownstreamGrant;

/// A question about demand is answered after this long even if nothing has changed, so that rights are checked again.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// The most queues that one question may name.
pub(crate) const MAX_QUEUES: usize = 1000;
/// Room for that many, each with a long name and selector.
const MAX_QUESTION_BYTES: usize = 16 << 20;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Question {
    /// Answered by a [`Survey`] once that differs from the one with this checksum.
    Demand { known: Option<u32> },
    /// Answered by credit, waiting and taken for each queue and selector. `site` is the asker's.
    Appetite { site: String, queues: Vec<(String, Option<String>)> },
}

/// The demand that the asker may see.
#[derive(Serialize, Deserialize)]
pub(crate) struct Survey {
    pub(crate) checksum: u32,
    /// None if it is unchanged.
    pub(crate) demand: Option<Visible>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Visible {
    granted: Vec<String>,
    /// Each as destination, selector and path.
    wants: BTreeSet<(String, Option<String>, Vec<String>)>,
}

impl Visible {
    fn of(demand: &Demand, granted: &[Destination]) -> Self {
        let parts = demand.wants.iter().flat_map(|want| {
            let parts = granted.iter().filter_map(|pattern| pattern.intersection(&want.destination));
            let path = || want.path.iter().map(Text::to_string).collect();
            parts.map(move |part| (part.to_string(), want.selector.as_ref().map(Text::to_string), path()))
        });
        Self { granted: granted.iter().map(Destination::to_string).collect(), wants: parts.collect() }
    }

    pub(crate) fn granted(&self) -> Vec<Destination> {
        self.granted.iter().map(|pattern| parse(pattern)).collect()
    }

    pub(crate) fn wants(self) -> BTreeSet<Want> {
        let want = |(destination, selector, path): (String, Option<String>, Vec<String>)| Want {
            destination: parse(&destination),
            selector: selector.map(Text::from),
            path: path.into_iter().map(Text::from).collect(),
            subscribed: None,
        };
        self.wants.into_iter().map(want).collect()
    }
}

/// How a queue's consumers are doing. One that a pattern's consumer waits for is made by its first message.
pub(crate) fn appetite(broker: &Broker, queue: &Destination, selector: Option<&Text>, from: &Text) -> Appetite {
    broker.appetite(queue, selector, from).unwrap_or(Appetite { credit: 1, ..Appetite::default() })
}

/// Checks that the asker has a grant, before anything of its question is read.
pub(crate) fn admit(
    grants: &[DownstreamGrant],
    who: &Identity,
    question: &[u8],
) -> Result<(Question, Vec<Destination>), Error> {
    let held = grants.iter().filter(|grant| grant.users.contains(who));
    let granted = Vec::from_iter(held.flat_map(|grant| grant.destinations.iter().cloned()));
    if granted.is_empty() {
        let user = who.user.as_ref().map_or_else(|| "an anonymous user".to_owned(), |user| format!("user {user:?}"));
        return Err(Error::new(ErrorKind::Denied, format!("{user} has no [[downstream-grant]]")));
    }
    let wrong =
        |cause: &dyn std::fmt::Display| Error::new(ErrorKind::InvalidMessage, format!("a link's question {cause}"));
    if question.len() > MAX_QUESTION_BYTES {
        return Err(wrong(&format_args!("may have at most {MAX_QUESTION_BYTES} bytes")));
    }
    match serde_json::from_slice(question).map_err(|error| wrong(&format_args!("cannot be read: {error}")))? {
        Question::Appetite { queues, .. } if queues.len() > MAX_QUEUES => {
            Err(wrong(&format_args!("may name at most {MAX_QUEUES} queues")))
        }
        question => Ok((question, granted)),
    }
}

pub(crate) async fn survey(
    mut demand: watch::Receiver<Arc<Demand>>,
    granted: &[Destination],
    known: Option<u32>,
) -> Bytes {
    let deadline = Instant::now() + LONGEST_WAIT;
    loop {
        let snapshot = demand.borrow_and_update().clone();
        let visible = Visible::of(&snapshot, granted);
        let checksum = crc32fast::hash(&encode(&visible));
        if known != Some(checksum) {
            return encode(&Survey { checksum, demand: Some(visible) });
        }
        if !matches!(timeout_at(deadline, demand.changed()).await, Ok(Ok(()))) {
            return encode(&Survey { checksum, demand: None });
        }
    }
}

pub(crate) fn appetites(
    broker: &Broker,
    granted: &[Destination],
    site: &str,
    queues: Vec<(String, Option<String>)>,
) -> Bytes {
    let site = site.into();
    let answer = |(queue, selector): (String, Option<String>)| {
        let queue = Some(parse(&queue)).filter(|queue| granted.iter().any(|pattern| pattern.covers(queue)));
        let found = queue.map(|queue| appetite(broker, &queue, selector.map(Text::from).as_ref(), &site));
        found.map_or([0; 3], |Appetite { credit, waiting, taken }| [credit, waiting, taken])
    };
    encode(&Vec::from_iter(queues.into_iter().map(answer)))
}

pub(crate) fn encode(value: &impl Serialize) -> Bytes {
    serde_json::to_vec(value).expect("text, numbers and lists are always JSON").into()
}

fn parse(destination: &str) -> Destination {
    Destination::parse(destination, DestinationKind::Queue)
}
