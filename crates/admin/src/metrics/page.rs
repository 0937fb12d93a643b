//! Prometheus's text format.

use std::fmt::{Display, Write};

pub(super) const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// A sample's labels, escaped once for all the families that use them.
#[derive(Clone, Default)]
pub(super) struct Labels(String);

impl Labels {
    pub(super) fn of(name: &str, value: &str) -> Self {
        Self::default().and(name, value)
    }

    pub(super) fn and(mut self, name: &str, value: &str) -> Self {
        let opening = if self.0.pop().is_some() { "," } else { "{" };
        self.0.extend([opening, name, "=\""]);
        for character in value.chars() {
            match character {
                '\\' | '"' => self.0.extend(['\\', character]),
                '\n' => self.0.push_str("\\n"),
                _ => self.0.push(character),
            }
        }
        self.0.push_str("\"}");
        self
    }
}

#[derive(Default)]
pub(super) struct Page(pub(super) String);

/// A metric whose samples are being written.
pub(super) struct Family<'a> {
    text: &'a mut String,
    name: &'a str,
}

impl Page {
    pub(super) fn gauge<'a>(&'a mut self, name: &'a str, help: &str) -> Family<'a> {
        self.family("gauge", name, help)
    }

    pub(super) fn counter<'a>(&'a mut self, name: &'a str, help: &str) -> Family<'a> {
        self.family("counter", name, help)
    }

    pub(super) fn family<'a>(&'a mut self, kind: &str, name: &'a str, help: &str) -> Family<'a> {
        self.0.extend(["# HELP ", name, " ", help, "\n# TYPE ", name, " ", kind, "\n"]);
        Family { text: &mut self.0, name }
    }
}

impl Family<'_> {
    /// Writes its only sample.
    pub(super) fn is(mut self, value: impl Display) {
        self.sample(&Labels::default(), value);
    }

    pub(super) fn each<T, V: Display>(mut self, rows: &[(Labels, T)], value: impl Fn(&T) -> V) {
        rows.iter().for_each(|(labels, row)| self.sample(labels, value(row)));
    }

    pub(super) fn sample(&mut self, labels: &Labels, value: impl Display) {
        self.part("", labels, value);
    }

    /// Writes a sample of a histogram or a summary.
    pub(super) fn part(&mut self, suffix: &str, labels: &Labels, value: impl Display) {
        self.text.extend([self.name, suffix, &labels.0, " "]);
        _ = writeln!(self.text, "{value}");
    }
}
