//! The `transformation` header: maps and advisories as the XML or JSON that ActiveMQ makes of them with XStream.

mod advisory;
mod json;
mod map;
mod xml;

use towline_broker::Subject;
use towline_message::{Body, Content};

pub(super) const HEADER: &str = "transformation";
pub(super) const ERROR_HEADER: &str = "transformation-error";
pub(super) const NO_OBJECTS: &str = "Java objects are not transformed";

const NAMES: [&str; 9] = [
    "jms-byte",
    "jms-xml",
    "jms-json",
    "jms-map-xml",
    "jms-map-json",
    "jms-object-xml",
    "jms-object-json",
    "jms-advisory-xml",
    "jms-advisory-json",
];

/// A parsed document takes many times its size.
const MAX_DOCUMENT_BYTES: usize = 2 << 20;
/// It bounds the recursion, and keeps a map within what its readers accept.
const MAX_DEPTH: usize = 100;

/// An element, which has either text or children.
#[derive(Default)]
struct Node {
    name: String,
    class: Option<&'static str>,
    text: Option<String>,
    children: Vec<Node>,
}

impl Node {
    fn leaf(name: &str, text: impl ToString) -> Self {
        Self { name: name.into(), text: Some(text.to_string()), ..Self::default() }
    }

    fn parent(name: &str, children: impl IntoIterator<Item = Self>) -> Self {
        Self { name: name.into(), children: children.into_iter().collect(), ..Self::default() }
    }

    fn write(&self, transformation: &str) -> String {
        if transformation.ends_with("json") { json::write(self) } else { xml::write(self) }
    }
}

/// Any other name is only a header.
pub(super) fn is_known(name: &str) -> bool {
    NAMES.contains(&name)
}

/// The body that a document describes, or why there is none; nothing if the transformation asks for no change.
pub(super) fn read(name: &str, document: &[u8]) -> Option<Result<Body, String>> {
    let parse = match name {
        "jms-map-xml" => xml::read,
        "jms-map-json" => json::read,
        "jms-object-xml" | "jms-object-json" => return Some(Err(NO_OBJECTS.into())),
        _ if name == "jms-byte" || !is_known(name) => return None,
        _ => return Some(Err(format!("{name} is only for subscriptions"))),
    };
    if document.len() > MAX_DOCUMENT_BYTES {
        return Some(Err(format!("the document is over the limit of {MAX_DOCUMENT_BYTES} bytes")));
    }
    let text = str::from_utf8(document).map_err(|error| error.to_string());
    Some(text.and_then(|text| parse(text.trim_start_matches('\u{FEFF}'))).and_then(|root| map::body(&root)))
}

/// The transformation's exact name, and the document.
pub(super) fn map<'a>(content: &Content, name: &'a str) -> Result<(&'a str, String), String> {
    let name = match name {
        "jms-xml" => "jms-map-xml",
        "jms-json" => "jms-map-json",
        name => name,
    };
    Ok((name, map::node(content)?.write(name)))
}

/// The transformation's exact name, and the document.
pub(super) fn advisory<'a>(subject: &Subject, name: Option<&'a str>) -> (&'a str, String) {
    let name = match name {
        Some("jms-xml") => "jms-advisory-xml",
        Some("jms-json") | None => "jms-advisory-json",
        Some(name) => name,
    };
    (name, advisory::node(subject).write(name))
}

fn too_deep() -> String {
    format!("the document nests more than {MAX_DEPTH} deep")
}
