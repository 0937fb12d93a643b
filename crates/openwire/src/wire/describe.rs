//! One description of a type's fields yields both its reader and its writer.
//!
//! Fields stand in wire order, each as `name: Type as Form [condition]`. The [`Form`](super::Form) is
//! [`Inline`](super::Inline) unless named. A condition is `since VERSION`, `before VERSION` or `only CODE`; where it
//! does not hold, the field is not on the wire and reads as its default, or as `VALUE` in `[since 5, else VALUE]`.

/// Declares a public struct that is named like its [`Code`](super::Code), and whose fields are those on the wire.
macro_rules! structure {
    ($(
        $(#[$meta:meta])*
        pub struct $name:ident {$(
            $(#[$field_meta:meta])*
            $field:ident: $type:ty $(as $form:ident)? $([$when:ident $what:tt $(, else $absent:expr)?])?,
        )*}
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct $name {
            $($(#[$field_meta])* pub $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $crate::wire::or_else!($($($absent)?)?; Default::default()),)* }
            }
        }

        impl $crate::wire::Object for $name {
            $crate::wire::one_type!($name);
            $crate::wire::layout! {
                |this, code| {
                    $($field: $type $(as $form)? $([$when $what $(, else $absent)?])? = this.$field,)*
                } => Self { $($field),* }
            }
        }
    )*};
}

/// The reading and writing half of an [`Object`](super::Object) whose shape differs from the wire's. Each field also
/// says where its value is found; the last expression builds the object from the fields that were read.
macro_rules! layout {
    (
        |$this:ident, $code:ident| {$(
            $field:ident: $type:ty $(as $form:ident)? $([$when:ident $what:tt $(, else $absent:expr)?])? = $value:expr,
        )*} => $build:expr
    ) => {
        #[inline]
        #[allow(unused_variables, reason = "not every type has fields, or a use for them")]
        fn read_fields($code: $crate::wire::Code, reader: &mut $crate::wire::Reader) -> $crate::wire::Decoded<Self> {
            $(
                let $field: $type = if $crate::wire::present!(reader, $code $(, $when $what)?) {
                    <$crate::wire::or_else!($($form)?; $crate::wire::Inline) as $crate::wire::Form<$type>>::read(reader)
                        .map_err(|error| error.at($code.name(), stringify!($field)))?
                } else {
                    $crate::wire::or_else!($($($absent)?)?; Default::default())
                };
            )*
            Ok($build)
        }

        #[inline]
        #[allow(unused_variables, reason = "not every type has fields")]
        fn write_fields(&self, writer: &mut $crate::wire::Writer) -> $crate::wire::Encoded {
            let ($this, $code) = (self, self.code());
            $(
                if $crate::wire::present!(writer, $code $(, $when $what)?) {
                    <$crate::wire::or_else!($($form)?; $crate::wire::Inline) as $crate::wire::Form<$type>>::write(
                        &$value, writer,
                    )
                    .map_err(|error| error.at($code.name(), stringify!($field)))?;
                }
            )*
            Ok(())
        }
    };
}

/// The other half of an [`Object`](super::Object), for a type with a single code.
macro_rules! one_type {
    ($name:ident) => {
        fn accepts(code: $crate::wire::Code) -> bool {
            code == $crate::wire::Code::$name
        }

        fn code(&self) -> $crate::wire::Code {
            $crate::wire::Code::$name
        }
    };
}

/// Declares a public enum of objects, told apart by their codes. Its default is the first variant.
macro_rules! one_of {
    (
        $(#[$meta:meta])*
        pub enum $name:ident {
            $($variant:ident($type:ty),)*
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[allow(missing_docs, reason = "each variant's type documents it")]
        pub enum $name {
            $($variant($type),)*
        }

        $(impl From<$type> for $name {
            fn from(value: $type) -> Self {
                Self::$variant(value)
            }
        })*

        impl Default for $name {
            fn default() -> Self {
                $crate::wire::one_of!(@first $($variant)*)
            }
        }

        impl $crate::wire::Object for $name {
            fn accepts(code: $crate::wire::Code) -> bool {
                $(<$type>::accepts(code))||*
            }

            fn code(&self) -> $crate::wire::Code {
                match self {
                    $(Self::$variant(value) => value.code(),)*
                }
            }

            fn read_fields(code: $crate::wire::Code, reader: &mut $crate::wire::Reader) -> $crate::wire::Decoded<Self> {
                match code {
                    $(_ if <$type>::accepts(code) => <$type>::read_fields(code, reader).map(Self::$variant),)*
                    _ => $crate::error::fail($crate::DecodeCause::WrongType(code.name())),
                }
            }

            fn write_fields(&self, writer: &mut $crate::wire::Writer) -> $crate::wire::Encoded {
                match self {
                    $(Self::$variant(value) => value.write_fields(writer),)*
                }
            }
        }
    };
    (@first $first:ident $($rest:ident)*) => {
        Self::$first(Default::default())
    };
}

/// Declares a public enum that travels as one byte.
macro_rules! byte_enum {
    (
        $(#[$meta:meta])*
        pub enum $name:ident {
            $($(#[$variant_meta:meta])* $variant:ident = $byte:literal,)*
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub enum $name {
            $($(#[$variant_meta])* $variant = $byte,)*
        }

        impl $crate::wire::Form<$name> for $crate::wire::Inline {
            fn read(reader: &mut $crate::wire::Reader) -> $crate::wire::Decoded<$name> {
                match reader.array()? {
                    $([$byte] => Ok($name::$variant),)*
                    [other] => $crate::error::fail($crate::DecodeCause::UnknownValue(other)),
                }
            }

            fn write(value: &$name, writer: &mut $crate::wire::Writer) -> $crate::wire::Encoded {
                writer.put(&[*value as u8]);
                Ok(())
            }
        }
    };
}

macro_rules! present {
    ($stream:ident, $code:ident) => {
        true
    };
    ($stream:ident, $code:ident, since $version:literal) => {
        $stream.format.version >= $version
    };
    ($stream:ident, $code:ident, before $version:literal) => {
        $stream.format.version < $version
    };
    ($stream:ident, $code:ident, only $name:ident) => {
        $code == $crate::wire::Code::$name
    };
}

/// What stands before the semicolon, or else what follows it.
macro_rules! or_else {
    (; $($fallback:tt)+) => { $($fallback)+ };
    ($given:tt; $($fallback:tt)+) => { $given };
}

pub(crate) use {byte_enum, layout, one_of, one_type, or_else, present, structure};
