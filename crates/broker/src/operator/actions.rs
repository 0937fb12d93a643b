//! An operator's changes. Each is on disk when it returns.

use std::sync::Arc;

use towline_message::{Destination, DestinationKind, Message, MessageId, Text};

use super::{Operator, OperatorError, Outcome};
use crate::advisory::is_advisory;
use crate::branches::Xid;
use crate::broker::Shared;
use crate::catalog::SubscriptionName;
use crate::client::Client;
use crate::committer::Decision;
use crate::directory::{Directory, Routes};
use crate::effects::Effects;
use crate::outbox::Peer;
use crate::queue::Queue;
use crate::roster::Identity;
use crate::rules::Right;
use crate::schedule::Request;

impl Operator {
    /// Makes a queue or a topic, unless it exists.
    pub async fn create(&self, destination: &Destination) -> Outcome<()> {
        check_single(destination)?;
        check_reachable(destination)?;
        if is_advisory(destination) {
            return Err(OperatorError::Invalid(format!("{destination} is an advisory, which needs no making")));
        }
        self.check(Right::Admin, destination)?;
        let members = std::slice::from_ref(destination);
        self.change(|directory, shared, effects| Ok(directory.create(shared, members, &self.identity, effects)?)).await
    }

    /// Removes a queue with its messages, or a topic with its durable subscriptions. It must have no consumer.
    pub async fn destroy(&self, destination: &Destination) -> Outcome<()> {
        self.check(Right::Admin, destination)?;
        if destination.kind == DestinationKind::Queue {
            let queue = self.find_queue(destination)?;
            return self
                .change(|directory, shared, effects| Ok(directory.destroy_queue(shared, &queue, effects)?))
                .await;
        }
        check_single(destination)?;
        self.topic(destination)?;
        self.change(|directory, shared, effects| Ok(directory.destroy(shared, destination, &self.identity, effects)?))
            .await
    }

    /// Stops or resumes a queue's deliveries. It still takes messages, and stays as it is through a restart.
    pub async fn set_paused(&self, destination: &Destination, is_paused: bool) -> Outcome<()> {
        self.check(Right::Admin, destination)?;
        let queue = self.find_queue(destination)?;
        self.change(|directory, shared, effects| {
            directory.set_paused(shared, &queue, is_paused, effects);
            Ok(())
        })
        .await
    }

    /// Removes a durable subscription that has no consumer, with its messages. This needs the read right too.
    pub async fn unsubscribe(&self, client_id: Text, name: Text) -> Outcome<()> {
        let name = SubscriptionName { client_id, name };
        self.check(Right::Admin, &self.find_subscription(&name)?.destination)?;
        self.change(|directory, shared, effects| Ok(directory.unsubscribe(shared, &name, &self.identity, effects)?))
            .await
    }

    /// Sends a message, giving it its id and its time of arrival. Where a producer would wait for room, it is refused.
    pub async fn send(&self, mut message: Message) -> Outcome<MessageId> {
        if Request::is_addressed(&message) {
            return Err(OperatorError::Invalid("the scheduler takes requests only from messaging clients".into()));
        }
        self.open_for_sending(&message.destination)?;
        let id = self.shared.next_message_id();
        message.id = id.clone();
        self.rules.admit(&mut message, &self.identity, self.shared.clock.now());
        self.errand(move |committer| committer.send_own(&Arc::new(message))).await.map(|()| id)
    }

    /// Logs in as a messaging client does, in order to consume. Without a client id it gets one of its own.
    pub async fn connect(&self, client_id: Option<Text>, address: Text, peer: Arc<dyn Peer>) -> Outcome<Client> {
        self.check_change()?;
        let connection_id = Text::from(format!("{}-http-{}", self.shared.config.id, self.shared.next_sequence()));
        let client_id = client_id.unwrap_or_else(|| connection_id.clone());
        let identity = Identity { connection_id, client_id, address: Some(address), ..Identity::clone(&self.identity) };
        Ok(self.shared.connect(identity, peer).await?)
    }

    /// Has a client's connection closed. The client may connect again.
    pub fn disconnect(&self, connection_id: &Text) -> Outcome<()> {
        self.check_administrator()?;
        self.shared.roster.lock().expel(connection_id)
    }

    /// Commits or rolls back an XA branch in doubt, in the place of its transaction manager.
    pub async fn resolve(&self, xid: Xid, commit: bool) -> Outcome<()> {
        self.check_administrator()?;
        let decision = if commit { Decision::Commit } else { Decision::RollBack };
        self.errand(move |committer| committer.overrule(&xid, decision)).await
    }

    /// Checks and makes a destination as a producer's first send does.
    pub(super) fn open_for_sending(&self, destination: &Destination) -> Outcome<()> {
        self.check(Right::Write, destination)?;
        destination.members().iter().try_for_each(check_reachable)?;
        if destination.members().iter().any(Destination::is_pattern) {
            return Err(OperatorError::Invalid(format!("{destination} is a pattern, which nothing can be sent to")));
        }
        let mut effects = Effects::default();
        let route = Routes::of(self.identity.clone()).get(destination, &self.shared, &mut effects).map(drop);
        effects.apply(&self.shared);
        Ok(route?)
    }

    /// Makes a queue again for a dead letter to go back to, if the operator may.
    pub(crate) fn make_queue(&self, destination: &Destination, effects: &mut Effects) -> Option<Arc<Queue>> {
        check_single(destination).ok()?;
        let mut directory = self.shared.directory.write();
        directory.create(&self.shared, std::slice::from_ref(destination), &self.identity, effects).ok()?;
        directory.existing_queue(destination)
    }

    async fn change(&self, work: impl FnOnce(&mut Directory, &Shared, &mut Effects) -> Outcome<()>) -> Outcome<()> {
        let mut effects = Effects::default();
        let outcome = work(&mut self.shared.directory.write(), &self.shared, &mut effects);
        effects.apply(&self.shared);
        outcome?;
        // The catalog's changes were posted first, and are synced before any later reply.
        self.errand(|_| Ok(Ok(()))).await
    }
}

/// Clients trim a name, so none could consume from this.
fn check_reachable(Destination { name, .. }: &Destination) -> Outcome<()> {
    if name.trim_ascii() == name.as_str() {
        Ok(())
    } else {
        Err(OperatorError::Invalid(format!("the name {name:?} starts or ends with white space")))
    }
}

fn check_single(destination: &Destination) -> Outcome<()> {
    if destination.kind.is_temporary() {
        Err(OperatorError::Invalid(format!("{destination} belongs to its connection")))
    } else if destination.is_pattern() || destination.members() != std::slice::from_ref(destination) {
        Err(OperatorError::Invalid(format!("{destination} is not the plain name of one destination")))
    } else {
        Ok(())
    }
}
