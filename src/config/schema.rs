//! Every key of the config file. Files depend on these names, so none may ever change.

use super::federation;

/// Each table by its header, and its keys. The keys of `groups` are the user's own.
pub(super) const TABLES: &[(&str, &[&str])] = &[
    (
        "",
        &[
            "name",
            "data",
            "standby",
            "store",
            "lease",
            "openwire",
            "stomp",
            "http",
            "http-hosts",
            "http-viewers",
            "announce",
            "rebalance",
            "registry",
            "advertise",
            "memory-limit",
            "store-limit",
            "transaction-limit",
            "duplicate-window",
            "allow-anonymous",
            "stamp-user-id",
            "destinations",
            "limits",
            "tls-listener",
            "user",
            "groups",
            "grant",
            "policy",
            "virtual-topic",
            "composite",
            "federation",
            "downstream-grant",
        ],
    ),
    (
        "limits",
        &[
            "max-frame-size",
            "max-frame-size-before-login",
            "max-stomp-headers",
            "max-connections",
            "max-handshakes",
            "login-timeout",
            "lazy-login-timeout",
            "max-destinations",
            "max-consumers-per-connection",
            "max-producers-per-connection",
            "max-transactions-per-connection",
            "max-prepared-branches",
        ],
    ),
    (
        "tls-listener",
        &[
            "protocol",
            "address",
            "certificate",
            "key",
            "keystore",
            "keystore-password",
            "client-certificates",
            "client-ca",
            "truststore",
            "truststore-password",
        ],
    ),
    ("user", &["name", "password-hash", "certificate-subject"]),
    ("grant", &["destination", "read", "write", "admin"]),
    (
        "policy",
        &[
            "destination",
            "memory-limit",
            "store-limit",
            "when-full",
            "fail-after",
            "priority-order",
            "prefetch",
            "pending-limit",
            "remove-idle-after",
            "remove-abandoned-after",
            "dead-letters",
            "redelivery",
            "slow-consumers",
            "retention",
        ],
    ),
    (
        "policy.dead-letters",
        &["strategy", "queue", "prefix", "suffix", "keep-expired", "keep-non-persistent", "time-to-live"],
    ),
    ("policy.redelivery", &["max-redeliveries", "delay", "multiplier", "max-delay"]),
    ("policy.slow-consumers", &["ack-timeout", "close-connection"]),
    ("policy.retention", &["count", "time"]),
    ("virtual-topic", &["topics", "prefix", "selector-aware"]),
    ("composite", &["destination", "forward-only", "forward"]),
    ("composite.forward", &["destination", "selector"]),
];

fn tables() -> impl Iterator<Item = &'static (&'static str, &'static [&'static str])> {
    TABLES.iter().chain(federation::schema::TABLES)
}

pub(super) fn keys(table: &str) -> Option<&'static [&'static str]> {
    tables().find(|(name, _)| *name == table).map(|(_, keys)| *keys)
}

/// The first table that has this key.
pub(super) fn home(key: &str) -> Option<&'static str> {
    tables().find(|(_, keys)| keys.contains(&key)).map(|(name, _)| *name)
}

/// Whether a key's value may be or hold a password.
pub(super) fn is_secret(key: &str) -> bool {
    key.contains("password")
        || ["user", "tls-listener", "registry", "store"].contains(&key)
        || federation::schema::SECRETS.contains(&key)
}
