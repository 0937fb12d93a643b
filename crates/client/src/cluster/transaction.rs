//! A transaction on a cluster runs on one member, which is chosen as late as possible.

use std::collections::BTreeSet;
use std::sync::Arc;

use towline_message as inner;

use super::member::{MemberId, rename};
use super::{Cluster, left_until, refusal};
use crate::handle::{Handle, Local};
use crate::{Delivery, Error, Result};

/// What a transaction holds until its commit.
#[derive(Debug)]
pub(crate) struct Unplaced {
    cluster: Arc<Cluster>,
    messages: Vec<Arc<inner::Message>>,
    /// Where it has acknowledged messages.
    home: Option<(MemberId, Local)>,
}

impl Unplaced {
    pub(crate) fn new(cluster: Arc<Cluster>) -> Self {
        Self { cluster, messages: Vec::new(), home: None }
    }

    pub(crate) fn send(&mut self, message: Arc<inner::Message>) {
        self.messages.push(message);
    }

    pub(crate) fn ack(&mut self, front: &Handle, delivery: &Delivery) -> Result<()> {
        let is_ours = std::ptr::eq(front.settings(), delivery.handle.settings());
        let source = delivery.message.source.filter(|_| is_ours).ok_or_else(Error::foreign_delivery)?;
        if delivery.covers.is_some() {
            return Err(refusal("`AckMode::Client` in a transaction", "it spans brokers; use `AckMode::Individual`"));
        }
        match self.home.get_or_insert_with(|| (source, Local::begin(&delivery.handle))) {
            (home, transaction) if *home == source => transaction.ack(delivery),
            _ => Err(refusal("a transaction over several brokers", "this message came from another, so commit first")),
        }
    }

    pub(crate) async fn commit(self, front: &Handle) -> Result<()> {
        let Self { cluster, messages, mut home } = self;
        let deadline = front.call_deadline();
        front.session().check_open()?;
        let groups: BTreeSet<_> = messages.iter().filter_map(|message| message.group_id.as_deref()).collect();
        let needs_any = groups.is_empty() && home.is_none() && !messages.is_empty();
        for group in groups.into_iter().map(Some).chain(needs_any.then_some(None)) {
            let member = cluster.await_pick(front, group, deadline).await?;
            if home.get_or_insert_with(|| (member.id, Local::begin(&member.connection.handle))).0 != member.id {
                let why = "its message groups and acknowledgements do not all belong to one, so it was rolled back";
                return Err(refusal("a transaction over several brokers", why));
            }
        }
        let Some((_, mut transaction)) = home else { return Ok(()) };
        for mut message in messages {
            transaction.send(|new_id| {
                rename(&mut message, new_id());
                message
            })?;
        }
        transaction.set_timeout(left_until(deadline));
        transaction.commit().await
    }
}
