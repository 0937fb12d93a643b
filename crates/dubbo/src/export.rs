//! A service at an address, as its provider describes it.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::protocol::{Endpoint, Protocol};

/// The parameters that must be whole numbers, for the service or for a method.
const NUMBERS: [&str; 7] = ["heartbeat", "payload", "retries", "timeout", "timestamp", "warmup", "weight"];

/// One provider's offer of one service: an address, and the parameters that it registered.
///
/// `Display` gives `dubbo://host:port`. Neither it nor `Debug` shows a token.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Export {
    scheme: String,
    host: String,
    port: u16,
    path: String,
    parameters: BTreeMap<String, String>,
}

impl Export {
    pub(crate) fn new(
        scheme: &str,
        host: &str,
        port: u16,
        path: &str,
        mut parameters: BTreeMap<String, String>,
    ) -> Result<Self, String> {
        let is_host = |c: char| c.is_ascii_alphanumeric() || "-._:[]%".contains(c);
        if host.is_empty() || !host.chars().all(is_host) || port == 0 {
            return Err(format!("{host:?} and {port} are not a host and a port"));
        }
        parameters.retain(|_, value| !value.is_empty());
        for (key, value) in &parameters {
            let is_number = |name| match key.strip_suffix(name) {
                Some("") => true,
                Some(method) => method.strip_suffix('.').is_some_and(|method| listed(&parameters).any(|m| m == method)),
                None => false,
            };
            if NUMBERS.into_iter().any(is_number) && value.parse::<i64>().is_err() {
                return Err(format!("its {key:?} is {value:?}, not a whole number"));
            }
        }
        Ok(Self { scheme: scheme.to_ascii_lowercase(), host: host.into(), port, path: path.into(), parameters })
    }

    /// Reads `scheme://host[:port][/path][?key=value&…]`. As in Dubbo, nothing in it is escaped.
    pub(crate) fn parse(url: &str) -> Result<Self, String> {
        let (place, query) = url.split_once('?').unwrap_or((url, ""));
        let (scheme, place) = place.split_once("://").ok_or("it has no scheme")?;
        let (address, path) = place.split_once('/').unwrap_or((place, ""));
        let address = address.rsplit_once('@').map_or(address, |(_, address)| address);
        let (host, port) = match address.rsplit_once(':').filter(|_| !address.ends_with(']')) {
            Some((host, port)) => (host, port.parse().map_err(|_| format!("{port:?} is not a port"))?),
            None if scheme.eq_ignore_ascii_case("tri") => (address, 50051),
            None => (address, 20880),
        };
        let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        Self::new(scheme, host, port, path, pairs.map(|(key, value)| (key.into(), value.into())).collect())
    }

    /// The protocol's name: `dubbo`, `tri`, or one that this crate does not speak.
    pub fn scheme(&self) -> &str {
        &self.scheme
    }

    /// `host:port`, with the host as it was registered.
    pub fn address(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    /// The Java interface's full name.
    pub fn interface(&self) -> &str {
        self.parameter("interface").unwrap_or(&self.path)
    }

    /// The service's group, if it has one.
    pub fn group(&self) -> Option<&str> {
        self.parameter("group")
    }

    /// The service's version, if it has one.
    pub fn version(&self) -> Option<&str> {
        self.parameter("version").filter(|version| *version != "0.0.0")
    }

    /// The name of the provider's application.
    pub fn application(&self) -> Option<&str> {
        self.parameter("application")
    }

    /// Any parameter, such as `weight`, `dubbo.tag` or `release`.
    pub fn parameter(&self, key: &str) -> Option<&str> {
        self.parameters.get(key).map(String::as_str)
    }

    /// The names of the methods. There are none if the provider does not say.
    pub fn methods(&self) -> impl Iterator<Item = &str> {
        listed(&self.parameters).filter(|method| *method != "*")
    }

    /// `[group/]interface[:version]`, which is how Dubbo names a service.
    pub fn service(&self) -> String {
        service_key(self.group(), self.interface(), self.version())
    }

    pub(crate) fn host(&self) -> &str {
        &self.host
    }

    pub(crate) fn port(&self) -> u16 {
        self.port
    }

    pub(crate) fn parameters(&self) -> &BTreeMap<String, String> {
        &self.parameters
    }

    pub(crate) fn number<T: FromStr>(&self, key: &str) -> Option<T> {
        self.parameter(key)?.parse().ok()
    }

    /// Sets a parameter that the URL has left open.
    pub(crate) fn fill(&mut self, key: &str, value: Option<&str>) {
        if let Some(value) = value {
            self.parameters.entry(key.into()).or_insert_with(|| value.into());
        }
    }

    pub(crate) fn path(&self) -> &str {
        if self.path.is_empty() { self.interface() } else { &self.path }
    }

    pub(crate) fn is_enabled(&self) -> bool {
        self.parameter("enabled") != Some("false") && self.parameter("disabled") != Some("true")
    }

    pub(crate) fn protocol(&self) -> Option<Protocol> {
        match self.scheme() {
            "dubbo" => Some(Protocol::Dubbo),
            "tri" => Some(Protocol::Triple),
            _ => None,
        }
    }

    /// How to call it, if its protocol is spoken here.
    pub(crate) fn endpoint(&self) -> Option<Endpoint> {
        let mut endpoint = Endpoint::new(self.protocol()?, &self.host, self.port, self.interface());
        endpoint.path = self.path().into();
        endpoint.group = self.group().map(Into::into);
        endpoint.version = self.version().map(Into::into);
        endpoint.token = self.parameter("token").map(Into::into);
        if let Some(bytes) = self.number("payload").filter(|bytes| *bytes > 0) {
            endpoint.max_payload_bytes = bytes;
        }
        if let Some(millis) = self.number::<u32>("heartbeat").filter(|millis| *millis > 0) {
            endpoint.heartbeat = Duration::from_millis(millis.into());
        }
        Some(endpoint)
    }
}

fn listed(parameters: &BTreeMap<String, String>) -> impl Iterator<Item = &str> {
    parameters.get("methods").into_iter().flat_map(|methods| methods.split(','))
}

pub(crate) fn service_key(group: Option<&str>, interface: &str, version: Option<&str>) -> String {
    let group = group.map(|group| format!("{group}/")).unwrap_or_default();
    let version = version.map(|version| format!(":{version}")).unwrap_or_default();
    format!("{group}{interface}{version}")
}

impl fmt::Display for Export {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}:{}", self.scheme, self.host, self.port)
    }
}

impl fmt::Debug for Export {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}/{}", self.service())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_urls() {
        for (url, shown) in [
            ("dubbo://a:1/x.Y?group=g&version=2&token=secret", "dubbo://a:1/g/x.Y:2"),
            ("DUBBO://a/context/x.Y?interface=x.Y&group=&version=0.0.0", "dubbo://a:20880/x.Y"),
            ("tri://me:secret@[::1]/x.Y?flag", "tri://[::1]:50051/x.Y"),
            ("tri://fe80:0:0:0:0:0:0:1:7/x.Y?connect.timeout=1s", "tri://fe80:0:0:0:0:0:0:1:7/x.Y"),
        ] {
            assert_eq!(format!("{:?}", Export::parse(url).unwrap()), shown);
        }
    }

    #[test]
    fn names_what_is_malformed() {
        for (url, cause) in [
            ("a:1/x.Y", "no scheme"),
            ("dubbo://a:99999/x.Y", r#""99999" is not a port"#),
            ("dubbo://:1/x.Y", "not a host and a port"),
            ("dubbo://a\n:1/x.Y", r#""a\n" and 1 are not"#),
            ("dubbo://a:1/x.Y?weight=heavy", r#""weight" is "heavy""#),
            ("dubbo://a:1/x.Y?methods=get,put&put.timeout=1s", r#""put.timeout" is "1s""#),
        ] {
            let error = Export::parse(url).unwrap_err();
            assert!(error.contains(cause), "{url}: {error}");
        }
    }
}
