//! The application-level layout: a running process, and the metadata that says what it exports.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::Export;
use crate::inventory::METADATA_VERSION;

/// A node below `/services/<application>`.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Instance {
    pub(super) host: String,
    port: u16,
    /// Each protocol's port.
    pub(super) endpoints: Vec<Listener>,
    /// Names the metadata, which instances with the same exports share.
    pub(super) revision: String,
    /// Whether the metadata is in ZooKeeper, and not to be asked of the instance.
    pub(super) has_remote_metadata: bool,
    parameters: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
pub(super) struct Listener {
    pub(super) protocol: String,
    pub(super) port: u16,
}

/// Dubbo's `MetadataInfo`.
#[derive(Debug, Deserialize)]
pub(super) struct Metadata {
    services: BTreeMap<String, ServiceInfo>,
}

#[derive(Debug, Deserialize)]
struct ServiceInfo {
    name: String,
    protocol: String,
    group: Option<String>,
    version: Option<String>,
    path: Option<String>,
    /// Older releases leave it out, or give -1.
    port: Option<i32>,
    params: Option<BTreeMap<String, Option<String>>>,
}

impl Instance {
    /// Gives `None` for an instance that exports nothing.
    pub(super) fn parse(json: &[u8]) -> Result<Option<Self>, String> {
        #[derive(Deserialize)]
        struct Node {
            address: String,
            port: u16,
            payload: Payload,
        }
        #[derive(Deserialize)]
        struct Payload {
            metadata: BTreeMap<String, String>,
        }

        let Node { address: host, port, payload } = serde_json::from_slice(json).map_err(|error| error.to_string())?;
        let mut parameters = payload.metadata;
        Export::new("dubbo", &host, port, "", parameters.clone())?;
        let endpoints = parameters.remove("dubbo.endpoints").map_or(Ok(Vec::new()), |json| serde_json::from_str(&json));
        let endpoints = endpoints.map_err(|error| format!("in dubbo.endpoints: {error}"))?;
        let has_remote_metadata = parameters.remove("dubbo.metadata.storage-type").is_some_and(|kind| kind == "remote");
        let revision = parameters.remove("dubbo.metadata.revision").filter(|revision| revision != "0");
        Ok(revision.map(|revision| Self { host, port, endpoints, revision, has_remote_metadata, parameters }))
    }

    pub(super) fn address(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    pub(super) fn ports(&self) -> impl Iterator<Item = u16> {
        self.endpoints.iter().map(|endpoint| endpoint.port).chain([self.port])
    }

    /// Where version 1.0.0 of the metadata service may be, the likeliest place first.
    pub(super) fn metadata_listeners(&self) -> Vec<Listener> {
        let json = self.parameters.get("dubbo.metadata-service.url-params");
        let named: BTreeMap<String, String> = json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        let protocol = named.get("protocol").map_or("dubbo", String::as_str).to_owned();
        let port = named.get("port").and_then(|port| port.parse().ok()).unwrap_or(self.port);
        let mut listeners = vec![Listener { protocol, port }];
        // With Triple and protobuf, Dubbo 3.3 names only version 2.0.0, but serves 1.0.0 on one of its ports.
        if named.get("version").is_none_or(|version| version != METADATA_VERSION) {
            listeners.extend(self.endpoints.iter().filter(|other| other.port != port).cloned());
        }
        listeners
    }

    /// What it exports of `interface`.
    pub(super) fn exports<'a>(
        &'a self,
        application: &'a str,
        metadata: &'a Metadata,
        interface: &'a str,
    ) -> impl Iterator<Item = Result<Export, String>> {
        metadata.services.values().filter(move |service| service.name == interface).map(move |service| {
            let own = service.params.iter().flatten().filter_map(|(key, value)| Some((key.clone(), value.clone()?)));
            let mut parameters = self.parameters.clone();
            parameters.extend(own);
            let port = service.port.and_then(|port| u16::try_from(port).ok()).filter(|port| *port > 0);
            let listener = self.endpoints.iter().find(|endpoint| endpoint.protocol == service.protocol);
            let port = port.or(listener.map(|listener| listener.port)).unwrap_or(self.port);
            let path = service.path.as_deref().unwrap_or(interface);
            let mut export = Export::new(&service.protocol, &self.host, port, path, parameters)?;
            export.fill("interface", Some(interface));
            export.fill("application", Some(application));
            export.fill("group", service.group.as_deref().filter(|group| !group.is_empty()));
            export.fill("version", service.version.as_deref().filter(|version| !version.is_empty()));
            Ok(export)
        })
    }
}
