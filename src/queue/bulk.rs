//! Purge, move, copy and retry. Each takes many calls on a deep queue, and may be stopped between two.

use std::cell::Cell;
use std::panic::resume_unwind;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::runtime::Builder;

use super::{Common, Filter, path};
use crate::api::{Client, Refusal};
use crate::failure::Failure;
use crate::terminal::printable;
use crate::{progress, runtime, stop};

/// How long a signal waits for the call under way, which should take a second.
const STOP_LIMIT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub(super) enum Verb<'a> {
    Purge,
    Retry,
    Move(&'a str),
    Copy(&'a str),
}

#[derive(clap::Args)]
pub(crate) struct Choice {
    #[command(flatten)]
    filter: Filter,

    /// Only the message with this key, as `towline queue browse` shows it. It may be repeated.
    #[arg(long = "key", value_name = "KEY")]
    keys: Vec<String>,
}

#[derive(Deserialize)]
struct Progress {
    affected: u64,
    skipped: u64,
    next: Option<String>,
}

struct Job<'a> {
    verb: Verb<'a>,
    queue: &'a str,
    choice: &'a Choice,
    client: Arc<Client>,
    affected: Cell<u64>,
    skipped: Cell<u64>,
    is_stopped: Cell<bool>,
}

pub(super) fn run(verb: Verb, queue: &str, choice: &Choice, common: &Common) -> Result<(), Failure> {
    let (client, affected, skipped) = (Arc::new(common.api.client()?), Cell::new(0), Cell::new(0));
    let job = Job { verb, queue, choice, client, affected, skipped, is_stopped: Cell::new(false) };
    runtime::run(&mut Builder::new_current_thread(), async {
        let (stop, mut work) = (stop::on_signal(STOP_LIMIT)?, pin!(job.work()));
        tokio::select! {
            outcome = &mut work => return outcome,
            () = stop => job.is_stopped.set(true),
            never = progress::show(false, || format!("{} so far", job.done())) => match never {},
        }
        work.await
    })?;
    let (affected, skipped) = (job.affected.get(), job.skipped.get());
    common.report(&json!({ "affected": affected, "skipped": skipped }), || {
        let why = if matches!(verb, Verb::Purge) { "" } else { " or that have nowhere to go" };
        let left = format!("; left {skipped} that consumers hold{why}");
        Ok(vec![job.done() + if skipped > 0 { &left } else { "" }])
    })
}

impl Job<'_> {
    async fn work(&self) -> Result<(), Failure> {
        let (mut from, count) = (None, self.choice.filter.count.unwrap_or(u64::MAX));
        while !self.is_stopped.get() {
            let (client, (path, body)) = (self.client.clone(), self.request(from, count - self.affected.get()));
            let call = tokio::task::spawn_blocking(move || client.post::<Progress>(&path, Some(&body)));
            let outcome = call.await.unwrap_or_else(|error| resume_unwind(error.into_panic()));
            let progress = outcome.map_err(|refusal| self.explain(refusal))?;
            self.affected.update(|affected| affected + progress.affected);
            self.skipped.update(|skipped| skipped + progress.skipped);
            from = progress.next;
            if from.is_none() || self.affected.get() >= count {
                return Ok(());
            }
        }
        Err(Failure::failed(format_args!("stopped, having {}", self.done())))
    }

    fn request(&self, from: Option<String>, limit: u64) -> (String, Value) {
        let (route, to) = match self.verb {
            Verb::Purge => ("purge", None),
            Verb::Retry => ("retry", None),
            Verb::Move(to) => ("move", Some(to)),
            Verb::Copy(to) => ("copy", Some(to)),
        };
        let Choice { filter: Filter { selector, cause, .. }, keys } = self.choice;
        let fields = [
            ("to", json!(to)),
            ("keys", json!((!keys.is_empty()).then_some(keys))),
            ("selector", json!(selector)),
            ("cause", json!(cause)),
            ("limit", json!(limit)),
            ("from", json!(from)),
        ];
        (format!("{}/{route}", path(self.queue)), fields.into_iter().filter(|(_, value)| !value.is_null()).collect())
    }

    fn explain(&self, Refusal { status, mut cause }: Refusal) -> Failure {
        if self.affected.get() > 0 {
            cause += &format!("; it had {}", self.done());
        }
        if status.is_none_or(|status| status.is_server_error()) {
            cause += "; if the last call reached a broker that serves, it may have taken effect";
        }
        Refusal { status, cause }.into()
    }

    fn done(&self) -> String {
        let (count, queue) = (self.affected.get(), printable(self.queue));
        let messages = format!("{count} message{} from {queue}", if count == 1 { "" } else { "s" });
        match self.verb {
            Verb::Purge => format!("purged {messages}"),
            Verb::Retry => format!("retried {messages}"),
            Verb::Move(to) => format!("moved {messages} to {}", printable(to)),
            Verb::Copy(to) => format!("copied {messages} to {}", printable(to)),
        }
    }
}
