//! A map body as XStream's elements.

use std::borrow::Cow;
use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use towline_message::{Body, Content, Map, Text, Value, ValueError};

use super::Node;
use crate::stomp::java_text::JavaText;

/// A value of one byte can take hundreds in a document.
const MAX_VALUES: usize = 100_000;

pub(super) fn node(content: &Content) -> Result<Node, String> {
    map_node(content.entries(), &mut 0)
}

fn map_node<'a>(
    entries: impl Iterator<Item = Result<(Cow<'a, str>, Value<'a>), ValueError>>,
    count: &mut usize,
) -> Result<Node, String> {
    let entries = entries.map(|entry| {
        let (key, value) = entry.map_err(|error| error.to_string())?;
        Ok(Node::parent("entry", [Node::leaf("string", key), value_node(&value, count)?]))
    });
    Ok(Node::parent("map", entries.collect::<Result<Vec<_>, String>>()?))
}

fn value_node(value: &Value, count: &mut usize) -> Result<Node, String> {
    *count += 1;
    let name = match value {
        _ if *count > MAX_VALUES => return Err(format!("the map is over the limit of {MAX_VALUES} values")),
        Value::Null => return Ok(Node::parent("null", [])),
        Value::Map(map) => return map_node(map.iter(), count),
        Value::List(list) => {
            let items = list.iter().map(|item| value_node(&item.map_err(|error| error.to_string())?, count));
            return Ok(Node::parent("list", items.collect::<Result<Vec<_>, _>>()?));
        }
        Value::Bool(_) => "boolean",
        Value::Byte(_) => "byte",
        Value::Char(_) => "char",
        Value::Short(_) => "short",
        Value::Int(_) => "int",
        Value::Long(_) => "long",
        Value::Float(_) => "float",
        Value::Double(_) => "double",
        Value::String(_) => "string",
        Value::Bytes(_) => "byte-array",
    };
    Ok(Node::leaf(name, JavaText(value)))
}

pub(super) fn body(root: &Node) -> Result<Body, String> {
    match value(root)? {
        Value::Map(map) => Ok(Body::map(map)),
        _ => Err("the document is not a map".into()),
    }
}

fn value(node: &Node) -> Result<Value<'_>, String> {
    let text = node.text.as_deref().unwrap_or_default();
    let word = text.trim();
    let value = match &*node.name {
        "map" | "linked-hash-map" => {
            let entries: BTreeMap<_, _> = node.children.iter().map(entry).collect::<Result<_, _>>()?;
            Some(Value::Map(entries.into_iter().collect()))
        }
        "list" => Some(Value::List(node.children.iter().map(value).collect::<Result<_, _>>()?)),
        "null" => Some(Value::Null),
        "string" => Some(Value::String(text.into())),
        "boolean" => word.parse().ok().map(Value::Bool),
        "byte" => word.parse().ok().map(Value::Byte),
        "char" => text.parse::<char>().ok().and_then(|letter| u16::try_from(letter).ok()).map(Value::Char),
        "short" => word.parse().ok().map(Value::Short),
        "int" => word.parse().ok().map(Value::Int),
        "long" => word.parse().ok().map(Value::Long),
        "float" => word.parse().ok().map(Value::Float),
        "double" => word.parse().ok().map(Value::Double),
        "byte-array" => BASE64_STANDARD
            .decode(String::from_iter(word.split_whitespace()))
            .ok()
            .map(|bytes| Value::Bytes(bytes.into())),
        name => return Err(format!("a map cannot hold the type {name:.40}")),
    };
    value.ok_or_else(|| format!("{text:.40} is not of the type {}", node.name))
}

/// JSON's members have no order, so the key is known by its type.
fn entry(node: &Node) -> Result<(&str, Value<'_>), String> {
    let (key, held) = match &node.children[..] {
        [key, held] | [held, key] if key.name == "string" => (key.text.as_deref().unwrap_or_default(), held),
        _ => return Err("an entry must have a string and a value".into()),
    };
    if Text::from(key).java_bytes().len() > Map::MAX_NAME_BYTES {
        return Err(format!("a key is over the limit of {} bytes", Map::MAX_NAME_BYTES));
    }
    Ok((key, value(held)?))
}
