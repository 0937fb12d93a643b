//! ActiveMQ's URIs, plain and composite.

mod options;
mod parse;

use std::fmt;
use std::str::FromStr;

pub use options::Options;
pub(crate) use options::nearest;
pub(crate) use parse::parse_list;

/// A plain URI such as `tcp://host:61616?keepAlive=true`, or a composite one such as `failover:(…,…)?randomize=false`.
///
/// Parsing checks the grammar; a [`Connector`](crate::Connector) checks schemes and options. `Display` and `Debug` leave
/// out all options, so that neither can show a password.
#[derive(Clone, PartialEq, Eq)]
pub struct Uri {
    scheme: String,
    authority: String,
    path: String,
    members: Option<Vec<Uri>>,
    options: Options,
}

impl Uri {
    /// The scheme, in lower case.
    pub fn scheme(&self) -> &str {
        &self.scheme
    }

    /// What stands between `//` and the path, as written. Empty in a composite URI.
    pub fn authority(&self) -> &str {
        &self.authority
    }

    /// The path with its leading slash, as written, or nothing.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The authority as a host, without brackets, and a port.
    pub fn host_and_port(&self) -> Result<(&str, u16), UriError> {
        let wrong = |what: &str| Err(UriError::new(format!("`{self}` {what}")));
        if self.members.is_some() {
            return wrong("takes a host and a port, not a list; did you mean `failover:(…)`?");
        }
        if let Some((_, next)) = self.authority.split_once(',') {
            return wrong(&format!("names several hosts; write `failover:(…,{}://{})`", self.scheme, next.trim()));
        }
        let Some((host, port)) = self.authority.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')) else {
            return wrong("has no port; write it as `host:port`");
        };
        let Ok(port @ 1..) = port.parse() else { return wrong("has a port that is not from 1 to 65535") };
        match url::Host::parse(host) {
            Ok(_) => Ok((host.trim_matches(['[', ']']), port)),
            Err(cause) => wrong(&format!("has a wrong host: {cause}")),
        }
    }

    /// The members, if it is composite.
    pub fn members(&self) -> Option<&[Uri]> {
        self.members.as_deref()
    }

    /// The options that have not been taken yet. A protocol takes its own, such as `jms.*`, before it connects.
    pub fn options(&mut self) -> &mut Options {
        &mut self.options
    }

    /// A `failover:` list of these members, with this URI's options.
    #[must_use]
    pub fn failover_over(&self, members: impl IntoIterator<Item = Self>) -> Self {
        let (members, options) = (Some(members.into_iter().collect()), self.options.clone());
        Self { scheme: "failover".to_owned(), authority: String::new(), path: String::new(), members, options }
    }

    /// Whether both name one peer, however they reach it.
    pub(crate) fn is_same_place(&self, other: &Self) -> bool {
        self.authority.eq_ignore_ascii_case(&other.authority) && (!self.authority.is_empty() || self.path == other.path)
    }

    /// Another peer, reached with the options of this one.
    pub(crate) fn relocated(&self, scheme: &str, place: &Self) -> Self {
        let (scheme, authority) = (scheme.to_owned(), place.authority.clone());
        Self { scheme, authority, path: String::new(), members: None, options: self.options.clone() }
    }
}

impl FromStr for Uri {
    type Err = UriError;

    fn from_str(text: &str) -> Result<Self, UriError> {
        parse::parse(text)
    }
}

impl fmt::Display for Uri {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(members) = &self.members else {
            return write!(f, "{}://{}{}", self.scheme, self.authority, self.path);
        };
        write!(f, "{}:(", self.scheme)?;
        for (index, member) in members.iter().enumerate() {
            write!(f, "{}{member}", if index == 0 { "" } else { "," })?;
        }
        f.write_str(")")
    }
}

impl fmt::Debug for Uri {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// What is wrong with a URI. Trying again cannot help.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct UriError(String);

impl UriError {
    /// An error with this message, which should name the wrong piece and must hold no password.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    pub(crate) fn within(self, uri: &Uri) -> Self {
        let place = format!("`{uri}`");
        if self.0.contains(&place) { self } else { Self(format!("in {place}: {}", self.0)) }
    }
}
