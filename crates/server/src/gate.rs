//! Who is let in, and who may stay.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use towline_broker::Error;
use towline_message::Text;

use crate::lobby::{Dismissal, Lobby, Seat};
use crate::login::{Accounts, Login, Standing, Verifier, denied};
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
    pub(crate) async fn admit(&self, seat: &Arc<Seat>, login: Login) -> Result<Option<Text>, Error> {
        loop {
            let admission = self.admission();
            let user = self.identify(&admission, &login).await?;
            let mut lobby = self.lobby.lock();
            // A reload reviews only those who are in by then.
            if Arc::ptr_eq(&admission, &self.admission.read()) {
                lobby.admit(seat, Standing { login, user: user.clone() }, admission.limits.connections)?;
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

    /// Dismisses those whose login would now fail, or prove another user.
    pub(crate) async fn review(&self) {
        let (admission, members) = (self.admission(), self.lobby.lock().members());
        for (seat, standing) in members {
            if !self.identify(&admission, &standing.login).await.is_ok_and(|user| user == standing.user) {
                seat.dismiss(Dismissal::Revoked);
            }
        }
    }

    async fn identify(&self, admission: &Admission, login: &Login) -> Result<Option<Text>, Error> {
        // The handshake may be older than these certificates.
        let subject = match admission.tls.get(&login.endpoint) {
            Some(tls) => tls.subject(login.chain.as_ref()).map_err(denied)?,
            None => None,
        };
        admission.accounts.identify(login, subject.as_ref(), &self.verifier).await
    }
}
