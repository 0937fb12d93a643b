use std::collections::BTreeMap;

use crate::{Error, Uri};

/// Where members come from, in the order in which they are tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Source {
    Redirect,
    Peer,
    Url,
    Live(usize),
    Configured,
}

/// The members from all sources, and the last that went wrong with each.
#[derive(Default)]
pub(super) struct Members {
    lists: BTreeMap<Source, Vec<Uri>>,
    merged: Vec<Uri>,
    causes: Vec<(Uri, Error)>,
}

impl Members {
    pub(super) fn all(&self) -> &[Uri] {
        &self.merged
    }

    pub(super) fn contains(&self, uri: &Uri) -> bool {
        contains(&self.merged, uri)
    }

    /// Tells if the source now names other places than before.
    pub(super) fn replace(&mut self, source: Source, uris: Vec<Uri>) -> bool {
        let old = self.lists.insert(source, uris).unwrap_or_default();
        self.merge();
        let new = &self.lists[&source];
        !(old.iter().all(|uri| contains(new, uri)) && new.iter().all(|uri| contains(&old, uri)))
    }

    pub(super) fn add(&mut self, uris: Vec<Uri>) {
        let configured = self.lists.entry(Source::Configured).or_default();
        for uri in uris {
            if !contains(configured, &uri) {
                configured.push(uri);
            }
        }
        self.merge();
    }

    pub(super) fn remove(&mut self, uris: &[Uri]) {
        self.lists.values_mut().for_each(|list| list.retain(|uri| !contains(uris, uri)));
        self.merge();
    }

    pub(super) fn blame(&mut self, uri: &Uri, cause: Error) {
        self.clear_blame(uri);
        self.causes.push((uri.clone(), cause));
    }

    pub(super) fn clear_blame(&mut self, uri: &Uri) {
        self.causes.retain(|(blamed, _)| !blamed.is_same_place(uri));
    }

    pub(super) fn cause(&self, uri: &Uri) -> Option<&Error> {
        self.causes.iter().find(|(blamed, _)| blamed.is_same_place(uri)).map(|(_, cause)| cause)
    }

    /// A place that several sources name takes its position from the first, and its options from the last.
    fn merge(&mut self) {
        self.merged.clear();
        for uri in self.lists.values().flatten() {
            match self.merged.iter_mut().find(|known| known.is_same_place(uri)) {
                Some(known) => known.clone_from(uri),
                None => self.merged.push(uri.clone()),
            }
        }
        self.causes.retain(|(uri, _)| contains(&self.merged, uri));
    }
}

pub(super) fn contains(uris: &[Uri], uri: &Uri) -> bool {
    uris.iter().any(|other| other.is_same_place(uri))
}
