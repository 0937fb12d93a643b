//! `towline call --list`.

use std::collections::{BTreeMap, BTreeSet};

use towline_dubbo::{Client, Error, Export};

/// The parameters that tell providers apart, or that change how they are called.
const SHOWN: [&str; 8] =
    ["application", "release", "dubbo.tag", "weight", "timeout", "retries", "cluster", "loadbalance"];

pub(super) async fn interfaces(client: &Client) -> Result<Vec<String>, Error> {
    Ok(client.interfaces().await?.iter().map(|name| printable(name)).collect())
}

/// For each group and version of the interface: its providers, then its methods.
pub(super) async fn exports(client: &Client, service: &str) -> Result<Vec<String>, Error> {
    let mut services = BTreeMap::<_, Vec<_>>::new();
    for export in client.exports(service).await? {
        services.entry(export.service()).or_default().push(export);
    }

    let mut lines = Vec::new();
    for (name, exports) in services {
        lines.extend([name, "  providers:".into()]);
        lines.extend(exports.iter().map(|export| format!("    {}", describe(export))));
        lines.push("  methods:".into());
        lines.extend(methods(client, &exports).await.into_iter().map(|(_, method)| format!("    {method}")));
    }
    Ok(lines.iter().map(|line| printable(line)).collect())
}

fn describe(export: &Export) -> String {
    let parameters = SHOWN.iter().filter_map(|key| Some(format!(" {key}={}", export.parameter(key)?)));
    format!("{export}{}", parameters.collect::<String>())
}

/// Each method's name, with its signature where that is published and its name again where not.
async fn methods(client: &Client, exports: &[Export]) -> BTreeSet<(String, String)> {
    let by_application: BTreeMap<_, _> = exports.iter().map(|export| (export.application(), export)).collect();
    let mut methods = BTreeSet::new();
    for export in by_application.into_values() {
        let signatures = client.signatures(export).await.unwrap_or_else(|error| {
            tracing::warn!("cannot read the types of methods: {error}");
            Vec::new()
        });
        if signatures.is_empty() {
            methods.extend(export.methods().map(|name| (name.to_owned(), name.to_owned())));
        }
        methods.extend(signatures.into_iter().map(|signature| (signature.name().to_owned(), signature.to_string())));
    }
    methods
}

/// Whoever can write to the registry must not be able to add lines, or to steer the terminal.
fn printable(text: &str) -> String {
    text.escape_debug().to_string()
}
