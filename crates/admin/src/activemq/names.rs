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

pub(super) fn fit_for_java(destination: Destination) -> Result<Destination, Refusal> {
    destination.flaw().map_or(Ok(destination), |flaw| Err(Refusal::invalid(flaw)))
}
