//! The names of destinations that a request brings in.

use towline_message::{Destination, DestinationKind};

use crate::answer::Refusal;

/// As in ActiveMQ, a slash stands for a dot. Those of a prefix such as `queue://` stay.
pub(super) fn from_path(path: &str) -> String {
    let name = path
        .strip_prefix("channel://")
        .map_or_else(|| Destination::parse(path, DestinationKind::Queue).name, Into::into);
    format!("{}{}", &path[..path.len() - name.len()], name.replace('/', "."))
}

/// Java's client fails its whole connection on a name that it cannot read, so one message would stop every consumer.
pub(super) fn fit_for_java(destination: Destination) -> Result<Destination, Refusal> {
    let is_blank = |member: &Destination| member.name.bytes().all(|byte| byte <= b' ');
    if destination.members().iter().any(is_blank) {
        Err(Refusal::invalid("a destination's name is blank"))
    } else if destination.name.split_once('?').is_some_and(|(_, options)| options.contains('%')) {
        Err(Refusal::invalid("a destination's name has % after ?, which Java's client would decode as an option"))
    } else {
        Ok(destination)
    }
}
