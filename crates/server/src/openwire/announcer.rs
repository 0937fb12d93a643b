use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use towline_openwire::{ConnectionControl, ConnectionInfo};

use crate::Settings;

/// Tells failover clients which brokers there are.
#[derive(Default)]
pub(crate) struct Announcer {
    newcomers: AtomicUsize,
}

impl Announcer {
    /// What to tell a client that has just logged in.
    ///
    /// A client that is asked to rebalance moves to the first broker of the list, so the list turns by one for each.
    /// One that has reconnected is not asked: it may have just moved here, and would be passed round for ever.
    pub(super) fn greet(&self, settings: &Settings, client: &ConnectionInfo) -> Option<ConnectionControl> {
        if !client.fault_tolerant || settings.announce.is_empty() {
            return None;
        }
        let is_new = !client.failover_reconnect;
        let mut urls: Vec<&str> = settings.announce.iter().map(String::as_str).collect();
        urls.rotate_left(self.newcomers.fetch_add(is_new.into(), Relaxed) % settings.announce.len());
        Some(ConnectionControl {
            connected_brokers: Some(urls.join(",").into()),
            rebalance_connection: settings.rebalance && is_new,
            ..ConnectionControl::default()
        })
    }
}
