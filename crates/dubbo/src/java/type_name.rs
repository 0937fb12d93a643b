//! Java's types as its source spells them, and as the protocols do.

const PRIMITIVES: [(&str, char); 8] = [
    ("boolean", 'Z'),
    ("byte", 'B'),
    ("char", 'C'),
    ("short", 'S'),
    ("int", 'I'),
    ("long", 'J'),
    ("float", 'F'),
    ("double", 'D'),
];

/// A type such as `int[]` or `java.util.List<java.lang.Long>`.
#[derive(Clone, Copy, Debug)]
pub(super) struct TypeName<'a> {
    /// With no type arguments and no brackets.
    pub(super) base: &'a str,
    arguments: &'a str,
    dimensions: usize,
}

impl<'a> TypeName<'a> {
    pub(super) const OBJECT: Self = Self { base: "java.lang.Object", arguments: "", dimensions: 0 };

    pub(super) fn new(name: &'a str) -> Self {
        let name = name.trim();
        let element = name.trim_end_matches("[]");
        let (base, arguments) =
            element.strip_suffix('>').and_then(|open| open.split_once('<')).unwrap_or((element, ""));
        Self { base, arguments, dimensions: (name.len() - element.len()) / 2 }
    }

    /// A type that a user has typed.
    pub(super) fn checked(name: &'a str) -> Result<Self, String> {
        let parsed = Self::new(name);
        let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_$".contains(c));
        if parsed.letter().is_some() || (parsed.base.contains('.') && parsed.base.split('.').all(is_word)) {
            Ok(parsed)
        } else {
            Err(format!("{name:?} is not a Java type in full, such as int, byte[] or java.lang.String"))
        }
    }

    pub(super) fn is_primitive(self) -> bool {
        self.dimensions == 0 && self.letter().is_some()
    }

    /// The type of its items, if it is an array.
    pub(super) fn element(self) -> Option<Self> {
        Some(Self { dimensions: self.dimensions.checked_sub(1)?, ..self })
    }

    /// The type of a collection's items or of a map's values.
    pub(super) fn last_argument(self) -> Self {
        let mut depth = 0;
        let last = self.arguments.rsplit(|c| {
            depth += i32::from(c == '>') - i32::from(c == '<');
            c == ',' && depth == 0
        });
        last.take(1).find_map(|name| Self::checked(name).ok()).unwrap_or(Self::OBJECT)
    }

    /// As in `java.util.List[]`: what a generic call says.
    pub(super) fn erased(self) -> String {
        format!("{}{}", self.base, "[]".repeat(self.dimensions))
    }

    /// As in `[Ljava/util/List;`: what `dubbo://` says.
    pub(super) fn push_descriptor(self, descriptor: &mut String) {
        descriptor.extend(std::iter::repeat_n('[', self.dimensions));
        if let Some(letter) = self.letter() {
            return descriptor.push(letter);
        }
        descriptor.push('L');
        descriptor.extend(self.base.chars().map(|c| if c == '.' { '/' } else { c }));
        descriptor.push(';');
    }

    /// As in `[Ljava.util.List;`, which is `Class.getName`: what `tri://` says.
    pub(super) fn class_name(self) -> String {
        if self.dimensions == 0 {
            return self.base.to_owned();
        }
        let mut descriptor = String::new();
        self.push_descriptor(&mut descriptor);
        descriptor.replace('/', ".")
    }

    fn letter(self) -> Option<char> {
        PRIMITIVES.iter().find(|primitive| primitive.0 == self.base).map(|primitive| primitive.1)
    }
}
