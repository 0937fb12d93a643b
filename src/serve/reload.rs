//! SIGHUP.

use std::convert::Infallible;
use std::sync::Arc;

use tokio::signal::unix::Signal;
use towline_admin::Admin;
use towline_broker::Broker;
use towline_federation::Manager;
use towline_server::{Authenticator, Server};

use super::Options;
use super::http_access::HttpAccess;
use crate::config::Startup;

pub(super) struct Reloader<'a> {
    pub(super) options: &'a Options,
    /// What the broker started with, and so still runs with.
    pub(super) startup: &'a Startup,
    pub(super) broker: &'a Broker,
    pub(super) server: &'a Server,
    pub(super) federation: &'a Manager,
    pub(super) admin: &'a Admin,
    pub(super) authenticator: &'a Arc<Authenticator>,
}

impl Reloader<'_> {
    pub(super) async fn run(self, mut hangups: Signal) -> Infallible {
        loop {
            hangups.recv().await;
            let Some(file) = &self.options.config else {
                tracing::warn!("there is no config file to reload");
                continue;
            };
            match self.reload().await {
                Ok(()) => tracing::info!("reloaded {}", file.display()),
                Err(problem) => tracing::error!("the reload failed, and nothing has changed: {problem}"),
            }
        }
    }

    async fn reload(&self) -> Result<(), String> {
        let setup = self.options.load().map_err(|failure| failure.to_string())?;
        let pending = self.startup.reload_as(&setup)?;
        self.admin.apply(HttpAccess::new(&setup, self.authenticator));
        let review = self.server.apply(setup.admission);
        self.broker.apply(setup.rules);
        self.federation.apply(setup.federation);
        review.await;
        if !pending.is_empty() {
            tracing::warn!("these changes need a restart: {}", pending.join(", "));
        }
        Ok(())
    }
}
