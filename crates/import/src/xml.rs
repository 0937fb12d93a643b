//! Elements and attributes that know their lines and take verdicts.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt::Display;
use std::path::Path;
use std::rc::Rc;

use roxmltree::{Document, Error, Node};

use crate::Unreadable;
use crate::placeholders::{Placeholders, Variables};
use crate::report::{Place, Report, Setting, Verdict};

const MAX_NESTING: usize = 64;
/// The parser holds each attribute of an element against each other one.
const MAX_ATTRIBUTES: usize = 1000;
const SCHEMA_INSTANCE: &str = "http://www.w3.org/2001/XMLSchema-instance";
const UNKNOWN: &str = "the import does not know this setting here, so it cannot rule out that security depends on it";

/// Names, with spaces between them, and what is said of each attribute or child that has one of them.
pub(crate) type Rule = (&'static str, Verdict, &'static str);

pub(crate) fn is_among(name: &str, names: &str) -> bool {
    names.split_whitespace().any(|known| known == name)
}

pub(crate) fn parse<'a>(file: &Path, text: &'a str) -> Result<Document<'a>, Unreadable> {
    let line_at = |offset: usize| text[..offset].matches('\n').count() + 1;
    let broken = |line: usize, cause: &dyn Display| Unreadable(format!("{}:{line}: {cause}", file.display()));
    if let Some(offset) = crowded_tag(text) {
        return Err(broken(line_at(offset), &format_args!("an element has over {MAX_ATTRIBUTES} attributes")));
    }
    let document = Document::parse(text).map_err(|error| match error {
        Error::DtdDetected => {
            let line = line_at(text.find("<!DOCTYPE").unwrap_or(0));
            broken(line, &"a DOCTYPE is refused, so that no entity is fetched or expanded; remove it")
        }
        Error::UnclosedRootNode | Error::UnexpectedEndOfStream => {
            broken(line_at(text.trim_end().len()), &"broken XML: the file ends before its elements do")
        }
        // The library would quote what follows the ampersand, which may be half a password.
        Error::UnknownEntityReference(_, at) | Error::MalformedEntityReference(at) => {
            broken(at.row as usize, &format_args!("broken XML: an unknown entity at {at}; write & as &amp;"))
        }
        _ => broken(error.pos().row as usize, &format_args!("broken XML: {error}")),
    })?;
    // A node's ancestors are itself, the elements around it and the document.
    match document.descendants().find(|node| node.is_element() && node.ancestors().nth(MAX_NESTING + 1).is_some()) {
        Some(node) => Err(broken(line_at(node.range().start), &format_args!("elements nest over {MAX_NESTING} deep"))),
        None => Ok(document),
    }
}

/// Where a tag with too many attributes starts. No value can hold a `<`, so a tag lies between two of them.
fn crowded_tag(text: &str) -> Option<usize> {
    text.match_indices('<').map(|(offset, _)| offset).find(|&offset| {
        let tag = text[offset + 1..].split('<').next().unwrap_or_default();
        let mut values = tag.split('=').skip(1).filter(|after| after.trim_start().starts_with(['"', '\'']));
        values.nth(MAX_ATTRIBUTES).is_some()
    })
}

/// A parsed file.
pub(crate) struct Source<'a> {
    file: Rc<Path>,
    document: &'a Document<'a>,
    line_ends: Vec<usize>,
    report: &'a Report,
    /// The offsets of the attributes that need no verdict.
    accounted_for: RefCell<HashSet<usize>>,
    pub(crate) placeholders: RefCell<Placeholders>,
}

impl<'a> Source<'a> {
    pub(crate) fn new(file: &Path, document: &'a Document<'a>, report: &'a Report, variables: Variables) -> Self {
        let line_ends = document.input_text().match_indices('\n').map(|(offset, _)| offset).collect();
        let (accounted_for, placeholders) = (RefCell::default(), Placeholders::new(variables).into());
        Self { file: file.into(), document, line_ends, report, accounted_for, placeholders }
    }

    pub(crate) fn root(&'a self) -> Element<'a> {
        Element { node: self.document.root_element(), source: self }
    }

    /// What stands within an element that is left out shares its verdict. Within a mapped one, it is refused.
    pub(crate) fn judge_the_rest(&'a self) {
        self.root().judge_within();
    }

    fn place(&self, offset: usize) -> Place {
        Place { file: self.file.clone(), line: self.line_ends.partition_point(|&end| end < offset) + 1, offset }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Element<'a> {
    node: Node<'a, 'a>,
    pub(crate) source: &'a Source<'a>,
}

impl<'a> Element<'a> {
    /// Without its namespace.
    pub(crate) fn name(self) -> &'a str {
        self.node.tag_name().name()
    }

    pub(crate) fn children(self) -> impl Iterator<Item = Self> {
        self.node.children().filter(Node::is_element).map(move |node| Self { node, ..self })
    }

    pub(crate) fn named(self, name: &str) -> impl Iterator<Item = Self> {
        self.children().filter(move |child| child.name() == name)
    }

    pub(crate) fn child(self, name: &str) -> Option<Self> {
        self.named(name).next()
    }

    /// Counts it as mapped, which leaves each of its attributes and children to be accounted for.
    pub(crate) fn opened(self) -> Self {
        self.mapped("read");
        self
    }

    /// Opens a child, then that one's, and so on.
    pub(crate) fn open(self, path: &[&str]) -> Option<Self> {
        path.iter().try_fold(self, |parent, name| parent.child(name).map(Self::opened))
    }

    /// The children of what [`open`](Self::open) finds.
    pub(crate) fn within(self, path: &[&str]) -> impl Iterator<Item = Self> + use<'a> {
        self.open(path).into_iter().flat_map(Self::children)
    }

    pub(crate) fn attribute(self, name: &str) -> Option<Attribute<'a>> {
        self.attributes().find(|attribute| attribute.inner.namespace().is_none() && attribute.name() == name)
    }

    /// Its text, trimmed.
    pub(crate) fn raw_content(self) -> String {
        String::from_iter(self.node.children().filter(Node::is_text).filter_map(|node| node.text())).trim().into()
    }

    /// The same, with placeholders replaced.
    pub(crate) fn content(self) -> Option<String> {
        self.check(self.source.placeholders.borrow().replace(&self.raw_content()))
    }

    /// An attribute that says which thing the element is, and so needs no line of its own in the report.
    pub(crate) fn identity(self, name: &str) -> Option<String> {
        self.attribute(name)?.accounted_for().text()
    }

    pub(crate) fn require(self, name: &str) -> Option<String> {
        if self.attribute(name).is_none() {
            self.refused(format_args!("it needs the attribute {name}"));
        }
        self.identity(name)
    }

    pub(crate) fn text(self, name: &str) -> Option<(String, Attribute<'a>)> {
        self.value(name, |text| Ok(text.to_owned()))
    }

    /// With the words that Spring takes.
    pub(crate) fn flag(self, name: &str) -> Option<(bool, Attribute<'a>)> {
        self.value(name, |text| match text.trim().to_ascii_lowercase().as_str() {
            "true" | "on" | "yes" | "1" => Ok(true),
            "false" | "off" | "no" | "0" => Ok(false),
            _ => Err("give true or false"),
        })
    }

    pub(crate) fn number(self, name: &str) -> Option<(i64, Attribute<'a>)> {
        self.value(name, |text| text.trim().parse().map_err(|_| "give a whole number"))
    }

    /// A number that is off unless it is above zero.
    pub(crate) fn positive(self, name: &str) -> Option<(u64, Attribute<'a>)> {
        let (number, attribute) = self.number(name)?;
        attribute.ignored(if number > 0 { "with the other settings, it has no effect" } else { "it is off" });
        Some((u64::try_from(number).ok().filter(|&number| number > 0)?, attribute))
    }

    /// Bytes, written as in `100 gb` with powers of 1024. Zero is no limit.
    pub(crate) fn size(self, name: &str) -> Option<(u64, Attribute<'a>)> {
        let (bytes, attribute) = self.value(name, |text| {
            let text = text.trim().to_ascii_lowercase();
            let text = text.strip_suffix('b').unwrap_or(&text);
            let mut units = [("k", 10), ("m", 20), ("g", 30), ("", 0)].into_iter();
            let bytes = units.find_map(|(unit, shift)| {
                text.strip_suffix(unit)?.trim_end().parse::<u64>().ok()?.checked_mul(1 << shift)
            });
            bytes.ok_or("give a whole number of b, kb, mb or gb")
        })?;
        if bytes == 0 {
            attribute.ignored("it is off");
        }
        (bytes > 0).then_some((bytes, attribute))
    }

    /// A wrong value is refused, and then counts as missing.
    pub(crate) fn value<T>(
        self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T, &'static str>,
    ) -> Option<(T, Attribute<'a>)> {
        let attribute = self.attribute(name)?;
        Some((attribute.check(parse(&attribute.text()?))?, attribute))
    }

    /// For a switch of which Towline has only one position.
    pub(crate) fn fixed(self, name: &str, position: bool, otherwise: Verdict, reason: &str) {
        match self.flag(name) {
            Some((value, attribute)) if value == position => attribute.ignored("it is so in Towline too"),
            Some((_, attribute)) => attribute.judge(otherwise, reason),
            None => {}
        }
    }

    pub(crate) fn apply(self, rules: &[Rule]) {
        let rule = |name| rules.iter().find(|(names, ..)| is_among(name, names));
        for attribute in self.attributes() {
            rule(attribute.name()).inspect(|(_, verdict, reason)| attribute.judge(*verdict, reason));
        }
        for child in self.children() {
            rule(child.name()).inspect(|(_, verdict, reason)| child.judge(*verdict, reason));
        }
    }

    /// Judges the attributes and children that have no verdict yet. It is only for where security has no say.
    pub(crate) fn rest(self, verdict: Verdict, reason: &str) {
        self.unjudged_attributes().for_each(|attribute| attribute.judge(verdict, reason));
        self.children().filter(|child| child.verdict().is_none()).for_each(|child| child.judge(verdict, reason));
    }

    fn attributes(self) -> impl Iterator<Item = Attribute<'a>> {
        self.node.attributes().map(move |inner| Attribute { owner: self, inner })
    }

    fn unjudged_attributes(self) -> impl Iterator<Item = Attribute<'a>> {
        let matters = |it: &Attribute| it.name() != "id" && it.inner.namespace() != Some(SCHEMA_INSTANCE);
        self.attributes().filter(matters).filter(|it| it.verdict().is_none() && !it.is_accounted_for())
    }

    fn judge_within(self) {
        match self.verdict() {
            Some(Verdict::Mapped) | None => self.rest(Verdict::Refused, UNKNOWN),
            Some(verdict) => {
                for child in self.children().filter(|child| child.verdict().is_none()) {
                    child.judge(verdict.min(Verdict::Unsupported), format_args!("part of {}", self.subject()));
                }
            }
        }
        self.children().for_each(Self::judge_within);
    }
}

impl<'a> Setting<'a> for Element<'a> {
    fn report(&self) -> &'a Report {
        self.source.report
    }

    fn place(&self) -> Place {
        self.source.place(self.node.range().start)
    }

    fn subject(&self) -> String {
        format!("<{}>", shortened(self.name()))
    }
}

/// An element's name is repeated for all that it holds, so a long one would multiply the report's size.
fn shortened(name: &str) -> &str {
    &name[..name.floor_char_boundary(100)]
}

#[derive(Clone, Copy)]
pub(crate) struct Attribute<'a> {
    owner: Element<'a>,
    inner: roxmltree::Attribute<'a, 'a>,
}

impl<'a> Attribute<'a> {
    pub(crate) fn name(self) -> &'a str {
        self.inner.name()
    }

    /// As it is written.
    pub(crate) fn raw(self) -> &'a str {
        self.inner.value()
    }

    /// With placeholders replaced. If one cannot be, the attribute is refused.
    pub(crate) fn text(self) -> Option<String> {
        self.check(self.owner.source.placeholders.borrow().replace(self.raw()))
    }

    /// Lets its element's verdict speak for it.
    pub(crate) fn accounted_for(self) -> Self {
        self.owner.source.accounted_for.borrow_mut().insert(self.inner.range().start);
        self
    }

    fn is_accounted_for(self) -> bool {
        self.owner.source.accounted_for.borrow().contains(&self.inner.range().start)
    }
}

impl<'a> Setting<'a> for Attribute<'a> {
    fn report(&self) -> &'a Report {
        self.owner.report()
    }

    fn place(&self) -> Place {
        self.owner.source.place(self.inner.range().start)
    }

    fn subject(&self) -> String {
        format!("<{} {}>", shortened(self.owner.name()), self.name())
    }
}
