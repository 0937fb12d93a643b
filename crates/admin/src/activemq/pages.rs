//! The XML pages of ActiveMQ's console, which Telegraf and many checks read.

use std::fmt::{self, Display, Write};
use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, get};
use towline_broker::Operator;

use super::figures::{Durable, Figures};
use crate::admin::Shared;
use crate::answer::{Refusal, aside};
use crate::visit::Visit;

pub(super) fn routes() -> Router<Arc<Shared>> {
    Router::new()
        .route("/admin/xml/queues.jsp", page(queues))
        .route("/admin/xml/topics.jsp", page(topics))
        .route("/admin/xml/subscribers.jsp", page(subscribers))
}

fn page(write: fn(&Operator) -> String) -> MethodRouter<Arc<Shared>> {
    get(move |visit: Visit| async move {
        let text = aside(move || write(&visit.operator)).await?;
        Ok::<_, Refusal>(([(CONTENT_TYPE, "text/xml;charset=UTF-8")], text).into_response())
    })
}

fn queues(operator: &Operator) -> String {
    let overview = operator.overview();
    destinations("queue", "", operator.queues().into_iter().map(|queue| Figures::of_queue(queue, &overview)))
}

fn topics(operator: &Operator) -> String {
    let overview = operator.overview();
    // ActiveMQ ends a topic's name with a space, which Telegraf keeps in the tag that its users' queries name.
    destinations("topic", " ", operator.topics().into_iter().map(|topic| Figures::of_topic(topic, &overview)))
}

fn destinations(element: &str, padding: &str, all: impl Iterator<Item = Figures>) -> String {
    let rows = all.filter(|it| !it.destination.kind.is_temporary()).map(|it| {
        let Figures { destination, size, consumers, counts, .. } = &it;
        let (name, enqueued, dequeued) = (Escaped(&destination.name), counts.enqueued, counts.dequeued);
        format!(
            r#"<{element} name="{name}{padding}">
  <stats size="{size}"
         consumerCount="{consumers}"
         enqueueCount="{enqueued}"
         dequeueCount="{dequeued}"/>
</{element}>
"#
        )
    });
    format!("<{element}s>\n{}</{element}s>\n", String::from_iter(rows))
}

fn subscribers(operator: &Operator) -> String {
    let rows = Durable::all(operator).into_iter().map(|it| {
        let Durable { subscription, backlog, .. } = &it;
        format!(
            r#"<subscriber clientId="{}"
            subscriptionName="{}"
            connectionId="{}"
            destinationName="{}"
            selector="{}"
            active="{}">
  <stats pendingQueueSize="{}"
         dispatchedQueueSize="{}"
         dispatchedCounter="{}"
         enqueueCounter="{}"
         dequeueCounter="{}"/>
</subscriber>
"#,
            Escaped(&subscription.client_id),
            Escaped(&subscription.name),
            Escaped(it.connection_id()),
            Escaped(&subscription.topic.name),
            Escaped(subscription.selector.as_deref().unwrap_or_default()),
            if it.is_active() { "yes" } else { "no" },
            it.pending(),
            backlog.in_flight,
            backlog.counts.dispatched,
            backlog.counts.enqueued,
            backlog.counts.dequeued,
        )
    });
    format!("<subscribers>\n{}</subscribers>\n", String::from_iter(rows))
}

/// The value of an attribute.
struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '&' | '<' | '>' | '"' | '\'' | '\t' | '\n' | '\r' => write!(f, "&#{};", u32::from(character)),
            // XML has no way to write these, and one would make the whole page unreadable.
            ..' ' | '\u{fffe}' | '\u{ffff}' => f.write_char(char::REPLACEMENT_CHARACTER),
            _ => f.write_char(character),
        })
    }
}
