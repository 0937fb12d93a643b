//! `updateURIsURL`.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ureq::tls::{Certificate, RootCerts, TlsConfig};
use url::Url;

use crate::uri::parse_list;
use crate::{BoxError, Options, Tls, Uri, UriError};

const MAX_BYTES: u64 = 1 << 20;
const HTTP_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(super) enum ListUrl {
    File(PathBuf),
    Http(Url, Tls),
}

impl ListUrl {
    pub(super) fn take(options: &mut Options, tls: &Tls) -> Result<Option<Self>, UriError> {
        let Some(text) = options.text("updateURIsURL") else { return Ok(None) };
        let place = match Url::parse(&text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Some(Self::Http(url, tls.clone())),
            // Java reads `file:uris.txt` from the working folder, where a URL parser sees `/uris.txt`.
            Ok(url) if url.scheme() == "file" && !text[5..].starts_with('/') => Some(Self::File(text[5..].into())),
            Ok(url) if url.scheme() == "file" => url.to_file_path().ok().map(Self::File),
            _ if text.is_empty() || text.contains("://") => None,
            _ => Some(Self::File(text.into())),
        };
        place.map(Some).ok_or_else(|| UriError::new("`updateURIsURL` must be a path, or a file:, http: or https: URL"))
    }

    pub(super) async fn read(self) -> Result<Vec<Uri>, BoxError> {
        tokio::task::spawn_blocking(move || {
            let mut text = String::new();
            let bytes = self.open()?.take(MAX_BYTES + 1).read_to_string(&mut text)?;
            if bytes as u64 > MAX_BYTES {
                return Err(format!("it is longer than {MAX_BYTES} bytes").into());
            }
            // A file that is being rewritten is empty for a moment.
            Some(parse_list(&text)?).filter(|uris| !uris.is_empty()).ok_or_else(|| "it names no URI".into())
        })
        .await?
    }

    fn open(&self) -> Result<Box<dyn Read>, BoxError> {
        match self {
            Self::File(path) if !path.metadata()?.is_file() => Err("it is not a file".into()),
            Self::File(path) => Ok(Box::new(File::open(path)?)),
            Self::Http(url, tls) => {
                let mut config = ureq::Agent::config_builder().timeout_global(Some(HTTP_TIMEOUT)).proxy(None);
                if url.scheme() == "https" {
                    let roots = tls.roots()?;
                    let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned());
                    let provider = Arc::new(Tls::provider());
                    let tls = TlsConfig::builder().root_certs(RootCerts::from(roots));
                    config =
                        config.https_only(true).tls_config(tls.unversioned_rustls_crypto_provider(provider).build());
                } else {
                    // A redirect could lead to https, for which this agent has no roots.
                    config = config.max_redirects(0).max_redirects_will_error(true);
                }
                let response = config.build().new_agent().get(url.as_str()).call()?;
                if !response.status().is_success() {
                    return Err(format!("the server answered {}", response.status()).into());
                }
                Ok(Box::new(response.into_body().into_reader()))
            }
        }
    }
}

/// Leaves out a URL's login and query.
impl fmt::Display for ListUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => write!(f, "{}", path.display()),
            Self::Http(url, _) => write!(f, "{}{}", url.origin().ascii_serialization(), url.path()),
        }
    }
}
