//! SIGHUP.

use std::convert::Infallible;
use std::sync::Arc;

use tokio::signal::unix::Signal;
use towline_admin::Admin;
use towline_broker::Rules;
use towline_server::{Admission, Authenticator};

use super::Options;
use super::http_access::HttpAccess;
use super::tenure::Tenure;
use crate::config::Startup;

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
            self.hangups.recv().await;
            let Some(file) = &self.options.config else {
                tracing::warn!("there is no config file to reload");
                continue;
            };
            match self.reload(tenure).await {
                Ok(()) => tracing::info!("reloaded {}", file.display()),
                Err(problem) => tracing::error!("the reload failed, and nothing has changed: {problem}"),
            }
        }
    }

    async fn reload(&mut self, tenure: Option<&Tenure>) -> Result<(), String> {
        let mut setup = self.options.load().map_err(|failure| failure.to_string())?;
        let pending = self.startup.reload_as(&setup)?;
        self.admin.apply(HttpAccess::new(&setup, &self.authenticator));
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
        Ok(())
    }
}
