//! Compares patterns with patterns, which a client may name wherever it names a destination.

use towline_message::Destination;

/// Whether `pattern` covers every name that `other` does.
pub(super) fn includes(pattern: &Destination, other: &Destination) -> bool {
    let mut theirs = other.name.split('.');
    for ours in pattern.name.split('.') {
        if ours == ">" {
            return pattern.kind == other.kind;
        }
        if !theirs.next().is_some_and(|theirs| ours == theirs || (ours == "*" && theirs != ">")) {
            return false;
        }
    }
    pattern.kind == other.kind && theirs.next().is_none()
}

/// Whether some name is covered by both.
pub(crate) fn overlaps(one: &Destination, other: &Destination) -> bool {
    let (mut ours, mut theirs) = (one.name.split('.'), other.name.split('.'));
    loop {
        match (ours.next(), theirs.next()) {
            (Some(">"), _) | (_, Some(">")) | (None, None) => return one.kind == other.kind,
            (Some(ours), Some(theirs)) if ours == theirs || ours == "*" || theirs == "*" => {}
            _ => return false,
        }
    }
}

/// Orders the patterns that cover one name: from the left, a word beats `*`, which beats `>`.
pub(super) fn specificity(pattern: &Destination) -> Vec<u8> {
    let weight = |segment| [">", "*"].iter().position(|wildcard| *wildcard == segment).map_or(2, |index| index as u8);
    pattern.name.split('.').map(weight).chain([2]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spelled_with(segments: &[&str], length: usize) -> Vec<Destination> {
        let mut names = Vec::from_iter(segments.iter().map(ToString::to_string));
        for _ in 1..length {
            let longer = names.iter().flat_map(|name| segments.iter().map(move |last| format!("{name}.{last}")));
            names = segments.iter().map(ToString::to_string).chain(longer).collect();
        }
        names.into_iter().map(Destination::queue).collect()
    }

    #[test]
    fn inclusion_and_overlap_agree_with_the_names_covered() {
        let (patterns, names) = (spelled_with(&["a", "b", "*", ">"], 3), spelled_with(&["a", "b", "c"], 4));
        for (one, other) in patterns.iter().flat_map(|one| patterns.iter().map(move |other| (one, other))) {
            let covered = || names.iter().filter(|name| other.covers(name));
            assert!(!includes(one, other) || covered().all(|name| one.covers(name)), "{one} {other}");
            assert!(other.is_pattern() || includes(one, other) == one.covers(other), "{one} {other}");
            assert_eq!(overlaps(one, other), covered().any(|name| one.covers(name)), "{one} {other}");
        }
    }

    #[test]
    fn the_narrower_pattern_is_the_more_specific() {
        let ascending = [">", "*.eu", "orders.>", "orders.*", "orders.eu.>", "orders.eu"];
        assert!(ascending.map(|name| specificity(&Destination::queue(name))).is_sorted_by(|one, other| one < other));
    }
}
