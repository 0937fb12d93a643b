//! Collects the verdicts.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::Path;
use std::rc::Rc;

/// What became of a setting. Where it has several effects, the last of these counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// Towline has no need of it.
    Ignored,
    /// It is in the result.
    Mapped,
    /// It is left out, and Towline will behave otherwise.
    Unsupported,
    /// It cannot be read, or to leave it out could weaken security. There is no result.
    Refused,
}

impl Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ignored => "ignored",
            Self::Mapped => "mapped",
            Self::Unsupported => "unsupported",
            Self::Refused => "refused",
        })
    }
}

/// A line of a file that was read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub(crate) file: Rc<Path>,
    pub(crate) line: usize,
    /// Tells apart and orders the settings of one line.
    pub(crate) offset: usize,
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.display(), self.line)
    }
}

/// A line of the report. It holds no password, but may hold any other text of the files.
#[derive(Debug)]
pub struct Finding {
    /// Where the setting stands.
    pub place: Place,
    /// The setting's name.
    pub subject: String,
    /// What became of it.
    pub verdict: Verdict,
    /// Why, or what it became.
    pub reason: String,
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} {}: {}", self.place, self.verdict, self.subject, self.reason)
    }
}

/// A setting's line, offset and subject.
type Key = (usize, usize, String);
type Findings = BTreeMap<Key, Finding>;

/// The findings of each file, with the files in the order of their first.
#[derive(Default)]
pub(crate) struct Report(RefCell<Vec<(Rc<Path>, Findings)>>);

impl Report {
    fn add(&self, finding: Finding) {
        let (mut files, Place { file, line, offset }) = (self.0.borrow_mut(), finding.place.clone());
        let index = files.iter().position(|(known, _)| *known == file).unwrap_or_else(|| {
            files.push((file, Findings::new()));
            files.len() - 1
        });
        let (findings, key) = (&mut files[index].1, (line, offset, finding.subject.clone()));
        if findings.get(&key).is_none_or(|earlier| earlier.verdict < finding.verdict) {
            findings.insert(key, finding);
        }
    }

    pub(crate) fn take(&self) -> Vec<Finding> {
        self.0.take().into_iter().flat_map(|(_, findings)| findings.into_values()).collect()
    }
}

/// Something that the report has a line for.
pub(crate) trait Setting<'a> {
    fn report(&self) -> &'a Report;
    fn place(&self) -> Place;
    fn subject(&self) -> String;

    fn verdict(&self) -> Option<Verdict> {
        let (files, Place { file, line, offset }) = (self.report().0.borrow(), self.place());
        let (_, findings) = files.iter().find(|(known, _)| *known == file)?;
        findings.get(&(line, offset, self.subject())).map(|finding| finding.verdict)
    }

    fn judge(&self, verdict: Verdict, reason: impl Display) {
        let (place, subject, reason) = (self.place(), self.subject(), reason.to_string());
        self.report().add(Finding { place, subject, verdict, reason });
    }

    fn mapped(&self, reason: impl Display) {
        self.judge(Verdict::Mapped, reason);
    }

    fn ignored(&self, reason: impl Display) {
        self.judge(Verdict::Ignored, reason);
    }

    fn unsupported(&self, reason: impl Display) {
        self.judge(Verdict::Unsupported, reason);
    }

    fn refused(&self, reason: impl Display) {
        self.judge(Verdict::Refused, reason);
    }

    /// Refuses it if there is an error.
    fn check<T>(&self, outcome: Result<T, impl Display>) -> Option<T> {
        outcome.map_err(|error| self.refused(error)).ok()
    }

    fn item(&self) -> Item<'a> {
        Item { report: self.report(), place: self.place(), subject: self.subject() }
    }

    /// A piece of it that has a verdict of its own, such as an option of a URL.
    fn part(&self, name: impl Display) -> Item<'a> {
        Item { subject: format!("{} {name}", self.subject()), ..self.item() }
    }
}

/// Any setting, also one that is neither an element nor an attribute.
#[derive(Clone)]
pub(crate) struct Item<'a> {
    pub(crate) report: &'a Report,
    pub(crate) place: Place,
    pub(crate) subject: String,
}

impl<'a> Setting<'a> for Item<'a> {
    fn report(&self) -> &'a Report {
        self.report
    }

    fn place(&self) -> Place {
        self.place.clone()
    }

    fn subject(&self) -> String {
        self.subject.clone()
    }
}
