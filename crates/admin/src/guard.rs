//! Who may ask, and how much they may send. Every route but the probes and the console's files is behind this.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::{Body, Bytes, HttpBody, to_bytes};
use axum::extract::{MatchedPath, Request, State};
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::time::timeout;

use crate::admin::Shared;
use crate::answer::{LacksRight, Refusal};
use crate::connections::Ends;
use crate::visit::Visitor;
use crate::{Access, Credentials, site};

pub(crate) const ONLY_PROBES: &str = "this listener is beyond loopback and the broker has no users, \
                                      so it serves only /healthz and /readyz; add a [[user]] to the config file";

/// Under these paths, which are ActiveMQ's, the method does not tell a read from a change.
const LAX_PATHS: [&str; 2] = ["/api/jolokia", "/api/message"];
const MAX_BODY_BYTES: usize = 64 << 10;
const MAX_SEND_BYTES: usize = 16 << 20;
/// How many requests with a body of over [`MAX_BODY_BYTES`] are in memory at once. The others wait.
pub(crate) const LARGE_BODIES: usize = 4;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) async fn admit(
    State(shared): State<Arc<Shared>>,
    Extension(ends): Extension<Ends>,
    request: Request,
    next: Next,
) -> Response {
    // A script on a page asks for the password itself, and wants no dialog of the browser's.
    let wants_challenge = !request.headers().contains_key(site::REQUESTED_WITH);
    let mut response = pass(&shared, ends, request, next).await.into_response();
    if wants_challenge && response.status() == StatusCode::UNAUTHORIZED {
        let challenge = HeaderValue::from_static(r#"Basic realm="Towline", charset="UTF-8""#);
        response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
    }
    response
}

async fn pass(shared: &Shared, ends: Ends, request: Request, next: Next) -> Result<Response, Refusal> {
    let ((mut head, body), access) = (request.into_parts(), shared.access.read().clone());
    let visitor = log_in(&head, ends, &*access).await?;
    let could_log_in = visitor.caller.user.is_none() && access.has_users();
    head.extensions.insert(visitor);

    let limit = if is_send(&head) { MAX_SEND_BYTES } else { MAX_BODY_BYTES };
    let is_large = body.size_hint().upper().unwrap_or(u64::MAX).min(limit as u64) > MAX_BODY_BYTES as u64;
    let _turn = if is_large { shared.large_bodies.acquire().await.ok() } else { None };
    let body = receive(body, limit).await?;

    let mut response = next.run(Request::from_parts(head, body.into())).await;
    if could_log_in && response.extensions().get::<LacksRight>().is_some() {
        *response.status_mut() = StatusCode::UNAUTHORIZED;
    }
    Ok(response)
}

async fn log_in(head: &Parts, ends: Ends, access: &dyn Access) -> Result<Visitor, Refusal> {
    if ends.is_exposed && !access.has_users() {
        return Err(Refusal::new(StatusCode::FORBIDDEN, ONLY_PROBES));
    }
    let is_lax = LAX_PATHS.iter().any(|path| head.uri.path().starts_with(path));
    let own_site = site::check_host(head, access).and_then(|()| site::check_origin(head, is_lax));
    // Before the login, so that another site's page cannot make a browser ask for a password.
    if !head.method.is_safe() && !is_lax {
        own_site.clone()?;
    }
    let caller = access.log_in(credentials(&head.headers)?, ends.peer).await.map_err(unauthorized)?;
    if caller.user.is_none() {
        if ends.is_exposed {
            return Err(unauthorized("beyond loopback, a user name and a password are required"));
        }
        // A page whose name now points here could read the answer, but a browser gives it no password.
        site::check_host(head, access)?;
    }
    Ok(Visitor::new(caller, ends.peer, own_site.err()))
}

fn is_send(head: &Parts) -> bool {
    let route = head.extensions.get::<MatchedPath>().map_or("", MatchedPath::as_str);
    head.method == Method::POST && (route.starts_with("/api/message") || route.ends_with("/messages"))
}

/// Reads a body to its end, so that a request which is cut short changes nothing.
async fn receive(body: Body, limit: usize) -> Result<Bytes, Refusal> {
    let too_large = || {
        let limit = if limit < 1 << 20 { format!("{} KiB", limit >> 10) } else { format!("{} MiB", limit >> 20) };
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, format_args!("the body is over the limit of {limit}"))
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    match timeout(BODY_TIMEOUT, to_bytes(body, limit)).await {
        Ok(Ok(bytes)) => Ok(bytes),
        Ok(Err(error)) => Err(match error.into_inner() {
            error if error.is::<http_body_util::LengthLimitError>() => too_large(),
            error => Refusal::invalid(format_args!("cannot read the body: {error}")),
        }),
        Err(_) => Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, format_args!("the body took over {BODY_TIMEOUT:?}"))),
    }
}

fn credentials(headers: &HeaderMap) -> Result<Option<Credentials>, Refusal> {
    let Some(header) = headers.get(AUTHORIZATION) else { return Ok(None) };
    let basic = || {
        let (_, encoded) = header.to_str().ok()?.split_once(' ').filter(|it| it.0.eq_ignore_ascii_case("basic"))?;
        let decoded = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
        let (user, password) = decoded.split_once(':')?;
        Some(Credentials { user: user.to_owned(), password: password.to_owned() })
    };
    basic().map(Some).ok_or_else(|| unauthorized("the Authorization header must be Basic, with NAME:PASSWORD in UTF-8"))
}

fn unauthorized(cause: impl std::fmt::Display) -> Refusal {
    Refusal::new(StatusCode::UNAUTHORIZED, cause)
}
