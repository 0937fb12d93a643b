//! The beans and enums that a provider published, which carry the check of JSON arguments into their fields.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::ops::Range;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::Arguments;
use crate::error::choices;

/// Deeper values are left to the encoder, which refuses them.
const MAX_DEPTH: usize = 100;

/// By name, with `.` before the name of a nested class.
#[derive(Default, Deserialize)]
#[serde(from = "Vec<Shape>")]
pub(crate) struct Shapes(HashMap<String, Shape>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Shape {
    #[serde(rename = "type")]
    name: String,
    enums: Vec<String>,
    /// The type of a collection's items, or those of a map's keys and values.
    items: Vec<String>,
    properties: HashMap<String, String>,
}

impl Shapes {
    /// Checks the beans and enums in `values`, which are slices of `array`. Returns `array` with the type of each
    /// field spelled out, since a provider left to itself would not read a date or keep a decimal's digits.
    pub(super) fn annotate(&self, types: &[String], values: &[&RawValue], array: &str) -> Result<String, String> {
        let mut walk = Walk { shapes: self, array, path: Vec::new(), fields: Vec::new() };
        for (number, (java_type, value)) in (1..).zip(types.iter().zip(values)) {
            walk.step(format!("argument {number}"), java_type, value, false)?;
        }

        walk.fields.sort_by_key(|(span, _)| span.start);
        let (mut annotated, mut copied) = (String::new(), 0);
        for (span, java_type) in walk.fields {
            let class = serde_json::Value::from(java_type);
            annotated +=
                &format!(r#"{}{{"class":{class},"value":{}}}"#, &array[copied..span.start], &array[span.clone()]);
            copied = span.end;
        }
        Ok(annotated + &array[copied..])
    }

    fn get(&self, java_type: &str) -> Option<&Shape> {
        self.0.get(&key(java_type))
    }
}

fn key(java_type: &str) -> String {
    java_type.replace('$', ".").replace(' ', "")
}

struct Walk<'a> {
    shapes: &'a Shapes,
    array: &'a str,
    path: Vec<String>,
    /// The values whose types are to be spelled out.
    fields: Vec<(Range<usize>, &'a str)>,
}

impl<'a> Walk<'a> {
    fn step(&mut self, place: String, java_type: &'a str, value: &RawValue, in_bean: bool) -> Result<(), String> {
        self.path.push(place);
        if self.path.len() <= MAX_DEPTH && value.get() != "null" {
            self.visit(java_type, value.get(), in_bean)?;
        }
        self.path.pop();
        Ok(())
    }

    fn visit(&mut self, java_type: &'a str, json: &str, in_bean: bool) -> Result<(), String> {
        let shape = self.shapes.get(java_type);
        let item = shape.and_then(|shape| shape.items.last());
        let is_map = shape.is_some_and(|shape| shape.items.len() == 2);
        match shape {
            Some(shape) if !is_builtin(java_type) && !shape.enums.is_empty() => self.constant(shape, json),
            Some(shape) if !is_builtin(java_type) && !shape.properties.is_empty() => self.bean(shape, json),
            _ if let Some(item) = item.filter(|_| json.starts_with(if is_map { '{' } else { '[' })) => {
                parts(json).into_iter().try_for_each(|(key, part)| self.step(format!("[{key}]"), item, part, in_bean))
            }
            // Outside a bean, the encoder has the type already.
            _ if in_bean && is_builtin(java_type) => self.field(java_type, json),
            _ => Ok(()),
        }
    }

    fn constant(&self, shape: &Shape, json: &str) -> Result<(), String> {
        match serde_json::from_str::<String>(json) {
            Ok(name) if shape.enums.contains(&name) => Ok(()),
            _ => Err(self.complaint(format!("expected {}: one of {}", shape.name, choices(&shape.enums, json)))),
        }
    }

    fn bean(&mut self, declared: &'a Shape, json: &str) -> Result<(), String> {
        let fields = || choices(declared.properties.keys(), "");
        if !json.starts_with('{') {
            return Err(self.complaint(format!("expected {}: an object with any of {}", declared.name, fields())));
        }
        let members = parts(json);
        let class = members.iter().find(|(name, _)| name == "class");
        let class = class.and_then(|(_, class)| serde_json::from_str::<String>(class.get()).ok());
        let subtype = class.filter(|class| key(class) != key(&declared.name));
        for (name, value) in members.iter().filter(|(name, _)| name != "class") {
            match declared.properties.get(name) {
                Some(java_type) => self.step(format!(".{name}"), java_type, value, true)?,
                // It may yet have a setter of that name.
                None if subtype.is_none() => {
                    tracing::warn!(
                        "{}",
                        self.complaint(format!("{} has no field {name:?}, only {}", declared.name, fields()))
                    );
                }
                None => {}
            }
        }
        Ok(())
    }

    fn field(&mut self, java_type: &'a str, json: &str) -> Result<(), String> {
        if let Err(fault) = Arguments::from_json_with_types(&[java_type], &format!("[{json}]")) {
            return Err(self.complaint(fault.to_string().trim_start_matches("argument 1: ")));
        }
        if java_type.starts_with("java.") || java_type == "byte[]" {
            let start = json.as_ptr().addr() - self.array.as_ptr().addr();
            self.fields.push((start..start + json.len(), java_type));
        }
        Ok(())
    }

    fn complaint(&self, cause: impl fmt::Display) -> String {
        format!("{}: {cause}", self.path.concat().escape_debug())
    }
}

/// Whether it is a primitive or of the JDK, or an array of such.
fn is_builtin(java_type: &str) -> bool {
    let primitives = ["boolean", "byte", "char", "double", "float", "int", "long", "short"];
    java_type.starts_with("java.") || primitives.contains(&java_type.trim_end_matches("[]"))
}

/// The members of an object, or the items of an array with their indexes.
fn parts(json: &str) -> Vec<(String, &RawValue)> {
    if json.starts_with('{') {
        return Vec::from_iter(serde_json::from_str::<BTreeMap<_, _>>(json).unwrap_or_default());
    }
    let items: Vec<_> = serde_json::from_str(json).unwrap_or_default();
    items.into_iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
}

impl From<Vec<Shape>> for Shapes {
    fn from(shapes: Vec<Shape>) -> Self {
        Self(shapes.into_iter().map(|shape| (key(&shape.name), shape)).collect())
    }
}

impl fmt::Debug for Shapes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shapes").finish_non_exhaustive()
    }
}
