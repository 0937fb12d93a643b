use std::fmt;
use std::net::Ipv6Addr;
use std::str::FromStr;

use crate::Error;

const SCHEME: &str = "zookeeper://";
const DEFAULT_PORT: u16 = 2181;

/// `zookeeper://host[:port][,host[:port]…][/path]`: the servers of one ensemble, and a node in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Url {
    servers: Vec<String>,
    path: String,
}

impl Url {
    /// The node, as in `/towline/brokers`. It is `/` if the URL names none.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The path of the node `name` below this URL's.
    pub fn child(&self, name: &str) -> String {
        child(&self.path, name)
    }

    /// Each as `host:port`.
    pub(crate) fn servers(&self) -> &[String] {
        &self.servers
    }
}

pub(crate) fn child(parent: &str, name: &str) -> String {
    format!("{}/{name}", parent.trim_end_matches('/'))
}

impl FromStr for Url {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        parse(text.trim()).map_err(Error::Url)
    }
}

impl fmt::Display for Url {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{SCHEME}{}{}", self.servers.join(","), self.path.trim_end_matches('/'))
    }
}

fn parse(text: &str) -> Result<Url, String> {
    let rest = text.split_at_checked(SCHEME.len()).filter(|(scheme, _)| scheme.eq_ignore_ascii_case(SCHEME));
    let (_, rest) = rest.ok_or("it starts otherwise")?;
    if rest.contains(['?', '#']) {
        return Err("it takes no options after a `?` or `#`".into());
    }
    let (servers, path) = rest.split_once('/').unwrap_or((rest, ""));
    if servers.contains('@') {
        return Err("it takes no user or password".into());
    }
    let servers = servers.split(',').map(|text| server(text.trim())).collect::<Result<_, _>>()?;
    let path = path.strip_suffix('/').unwrap_or(path);
    if !path.is_empty() {
        path.split('/').try_for_each(check_name)?;
    }
    Ok(Url { servers, path: format!("/{path}") })
}

fn server(text: &str) -> Result<String, String> {
    let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
        Some((host, port)) => (host, port.parse().ok().filter(|port| *port > 0)),
        None => (text, Some(DEFAULT_PORT)),
    };
    let is_host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        None => !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)),
    };
    match port {
        Some(port) if is_host => Ok(format!("{host}:{port}")),
        _ => Err(format!("{text:?} is not a host with a port from 1 to 65535")),
    }
}

fn check_name(name: &str) -> Result<(), String> {
    // ZooKeeper checks UTF-16 units, so its ban on surrogates covers all that lies above U+FFFF.
    let is_banned = |c: char| c.is_control() || matches!(c, '\u{e000}'..='\u{f8ff}' | '\u{fff0}'..);
    if ["", ".", ".."].contains(&name) || name.contains(is_banned) {
        return Err(format!("ZooKeeper allows no node named {name:?}"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_users_type() {
        for (text, clean, path) in [
            ("zookeeper://a:1/x/y", "zookeeper://a:1/x/y", "/x/y"),
            (" ZooKeeper://a, b:2/x/\n", "zookeeper://a:2181,b:2/x", "/x"),
            ("zookeeper://[::1],[::1]:2", "zookeeper://[::1]:2181,[::1]:2", "/"),
            ("zookeeper://a/", "zookeeper://a:2181", "/"),
            ("zookeeper://a/zürich", "zookeeper://a:2181/zürich", "/zürich"),
        ] {
            let url: Url = text.parse().unwrap();
            assert_eq!((url.to_string().as_str(), url.path()), (clean, path));
        }
    }

    #[test]
    fn names_what_is_wrong() {
        for (text, cause) in [
            ("a:2181", "it starts otherwise"),
            ("zookeeper:///x", r#""" is not a host"#),
            ("zookeeper://a:0", r#""a:0" is not a host"#),
            ("zookeeper://a:70000", r#""a:70000" is not a host"#),
            ("zookeeper://::1", r#""::1" is not a host"#),
            ("zookeeper://a//x", r#"no node named """#),
            ("zookeeper://a/x/..", r#"no node named "..""#),
            ("zookeeper://a/🚢", r#"no node named "🚢""#),
            ("zookeeper://a/x?timeout=1", "no options"),
            ("zookeeper://me:secret@a", "no user or password"),
        ] {
            let error = text.parse::<Url>().unwrap_err().to_string();
            assert!(error.contains(cause) && !error.contains("secret"), "{text}: {error}");
        }
    }
}
