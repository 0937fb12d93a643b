//! SIGHUP, and the HTTP requests that need the config file.

use std::convert::Infallible;
use std::sync::Arc;

use tokio::signal::unix::Signal;
use towline_admin::{Admin, Order};
use towline_broker::Rules;
use towline_server::{Admission, Authenticator};

use super::Options;
use super::http_access::HttpAccess;
use super::tenure::Tenure;
use crate::config::{Startup, read_deployment};

/// The settings that a reload replaces.
#[derive(Clone)]
pub(super) struct Reloadable {
    pub(super) rules: Rules,
    pub(super) admission: Admission,
    pub(super) federation: towline_federation::Settings,
}

pub(super) struct Reloader<'a> {
    pub(super) options: &'a Options,
    /// What the broker started with, and so still runs with.
    pub(super) startup: &'a Startup,
    pub(super) admin: &'a Admin,
    pub(super) authenticator: Arc<Authenticator>,
    pub(super) hangups: Signal,
    /// The latest, which the next tenure begins with.
    pub(super) settings: Reloadable,
}

impl Reloader<'_> {
    pub(super) async fn run(&mut self, tenure: Option<&Tenure>) -> Infallible {
        loop {
            tokio::select! {
                _ = self.hangups.recv() => drop(self.reload(tenure).await),
                order = self.admin.next_order() => self.obey(order, tenure).await,
            }
        }
    }

    async fn obey(&mut self, order: Order, tenure: Option<&Tenure>) {
        match order {
            Order::Reload(reply) => drop(reply.send(self.reload(tenure).await)),
            Order::ReadFederation { text, deployed, reply } => {
                let virtual_topics = &self.settings.rules.virtual_topics;
                drop(reply.send(read_deployment(&text, &deployed, &self.startup.listeners, virtual_topics)));
            }
        }
    }

    /// Returns the keys whose change needs a restart.
    async fn reload(&mut self, tenure: Option<&Tenure>) -> Result<Vec<&'static str>, String> {
        let Some(file) = &self.options.config else {
            let problem = "there is no config file to reload";
            tracing::warn!("{problem}");
            return Err(problem.into());
        };
        let outcome = self.apply_file(tenure).await;
        match &outcome {
            Ok(_) => tracing::info!("reloaded {}", file.display()),
            Err(problem) => tracing::error!("the reload failed, and nothing has changed: {problem}"),
        }
        outcome
    }

    async fn apply_file(&mut self, tenure: Option<&Tenure>) -> Result<Vec<&'static str>, String> {
        let mut setup = self.options.load().map_err(|failure| failure.to_string())?;
        let pending = self.startup.reload_as(&setup)?;
        self.admin.apply(HttpAccess::new(&setup, &self.authenticator));
        let open = setup.http.tls.iter().filter(|(address, _)| self.startup.https.contains(address));
        open.for_each(|(&address, tls)| self.admin.secure(address, tls.acceptor()));
        // A listener that the file has lost still opens in each tenure.
        for (endpoint, tls) in self.settings.admission.tls.drain() {
            setup.admission.tls.entry(endpoint).or_insert(tls);
        }
        self.settings = Reloadable { rules: setup.rules, admission: setup.admission, federation: setup.federation };
        if let Some(tenure) = tenure {
            let Reloadable { rules, admission, federation } = self.settings.clone();
            let review = tenure.server.apply(admission);
            tenure.broker.apply(rules);
            tenure.federation.apply(federation);
            review.await;
        }
        if !pending.is_empty() {
            tracing::warn!("these changes need a restart: {}", pending.join(", "));
        }
        Ok(pending)
    }
}
