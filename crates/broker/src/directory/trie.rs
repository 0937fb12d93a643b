use crate::HashMap;

/// Values filed under dotted patterns, found by the names that the patterns cover.
pub(crate) struct Trie<T> {
    values: Vec<T>,
    children: HashMap<Box<str>, Trie<T>>,
}

impl<T> Default for Trie<T> {
    fn default() -> Self {
        Self { values: Vec::new(), children: HashMap::default() }
    }
}

impl<T> Trie<T> {
    pub(crate) fn is_empty(&self) -> bool {
        self.children.is_empty()
    }

    pub(crate) fn insert(&mut self, pattern: &str, value: T) {
        segments(pattern)
            .fold(self, |node, segment| node.children.entry(segment.into()).or_default())
            .values
            .push(value);
    }

    pub(crate) fn remove(&mut self, pattern: &str, is_it: &impl Fn(&T) -> bool) {
        self.remove_below(segments(pattern), is_it);
    }

    fn remove_below<'a>(&mut self, mut path: impl Iterator<Item = &'a str>, is_it: &impl Fn(&T) -> bool) {
        let Some(segment) = path.next() else { return self.values.retain(|value| !is_it(value)) };
        if let Some(child) = self.children.get_mut(segment) {
            child.remove_below(path, is_it);
            if child.values.is_empty() && child.children.is_empty() {
                self.children.remove(segment);
            }
        }
    }

    /// The values of every pattern that covers `name`.
    pub(crate) fn matches(&self, name: &str) -> Vec<&T> {
        let mut found = Vec::new();
        let mut nodes = vec![self];
        for segment in name.split('.') {
            found.extend(nodes.iter().filter_map(|node| node.children.get(">")).flat_map(|rest| &rest.values));
            let keys = ["*"].into_iter().chain((segment != "*" && segment != ">").then_some(segment));
            nodes = nodes.iter().flat_map(|node| keys.clone().filter_map(|key| node.children.get(key))).collect();
        }
        found.extend(
            nodes
                .iter()
                .flat_map(|&node| node.children.get(">").into_iter().chain([node]))
                .flat_map(|node| &node.values),
        );
        found
    }
}

/// Nothing after a `>` matters.
fn segments(pattern: &str) -> impl Iterator<Item = &str> {
    let count = pattern.split('.').position(|segment| segment == ">").map_or(usize::MAX, |index| index + 1);
    pattern.split('.').take(count)
}

#[cfg(test)]
mod tests {
    use towline_message::Destination;

    use super::*;

    #[test]
    fn finds_exactly_the_patterns_that_cover_a_name() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut name =
            || (0..random.usize(1..4)).map(|_| ["a", "b", "*", ">"][random.usize(..4)]).collect::<Vec<_>>().join(".");
        let patterns: Vec<String> = (0..60).map(|_| name()).collect();
        let mut trie = Trie::default();
        patterns.iter().enumerate().for_each(|(index, pattern)| trie.insert(pattern, index));

        for _ in 0..300 {
            let name = Destination::topic(name());
            let mut found: Vec<usize> = trie.matches(&name.name).into_iter().copied().collect();
            found.sort_unstable();
            let covering = (0..60).filter(|&index| Destination::topic(patterns[index].as_str()).covers(&name));
            assert_eq!(found, covering.collect::<Vec<_>>(), "{name}");
        }

        patterns.iter().enumerate().for_each(|(index, pattern)| trie.remove(pattern, &|value| *value == index));
        assert!(trie.children.is_empty());
    }
}
