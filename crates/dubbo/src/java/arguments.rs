use std::borrow::Cow;
use std::{fmt, mem};

use bytes::Bytes;
use serde::Serialize;
use towline_hessian::{Decoder, Encoder, Value};

use super::type_name::TypeName;
use super::{from_json, to_plain_text};
use crate::protocol::{Fault, FaultKind};

/// Enough for most calls, so that the stream is allocated once.
const USUAL_BYTES: usize = 256;

/// The arguments of a call, encoded once for all its attempts. Clones share the bytes.
#[derive(Clone)]
pub struct Arguments {
    /// One Hessian stream. That of a generic call has two values: the list of types, and the list of arguments.
    stream: Bytes,
    parts: Vec<Part>,
    is_generic: bool,
}

#[derive(Clone)]
struct Part {
    /// Empty while it is unknown.
    java_type: Cow<'static, str>,
    end: usize,
    /// It owes nothing to the tables of the parts before it.
    stands_alone: bool,
}

/// What a typed call takes as arguments: a tuple of up to twelve values that are `Serialize`, such as `()`, `("a",)` or
/// `("a", 1)`, or ready-made [`Arguments`]. The parameter types follow from a tuple's values.
pub trait IntoArguments: Encode {
    /// Encodes them.
    fn into_arguments(self) -> Result<Arguments, Fault> {
        let arguments = self.encode()?;
        match arguments.parts.iter().position(|part| part.java_type.is_empty()) {
            None => Ok(arguments),
            Some(index) => Err(bad_argument(
                index,
                "its Java type is unknown, since it is null or names no class; give the class with \
                 #[serde(rename = \"com.acme.Name\")], or the types with Arguments::with_types",
            )),
        }
    }
}

/// Seals [`IntoArguments`].
#[allow(unreachable_pub, reason = "a public trait's bound must be `pub`, and nobody else may name it")]
pub trait Encode: Sized {
    fn encode(self) -> Result<Arguments, Fault>;
}

impl Arguments {
    /// For a typed call, with the parameter types spelled out as in Java, such as `["int[]", "java.lang.Long"]`.
    pub fn with_types(types: &[impl AsRef<str>], values: impl IntoArguments) -> Result<Self, Fault> {
        let mut arguments = values.encode()?;
        if arguments.is_generic {
            let advice = "arguments from JSON get their types from Arguments::from_json_with_types";
            return Err(Fault::not_sent(FaultKind::BadArgument, advice));
        }
        for (java_type, part) in checked(types, arguments.parts.len())?.into_iter().zip(&mut arguments.parts) {
            part.java_type = java_type.erased().into();
        }
        Ok(arguments)
    }

    /// For a generic call, from a JSON array. The provider finds the method by its name, which must not be overloaded.
    pub fn from_json(array: &str) -> Result<Self, Fault> {
        let values = from_json::split(array)?;
        Self::generic(&Value::Null, values.into_iter().map(|json| from_json::convert(json, TypeName::OBJECT)))
    }

    /// Like [`from_json`](Self::from_json), for the method with these parameter types. Type arguments, as in
    /// `java.util.List<java.lang.Long>`, are allowed. The values are checked against the types, and their number too.
    pub fn from_json_with_types(types: &[impl AsRef<str>], array: &str) -> Result<Self, Fault> {
        let values = from_json::split(array)?;
        let types = checked(types, values.len())?;
        let names = Value::List { class: None, items: types.iter().map(|name| Value::String(name.erased())).collect() };
        Self::generic(&names, values.into_iter().zip(types).map(|(json, name)| from_json::convert(json, name)))
    }

    fn generic(types: &Value, values: impl Iterator<Item = Result<Value, String>>) -> Result<Self, Fault> {
        let items = values.enumerate().map(|(index, value)| value.map_err(|cause| bad_argument(index, cause)));
        let values = Value::List { class: None, items: items.collect::<Result<_, _>>()? };
        let mut writer = Writer::new();
        for (java_type, value) in [("java.lang.String[]", types), ("java.lang.Object[]", &values)] {
            writer.part(|encoder| {
                encoder.value(value);
                Ok(Some(java_type))
            })?;
        }
        Ok(Self { is_generic: true, ..writer.finish() })
    }

    /// Java's `String.valueOf` of an argument, for hashing and routing, or `None` if there is none at `index`.
    pub(crate) fn text(&self, index: usize) -> Option<String> {
        let mut decoder = Decoder::new(&self.stream);
        (0..if self.is_generic { 1 } else { index }).try_for_each(|_| decoder.skip()).ok()?;
        match decoder.value().ok()? {
            Value::List { items, .. } if self.is_generic => items.get(index).map(to_plain_text),
            value => Some(to_plain_text(&value)),
        }
    }

    pub(crate) fn is_generic(&self) -> bool {
        self.is_generic
    }

    /// The values as one stream, for `dubbo://`.
    pub(crate) fn stream(&self) -> &[u8] {
        &self.stream
    }

    /// Each value as a stream of its own, for `tri://`. They are written anew only if they share tables.
    pub(crate) fn streams(&self) -> Result<Vec<Cow<'_, [u8]>>, Fault> {
        let shares_tables = self.parts.iter().any(|part| !part.stands_alone);
        let (mut decoder, mut start) = (Decoder::new(&self.stream), 0);
        let separate = |(index, part): (usize, &Part)| {
            if !shares_tables {
                return Ok(Cow::Borrowed(&self.stream[mem::replace(&mut start, part.end)..part.end]));
            }
            let mut encoder = Encoder::new();
            encoder.value(&decoder.value().map_err(|error| bad_argument(index, error))?);
            Ok(Cow::Owned(encoder.into_bytes()))
        };
        self.parts.iter().enumerate().map(separate).collect()
    }

    /// The types of the values, as the JVM describes a method's parameters.
    pub(crate) fn push_descriptor(&self, descriptor: &mut String) {
        self.types().for_each(|name| name.push_descriptor(descriptor));
    }

    /// The types of the values, as `Class.getName` gives them.
    pub(crate) fn class_names(&self) -> impl Iterator<Item = String> {
        self.types().map(TypeName::class_name)
    }

    /// The parameter types for a message, as in `(int, java.lang.String)`, or nothing if they were not given.
    pub(crate) fn signature(&self) -> String {
        let names = match self.is_generic {
            true => Decoder::new(&self.stream).decode().ok(),
            false => Some(self.types().map(TypeName::erased).collect::<Vec<_>>()),
        };
        names.map(|names| format!("({})", names.join(", "))).unwrap_or_default()
    }

    fn types(&self) -> impl Iterator<Item = TypeName<'_>> {
        self.parts.iter().map(|part| TypeName::new(&part.java_type))
    }
}

/// Leaves the values out, which may be secret.
impl fmt::Debug for Arguments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Arguments{}", self.signature())
    }
}

fn checked(types: &[impl AsRef<str>], values: usize) -> Result<Vec<TypeName<'_>>, Fault> {
    if types.len() != values {
        let names: Vec<_> = types.iter().map(AsRef::as_ref).collect();
        let plural = if types.len() == 1 { "" } else { "s" };
        let message = format!("expected {} argument{plural} ({}), found {values}", types.len(), names.join(", "));
        return Err(Fault::not_sent(FaultKind::BadArgument, message));
    }
    let names = types.iter().map(|name| TypeName::checked(name.as_ref()));
    names.enumerate().map(|(index, name)| name.map_err(|cause| bad_argument(index, cause))).collect()
}

fn bad_argument(index: usize, cause: impl fmt::Display) -> Fault {
    Fault::not_sent(FaultKind::BadArgument, format_args!("argument {}: {cause}", index + 1))
}

struct Writer {
    encoder: Encoder,
    parts: Vec<Part>,
}

impl Writer {
    fn new() -> Self {
        Self { encoder: Encoder::after(Vec::with_capacity(USUAL_BYTES)), parts: Vec::new() }
    }

    fn part(
        &mut self,
        write: impl FnOnce(&mut Encoder) -> Result<Option<&'static str>, towline_hessian::Error>,
    ) -> Result<(), Fault> {
        let stands_alone = !self.encoder.has_tables();
        let java_type = write(&mut self.encoder).map_err(|error| bad_argument(self.parts.len(), error))?;
        let end = self.encoder.as_bytes().len();
        self.parts.push(Part { java_type: java_type.unwrap_or_default().into(), end, stands_alone });
        Ok(())
    }

    fn finish(self) -> Arguments {
        Arguments { stream: self.encoder.into_bytes().into(), parts: self.parts, is_generic: false }
    }
}

impl IntoArguments for Arguments {}

impl Encode for Arguments {
    fn encode(self) -> Result<Self, Fault> {
        Ok(self)
    }
}

impl IntoArguments for () {}

impl Encode for () {
    fn encode(self) -> Result<Arguments, Fault> {
        Ok(Arguments { stream: Bytes::new(), parts: Vec::new(), is_generic: false })
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Serialize, $($rest: Serialize),*> IntoArguments for ($first, $($rest),*) {}

        impl<$first: Serialize, $($rest: Serialize),*> Encode for ($first, $($rest),*) {
            #[allow(non_snake_case, reason = "each value is named after its type")]
            fn encode(self) -> Result<Arguments, Fault> {
                let ($first, $($rest),*) = self;
                let mut writer = Writer::new();
                writer.part(|encoder| encoder.encode(&$first))?;
                $(writer.part(|encoder| encoder.encode(&$rest))?;)*
                Ok(writer.finish())
            }
        }

        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::java::{BigDecimal, LocalDate};

    #[derive(Serialize)]
    #[serde(rename = "shop.Color")]
    enum Color {
        Red,
    }

    fn texts(arguments: &Arguments) -> Vec<String> {
        (0..).map_while(|index| arguments.text(index)).collect()
    }

    #[test]
    fn types_are_spelled_for_each_protocol() {
        let types = ["int", " long[][] ", "java.util.Map<java.lang.String, int[]>[]"];
        let arguments = Arguments::with_types(&types, (1, (), ())).unwrap();
        let mut descriptor = String::new();
        arguments.push_descriptor(&mut descriptor);
        assert_eq!(descriptor, "I[[J[Ljava/util/Map;");
        assert_eq!(arguments.class_names().collect::<Vec<_>>(), ["int", "[[J", "[Ljava.util.Map;"]);
        let error = Arguments::with_types(&["String"], ("",)).unwrap_err();
        assert!(error.to_string().starts_with("argument 1: \"String\" is not a Java type in full"));
    }

    #[test]
    fn each_stream_defines_its_own_classes() {
        let (price, day) = (BigDecimal("1.0"), LocalDate("2024-02-29"));
        let together = (price, day, price, 7).into_arguments().unwrap();
        let apart = [(price,).encode(), (day,).encode(), (price,).encode(), (7,).encode()].map(Result::unwrap);
        assert_eq!(together.streams().unwrap(), apart.each_ref().map(Arguments::stream));
    }

    #[test]
    fn text_is_what_java_hashes() {
        let typed = ("alice", 7_i64, true, Color::Red, BigDecimal("1.50"), Color::Red).into_arguments().unwrap();
        assert_eq!(texts(&typed), ["alice", "7", "true", "Red", "1.50", "Red"]);
        assert_eq!(
            texts(&Arguments::from_json(r#"["alice", 7, null, 1.50]"#).unwrap()),
            ["alice", "7", "null", "1.50"]
        );
    }

    #[test]
    fn json_that_does_not_fit_is_refused() {
        let deep = format!("[{}{}]", "[".repeat(5000), "]".repeat(5000));
        for (java_type, array, words) in [
            ("int", "{}", "must be a JSON array"),
            ("int", "[1,]", "line 1 column 4"),
            ("int", "[]", "expected 1 argument (int), found 0"),
            ("int", "[null]", "expected int, found null"),
            ("int", "[1.5]", "expected int, found 1.5"),
            ("byte", "[128]", "expected byte, found 128"),
            ("float", "[1e39]", "expected float, found 1e39"),
            ("double", "[-1e999]", "expected double, found -1e999"),
            ("java.util.LinkedHashSet<java.lang.Integer>", "[[1.5]]", "expected java.lang.Integer"),
            ("java.util.concurrent.ConcurrentMap<int[], java.lang.Byte>", r#"[{"a": 300}]"#, "found 300"),
            ("java.util.Date", r#"[{"day": 1}]"#, "such as 2024-02-29T08:30:00Z"),
            ("java.math.BigDecimal", "[{}]", "such as -12.50"),
            ("boolean", r#"["yes"]"#, "expected boolean"),
            ("char", r#"["😀"]"#, "expected char"),
            ("java.lang.String", "[7]", "expected java.lang.String, found 7"),
            ("byte[]", r#"["!"]"#, "as Base64"),
            ("int[]", "[7]", "expected int[], found 7"),
            ("java.util.Set<java.lang.Long>", r#"[["a"]]"#, "expected java.lang.Long"),
            ("java.util.Map<long[], java.util.List<int[]>>", r#"[{"a": [[true]]}]"#, "expected int, found true"),
            ("java.math.BigDecimal", r#"["1,5"]"#, "such as -12.50"),
            ("java.util.Date", r#"["2024-02-29"]"#, "such as 2024-02-29T08:30:00Z"),
            ("java.lang.Object", &deep, "nests more than 100 deep"),
        ] {
            let error = Arguments::from_json_with_types(&[java_type], array).unwrap_err();
            assert!(error.kind() == FaultKind::BadArgument && error.to_string().contains(words), "{error}");
        }
    }
}
