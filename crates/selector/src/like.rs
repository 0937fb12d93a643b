//! LIKE, in time linear in the text.
//!
//! The `%` signs cut a pattern into parts of fixed length. The first is tied to the start of the text and the last to
//! its end. Each other part can take its earliest match, so nothing is ever tried twice.

/// A character that must be there, or `None` for `_`.
type Slot = Option<char>;

pub(crate) struct Like {
    first: Vec<Slot>,
    middle: Vec<Floating>,
    /// `None` if the pattern has no `%`.
    last: Option<Vec<Slot>>,
}

impl Like {
    pub(crate) fn new(pattern: &str, escape: Option<char>) -> Result<Self, String> {
        let mut parts = Vec::new();
        let mut part = Vec::new();
        let mut characters = pattern.chars().peekable();
        while let Some(character) = characters.next() {
            // As in ActiveMQ, an escape before anything else stands for itself.
            let escaped =
                characters.next_if(|&next| Some(character) == escape && ['%', '_', character].contains(&next));
            match (escaped, character) {
                (Some(_), _) => part.push(escaped),
                (None, '%') => parts.push(std::mem::take(&mut part)),
                (None, '_') => part.push(None),
                (None, _) => part.push(Some(character)),
            }
        }
        let mut parts = parts.into_iter();
        let Some(first) = parts.next() else { return Ok(Self { first: part, middle: Vec::new(), last: None }) };
        let middle = parts.filter(|part| !part.is_empty()).map(|part| Floating::new(&part));
        Ok(Self { first, middle: middle.collect::<Result<_, _>>()?, last: Some(part) })
    }

    pub(crate) fn matches(&self, text: &str) -> bool {
        let fits = |slot: &Slot, found: Option<char>| found.is_some() && (slot.is_none() || *slot == found);
        let mut rest = text.chars();
        if !self.first.iter().all(|slot| fits(slot, rest.next())) {
            return false;
        }
        let Some(last) = &self.last else { return rest.next().is_none() };
        last.iter().rev().all(|slot| fits(slot, rest.next_back()))
            && self.middle.iter().try_fold(rest.as_str(), |rest, part| part.after_earliest(rest)).is_some()
    }
}

/// A part between two `%` signs.
enum Floating {
    Literal(String),
    Masked(Box<ShiftAnd>),
}

impl Floating {
    fn new(slots: &[Slot]) -> Result<Self, String> {
        match slots.iter().copied().collect() {
            Some(literal) => Ok(Self::Literal(literal)),
            None if slots.len() <= ShiftAnd::MAX_SLOTS => Ok(Self::Masked(Box::new(ShiftAnd::new(slots)))),
            None => {
                Err(format!("LIKE has a part with _ of more than {} characters between two %", ShiftAnd::MAX_SLOTS))
            }
        }
    }

    /// The text after the earliest match.
    fn after_earliest<'a>(&self, text: &'a str) -> Option<&'a str> {
        match self {
            Self::Literal(literal) => Some(text.split_once(literal.as_str())?.1),
            Self::Masked(search) => search.after_earliest(text),
        }
    }
}

/// The shift-and search, which follows every partial match at once with one bit for each slot.
struct ShiftAnd {
    /// The slots that name each character, sorted by character.
    named: Vec<(char, u128)>,
    wildcards: u128,
    last_slot: u128,
}

impl ShiftAnd {
    const MAX_SLOTS: usize = u128::BITS as usize;

    fn new(slots: &[Slot]) -> Self {
        let mut masks = std::collections::BTreeMap::<Slot, u128>::new();
        for (index, slot) in slots.iter().enumerate() {
            *masks.entry(*slot).or_default() |= 1 << index;
        }
        let wildcards = masks.remove(&None).unwrap_or(0);
        let named = masks.into_iter().filter_map(|(slot, mask)| Some((slot?, mask))).collect();
        Self { named, wildcards, last_slot: 1 << (slots.len() - 1) }
    }

    fn after_earliest<'a>(&self, text: &'a str) -> Option<&'a str> {
        let mut rest = text.chars();
        let mut matched = 0;
        while matched & self.last_slot == 0 {
            let character = rest.next()?;
            let named = self.named.binary_search_by_key(&character, |entry| entry.0).map_or(0, |at| self.named[at].1);
            matched = (matched << 1 | 1) & (named | self.wildcards);
        }
        Some(rest.as_str())
    }
}
