//! Artemis's patterns, whose signs `<wildcard-addresses>` can change.

use towline_message::{Destination, DestinationKind};

use super::setting;
use crate::report::Setting;
use crate::report::Verdict::Ignored;
use crate::xml::Element;

pub(super) struct Wildcards {
    delimiter: String,
    any_words: String,
    single_word: String,
}

impl Wildcards {
    pub(super) fn read(core: Element) -> Self {
        let signs = core.open(&["wildcard-addresses"]);
        let sign = |name, default: &str| {
            let given = signs.and_then(|signs| setting(signs, name)).filter(|(sign, _)| !sign.is_empty());
            given.inspect(|(_, it)| it.mapped("patterns are read by it")).map_or(default.into(), |(sign, _)| sign)
        };
        let (delimiter, any_words, single_word) =
            (sign("delimiter", "."), sign("any-words", "#"), sign("single-word", "*"));
        signs.inspect(|signs| signs.rest(Ignored, "it has no bearing on federation"));
        Self { delimiter, any_words, single_word }
    }

    /// None if Towline cannot say the same.
    pub(super) fn translate(&self, kind: DestinationKind, pattern: &str) -> Option<Destination> {
        let has_sign = |text: &str| text.contains(&self.any_words) || text.contains(&self.single_word);
        if self.delimiter != "." && has_sign(pattern) && pattern != self.any_words {
            return None;
        }
        let (mut segments, mut translated) = (pattern.split('.').peekable(), Vec::new());
        while let Some(segment) = segments.next() {
            translated.push(match segment {
                _ if segment == self.any_words && segments.peek().is_none() => ">",
                _ if segment == self.single_word => "*",
                _ if has_sign(segment) || segment.contains(['*', '>', ',']) => return None,
                _ => segment,
            });
        }
        Some(Destination { kind, name: translated.join(".").into() })
    }
}
