//! Asks a provider that was named directly what it exports. Only one that is registered at application level can say.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::protocol::{Endpoint, Invocation};
use crate::{Client, Export, Fault, IntoArguments};

pub(crate) const METADATA_SERVICE: &str = "org.apache.dubbo.metadata.MetadataService";
pub(crate) const METADATA_VERSION: &str = "1.0.0";

/// The answer only improves an error, or brings one forward. It has a fifth of a registry's timeout, and at least this.
const LEAST_TIMEOUT: Duration = Duration::from_secs(1);

/// All that the process behind `export` offers over the same protocol, or nothing if it does not say.
pub(crate) async fn inventory(export: &Export, client: &Client) -> Vec<Arc<Export>> {
    let Some(endpoint) = export.endpoint() else { return Vec::new() };
    let (interface, version) = (METADATA_SERVICE.to_owned(), Some(METADATA_VERSION.to_owned()));
    let endpoint = Endpoint { path: interface.clone(), interface, version, group: None, token: None, ..endpoint };
    let deadline = Instant::now() + LEAST_TIMEOUT.max(client.0.options.registry_timeout / 5);
    let ask = async |group: Option<&str>| -> Result<Vec<String>, Fault> {
        let provider = client.0.connections.provider(Endpoint { group: group.map(Into::into), ..endpoint.clone() });
        let invocation = Invocation::new("getExportedURLs", ().into_arguments()?);
        provider.invoke(&Arc::new(invocation), deadline).await?.decode()
    };

    // The service's group is the application's name. Triple does without it, and `dubbo://` gives it when it refuses.
    let urls = match ask(None).await {
        Ok(urls) => urls,
        Err(refusal) => match group_in(&refusal.to_string()) {
            Some(group) => ask(Some(group)).await.unwrap_or_default(),
            None => Vec::new(),
        },
    };
    let exports = urls.iter().filter_map(|url| Export::parse(url).ok());
    exports.filter(|other| other.scheme() == export.scheme()).map(Arc::new).collect()
}

fn group_in(refusal: &str) -> Option<&str> {
    refusal
        .split([' ', ','])
        .find_map(|key| Some(key.split_once('/').filter(|it| it.1.starts_with(METADATA_SERVICE))?.0))
}
