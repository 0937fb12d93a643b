//! Keeps connections from taking the file descriptors that the store needs.

use rustix::process::{Resource, getrlimit};
use towline_server::Limits;

/// Left for the store, the listeners and the runtime.
const RESERVED_FILES: usize = 256;

/// Lowers the limits to what the process may open, so that a client past them is told rather than left waiting.
pub(super) fn fit(limits: &mut Limits, http_listeners: usize) {
    let Some(files) = getrlimit(Resource::Nofile).current else { return };
    let reserved = RESERVED_FILES + http_listeners * towline_admin::MAX_CONNECTIONS;
    let room = (files as usize).saturating_sub(reserved).max(8);
    limits.sockets = room;
    // Handshakes may use every free socket, and some stay free for them.
    let connections = room - limits.handshakes.min(room / 4);
    if limits.connections > connections {
        limits.connections = connections;
        tracing::info!("{files} open files allow {connections} connections");
    }
}
