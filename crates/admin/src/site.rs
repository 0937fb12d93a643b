//! Keeps other sites' pages from using an operator's browser against the broker.

use std::net::IpAddr;

use axum::http::StatusCode;
use axum::http::header::{ACCEPT_LANGUAGE, HOST, ORIGIN, USER_AGENT};
use axum::http::request::Parts;
use axum::http::uri::Authority;

use crate::Access;
use crate::answer::Refusal;

/// No page can have a browser send this to another origin, since that would need a preflight, which gets no consent.
pub(crate) const REQUESTED_WITH: &str = "x-requested-with";

/// ActiveMQ's Jolokia demands an origin, and this is the one that scripts make up for it.
const SCRIPTS_ORIGIN: &str = "http://localhost";

/// Anyone can point a name of their own at this broker's address, and so become its origin.
pub(crate) fn check_host(head: &Parts, access: &dyn Access) -> Result<(), Refusal> {
    let authority = authority(head)?;
    let host = authority.host().trim_matches(['[', ']']).trim_end_matches('.');
    if host.parse::<IpAddr>().is_ok() || host.eq_ignore_ascii_case("localhost") || access.is_own_host(host) {
        return Ok(());
    }
    let cause = format!("{host:?} is not known as a name of this broker; use its address, or add it to `http-hosts`");
    Err(Refusal::new(StatusCode::FORBIDDEN, cause))
}

/// A browser sends at least one of these headers with a POST, and no page can forge them. Other clients send neither,
/// except on ActiveMQ's routes.
pub(crate) fn check_origin(head: &Parts, is_activemq_route: bool) -> Result<(), Refusal> {
    let is_own = match (head.headers.get("sec-fetch-site"), head.headers.get(ORIGIN)) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) if is_activemq_route && origin == SCRIPTS_ORIGIN && !is_browser(head) => true,
        (None, Some(origin)) => {
            let theirs = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
            let ours = authority(head)?;
            theirs.is_some_and(|(_, theirs)| ours == *theirs)
        }
        // With a GET over plain HTTP it sends neither, and any page can cause one with an image or a link.
        (None, None) => !is_browser(head) || head.headers.contains_key(REQUESTED_WITH),
    };
    if is_own {
        Ok(())
    } else {
        Err(Refusal::new(StatusCode::FORBIDDEN, "a page of another origin cannot make changes"))
    }
}

/// PowerShell calls itself Mozilla too, but names no language.
fn is_browser(head: &Parts) -> bool {
    head.headers.contains_key(ACCEPT_LANGUAGE)
        && head.headers.get(USER_AGENT).is_some_and(|agent| agent.as_bytes().starts_with(b"Mozilla/"))
}

fn authority(head: &Parts) -> Result<Authority, Refusal> {
    let hosts = Vec::from_iter(head.headers.get_all(HOST));
    let authority = if let [host] = hosts[..] { Authority::try_from(host.as_bytes()).ok() } else { None };
    let authority = authority.filter(|authority| !authority.as_str().contains('@'));
    authority.ok_or_else(|| Refusal::new(StatusCode::BAD_REQUEST, "a request needs one Host header, as in host:8161"))
}
