//! `SUBSCRIBE` and `UNSUBSCRIBE`.

use std::collections::BTreeMap;
use std::str::FromStr;

use towline_broker::{Error, LastDelivered, Subscribe};
use towline_message::{ConsumerId, Destination, Text};
use towline_stomp::{Command, Frame, Version};

use super::commands::Commands;
use super::ledger::{AckMode, Answer, Sequel, Subscription};
use super::{illegal, is_true, required, transform};
use crate::prefetch::default_prefetch;

const DURABLE_NAME: &str = "activemq.subscriptionName";
const RETROACTIVE: &str = "activemq.retroactive";
/// Headers are all text, so a selector must be told to compare them with numbers and booleans.
const CONVERT_STRINGS: &str = "convert_string_expressions:";

impl Commands {
    pub(super) fn subscribe(&mut self, frame: &Frame) -> Result<(), Error> {
        let id = self.subscription_id(frame)?;
        let destination = self.names.resolve(required(frame, "destination")?, &mut self.client)?;
        self.last_consumer += 1;
        let consumer = self.last_consumer;
        let request = request(frame, self.consumer_id(consumer), destination.clone());
        if request.browser && self.version == Version::V1_0 {
            return Err(illegal("browsing needs STOMP 1.1 or later"));
        }
        if request.durable_name.is_some() && destination.kind.is_queue() {
            return Err(illegal(format!("a durable subscription needs a topic, not {destination}")));
        }

        // Clients expect the receipt before the first message.
        let wants_receipt = frame.header("receipt").is_some();
        let subscription = Subscription {
            id: id.clone(),
            destination,
            mode: match frame.header("ack").map(str::trim) {
                Some("client") => AckMode::Cumulative,
                Some("client-individual") => AckMode::Individual,
                _ => AckMode::Auto,
            },
            is_browser: request.browser,
            transformation: frame.header(transform::HEADER).map(Text::from),
            early: wants_receipt.then(Vec::new),
            pending: BTreeMap::new(),
            deliveries: 0,
        };
        self.ledger.lock().subscriptions.insert(consumer, subscription);
        let prefetch = self.client.open_consumer(request).inspect_err(|_| {
            self.ledger.lock().subscriptions.remove(&consumer);
        })?;
        // STOMP cannot pull, so a consumer without a prefetch would get nothing.
        if prefetch == 0 {
            self.client.set_prefetch(&self.consumer_id(consumer), 1, |_| false);
        }
        if let Some(id) = id {
            self.consumers.entry(id).or_default().push(consumer);
        }
        if wants_receipt {
            self.answer_in_turn(frame, Answer { sequel: Sequel::Start(consumer), ..Answer::default() });
        }
        Ok(())
    }

    pub(super) fn unsubscribe(&mut self, frame: &Frame) -> Result<(), Error> {
        let id = self.subscription_id(frame)?;
        if let Some(name) = frame.header(DURABLE_NAME) {
            self.client.unsubscribe(name.into())?;
        } else {
            let consumer = match id {
                Some(id) => self.consumers.get(&id).and_then(|consumers| consumers.last().copied()),
                None => {
                    let destination = self.names.resolve(required(frame, "destination")?, &mut self.client)?;
                    let subscriptions = &self.ledger.lock().subscriptions;
                    subscriptions.iter().find(|(_, found)| found.destination == destination).map(|(&number, _)| number)
                }
            };
            self.close_consumer(consumer.ok_or_else(|| illegal("there is no such subscription"))?);
        }
        self.answer_in_turn(frame, Answer::default());
        Ok(())
    }

    /// What has been encoded for it will still be written, and so counts as delivered. The rest does not.
    pub(super) fn close_consumer(&mut self, consumer: i64) {
        let mut ledger = self.ledger.lock();
        let Some(subscription) = ledger.subscriptions.remove(&consumer) else { return };
        let settlements = ledger.take_last_settlements(consumer);
        drop(ledger);
        self.settle(settlements);

        if let Some(id) = &subscription.id
            && let Some(consumers) = self.consumers.get_mut(id)
        {
            consumers.retain(|&other| other != consumer);
            if consumers.is_empty() {
                self.consumers.remove(id);
            }
        }
        let last = subscription.pending.last_key_value();
        let last = last.map_or(LastDelivered::Nothing, |(_, message)| LastDelivered::Sequence(message.sequence));
        self.client.close_consumer(&self.consumer_id(consumer), last);
    }

    fn subscription_id(&self, frame: &Frame) -> Result<Option<Text>, Error> {
        let id = if self.version == Version::V1_0 { frame.header("id") } else { Some(required(frame, "id")?) };
        Ok(id.map(Text::from))
    }
}

/// Whether the frame opens a subscription that takes a view of what was sent before it.
pub(super) fn looks_back(frame: &Frame) -> bool {
    frame.command == Command::Subscribe && (is_browser(frame) || flag(frame, RETROACTIVE))
}

fn request(frame: &Frame, id: ConsumerId, destination: Destination) -> Subscribe {
    let selector = frame.header("selector").filter(|selector| !selector.trim().is_empty());
    let selector = selector.map(|selector| format!("{CONVERT_STRINGS}{selector}").into());
    let prefetch = number(frame, "activemq.prefetchSize");
    let request = Subscribe {
        id,
        destination,
        prefetch: 0,
        has_default_prefetch: prefetch.is_none(),
        selector: frame.header("activemq.selector").map(Text::from).or(selector),
        durable_name: frame.header(DURABLE_NAME).map(Text::from),
        no_local: flag(frame, "activemq.noLocal"),
        browser: is_browser(frame),
        exclusive: flag(frame, "activemq.exclusive"),
        priority: number(frame, "activemq.priority").unwrap_or(0),
        retroactive: flag(frame, RETROACTIVE),
        pending_limit: number(frame, "activemq.maximumPendingMessageLimit").filter(|&limit| limit > 0),
        relay: None,
    };
    Subscribe { prefetch: prefetch.unwrap_or(default_prefetch(&request)), ..request }
}

fn is_browser(frame: &Frame) -> bool {
    flag(frame, "browser") || flag(frame, "activemq.browser")
}

fn flag(frame: &Frame, name: &str) -> bool {
    frame.header(name).is_some_and(is_true)
}

/// ActiveMQ passes over a value that it cannot read, so an application that works may have one.
fn number<N: FromStr>(frame: &Frame, name: &str) -> Option<N> {
    let value = frame.header(name)?;
    let warn = |_: &_| tracing::warn!(?value, "a subscription's {name} is not a number in range; the default is used");
    value.trim().parse().inspect_err(warn).ok()
}
