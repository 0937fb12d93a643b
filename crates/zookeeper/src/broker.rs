//! A broker's entry in a registry: what `towline serve --registry` writes, and clients read.

use serde_json::{Value, json};

/// The newest format that this code reads, and the one that it writes.
const VERSION: u64 = 1;

/// The data of the entry for the broker `name`, which clients reach at `url`.
pub fn entry(name: &str, url: &str) -> Vec<u8> {
    json!({ "version": VERSION, "name": name, "url": url }).to_string().into_bytes()
}

/// The URL in an entry's data, or why the entry cannot be used. Unknown fields are passed over.
pub fn url_in(entry: &[u8]) -> Result<String, String> {
    let entry: Value = serde_json::from_slice(entry).map_err(|error| format!("it is not JSON: {error}"))?;
    match entry["version"].as_u64() {
        Some(VERSION) => entry["url"].as_str().map(Into::into).ok_or_else(|| "it has no `url`".into()),
        Some(version) => Err(format!("it has version {version}, and this client reads version {VERSION}")),
        None => Err("it has no `version` number".into()),
    }
}
