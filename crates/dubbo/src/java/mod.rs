//! Rust values as Java arguments.

use serde::Serialize;

use crate::protocol::{Fault, FaultKind};

/// The arguments of a call, encoded. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Arguments {}

/// What a typed call takes as arguments: a tuple of values that are `Serialize`, such as `()` or `("a", 1)`, or
/// ready-made [`Arguments`].
pub trait IntoArguments {
    /// Encodes them.
    fn into_arguments(self) -> Result<Arguments, Fault>;
}

impl Arguments {
    /// For a typed call, with the parameter types spelled out as in Java, such as `["int", "java.util.Set"]`.
    pub fn with_types(_types: &[impl AsRef<str>], values: impl IntoArguments) -> Result<Self, Fault> {
        values.into_arguments()
    }

    /// For a generic call, from a JSON array. The provider finds the method by its name, which must not be overloaded.
    pub fn from_json(_array: &str) -> Result<Self, Fault> {
        Err(Fault::not_run(FaultKind::BadArgument, "not built yet"))
    }

    /// Like [`from_json`](Self::from_json), for the method with these parameter types. Type arguments, as in
    /// `java.util.List<java.lang.Long>`, are allowed. The values are checked against the types, and their number too.
    pub fn from_json_with_types(_types: &[impl AsRef<str>], array: &str) -> Result<Self, Fault> {
        Self::from_json(array)
    }

    /// Java's `String.valueOf` of an argument, for hashing and routing, or `None` if there is none at `index`.
    pub(crate) fn text(&self, _index: usize) -> Option<String> {
        None
    }
}

impl IntoArguments for Arguments {
    fn into_arguments(self) -> Result<Arguments, Fault> {
        Ok(self)
    }
}

macro_rules! tuples {
    ($(($($name:ident),*))*) => {$(
        impl<$($name: Serialize),*> IntoArguments for ($($name,)*) {
            fn into_arguments(self) -> Result<Arguments, Fault> {
                Err(Fault::not_run(FaultKind::BadArgument, "not built yet"))
            }
        }
    )*};
}

tuples!(() (A) (A, B) (A, B, C));
