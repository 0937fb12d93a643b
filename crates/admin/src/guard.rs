//! Who may ask, and who may change. Every route but the probes is behind this.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::admin::Shared;
use crate::answer::Refusal;
use crate::connections::Ends;
use crate::{Access, Caller, Credentials, site};

pub(crate) const ONLY_PROBES: &str = "this listener is beyond loopback and the broker has no users, \
                                      so it serves only /healthz and /readyz; add a [[user]] to the config file";

pub(crate) async fn admit(
    State(shared): State<Arc<Shared>>,
    Extension(ends): Extension<Ends>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let ((head, body), access) = (request.into_parts(), shared.access.read().clone());
    let caller = authorize(&head, ends, &*access).await?;
    if !head.method.is_safe() {
        let (user, path) = (caller.user.as_deref(), head.uri.path());
        tracing::info!(peer = %ends.peer, user, path, "HTTP {}", head.method);
    }
    Ok(next.run(Request::from_parts(head, body)).await)
}

async fn authorize(head: &Parts, ends: Ends, access: &dyn Access) -> Result<Caller, Refusal> {
    let is_change = !head.method.is_safe();
    if ends.is_exposed && !access.has_users() {
        return Err(Refusal::new(StatusCode::FORBIDDEN, ONLY_PROBES));
    }
    // Before the login, so that another site's page cannot make a browser ask for a password.
    if is_change {
        site::check_host(head, access)?;
        site::check_origin(head)?;
    }
    let caller = access.log_in(credentials(&head.headers)?, ends.peer).await.map_err(unauthorized)?;
    if caller.user.is_none() {
        if ends.is_exposed {
            return Err(unauthorized("beyond loopback, a user name and a password are required"));
        }
        // A page whose name now points here could read the answer, but a browser gives it no password.
        site::check_host(head, access)?;
    }
    if !is_change || caller.may_change {
        return Ok(caller);
    }
    let lack = "a change needs the admin right on queue://> and topic://>";
    Err(match caller.user {
        Some(user) => Refusal::new(StatusCode::FORBIDDEN, format_args!("{lack}, which user {user:?} does not have")),
        None => unauthorized(format_args!("{lack}, which an anonymous user does not have")),
    })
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
