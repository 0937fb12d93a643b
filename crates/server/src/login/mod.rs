//! Users, and how a connection proves to be one.

mod authenticator;
mod password;
mod subject;
mod verifier;

use std::collections::HashMap;
use std::fmt::Display;
use std::net::SocketAddr;

use towline_broker::{Error, ErrorKind};
use towline_message::Text;

pub use self::authenticator::Authenticator;
pub use self::password::{HashError, PasswordHash};
pub use self::subject::{Subject, SubjectError};
pub(crate) use self::verifier::Verifier;
use crate::Endpoint;
use crate::tls::Chain;

/// What a client says of itself. It has no `Debug`, so that it cannot reach a log.
#[derive(Clone, Default)]
pub(crate) struct Credentials {
    pub(crate) user: Option<Text>,
    pub(crate) password: Option<Text>,
}

/// All that a connection has shown. It is kept, to be checked again after a reload.
pub(crate) struct Login {
    pub(crate) credentials: Credentials,
    pub(crate) chain: Option<Chain>,
    pub(crate) endpoint: Endpoint,
    pub(crate) peer: SocketAddr,
}

#[cfg(test)]
impl Login {
    pub(crate) fn of(user: &str, password: &str) -> Self {
        let peer = ([127, 0, 0, 1], 1).into();
        let credentials = Credentials { user: Some(user.into()), password: Some(password.into()) };
        let endpoint = Endpoint { protocol: crate::Protocol::OpenWire, address: peer, is_tls: false };
        Self { credentials, chain: None, endpoint, peer }
    }
}

/// A login, and whom it proved.
pub(crate) struct Standing {
    pub(crate) login: Login,
    pub(crate) user: Option<Text>,
    pub(crate) connection_id: Text,
}

impl Standing {
    /// What a client keeps when it connects again.
    pub(crate) fn key(&self) -> (Option<Text>, Text) {
        (self.user.clone(), self.connection_id.clone())
    }
}

/// What can be told of a login without computing a hash.
pub(crate) enum Claim<'a> {
    /// It is this user, or anonymous.
    Proved(Option<Text>),
    /// It is this user if the password is right.
    Named(&'a Text),
}

/// Who may log in. With no users, everyone may, as anonymous, whatever name and password they give.
#[derive(Clone, Debug, Default)]
pub struct Accounts {
    /// The users who have a password, by name.
    pub passwords: HashMap<Text, PasswordHash>,
    /// The users whom a client certificate proves, by its subject.
    pub subjects: HashMap<Subject, Text>,
    /// Whether a client that gives no name is let in although there are users.
    pub allow_anonymous: bool,
}

impl Accounts {
    /// Whether there are no users.
    pub fn is_empty(&self) -> bool {
        self.passwords.is_empty() && self.subjects.is_empty()
    }

    pub(crate) async fn identify(
        &self,
        login: &Login,
        subject: Option<&Subject>,
        verifier: &Verifier,
    ) -> Result<Option<Text>, Error> {
        self.prove(&login.credentials, subject, login.peer, verifier).await
    }

    async fn prove(
        &self,
        credentials: &Credentials,
        subject: Option<&Subject>,
        peer: SocketAddr,
        verifier: &Verifier,
    ) -> Result<Option<Text>, Error> {
        match self.claim(credentials, subject)? {
            Claim::Proved(user) => Ok(user),
            Claim::Named(name) => {
                let password = credentials.password.clone().unwrap_or_default();
                self.check_password(name, password, peer, verifier).await.map(Some)
            }
        }
    }

    pub(crate) fn claim<'a>(
        &self,
        credentials: &'a Credentials,
        subject: Option<&Subject>,
    ) -> Result<Claim<'a>, Error> {
        if self.is_empty() {
            return Ok(Claim::Proved(None));
        }
        let named = credentials.user.as_ref().filter(|name| !name.is_empty());
        let certified = subject.and_then(|subject| self.subjects.get(subject));
        if certified.is_some() && (named.is_none() || named == certified) {
            return Ok(Claim::Proved(certified.cloned()));
        }
        match (named, subject) {
            (Some(name), _) => Ok(Claim::Named(name)),
            (None, _) if self.allow_anonymous => Ok(Claim::Proved(None)),
            (None, Some(subject)) => Err(denied(format_args!("no user has the certificate subject {subject}"))),
            (None, None) => Err(denied("a user name and a password are required")),
        }
    }

    /// The name of an unknown user is never repeated, since it may be a password in the wrong field.
    async fn check_password(
        &self,
        name: &Text,
        password: Text,
        peer: SocketAddr,
        verifier: &Verifier,
    ) -> Result<Text, Error> {
        let origin = Some(peer.ip().into());
        if let Some((user, hash)) = self.passwords.get_key_value(name) {
            if verifier.verify(name, password, hash, origin).await {
                return Ok(user.clone());
            }
            tracing::warn!(%peer, ?user, "wrong password");
        } else if let Some(decoy) = verifier.decoy(name, self.passwords.values()) {
            verifier.verify(name, password, decoy, origin).await;
        }
        Err(denied("the user name or the password is wrong"))
    }
}

pub(crate) fn denied(problem: impl Display) -> Error {
    Error::new(ErrorKind::Denied, problem.to_string())
}
