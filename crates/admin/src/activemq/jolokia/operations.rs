//! What `exec` can do.

use std::sync::Arc;

use axum::http::StatusCode;
use serde_json::{Map, Value, json};
use towline_broker::{Action, Filter, Operator, OperatorError, Selection, Source};
use towline_message::{Destination, DestinationKind, Text};

use super::beans::Entry;
use super::fault::Fault;
use super::name::Name;
use super::request::plain;
use crate::activemq::names::fit_for_java;
use crate::answer::Refusal;
use crate::visit::Visit;

#[derive(Clone)]
pub(super) enum Target {
    Broker,
    Health(&'static str),
    Queue(Destination),
}

/// A name, the parameters, and the Java type of the result.
type Signature = (&'static str, &'static [&'static str], &'static str);

/// The one parameter that is a number. All others are text.
const MAXIMUM: &str = "maximumMessages";
const STRING: &str = "java.lang.String";

const BROKER: &[Signature] = &[
    ("addQueue", &["name"], "void"),
    ("addTopic", &["name"], "void"),
    ("removeQueue", &["name"], "void"),
    ("removeTopic", &["name"], "void"),
    ("destroyDurableSubscriber", &["clientId", "subscriberName"], "void"),
];
const HEALTH: &[Signature] = &[("healthStatus", &[], STRING)];
const QUEUE: &[Signature] = &[
    ("pause", &[], "void"),
    ("resume", &[], "void"),
    ("purge", &[], "void"),
    ("retryMessages", &[], "int"),
    ("retryMessage", &["messageId"], "boolean"),
    ("removeMessage", &["messageId"], "boolean"),
    ("moveMessageTo", &["messageId", "destinationName"], "boolean"),
    ("copyMessageTo", &["messageId", "destinationName"], "boolean"),
    ("removeMatchingMessages", &["selector"], "int"),
    ("removeMatchingMessages", &["selector", MAXIMUM], "int"),
    ("moveMatchingMessagesTo", &["selector", "destinationName"], "int"),
    ("moveMatchingMessagesTo", &["selector", "destinationName", MAXIMUM], "int"),
    ("copyMatchingMessagesTo", &["selector", "destinationName"], "int"),
    ("copyMatchingMessagesTo", &["selector", "destinationName", MAXIMUM], "int"),
];

impl Target {
    fn signatures(&self) -> &'static [Signature] {
        match self {
            Self::Broker => BROKER,
            Self::Health(_) => HEALTH,
            Self::Queue(_) => QUEUE,
        }
    }

    /// The operations as `list` shows them: an overloaded one is an array.
    pub(super) fn describe(&self) -> Map<String, Value> {
        let describe = |(name, parameters, result): &Signature| {
            let parameters = parameters.iter().map(|it| json!({ "name": it, "type": java_type(it), "desc": "" }));
            json!({ "args": Value::from_iter(parameters), "ret": result, "desc": name })
        };
        let by_name = self.signatures().chunk_by(|one, next| one.0 == next.0).map(|overloads| match overloads {
            [only] => (only.0.to_owned(), describe(only)),
            _ => (overloads[0].0.to_owned(), overloads.iter().map(describe).collect()),
        });
        by_name.collect()
    }
}

/// An operation with its arguments.
pub(super) struct Invocation {
    target: Target,
    signature: Signature,
    arguments: Vec<Value>,
}

impl Invocation {
    /// `operation` may end in its Java signature. Without one, the number of arguments chooses.
    pub(super) fn resolve(name: &Name, found: &[Entry], operation: &str, arguments: Vec<Value>) -> Result<Self, Fault> {
        let target = match found {
            _ if name.is_pattern() => return Err(Fault::invalid("an operation needs one MBean, not a pattern")),
            [] => return Err(Fault::no_bean(name)),
            [entry] => entry.bean.target(),
            _ => return Err(Fault::invalid(format_args!("{name} stands for several destinations; use /api/v1"))),
        };
        let wanted = operation.replace(' ', "");
        let is_named = |it: &&Signature| it.0 == wanted || spell(it) == wanted;
        let named = Vec::from_iter(target.iter().flat_map(Target::signatures).filter(is_named));
        match (target, named.iter().find(|it| it.1.len() == arguments.len())) {
            (Some(target), Some(&&signature)) => Ok(Self { target, signature, arguments }),
            _ if named.is_empty() => Err(Fault::invalid(format_args!("No operation {operation} found on {name}"))),
            _ => {
                let known = Vec::from_iter(named.into_iter().map(spell)).join(" or ");
                Err(Fault::invalid(format_args!("{} arguments do not fit {known}", arguments.len())))
            }
        }
    }

    pub(super) async fn run(self, visit: Visit) -> Result<Value, Refusal> {
        match &self.target {
            Target::Broker => self.on_broker(&visit).await.map(|()| Value::Null),
            Target::Health(status) => Ok(json!(status)),
            Target::Queue(queue) => self.on_queue(&visit, queue).await,
        }
    }

    async fn on_broker(&self, visit: &Visit) -> Result<(), Refusal> {
        let (operation, operator) = (self.signature.0, &visit.operator);
        if operation == "destroyDurableSubscriber" {
            let (client_id, name) = (self.required("clientId")?, self.required("subscriberName")?);
            let target = Source::Subscription { client_id: client_id.clone(), name: name.clone() };
            return visit.change("delete", target, operator.unsubscribe(client_id, name)).await;
        }
        let name = self.required("name")?;
        let destination =
            if operation.ends_with("Queue") { Destination::queue(name) } else { Destination::topic(name) };
        if operation.starts_with("add") {
            let destination = fit_for_java(destination)?;
            return visit.change("create", &destination, operator.create(&destination)).await;
        }
        let removal = async {
            match operator.destroy(&destination).await {
                Err(OperatorError::NotFound(_)) => Ok(()),
                outcome => outcome,
            }
        };
        visit.change("delete", &destination, removal).await
    }

    async fn on_queue(&self, visit: &Visit, queue: &Destination) -> Result<Value, Refusal> {
        let (operation, _, result) = self.signature;
        let elsewhere = || fit_for_java(Destination::parse(&self.required("destinationName")?, DestinationKind::Queue));
        let (verb, action) = match operation {
            "pause" | "resume" => {
                let work = visit.operator.set_paused(queue, operation == "pause");
                return visit.change(operation, queue, work).await.map(|()| Value::Null);
            }
            "removeMessage" => ("delete-message", Action::Remove),
            "retryMessage" | "retryMessages" => ("retry", Action::Retry),
            "moveMessageTo" | "moveMatchingMessagesTo" => ("move", Action::MoveTo(elsewhere()?)),
            "copyMessageTo" | "copyMatchingMessagesTo" => ("copy", Action::CopyTo(elsewhere()?)),
            _ => ("purge", Action::Remove),
        };
        let mut target = queue.to_string();
        if let Action::MoveTo(other) | Action::CopyTo(other) = &action {
            target += &format!(" to {other}");
        }
        target.extend(self.argument("messageId").map(|id| format!(", message {id}")));
        target.extend(self.argument("selector").map(|selector| format!(", where {selector}")));
        let (selection, limit) = self.selection()?;
        let sweep = async {
            if operation == "retryMessages" {
                check_dead_letter_queue(&visit.operator, queue)?;
            }
            sweep(visit, queue, &selection, &action, limit).await
        };
        let count = visit.change(verb, target, sweep).await?;
        Ok(match result {
            "int" => json!(count),
            "boolean" => json!(count > 0),
            _ => Value::Null,
        })
    }

    /// The messages to act on, and how many of them at most.
    fn selection(&self) -> Result<(Selection, usize), Refusal> {
        if self.signature.1.contains(&"messageId") {
            let id = self.required("messageId")?;
            let filter: Filter = Arc::new(move |message| message.id.to_string() == *id);
            return Ok((Selection { filter: Some(filter), ..Selection::default() }, 1));
        }
        let maximum = match self.argument(MAXIMUM).map(|text| text.parse::<i32>()) {
            None if !self.signature.1.contains(&MAXIMUM) => 0,
            Some(Ok(maximum)) => maximum,
            _ => return Err(Refusal::invalid(format_args!("{MAXIMUM} must be a whole number"))),
        };
        // ActiveMQ takes zero and less for no limit.
        let limit = if maximum > 0 { maximum as usize } else { usize::MAX };
        Ok((Selection { selector: self.argument("selector"), ..Selection::default() }, limit))
    }

    fn argument(&self, name: &str) -> Option<Text> {
        let argument = &self.arguments[self.signature.1.iter().position(|it| *it == name)?];
        (!argument.is_null()).then(|| plain(argument.clone()).into())
    }

    fn required(&self, name: &str) -> Result<Text, Refusal> {
        self.argument(name).ok_or_else(|| Refusal::invalid(format_args!("{name} must not be null")))
    }
}

async fn sweep(
    visit: &Visit,
    queue: &Destination,
    selection: &Selection,
    action: &Action,
    limit: usize,
) -> Result<usize, Refusal> {
    let (source, mut from, mut count) = (Source::Queue(queue.clone()), None, 0);
    loop {
        let page = visit.operator.scan(&source, selection, action, from, limit - count).await?;
        visit.count(page.affected);
        count += page.affected as usize;
        from = page.next;
        if from.is_none() || count >= limit {
            return Ok(count);
        }
    }
}

fn check_dead_letter_queue(operator: &Operator, queue: &Destination) -> Result<(), Refusal> {
    if operator.queue(queue)?.has_dead_letters {
        return Ok(());
    }
    Err(Refusal::new(StatusCode::CONFLICT, format_args!("{queue} is not a dead-letter queue")))
}

fn java_type(parameter: &str) -> &'static str {
    if parameter == MAXIMUM { "int" } else { STRING }
}

fn spell((name, parameters, _): &Signature) -> String {
    format!("{name}({})", Vec::from_iter(parameters.iter().map(|it| java_type(it))).join(","))
}
