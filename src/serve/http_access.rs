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
    viewers: Users,
    authenticator: Arc<Authenticator>,
}

impl HttpAccess {
    pub(super) fn new(setup: &Setup, authenticator: &Arc<Authenticator>) -> Self {
        Self {
            accounts: setup.admission.accounts.clone(),
            grants: setup.rules.grants.clone(),
            hosts: setup.http.hosts.clone(),
            viewers: setup.http.viewers.clone(),
            authenticator: authenticator.clone(),
        }
    }

    fn role(&self, user: Option<&Text>) -> Role {
        let is_among =
            |users: &Users| users.everyone || user.map_or(users.anonymous, |user| users.names.contains(user));
        if is_among(&self.viewers) {
            return Role::Viewer;
        }
        let Some(grants) = &self.grants else { return Role::Administrator };
        let administers = |all| grants.iter().any(|grant| grant.pattern.includes(all) && is_among(&grant.admin));
        let everything = [Destination::queue(">"), Destination::topic(">")];
        if everything.iter().all(administers) { Role::Administrator } else { Role::User }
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
            Ok(Caller { role: self.role(user.as_ref()), user: user.map(|it| it.to_string()) })
        })
    }
}
