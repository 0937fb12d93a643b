//! What a provider's complaint means.
//!
//! Dubbo tells most refusals apart only by their words, and each release and protocol sends them its own way: as an
//! error, or as if the method had thrown. Nothing here says "not run" of what the method itself may have caused.

use serde::Deserialize;
use towline_hessian::Decoder;

use super::fault::Stage::{self, Refused, Unknown};
use super::{Endpoint, Exception, Fault, FaultKind, Invocation};

const RPC_EXCEPTION: &str = "org.apache.dubbo.rpc.RpcException";
/// It finds a generic call's method and converts the arguments.
const GENERIC_FILTER: &str = "org.apache.dubbo.rpc.filter.GenericFilter";
const MAX_SUMMARY_BYTES: usize = 300;

/// The call that a provider speaks of.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub(super) endpoint: &'a Endpoint,
    pub(super) invocation: &'a Invocation,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Throwable {
    detail_message: Option<String>,
    stack_trace: Option<Vec<Option<StackFrame>>>,
    /// A generic call's exception is wrapped in one with these two fields.
    exception_class: Option<String>,
    exception_message: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StackFrame {
    declaring_class: Option<String>,
}

impl Subject<'_> {
    /// The fault in an error's text, which is often a stack trace. Unless it says more, it is of this kind and stage.
    pub(super) fn explain(self, text: &str, kind: FaultKind, stage: Stage) -> Fault {
        if let Some(exception) = unsent_exception(text) {
            return Fault::thrown(exception);
        }
        let line = text.lines().next().unwrap_or_default();
        let message =
            split_class(line).filter(|(class, _)| class.starts_with("org.apache.dubbo.")).map_or(line, |both| both.1);
        self.recognise(message, first_frame(text)).unwrap_or_else(|| Fault::new(kind, stage, summary(message)))
    }

    /// The fault in a Hessian stream that starts with an exception.
    pub(super) fn thrown(self, stream: &[u8]) -> Fault {
        let (class, throwable) = match Decoder::new(stream).decode_with_class::<Throwable>() {
            Ok((class, throwable)) => (class.unwrap_or_else(|| "java.lang.Throwable".into()), throwable),
            Err(error) => return Fault::unreadable_reply(format_args!("it is an exception, and {error}")),
        };
        let is_wrapped = class.ends_with(".GenericException") && throwable.exception_class.is_some();
        let origin = throwable.origin(is_wrapped).unwrap_or_default();
        let (is_from_dispatch, is_from_lookup) = (origin.contains("DubboWrap"), origin == GENERIC_FILTER);
        let exception = match throwable.exception_class {
            Some(class) if is_wrapped => Exception { class, message: throwable.exception_message },
            _ => Exception { class, message: throwable.detail_message },
        };
        let message = exception.message().unwrap_or_default();
        let refusal = match exception.class() {
            // The cast of an argument has failed. It may have been in a call that the method made.
            _ if is_from_dispatch => Some(self.bad_arguments(Unknown, &exception.to_string())),
            "org.apache.dubbo.remoting.http12.exception.DecodeException" => Some(self.unreadable_arguments(Unknown)),
            "org.apache.dubbo.remoting.http12.exception.EncodeException" => Some(unwritable_result()),
            // Not every provider wraps what the method throws, so only the origin shows whose words these are.
            _ if is_from_lookup && self.is_generic() && !is_wrapped => self.recognise(message, Some(GENERIC_FILTER)),
            RPC_EXCEPTION => self.limit_reached(message),
            _ => None,
        };
        refusal.unwrap_or_else(|| Fault::thrown(unwrap_undeclared(exception)))
    }

    pub(super) fn unknown_service(self) -> Fault {
        let service = self.endpoint.service_key();
        Fault::not_run(FaultKind::UnknownService, format_args!("the provider does not export {service}"))
    }

    /// Dubbo says the same of a method that it cannot find as of arguments that it cannot read.
    pub(super) fn unknown_method_or_bad_arguments(self) -> Fault {
        let message = format_args!("{}, or the provider cannot read the arguments as such", self.unknown_method());
        Fault::not_run(FaultKind::UnknownMethod, message)
    }

    /// A filter may fail after the method has run, and quote the refusal of a call of its own. So Dubbo's words count
    /// only at the start of the message. `origin` is where it was thrown, if the provider tells.
    fn recognise(self, message: &str, origin: Option<&str>) -> Option<Fault> {
        let starts = |starts: &[&str]| starts.iter().any(|start| message.starts_with(start));
        Some(if let Some(rest) = message.strip_prefix("Not found exported service: ") {
            self.unknown_among(rest)
        } else if message.strip_prefix("Service not found:") == Some(&self.endpoint.path)
            || starts(&["Invoker for gRPC not found"])
        {
            self.unknown_service()
        } else if starts(&[&format!("No such method {} in class ", self.invocation.method()), "unimplemented method:"])
            || starts(&["Method :"]) && message.contains(" not found of service:")
            || starts(&["Failed to invoke remote proxy method "]) && message.contains(", cause: Not found method ")
            || self.is_parameter_class(message)
        {
            self.unknown_method()
        } else if split_class(message).map_or(message, |both| both.1).starts_with("Not unique method for method name(")
        {
            let message = format_args!("{} is overloaded, so its parameter types must be given", self.method());
            Fault::not_run(FaultKind::UnknownMethod, message)
        } else if starts(&["GenericFilter#invoke args.length"]) {
            self.bad_arguments(Refused, "it takes another number of them")
        } else if starts(&["Invalid token! Forbid invoke", "Forbid invoke remote service"]) {
            let why = if self.endpoint.token.is_some() { "refuses the token" } else { "asks for a token" };
            Fault::not_run(FaultKind::Denied, format_args!("the provider {why}"))
        } else if starts(&["Data length too large", "Response Entity Too Large"]) {
            Fault::ran(FaultKind::TooLarge, "the reply is larger than the provider's payload limit")
        } else if starts(&["Serialize response failed", "Failed to send response"]) {
            unwritable_result()
        } else if message == "Server error" {
            self.unreadable_arguments(Refused)
        } else if message == "Internal Server Error" {
            self.internal_error()
        } else if starts(&["Server side("]) && message.contains(") thread pool is exhausted") {
            Fault::not_run(FaultKind::Overloaded, "the provider's thread pool is full")
        } else if self.is_generic() && split_class(message).is_some_and(|(class, _)| is_conversion_failure(class)) {
            match origin {
                Some(origin) if origin.starts_with(GENERIC_FILTER) => self.bad_arguments(Refused, message),
                Some(_) => return None,
                None => self.bad_arguments(Unknown, message),
            }
        } else {
            return self.limit_reached(message);
        })
    }

    /// The words name this very call, so they are not those of a call that the method made.
    fn limit_reached(self, message: &str) -> Option<Fault> {
        let (Endpoint { path, port, .. }, method) = (self.endpoint, self.invocation.method());
        let limit = if message == format!("Failed to invoke service {} because exceed max service tps.", self.method())
        {
            "calls a second (tps)"
        } else if message.starts_with(&format!("Failed to invoke method {method} in provider "))
            && message.contains(&format!(":{port}/{path}?"))
            && message.contains("The service using threads greater than")
        {
            "calls at once (executes)"
        } else {
            return None;
        };
        Some(Fault::not_run(FaultKind::Overloaded, format_args!("the provider is at its limit of {limit}")))
    }

    /// `text` lists what the provider does export, each with its port: `a:1 in [b:1, c:1], may be`.
    fn unknown_among(self, text: &str) -> Fault {
        let listed = text.split_once(" in [").and_then(|(_, rest)| rest.split_once(']')).unwrap_or_default().0;
        let keys = listed.split(", ").filter_map(|key| Some(key.rsplit_once(':')?.0));
        let mut keys: Vec<_> = keys.filter(|key| key.contains(&self.endpoint.path)).collect();
        if keys.is_empty() {
            return self.unknown_service();
        }
        keys.sort_unstable();
        let message = format_args!("{}, only {}", self.unknown_service(), summary(&keys.join(", ")));
        Fault::not_run(FaultKind::UnknownService, message)
    }

    fn unknown_method(self) -> Fault {
        let signature = self.invocation.arguments().signature();
        Fault::not_run(FaultKind::UnknownMethod, format_args!("there is no method {}{signature}", self.method()))
    }

    pub(super) fn unreadable_arguments(self, stage: Stage) -> Fault {
        let types = self.invocation.arguments().signature();
        self.bad_arguments(stage, format!("the provider cannot read the values {types}").trim_end())
    }

    /// All that Dubbo 3.3 says on Triple of what it cannot write. In a generic call, results and the method's
    /// exceptions can always be written, so it is an exception about the arguments.
    fn internal_error(self) -> Fault {
        let cause = "the provider cannot serialize the result or an exception; its log says which";
        match self.is_generic() {
            true => self.bad_arguments(Unknown, cause),
            false => Fault::maybe_run(FaultKind::BadResult, cause),
        }
    }

    fn bad_arguments(self, stage: Stage, cause: &str) -> Fault {
        let message = format_args!("the arguments do not fit {}: {}", self.method(), summary(cause));
        Fault::new(FaultKind::BadArgument, stage, message)
    }

    /// The name alone is all that Dubbo says of a class that it cannot find.
    fn is_parameter_class(self, name: &str) -> bool {
        name.contains('.')
            && self.invocation.arguments().signature().split(['(', ')', ',', ' ', '[']).any(|class| class == name)
    }

    fn method(self) -> String {
        format!("{}.{}", self.endpoint.interface, self.invocation.method())
    }

    fn is_generic(self) -> bool {
        self.invocation.arguments().is_generic()
    }
}

impl Throwable {
    /// The class in which it was thrown. A wrapper has the stack trace of what it wraps as its message.
    fn origin(&self, is_wrapped: bool) -> Option<&str> {
        if is_wrapped {
            return first_frame(self.detail_message.as_deref()?);
        }
        self.stack_trace.as_ref()?.first()?.as_ref()?.declaring_class.as_deref()
    }
}

fn first_frame(stack_trace: &str) -> Option<&str> {
    stack_trace.lines().find_map(|line| line.strip_prefix("\tat "))
}

fn unwritable_result() -> Fault {
    Fault::ran(FaultKind::BadResult, "the provider cannot serialize the result; its log says why")
}

/// What Dubbo's conversion of generic arguments throws.
fn is_conversion_failure(class: &str) -> bool {
    ["java.lang.", "java.time."].iter().any(|package| class.starts_with(package)) && class.ends_with("Exception")
}

/// For an exception whose class the caller may lack, Dubbo sends a `RuntimeException` with the stack trace as its
/// message. That starts with the class and the message, twice.
fn unwrap_undeclared(exception: Exception) -> Exception {
    let original = || {
        let head =
            exception.message().filter(|_| exception.class == "java.lang.RuntimeException")?.split_once("\n\tat ")?.0;
        let (once, again) = head.split_at_checked(head.len() / 2)?;
        let once = Some(once).filter(|&once| again.strip_prefix('\n') == Some(once))?;
        Some(parse_exception(once))
    };
    original().unwrap_or(exception)
}

/// An exception that the provider cannot serialize, as when its cause is of a class that is not allowed, is still quoted.
fn unsent_exception(text: &str) -> Option<Exception> {
    let response = text.strip_prefix("Failed to send response: ")?.split_once(" result=AppResponse [")?.1;
    let quoted = response.strip_prefix("value=null, exception=")?.split_once("]], cause: ")?.0;
    (quoted != "null").then(|| parse_exception(quoted))
}

/// Reads what `Throwable.toString` gives.
fn parse_exception(text: &str) -> Exception {
    let (class, message) = split_class(text).map_or((text, None), |(class, message)| (class, Some(message)));
    Exception { class: class.into(), message: message.map(Into::into) }
}

/// Splits `java.lang.Error: message`.
fn split_class(text: &str) -> Option<(&str, &str)> {
    text.split_once(": ").filter(|(class, _)| class.contains('.') && !class.contains(char::is_whitespace))
}

/// One short line, with no query of a URL: a provider's holds its token.
fn summary(text: &str) -> String {
    let words = text.lines().next().unwrap_or_default().split(' ');
    let words: Vec<_> =
        words.map(|word| word.split_once('?').filter(|_| word.contains("://")).map_or(word, |url| url.0)).collect();
    let mut line = words.join(" ");
    if line.len() > MAX_SUMMARY_BYTES {
        line.truncate(line.floor_char_boundary(MAX_SUMMARY_BYTES));
        line.push('…');
    }
    line
}

#[cfg(test)]
mod tests {
    use towline_cluster::Outcome;
    use towline_hessian::{Encoder, Value};

    use super::*;
    use crate::Arguments;
    use crate::protocol::Protocol;

    fn outcome_of_generic_call(read: impl FnOnce(Subject<'_>) -> Fault) -> Outcome {
        let endpoint = Endpoint::new(Protocol::Dubbo, "localhost", 1, "shop.Payments");
        let invocation = Invocation::new("pay", Arguments::from_json("[]").unwrap());
        read(Subject { endpoint: &endpoint, invocation: &invocation }).outcome()
    }

    /// As from a provider that lacks the classes of Dubbo 2, or that implements `GenericService`.
    #[test]
    fn an_exception_that_is_not_wrapped_has_run() {
        for (class, message) in [
            ("java.lang.IllegalStateException", "Service not found: billing"),
            ("java.lang.IllegalStateException", "java.lang.NullPointerException: receipt"),
            (RPC_EXCEPTION, "Server side(10.0.0.1,20880) thread pool is exhausted"),
        ] {
            let frame = Value::object("java.lang.StackTraceElement", [("declaringClass", "shop.Till".into())]);
            let trace = Value::List { class: None, items: vec![frame] };
            let mut stream = Encoder::new();
            stream.value(&Value::object(class, [("detailMessage", message.into()), ("stackTrace", trace)]));
            assert_eq!(outcome_of_generic_call(|call| call.thrown(stream.as_bytes())), Outcome::Ran, "{message}");
        }
    }

    #[test]
    fn a_filter_may_have_failed_after_the_method() {
        for text in [
            "java.lang.NullPointerException: user\n\tat shop.Audit.invoke(Audit.java:9)",
            "org.apache.dubbo.rpc.RpcException: java.lang.NullPointerException: user\n\tat shop.Audit.invoke",
            "java.lang.NullPointerException: user",
            "Failfast invoke providers shop.Log. Last error is: Server side(10.0.0.1,20880) thread pool is exhausted",
            "Thread pool is EXHAUSTED! Thread Name: mailer",
            "Service not found: audit",
            "No such method of payment",
        ] {
            let outcome = outcome_of_generic_call(|call| call.explain(text, FaultKind::Provider, Unknown));
            assert_eq!(outcome, Outcome::MaybeRun, "{text}");
        }
    }
}
