use std::fmt;

use towline_message::Text;

use crate::Exceeded;
use crate::error::fail;
use crate::limits::MAX_CAUSES;
use crate::wire::{Decoded, Encoded, Form, Inline, Reader, Writer};

/// Our own messages are cut here, so that one that quotes a long selector or name can still be sent.
const MAX_MESSAGE_BYTES: usize = 4096;

/// Java finds an `XAException`'s code after this, at the end of the message.
const XA_CODE_MARKER: &str = "xaErrorCode:";

/// A Java `Throwable`, as text. The class is never more than a name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Exception {
    /// The qualified name of its class.
    pub class: Text,
    /// What went wrong.
    pub message: Option<Text>,
    /// Travels only if stack traces were negotiated.
    pub stack_trace: Vec<StackFrame>,
    /// Travels only if stack traces were negotiated.
    pub cause: Option<Box<Exception>>,
}

/// A line of a Java stack trace.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StackFrame {
    /// The qualified name of the class.
    pub class: Option<Text>,
    /// The name of the method.
    pub method: Option<Text>,
    /// The name of the source file.
    pub file: Option<Text>,
    /// The line in that file; negative if unknown.
    pub line: i32,
}

macro_rules! kinds {
    ($($kind:ident = $class:literal,)*) => {
        /// The exceptions that a JMS application can tell apart.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum ExceptionKind {
            $(#[doc = concat!("`", $class, "`.")] $kind,)*
        }

        impl ExceptionKind {
            const ALL: &[Self] = &[$(Self::$kind),*];

            /// The class to name on the wire. Jakarta clients translate `javax.jms` themselves.
            pub fn class(self) -> &'static str {
                match self {
                    $(Self::$kind => $class,)*
                }
            }
        }
    };
}

kinds! {
    Jms = "javax.jms.JMSException",
    IllegalState = "javax.jms.IllegalStateException",
    InvalidClientId = "javax.jms.InvalidClientIDException",
    InvalidDestination = "javax.jms.InvalidDestinationException",
    InvalidSelector = "javax.jms.InvalidSelectorException",
    MessageFormat = "javax.jms.MessageFormatException",
    ResourceAllocation = "javax.jms.ResourceAllocationException",
    TransactionRolledBack = "javax.jms.TransactionRolledBackException",
    Security = "java.lang.SecurityException",
    Xa = "javax.transaction.xa.XAException",
}

impl Exception {
    /// An exception that Java throws as the given kind. A message of more than 4 KiB is cut.
    pub fn new(kind: ExceptionKind, message: impl fmt::Display) -> Self {
        Self::with_message(kind, cut(message))
    }

    /// An `XAException` with an error code, such as -4 for `XAER_NOTA`.
    pub fn xa(code: i32, message: impl fmt::Display) -> Self {
        Self::with_message(ExceptionKind::Xa, format!("{} {XA_CODE_MARKER}{code}", cut(message)))
    }

    fn with_message(kind: ExceptionKind, message: String) -> Self {
        Self { class: kind.class().into(), message: Some(message.into()), stack_trace: Vec::new(), cause: None }
    }

    /// Its kind, if the class is a known one, under its `javax` or its `jakarta` name.
    pub fn kind(&self) -> Option<ExceptionKind> {
        let class = self.class.replacen("jakarta.jms.", "javax.jms.", 1);
        if class == "javax.jms.JMSSecurityException" {
            return Some(ExceptionKind::Security);
        }
        ExceptionKind::ALL.iter().copied().find(|kind| kind.class() == class)
    }

    /// The XA error code that ends the message, if any.
    pub fn xa_code(&self) -> Option<i32> {
        self.message.as_ref()?.rsplit_once(XA_CODE_MARKER)?.1.parse().ok()
    }
}

fn cut(message: impl fmt::Display) -> String {
    let mut message = message.to_string();
    if message.len() > MAX_MESSAGE_BYTES {
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        message.push('…');
    }
    message
}

impl fmt::Display for Exception {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.message {
            Some(message) => write!(f, "{}: {message}", self.class),
            None => self.class.fmt(f),
        }
    }
}

impl Form<Exception> for Inline {
    fn read(reader: &mut Reader) -> Decoded<Exception> {
        reader.required()?;
        read_chain(reader, MAX_CAUSES)
    }

    fn write(exception: &Exception, writer: &mut Writer) -> Encoded {
        write_chain(Some(exception), writer, MAX_CAUSES)
    }
}

impl Form<Option<Box<Exception>>> for Inline {
    #[inline]
    fn read(reader: &mut Reader) -> Decoded<Option<Box<Exception>>> {
        read_optional_chain(reader, MAX_CAUSES)
    }

    fn write(exception: &Option<Box<Exception>>, writer: &mut Writer) -> Encoded {
        write_chain(exception.as_deref(), writer, MAX_CAUSES)
    }
}

#[inline]
fn read_optional_chain(reader: &mut Reader, room: usize) -> Decoded<Option<Box<Exception>>> {
    Ok(if reader.flag()? { Some(Box::new(read_chain(reader, room)?)) } else { None })
}

fn read_chain(reader: &mut Reader, room: usize) -> Decoded<Exception> {
    let Some(room) = room.checked_sub(1) else { return fail(Exceeded::Causes) };
    // Clients in other languages have no Java class to name, so a null is let through.
    let class: Option<Text> = Inline::read(reader)?;
    let mut exception =
        Exception { class: class.unwrap_or_default(), message: Inline::read(reader)?, ..<_>::default() };
    if reader.format.stack_traces {
        exception.stack_trace = reader.elements(|reader| {
            let (class, method, file) = (Inline::read(reader)?, Inline::read(reader)?, Inline::read(reader)?);
            Ok(StackFrame { class, method, file, line: Inline::read(reader)? })
        })?;
        exception.cause = read_optional_chain(reader, room)?;
    }
    Ok(exception)
}

fn write_chain(exception: Option<&Exception>, writer: &mut Writer, room: usize) -> Encoded {
    writer.flag(exception.is_some());
    let Some(exception) = exception else { return Ok(()) };
    let Some(room) = room.checked_sub(1) else { return fail(Exceeded::Causes) };
    Inline::write(&exception.class, writer)?;
    Inline::write(&exception.message, writer)?;
    if writer.format.stack_traces {
        writer.elements(&exception.stack_trace, |frame, writer| {
            [&frame.class, &frame.method, &frame.file].into_iter().try_for_each(|text| Inline::write(text, writer))?;
            Inline::write(&frame.line, writer)
        })?;
        write_chain(exception.cause.as_deref(), writer, room)?;
    }
    Ok(())
}
