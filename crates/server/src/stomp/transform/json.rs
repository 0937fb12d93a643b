//! Jettison's form of XML: an element is a member, and elements of one name are an array.

use serde_json::Value as Json;
use towline_message::Value;

use super::{MAX_DEPTH, Node, too_deep};
use crate::stomp::java_text::JavaText;

/// Each item of an array gets a copy of its name. No type's is this long.
const MAX_NAME_BYTES: usize = 40;

pub(super) fn read(document: &str) -> Result<Node, String> {
    let json = serde_json::from_str(document).map_err(|error| error.to_string())?;
    element("", json, 0)?.children.into_iter().next().ok_or_else(|| "the document has no member".into())
}

fn element(name: &str, json: Json, depth: usize) -> Result<Node, String> {
    let members = match json {
        _ if depth > MAX_DEPTH => return Err(too_deep()),
        _ if name.len() > MAX_NAME_BYTES => return Err(format!("a map cannot hold the type {name:.40}")),
        Json::Null => return Ok(Node::parent(name, [])),
        Json::String(text) => return Ok(Node::leaf(name, text)),
        Json::Bool(_) | Json::Number(_) => return Ok(Node::leaf(name, json)),
        Json::Object(members) => vec![Json::Object(members)],
        // Newer versions of Jettison put the members of a collection in an array.
        Json::Array(groups) => groups,
    };
    let mut node = Node::parent(name, []);
    for group in members {
        let Json::Object(group) = group else { return Err("an array stands where an object belongs".into()) };
        for (name, member) in group {
            for item in if let Json::Array(items) = member { items } else { vec![member] } {
                node.children.push(element(&name, item, depth + 1)?);
            }
        }
    }
    Ok(node)
}

pub(super) fn write(root: &Node) -> String {
    let mut document = format!("{{\"{}\":", root.name);
    write_content(root, &mut document);
    document + "}"
}

fn write_content(node: &Node, out: &mut String) {
    if node.children.is_empty() {
        let text = node.text.as_deref().unwrap_or_default();
        return *out += &if is_literal(text) { text.into() } else { Json::from(text).to_string() };
    }
    // Names are the writers' own, so they are few and need no escapes.
    let mut names: Vec<&str> = Vec::new();
    *out += &node.class.map_or("{".into(), |class| format!("{{\"@class\":\"{class}\","));
    for name in node.children.iter().map(|child| &*child.name) {
        if names.contains(&name) {
            continue;
        }
        let namesakes = Vec::from_iter(node.children.iter().filter(|child| child.name == name));
        let (open, close) = if namesakes.len() > 1 { ("[", "]") } else { ("", "") };
        *out += &format!("{}\"{name}\":{open}", if names.is_empty() { "" } else { "," });
        for (index, namesake) in namesakes.into_iter().enumerate() {
            *out += if index == 0 { "" } else { "," };
            write_content(namesake, out);
        }
        *out += close;
        names.push(name);
    }
    *out += "}";
}

/// Jettison sees only text, and leaves unquoted whatever Java would print the same as a number or a boolean.
fn is_literal(text: &str) -> bool {
    let double = || text.parse().ok().filter(|number: &f64| number.is_finite()).map(Value::Double);
    let value = text.parse().map(Value::Bool).ok().or(text.parse().map(Value::Long).ok()).or_else(double);
    value.is_some_and(|value| JavaText(&value).to_string() == text)
}
