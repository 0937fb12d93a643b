//! Who may read, write and administer which destinations.

use std::collections::BTreeSet;

use towline_message::{Destination, Text};

use super::Rules;

use crate::advisory;
use crate::error::{Error, ErrorKind};
use crate::roster::Identity;

/// Rights on the destinations that a pattern covers. All grants add up, and what none allows is denied.
///
/// Temporary destinations are open to everyone, unless a grant has a temporary pattern.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Grant {
    /// The destinations.
    pub pattern: Destination,
    /// Who may consume and browse.
    pub read: Users,
    /// Who may send.
    pub write: Users,
    /// Who may make a queue or a temporary destination, also by first use, and destroy any destination.
    pub admin: Users,
}

/// Those who hold a right.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Users {
    /// Whether anyone who is let in does.
    pub everyone: bool,
    /// Whether those without a user do.
    pub anonymous: bool,
    /// The users who do.
    pub names: BTreeSet<Text>,
}

impl Users {
    /// Whether this connection's user is one of them.
    pub fn contains(&self, who: &Identity) -> bool {
        self.everyone || who.user.as_ref().map_or(self.anonymous, |user| self.names.contains(user))
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Right {
    Read,
    Write,
    Admin,
}

impl Grant {
    fn gives(&self, right: Right, who: &Identity) -> bool {
        let users = match right {
            Right::Read => &self.read,
            Right::Write => &self.write,
            Right::Admin => &self.admin,
        };
        users.contains(who)
    }
}

impl Rules {
    /// Whether the right holds on a destination, or on all that a pattern covers.
    pub(crate) fn allows(&self, who: &Identity, right: Right, member: &Destination) -> bool {
        self.is_granted(who, right, member, Destination::includes)
    }

    pub(crate) fn check(&self, who: &Identity, right: Right, member: &Destination) -> Result<(), Error> {
        if self.allows(who, right, member) { Ok(()) } else { Err(denied(who, right, member)) }
    }

    /// Checks that some of what a pattern covers may be read. Each match has to be checked again.
    pub(crate) fn check_partly(&self, who: &Identity, pattern: &Destination) -> Result<(), Error> {
        if self.is_granted(who, Right::Read, pattern, Destination::overlaps) {
            Ok(())
        } else {
            Err(denied(who, Right::Read, pattern))
        }
    }

    fn is_granted(
        &self,
        who: &Identity,
        right: Right,
        member: &Destination,
        applies: fn(&Destination, &Destination) -> bool,
    ) -> bool {
        let Some(grants) = self.grants.as_ref().filter(|_| !who.is_link) else { return true };
        (member.kind.is_temporary() && !grants.iter().any(|grant| grant.pattern.kind.is_temporary()))
            // A Java connection cannot start without these.
            || (matches!(right, Right::Read) && advisory::is_about_temporaries(member))
            || grants.iter().any(|grant| grant.gives(right, who) && applies(&grant.pattern, member))
    }
}

fn denied(who: &Identity, right: Right, destination: &Destination) -> Error {
    let user = who.describe_user();
    let deed = match right {
        Right::Read => "read from",
        Right::Write => "write to",
        Right::Admin => "create or remove",
    };
    Error::new(ErrorKind::Denied, format!("{user} is not authorized to {deed} {destination}"))
}
