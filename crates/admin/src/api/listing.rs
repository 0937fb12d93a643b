//! Searching, sorting and paging a list.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::input::Within;

const DEFAULT_LIMIT: u64 = 100;

/// The parameters that all lists share.
#[derive(Deserialize)]
pub(super) struct Listing {
    #[serde(default, deserialize_with = "lowercase")]
    search: String,
    #[serde(default)]
    order: Order,
    #[serde(default)]
    offset: usize,
    limit: Option<Within<1, 10_000>>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Order {
    #[default]
    Asc,
    Desc,
}

#[derive(Serialize)]
pub(super) struct Page<T> {
    items: Vec<T>,
    total: usize,
}

impl Listing {
    /// Whether the text that is searched for is in one of these.
    pub(super) fn finds<'a>(&self, texts: impl IntoIterator<Item = &'a str>) -> bool {
        self.search.is_empty() || texts.into_iter().any(|text| text.to_lowercase().contains(&self.search))
    }

    /// Items that compare as equal stay as they came, in either order, so that pages do not overlap.
    pub(super) fn page<T>(&self, items: impl Iterator<Item = T>, compare: impl Fn(&T, &T) -> Ordering) -> Page<T> {
        let mut items = Vec::from_iter(items);
        items.sort_by(|one, other| match self.order {
            Order::Asc => compare(one, other),
            Order::Desc => compare(other, one),
        });
        let (total, limit) = (items.len(), self.limit.map_or(DEFAULT_LIMIT, |limit| limit.0));
        Page { total, items: items.into_iter().skip(self.offset).take(limit as usize).collect() }
    }
}

fn lowercase<'de, D: serde::Deserializer<'de>>(field: D) -> Result<String, D::Error> {
    String::deserialize(field).map(|text| text.to_lowercase())
}
