//! A method's types, and the choice among overloads for arguments in JSON.

mod shapes;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;

use self::shapes::Shapes;
use crate::error::choices;
use crate::{Arguments, Error, ErrorKind};

/// A method as its provider published it. `Display` gives `long add(int, long)`.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Signature {
    name: String,
    #[serde(default)]
    parameter_types: Vec<String>,
    return_type: String,
    #[serde(skip)]
    shapes: Arc<Shapes>,
}

impl Signature {
    /// Reads the definition of a service.
    pub(crate) fn all_in(json: &[u8]) -> serde_json::Result<Vec<Self>> {
        #[derive(Deserialize)]
        struct Definition {
            methods: Vec<Signature>,
            #[serde(default)]
            types: Shapes,
        }

        let Definition { methods, types } = serde_json::from_slice(json)?;
        let shapes = Arc::new(types);
        Ok(Self::distinct(methods.into_iter().map(|method| Self { shapes: shapes.clone(), ..method })))
    }

    /// In order, and each overload once.
    pub(crate) fn distinct(signatures: impl Iterator<Item = Self>) -> Vec<Self> {
        let identity =
            |it: &Self| (it.name.clone(), Vec::from_iter(it.parameter_types.iter().map(|name| erased(name))));
        signatures
            .map(|signature| (identity(&signature), signature))
            .collect::<BTreeMap<_, _>>()
            .into_values()
            .collect()
    }

    /// The method's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// As in Java, such as `java.util.List<java.lang.Long>`.
    pub fn parameter_types(&self) -> &[String] {
        &self.parameter_types
    }

    /// As in Java.
    pub fn return_type(&self) -> &str {
        &self.return_type
    }

    /// `values` are those in `array`.
    fn encode(&self, values: &[&RawValue], array: &str) -> Result<Arguments, Error> {
        let annotated = self.shapes.annotate(&self.parameter_types, values, array);
        let annotated = annotated.map_err(|cause| Error::new(ErrorKind::BadArgument, cause))?;
        let types: Vec<_> = self.parameter_types.iter().map(|name| binary_name(name)).collect();
        Ok(Arguments::from_json_with_types(&types, &annotated)?)
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}({})", self.return_type, self.name, self.parameter_types.join(", "))
    }
}

/// A method as a caller names it: `add`, or `add(int, long)` for one of several overloads.
#[derive(Debug, PartialEq)]
pub(crate) struct Method<'a> {
    pub(crate) name: &'a str,
    pub(crate) types: Option<Vec<String>>,
}

impl<'a> Method<'a> {
    pub(crate) fn parse(text: &'a str) -> Self {
        let text = text.trim();
        let Some((name, list)) = text.strip_suffix(')').and_then(|text| text.split_once('(')) else {
            return Self { name: text, types: None };
        };
        let mut depth = 0;
        let types = list.split(|c| {
            depth += i32::from(c == '<') - i32::from(c == '>');
            c == ',' && depth == 0
        });
        let types = types.map(|name| name.split_whitespace().collect()).filter(|name: &String| !name.is_empty());
        Self { name: name.trim(), types: Some(types.collect()) }
    }

    /// Encodes `array` for the one of `overloads` that is named, or else that fits best. There is at least one.
    pub(crate) fn bind(&self, overloads: &[&Signature], array: &str) -> Result<Arguments, Error> {
        let expected = |signatures: &[&Signature]| Some(format!("expected: {}", choices(signatures, self.name)));
        let named: Vec<_> = overloads.iter().copied().filter(|signature| self.allows(signature)).collect();
        if named.is_empty() {
            let message = format!("the method {:?} has no overload with those types", self.name);
            return Err(Error::new(ErrorKind::UnknownMethod, message).with_hint(expected(overloads)));
        }

        let values = values_in(array)?;
        let (mut fitting, mut faults) = (Vec::new(), Vec::new());
        for signature in named.iter().copied() {
            match signature.encode(&values, array) {
                Ok(arguments) => fitting.push((distance(signature, &values), signature, arguments)),
                Err(fault) => faults.push(fault),
            }
        }
        let Some(least) = fitting.iter().map(|(distance, ..)| *distance).min() else {
            let error = match <[_; 1]>::try_from(faults) {
                Ok([fault]) => fault,
                Err(_) => Error::new(ErrorKind::BadArgument, format!("the arguments fit no overload of {}", self.name)),
            };
            return Err(error.with_hint(expected(&named)));
        };
        fitting.retain(|(distance, ..)| *distance == least);
        if let [(_, _, arguments)] = &fitting[..] {
            return Ok(arguments.clone());
        }
        let rivals: Vec<_> = fitting.iter().map(|(_, signature, _)| *signature).collect();
        let example = format!("{}({})", self.name, rivals[0].parameter_types.join(","));
        let message = format!("the arguments fit several overloads; name one, as in {example:?}");
        Err(Error::new(ErrorKind::BadArgument, message).with_hint(expected(&rivals)))
    }

    /// A type may be named without its package and its type arguments.
    fn allows(&self, signature: &Signature) -> bool {
        let is_same = |(named, declared): (&String, &String)| {
            let (named, declared) = (erased(named).replace('$', "."), erased(declared).replace('$', "."));
            declared.strip_suffix(&named).is_some_and(|package| package.is_empty() || package.ends_with('.'))
        };
        let declared = &signature.parameter_types;
        self.types.as_ref().is_none_or(|types| types.len() == declared.len() && types.iter().zip(declared).all(is_same))
    }

    /// The named types in full, for when nothing is published.
    pub(crate) fn full_types(&self) -> Option<Vec<String>> {
        let full = |name: &String| match erased(name).trim_end_matches("[]") {
            "Boolean" | "Byte" | "Character" | "Double" | "Float" | "Integer" | "Long" | "Object" | "Short"
            | "String" => format!("java.lang.{name}"),
            _ => binary_name(name),
        };
        self.types.as_ref().map(|types| types.iter().map(full).collect())
    }
}

/// Also checks that `array` is one.
pub(crate) fn values_in(array: &str) -> Result<Vec<&RawValue>, Error> {
    serde_json::from_str(array.trim_start_matches('\u{feff}'))
        .map_err(|error| Error::new(ErrorKind::BadArgument, format!("the arguments are not a JSON array: {error}")))
}

/// Lists of types that a Java programmer would expect of these values, the likeliest first.
pub(crate) fn guesses(values: &[&RawValue]) -> Vec<Vec<&'static str>> {
    let options: Vec<_> = values.iter().map(|value| natural_types(value)).collect();
    let mut guesses: Vec<Vec<_>> = Vec::new();
    for rank in 0..options.iter().map(|types| types.len()).max().unwrap_or(1) {
        guesses.extend(options.iter().map(|types| types.get(rank).or(types.first()).copied()).collect::<Option<_>>());
    }
    guesses
}

/// The types that a value stands for without a stretch, the closest first.
fn natural_types(value: &RawValue) -> &'static [&'static str] {
    const INTEGERS: &[&str] = &["int", "java.lang.Integer", "long", "java.lang.Long", "double", "java.lang.Double"];
    let json = value.get();
    match json.as_bytes()[0] {
        b'"' => &["java.lang.String"],
        b't' | b'f' => &["boolean", "java.lang.Boolean"],
        b'[' => &["java.util.List", "java.util.Collection", "java.util.Set"],
        b'{' | b'n' => &[],
        _ if json.parse::<i32>().is_ok() => INTEGERS,
        _ if json.parse::<i64>().is_ok() => &INTEGERS[2..],
        _ => &["double", "java.lang.Double", "java.math.BigDecimal"],
    }
}

/// How far the values are from what the method takes.
fn distance(signature: &Signature, values: &[&RawValue]) -> usize {
    const STRETCH: usize = 10;
    let of_one = |(declared, value): (&String, &&RawValue)| {
        let declared = erased(declared);
        let natural = natural_types(value).iter().position(|name| *name == declared);
        natural.unwrap_or(if declared == "java.lang.Object" { STRETCH + 1 } else { STRETCH })
    };
    signature.parameter_types.iter().zip(values).map(of_one).sum()
}

/// Dubbo publishes a nested class as `a.Outer.Inner`, but finds it only as `a.Outer$Inner`. Only the capitals tell.
fn binary_name(name: &str) -> String {
    let (class, arguments) = name.split_at(name.find('<').unwrap_or(name.len()));
    let mut words = class.match_indices('.').map(|(dot, _)| dot + 1);
    let outer = words.find(|start| class[*start..].starts_with(char::is_uppercase));
    let (package, classes) = class.split_at(outer.unwrap_or(class.len()));
    format!("{package}{}{arguments}", classes.replace('.', "$"))
}

/// Without type arguments.
fn erased(name: &str) -> String {
    match name.split_once('<').zip(name.rsplit_once('>')) {
        Some(((class, _), (_, brackets))) => format!("{class}{brackets}"),
        None => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_method_with_its_types() {
        assert_eq!(Method::parse("get"), Method { name: "get", types: None });
        assert_eq!(Method::parse("get( )").types.unwrap(), [""; 0]);
        let method = Method::parse(" put (java.util.Map<String, int[]>, String[], a.B.C) ");
        assert_eq!(method.name, "put");
        assert_eq!(method.full_types().unwrap(), ["java.util.Map<String,int[]>", "java.lang.String[]", "a.B$C"]);
    }

    #[test]
    fn guesses_types_only_where_json_suggests_them() {
        let guess = |array| guesses(&values_in(array).unwrap());
        assert_eq!(guess("[]"), [[""; 0]]);
        assert_eq!(
            guess(r#"["a", true]"#),
            [["java.lang.String", "boolean"], ["java.lang.String", "java.lang.Boolean"]]
        );
        assert_eq!(guess("[5000000000]")[0], ["long"]);
        assert!(guess("[1, {}]").is_empty());
    }
}
