//! The signatures of the handles. None is implemented yet.
#![allow(unused_variables, missing_docs, clippy::new_without_default)]

use std::ops::Deref;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_core::Stream;

use crate::{Destination, Error, Message, MessageId, Result};

/// Connects and logs in with the default options.
pub async fn connect(url: &str) -> Result<Connection> {
    unimplemented!()
}

#[derive(Clone, Debug)]
pub struct ConnectOptions;

impl ConnectOptions {
    pub fn new() -> Self {
        Self
    }
    pub fn credentials(self, user: &str, password: &str) -> Self {
        self
    }
    pub fn client_id(self, id: &str) -> Self {
        self
    }
    /// The default deadline of every call, connecting included: 30 s.
    pub fn timeout(self, timeout: Duration) -> Self {
        self
    }
    /// How many sends of the connection may await their confirmation: 1,000.
    pub fn max_in_flight(self, sends: usize) -> Self {
        self
    }
    pub fn max_in_flight_bytes(self, bytes: usize) -> Self {
        self
    }
    /// Checks the URL and the options without connecting. The error's kind is `InvalidOptions`.
    pub fn check(&self, url: &str) -> Result<()> {
        unimplemented!()
    }
    pub async fn connect(&self, url: &str) -> Result<Connection> {
        unimplemented!()
    }
}

/// A cheap handle to a connection.
#[derive(Clone, Debug)]
pub struct Connection;

impl Connection {
    /// The same connection, with another deadline for calls on this handle and on those made from it.
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        unimplemented!()
    }
    pub async fn producer(&self, destination: impl Into<Destination>) -> Result<Producer> {
        unimplemented!()
    }
    /// A consumer that acknowledges automatically.
    pub async fn consumer(&self, destination: impl Into<Destination>) -> Result<Consumer> {
        unimplemented!()
    }
    pub async fn consumer_with(
        &self,
        destination: impl Into<Destination>,
        options: ConsumerOptions,
    ) -> Result<Consumer> {
        unimplemented!()
    }
    pub fn transaction(&self) -> Result<Transaction> {
        unimplemented!()
    }
    /// Whether a broker is connected now.
    pub fn is_connected(&self) -> bool {
        unimplemented!()
    }
    /// The changes of the link from now on.
    pub fn events(&self) -> Events {
        unimplemented!()
    }
    /// Waits until every earlier send has completed, in whichever way.
    pub async fn flush(&self) -> Result<()> {
        unimplemented!()
    }
    /// Drains the sends, has the acknowledgements confirmed, and says goodbye.
    pub async fn close(&self) -> Result<()> {
        unimplemented!()
    }
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    #[non_exhaustive]
    Connected { uri: String },
    #[non_exhaustive]
    Interrupted { cause: String },
    #[non_exhaustive]
    Resumed { uri: String },
    #[non_exhaustive]
    Failed { error: Error },
}

#[derive(Debug)]
pub struct Events;

impl Events {
    /// The next event; none once the connection has ended. Cancel-safe.
    pub async fn next(&mut self) -> Option<Event> {
        unimplemented!()
    }
}

#[derive(Clone, Debug)]
pub struct Producer;

impl Producer {
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        unimplemented!()
    }
    /// Waits for room in the window; the confirmation is a second future.
    pub async fn send(&self, message: impl Into<Message>) -> Result<Confirmation> {
        unimplemented!()
    }
    /// Waits for room; the callback runs once, on the connection's task, unless this returns an error.
    pub async fn send_with(
        &self,
        message: impl Into<Message>,
        callback: impl FnOnce(Result<()>) + Send + 'static,
    ) -> Result<MessageId> {
        unimplemented!()
    }
    pub async fn flush(&self) -> Result<()> {
        unimplemented!()
    }
}

#[derive(Debug)]
pub struct Confirmation;

impl Confirmation {
    pub fn id(&self) -> MessageId {
        unimplemented!()
    }
}

impl Future for Confirmation {
    type Output = Result<()>;
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        unimplemented!()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum AckMode {
    /// As the application takes the message.
    #[default]
    Auto,
    /// `ack` covers every earlier delivery too.
    Client,
    Individual,
}

#[derive(Clone, Debug)]
pub struct ConsumerOptions;

impl ConsumerOptions {
    pub fn new() -> Self {
        Self
    }
    pub fn ack_mode(self, mode: AckMode) -> Self {
        self
    }
    pub fn selector(self, selector: &str) -> Self {
        self
    }
    /// Needs a client id.
    pub fn durable(self, name: &str) -> Self {
        self
    }
    pub fn prefetch(self, messages: u32) -> Self {
        self
    }
}

#[derive(Debug)]
pub struct Consumer;

impl Consumer {
    /// Waits for as long as it takes; none once the consumer or its connection is closed. Cancel-safe.
    pub async fn next(&mut self) -> Option<Result<Delivery>> {
        unimplemented!()
    }
    /// None if nothing came in time. Cancel-safe.
    pub async fn receive(&mut self, timeout: Duration) -> Result<Option<Delivery>> {
        unimplemented!()
    }
    /// A message that has already arrived.
    pub fn try_receive(&mut self) -> Result<Option<Delivery>> {
        unimplemented!()
    }
    /// Has the acknowledgements confirmed, and gives the rest back.
    pub async fn close(self) -> Result<()> {
        unimplemented!()
    }
}

impl Stream for Consumer {
    type Item = Result<Delivery>;
    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        unimplemented!()
    }
}

#[derive(Debug)]
pub struct Delivery;

impl Delivery {
    pub fn message(&self) -> &Message {
        unimplemented!()
    }
    pub fn redeliveries(&self) -> u32 {
        unimplemented!()
    }
    /// Queues the acknowledgement. If a failover loses it, this consumer skips the repeat.
    pub fn ack(&self) {
        unimplemented!()
    }
    /// Acknowledges, and waits for the broker to confirm that.
    pub async fn ack_confirmed(&self) -> Result<()> {
        unimplemented!()
    }
}

impl Deref for Delivery {
    type Target = Message;
    fn deref(&self) -> &Message {
        self.message()
    }
}

#[derive(Debug)]
pub struct Transaction;

impl Transaction {
    pub async fn send(
        &mut self,
        destination: impl Into<Destination>,
        message: impl Into<Message>,
    ) -> Result<MessageId> {
        unimplemented!()
    }
    pub fn ack(&mut self, delivery: &Delivery) -> Result<()> {
        unimplemented!()
    }
    pub async fn commit(self) -> Result<()> {
        unimplemented!()
    }
    pub fn rollback(self) {
        unimplemented!()
    }
}
