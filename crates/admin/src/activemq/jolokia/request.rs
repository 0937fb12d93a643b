//! A request, from the JSON of a POST or the path of a GET.

use serde_json::{Map, Value, json};

use super::fault::Fault;
use super::name::Name;
use crate::activemq::parameters::Parameters;
use crate::answer::Refusal;

pub(super) struct Request {
    pub(super) call: Call,
    pub(super) options: Options,
}

pub(super) enum Call {
    Query(Query),
    Exec { name: Name, operation: String, arguments: Vec<Value> },
}

/// A call that changes nothing.
pub(super) enum Query {
    Version,
    Read { name: Name, attributes: Attributes, path: Vec<String> },
    Search(Name),
    List(Vec<String>),
}

pub(super) enum Attributes {
    /// It is answered with its bare value.
    One(String),
    Several(Vec<String>),
    All,
}

/// Jolokia's processing parameters.
#[derive(Clone, Copy)]
pub(super) struct Options {
    pub(super) ignores_errors: bool,
    pub(super) includes_request: bool,
    pub(super) max_depth: usize,
    pub(super) max_collection_size: usize,
    is_canonical: bool,
}

impl Options {
    pub(super) const DEFAULT: Self = Self {
        ignores_errors: false,
        includes_request: true,
        max_depth: usize::MAX,
        max_collection_size: usize::MAX,
        is_canonical: true,
    };

    /// Parameters that it does not know are left alone, as Jolokia leaves them: clients add some to defeat caches.
    pub(super) fn with(self, mut given: Parameters) -> Result<Self, Refusal> {
        let is_set = |name: &&str| given.get(name).is_some_and(|value| !["0", "false", "number"].contains(&value));
        if let Some(name) =
            ["callback", "listCache", "listKeys", "maxObjects", "serializeLong"].into_iter().find(is_set)
        {
            return Err(Refusal::invalid(format_args!("the parameter {name} is not supported")));
        }
        let limit = |limit| if limit == 0 { usize::MAX } else { limit };
        Ok(Self {
            ignores_errors: given.take_flag("ignoreErrors")?.unwrap_or(self.ignores_errors),
            includes_request: given.take_flag("includeRequest")?.unwrap_or(self.includes_request),
            max_depth: given.take_number("maxDepth")?.map_or(self.max_depth, limit),
            max_collection_size: given.take_number("maxCollectionSize")?.map_or(self.max_collection_size, limit),
            is_canonical: given.take_flag("canonicalNaming")?.unwrap_or(self.is_canonical),
        })
    }

    pub(super) fn spell(&self, name: &Name) -> String {
        if self.is_canonical { name.canonical() } else { name.to_string() }
    }
}

impl Request {
    /// Leaves `fields` as the answer repeats them, by which clients tell what it answers.
    pub(super) fn parse(fields: &mut Value, options: Options) -> Result<Self, Fault> {
        let fields = fields.as_object_mut().ok_or_else(|| Fault::invalid("a request must be a JSON object"))?;
        fields.retain(|_, value| !value.is_null());
        if fields.contains_key("target") {
            return Err(Fault::invalid("this broker is no proxy for other JMX servers"));
        }
        let options = match fields.remove("config") {
            Some(Value::Object(config)) => {
                options.with(Parameters(config.into_iter().map(|(name, value)| (name, plain(value))).collect()))?
            }
            Some(_) => return Err(Fault::invalid("config must be an object")),
            None => options,
        };
        let kind = text(fields, "type")?.to_ascii_lowercase();
        fields.insert("type".into(), kind.as_str().into());
        let path = if fields.contains_key("path") { split(text(fields, "path")?) } else { Vec::new() };
        let mut name = || {
            let name = Name::parse(text(fields, "mbean")?)?;
            fields.insert("mbean".into(), options.spell(&name).into());
            Ok::<_, Fault>(name)
        };
        let call = match kind.as_str() {
            "version" => Call::Query(Query::Version),
            "list" => Call::Query(Query::List(path)),
            "search" => Call::Query(Query::Search(name()?)),
            "read" => Call::Query(Query::Read { name: name()?, attributes: attributes(fields)?, path }),
            "exec" => Call::Exec {
                name: name()?,
                operation: text(fields, "operation")?.to_owned(),
                arguments: match fields.get("arguments") {
                    Some(Value::Array(arguments)) => arguments.clone(),
                    Some(_) => return Err(Fault::invalid("arguments must be an array")),
                    None => Vec::new(),
                },
            },
            _ => {
                return Err(Fault::invalid(format_args!(
                    "the type {kind:?} is not supported; there are read, search, list, exec and version"
                )));
            }
        };
        Ok(Self { call, options })
    }
}

/// The JSON that says the same as the path of a GET.
pub(super) fn from_path(path: &str) -> Value {
    let mut parts = split(path).into_iter();
    let kind = parts.next().map_or_else(|| "version".into(), |kind| kind.to_ascii_lowercase());
    match kind.as_str() {
        "read" => json!({ "type": kind, "mbean": parts.next(), "attribute": parts.next(), "path": join(parts) }),
        "search" => json!({ "type": kind, "mbean": parts.next() }),
        "list" => json!({ "type": kind, "path": join(parts) }),
        "exec" => {
            let (mbean, operation) = (parts.next(), parts.next());
            let arguments = Vec::from_iter(parts.map(|argument| match argument.as_str() {
                "[null]" => None,
                "\"\"" => Some(String::new()),
                _ => Some(argument),
            }));
            let arguments = Some(arguments).filter(|arguments| !arguments.is_empty());
            json!({ "type": kind, "mbean": mbean, "operation": operation, "arguments": arguments })
        }
        _ => json!({ "type": kind }),
    }
}

/// A string without its quotes, and anything else as JSON.
pub(super) fn plain(value: Value) -> String {
    if let Value::String(text) = value { text } else { value.to_string() }
}

fn text<'a>(fields: &'a Map<String, Value>, name: &str) -> Result<&'a str, Fault> {
    fields.get(name).and_then(Value::as_str).ok_or_else(|| Fault::invalid(format_args!("{name} is needed, as text")))
}

fn attributes(fields: &mut Map<String, Value>) -> Result<Attributes, Fault> {
    let (names, is_list): (Vec<String>, _) = match fields.remove("attribute") {
        None => return Ok(Attributes::All),
        Some(Value::String(names)) => (names.split(',').map(Into::into).collect(), false),
        Some(list) => {
            let wrong = |_| Fault::invalid("attribute must be a name, or an array of names");
            (serde_json::from_value(list).map_err(wrong)?, true)
        }
    };
    match &names[..] {
        [] => return Ok(Attributes::All),
        [name] => fields.insert("attribute".into(), json!(name)),
        names => fields.insert("attribute".into(), json!(names)),
    };
    Ok(match &names[..] {
        [name] if !is_list => Attributes::One(name.clone()),
        _ => Attributes::Several(names),
    })
}

/// Splits at slashes. `!` takes the meaning from the character after it.
fn split(path: &str) -> Vec<String> {
    let (mut parts, mut part, mut characters) = (Vec::new(), String::new(), path.trim_start_matches('/').chars());
    while let Some(character) = characters.next() {
        match character {
            '/' => parts.push(std::mem::take(&mut part)),
            '!' => part.push(characters.next().unwrap_or('!')),
            _ => part.push(character),
        }
    }
    parts.extend(Some(part).filter(|last| !last.is_empty()));
    parts
}

fn join(parts: impl Iterator<Item = String>) -> Option<String> {
    let parts = Vec::from_iter(parts.map(|part| part.replace('!', "!!").replace('/', "!/")));
    (!parts.is_empty()).then(|| parts.join("/"))
}
