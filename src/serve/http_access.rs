//! Has the HTTP port obey the broker's users and rights.

use std::net::SocketAddr;
use std::sync::Arc;

use towline_admin::{Access, Caller, Credentials, Login, Role};
use towline_broker::{Grant, Users};
use towline_message::{Destination, Text};
use towline_server::{Accounts, Authenticator};

use crate::config::Setup;

pub(super) struct HttpAccess {
    accounts: Accounts,
    grants: Option<Vec<Grant>>,
    hosts: Vec<String>,
    authenticator: Arc<Authenticator>,
}

impl HttpAccess {
    pub(super) fn new(setup: &Setup, authenticator: &Arc<Authenticator>) -> Self {
        Self {
            accounts: setup.admission.accounts.clone(),
            grants: setup.rules.grants.clone(),
            hosts: setup.http_hosts.clone(),
            authenticator: authenticator.clone(),
        }
    }

    fn administers_everything(&self, user: Option<&Text>) -> bool {
        let Some(grants) = &self.grants else { return true };
        let is_among =
            |users: &Users| users.everyone || user.map_or(users.anonymous, |user| users.names.contains(user));
        let administers = |all| grants.iter().any(|grant| grant.pattern.includes(all) && is_among(&grant.admin));
        [Destination::queue(">"), Destination::topic(">")].iter().all(administers)
    }
}

impl Access for HttpAccess {
    fn has_users(&self) -> bool {
        !self.accounts.is_empty()
    }

    fn is_own_host(&self, name: &str) -> bool {
        self.hosts.iter().any(|host| host.eq_ignore_ascii_case(name))
    }

    fn log_in(&self, credentials: Option<Credentials>, peer: SocketAddr) -> Login<'_> {
        let credentials = credentials.map(|Credentials { user, password }| (user.into(), password.into()));
        Box::pin(async move {
            let user = self.authenticator.identify(&self.accounts, credentials, peer).await;
            let user = user.map_err(|error| error.to_string())?;
            let role = if self.administers_everything(user.as_ref()) { Role::Administrator } else { Role::User };
            Ok(Caller { role, user: user.map(|it| it.to_string()) })
        })
    }
}
