//! `[limits]`.

use towline_broker::Limits as BrokerLimits;
use towline_server::Limits as ServerLimits;

use super::problem::Problem;
use super::table::Table;
use super::values;

/// Half of the store's largest write, which leaves room for all that goes with a message.
const MAX_FRAME_BYTES: u64 = 512 << 20;

pub(super) fn read(file: &Table) -> Result<(ServerLimits, BrokerLimits), Problem> {
    let (mut server, mut broker) = (ServerLimits::default(), BrokerLimits::default());
    let Some(table) = file.table("limits")? else { return Ok((server, broker)) };
    for (key, limit) in [
        ("max-frame-size", &mut server.frame_bytes),
        ("max-frame-size-before-login", &mut server.frame_bytes_before_login),
    ] {
        *limit = table.get(key, values::size_up_to(MAX_FRAME_BYTES))?.map_or(*limit, |bytes| bytes as usize);
    }
    server.frame_bytes_before_login = server.frame_bytes_before_login.min(server.frame_bytes);
    for (key, limit) in
        [("login-timeout", &mut server.login_timeout), ("lazy-login-timeout", &mut server.lazy_login_timeout)]
    {
        *limit = table.get(key, values::positive_duration)?.unwrap_or(*limit);
    }
    for (key, limit) in [
        ("max-stomp-headers", &mut server.stomp_headers),
        ("max-connections", &mut server.connections),
        ("max-handshakes", &mut server.handshakes),
        ("max-destinations", &mut broker.destinations),
        ("max-consumers-per-connection", &mut broker.consumers_per_connection),
        ("max-producers-per-connection", &mut broker.producers_per_connection),
        ("max-transactions-per-connection", &mut broker.transactions_per_connection),
        ("max-prepared-branches", &mut broker.prepared_branches),
    ] {
        *limit = table.get(key, values::number(1))?.map_or(*limit, |count| count as usize);
    }
    Ok((server, broker))
}
