//! Who is let in, and who may stay.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use towline_broker::Error;
use towline_message::Text;

use crate::lobby::{Dismissal, Lobby, Seat};
use crate::login::{Accounts, Claim, Login, Standing, Subject, Verifier, denied};
use crate::{Endpoint, Limits, Tls};

/// All that can be changed while the server runs.
#[derive(Clone, Default)]
pub struct Admission {
    /// What peers may ask for.
    pub limits: Limits,
    /// Who may log in.
    pub accounts: Accounts,
    /// The certificates of each listener that speaks TLS.
    pub tls: HashMap<Endpoint, Tls>,
}

impl Admission {
    /// The handshake may be older than these certificates, so the chain is checked again.
    fn subject(&self, login: &Login) -> Result<Option<Subject>, Error> {
        self.tls.get(&login.endpoint).map_or(Ok(None), |tls| tls.subject(login.chain.as_ref()).map_err(denied))
    }
}

/// What all listeners share. The lobby's lock is taken before the admission's.
pub(crate) struct Gate {
    pub(crate) lobby: Mutex<Lobby>,
    admission: RwLock<Arc<Admission>>,
    verifier: Verifier,
}

impl Gate {
    pub(crate) fn new(admission: Admission) -> Self {
        Self { lobby: Mutex::default(), admission: RwLock::new(Arc::new(admission)), verifier: Verifier::new() }
    }

    pub(crate) fn admission(&self) -> Arc<Admission> {
        self.admission.read().clone()
    }

    pub(crate) fn limits(&self) -> Limits {
        self.admission.read().limits
    }

    /// Returns the user that the login proves.
    pub(crate) async fn admit(
        &self,
        seat: &Arc<Seat>,
        login: Login,
        connection_id: &Text,
    ) -> Result<Option<Text>, Error> {
        loop {
            let admission = self.admission();
            let subject = admission.subject(&login)?;
            let user = admission.accounts.identify(&login, subject.as_ref(), &self.verifier).await?;
            let mut lobby = self.lobby.lock();
            // A reload reviews only those who are in by then.
            if Arc::ptr_eq(&admission, &self.admission.read()) {
                let standing = Standing { login, user: user.clone(), connection_id: connection_id.clone() };
                lobby.admit(seat, standing, admission.limits.connections)?;
                return Ok(user);
            }
        }
    }

    /// A listener that is missing from the new admission is still open, so it keeps its certificates.
    pub(crate) fn replace(&self, mut admission: Admission) {
        let mut current = self.admission.write();
        for (endpoint, tls) in &current.tls {
            admission.tls.entry(*endpoint).or_insert_with(|| tls.clone());
        }
        *current = Arc::new(admission);
    }

    /// Dismisses those whose login would now fail, or prove another user. Passwords come last, since they take time.
    pub(crate) async fn review(&self) {
        let (admission, members) = (self.admission(), self.lobby.lock().members());
        let (accounts, mut unproved) = (&admission.accounts, Vec::new());
        for (seat, standing) in &members {
            let Standing { login, user, .. } = &**standing;
            match admission.subject(login).and_then(|subject| accounts.claim(&login.credentials, subject.as_ref())) {
                Ok(Claim::Proved(proved)) if proved == *user => {}
                Ok(Claim::Named(name)) if Some(name) == user.as_ref() && accounts.passwords.contains_key(name) => {
                    unproved.push((seat, name, &login.credentials.password));
                }
                _ => seat.dismiss(Dismissal::Revoked),
            }
        }
        for (seat, name, password) in unproved {
            let password = password.clone().unwrap_or_default();
            if !self.verifier.verify(name, password, &accounts.passwords[name], None).await {
                seat.dismiss(Dismissal::Revoked);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::task::{Context, Waker};

    use super::*;
    use crate::PasswordHash;

    fn is_ready(future: impl Future) -> bool {
        pin!(future).poll(&mut Context::from_waker(Waker::noop())).is_ready()
    }

    #[tokio::test]
    async fn a_removed_user_waits_for_no_hash() {
        let admission = |users: &[&str]| {
            let passwords = users.iter().map(|&user| (user.into(), PasswordHash::new("right").unwrap())).collect();
            Admission { accounts: Accounts { passwords, ..Accounts::default() }, ..Admission::default() }
        };
        let users = ["rehashed", "removed"];
        let gate = Gate::new(admission(&users));
        let seats = users.map(|_| gate.lobby.lock().enter([127, 0, 0, 1].into(), &Limits::default()));
        for (seat, user) in seats.iter().zip(users) {
            gate.admit(seat, Login::of(user, "right"), &user.into()).await.unwrap();
        }
        gate.replace(admission(&["rehashed"]));
        is_ready(gate.review());
        assert_eq!(seats.each_ref().map(|seat| is_ready(seat.dismissed())), [false, true]);
    }
}
