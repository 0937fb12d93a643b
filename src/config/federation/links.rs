//! `[[federation.upstream]]`, `[[federation.downstream]]` and `[[federation.push]]`.

use towline_federation::{Link, PolicyKind, Remote, Role};
use towline_message::Text;
use towline_transport::Tls;

use super::peers::Peer;
use super::policies::Catalog;
use crate::config::problem::Problem;
use crate::config::table::Table;
use crate::config::values;

/// A certificate chain and its key, in PEM.
type Identity = (Vec<u8>, Vec<u8>);

/// A link, with what it takes to check it against the others.
pub(super) struct Entry<'a> {
    pub(super) link: Link,
    pub(super) peer: Peer,
    /// The names of its policies, in their order.
    pub(super) policy_names: Vec<Text>,
    pub(super) table: Table<'a>,
}

impl<'a> Entry<'a> {
    pub(super) fn read(
        table: Table<'a>,
        name: Text,
        role: Role,
        inherited: &Login,
        catalog: &Catalog,
    ) -> Result<Self, Problem> {
        let (url, peer) = table.require("url", |text| {
            let remote = Remote { url: text.trim().to_owned(), ..Remote::default() };
            remote.check().map(|uri| (remote.url, Peer::at(&uri)))
        })?;
        let mut login = Login::read(&table, inherited)?;
        if peer.is_plain() {
            table.forbid(&["tls-roots", "tls-certificate"], "has no effect unless the URL is ssl://")?;
            // A new certificate then leaves this link alone.
            (login.tls_roots, login.tls_identity) = (None, None);
        }
        let (policy_names, policies): (Vec<_>, Vec<_>) = catalog.expand(&table)?.into_iter().unzip();
        let trusts_user_id = table.get("trust-user-id", values::boolean)?.unwrap_or(false);
        if role != Role::Upstream {
            table.forbid(&["trust-user-id"], "is about what comes in, so only an upstream link takes it")?;
            let drained = policies.iter().position(|it| it.drain && matches!(it.kind, PolicyKind::Topic { .. }));
            if let Some(name) = drained.map(|index| &policy_names[index]) {
                let message = format!("the topic policy {name:?} has `drain`, which only an upstream link can do");
                return Err(table.blame("policies", message));
            }
        }
        let Login { user, password, tls_roots, tls_identity } = login;
        let remote = Remote { url, user, password, tls_roots, tls_identity };
        Ok(Self { link: Link { name, role, remote, policies, trusts_user_id }, peer, policy_names, table })
    }
}

/// The keys that a federation hands down to its links.
#[derive(Default)]
pub(super) struct Login {
    user: Option<Text>,
    password: Option<Text>,
    tls_roots: Option<Vec<u8>>,
    tls_identity: Option<Identity>,
}

impl Login {
    pub(super) fn read(table: &Table, inherited: &Self) -> Result<Self, Problem> {
        let own_user = table.get("user", values::name)?;
        // One user's password is never sent for another.
        let inherited_password =
            inherited.password.clone().filter(|_| own_user.is_none() || own_user == inherited.user);
        let user = own_user.or_else(|| inherited.user.clone());
        if user.is_none() {
            table.forbid(&["password"], "needs `user`")?;
        }
        Ok(Self {
            user,
            password: table.get("password", |text| Ok::<_, String>(text.into()))?.or(inherited_password),
            tls_roots: roots(table)?.or_else(|| inherited.tls_roots.clone()),
            tls_identity: identity(table)?.or_else(|| inherited.tls_identity.clone()),
        })
    }
}

fn roots(table: &Table) -> Result<Option<Vec<u8>>, Problem> {
    if !table.has("tls-roots") {
        return Ok(None);
    }
    let roots = table.file("tls-roots")?;
    let unusable = |error| table.blame("tls-roots", format_args!("cannot use `tls-roots`: {error}"));
    Tls::new().trust_pem(&roots).map_err(unusable)?;
    Ok(Some(roots))
}

/// As for a listener, the key may be in the certificate's file.
fn identity(table: &Table) -> Result<Option<Identity>, Problem> {
    if !table.has("tls-certificate") {
        return table.forbid(&["tls-key"], "needs `tls-certificate`").map(|()| None);
    }
    let holder = if table.has("tls-key") { "tls-key" } else { "tls-certificate" };
    let (chain, key) = (table.file("tls-certificate")?, table.file(holder)?);
    let unusable = |error| table.blame(holder, format_args!("cannot use `tls-certificate` with its key: {error}"));
    Tls::new().identity_pem(&chain, &key).map_err(unusable)?;
    Ok(Some((chain, key)))
}
