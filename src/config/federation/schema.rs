//! The keys of federation. Files depend on these names, so none may ever change.

const LINK: &[&str] =
    &["name", "url", "policies", "user", "password", "tls-roots", "tls-certificate", "tls-key", "trust-user-id"];

pub(in crate::config) const TABLES: &[(&str, &[&str])] = &[
    (
        "federation",
        &[
            "name",
            "user",
            "password",
            "tls-roots",
            "tls-certificate",
            "tls-key",
            "upstream",
            "downstream",
            "push",
            "queue-policy",
            "topic-policy",
            "policy-set",
            "transformer",
        ],
    ),
    ("federation.upstream", LINK),
    ("federation.downstream", LINK),
    ("federation.push", LINK),
    ("federation.queue-policy", &["name", "include", "exclude", "drain", "priority", "transformer"]),
    ("federation.topic-policy", &["name", "include", "exclude", "drain", "max-hops", "transformer", "subscriptions"]),
    ("federation.topic-policy.subscriptions", &["client-id", "name", "topic", "selector", "no-local"]),
    ("federation.policy-set", &["name", "policies"]),
    ("federation.transformer", &["name", "steps"]),
    ("federation.transformer.steps", &["rename", "to", "set", "value", "remove", "filter"]),
    ("downstream-grant", &["groups", "destinations"]),
];

/// The keys whose values may hold a password, though their names do not say so.
pub(in crate::config) const SECRETS: &[&str] = &["federation", "upstream", "downstream", "push", "url"];
