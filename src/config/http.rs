//! `http-hosts` and `http-viewers`.

use std::collections::HashMap;
use std::net::SocketAddr;

use towline_broker::Users;
use towline_server::{Accounts, Tls};

use super::problem::Problem;
use super::table::Table;
use super::{Flags, access, values};

/// The settings of HTTP that a reload replaces.
pub(crate) struct Http {
    pub(crate) hosts: Vec<String>,
    pub(crate) viewers: Users,
    pub(crate) tls: HashMap<SocketAddr, Tls>,
}

impl Http {
    pub(super) fn read(
        file: &Table,
        flags: &Flags,
        accounts: &Accounts,
        tls: HashMap<SocketAddr, Tls>,
    ) -> Result<Self, Problem> {
        let written = file.list("http-hosts", values::host_name)?;
        let hosts = if flags.http_hosts.is_empty() { written } else { flags.http_hosts.clone() };
        Ok(Self { hosts, viewers: access::holders(file, "http-viewers", &access::groups(file, accounts)?)?, tls })
    }
}
