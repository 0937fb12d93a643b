//! The OpenAPI document, which also decides which query parameters a route takes, and whether a body.

use std::sync::LazyLock;

use axum::body::HttpBody;
use axum::extract::{MatchedPath, Request};
use axum::http::Method;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::Value;

use super::ROOT;
use crate::answer::Refusal;

const TEXT: &str = include_str!("openapi.json");

static DOCUMENT: LazyLock<Value> = LazyLock::new(|| serde_json::from_str(TEXT).expect("the document is JSON"));

pub(super) async fn show() -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/json")], TEXT)
}

/// A purge that overlooked its `?selector=`, or a DELETE its body, would delete everything.
pub(super) async fn check_request(route: MatchedPath, request: Request, next: Next) -> Result<Response, Refusal> {
    if let Some(operation) = operation(route.as_str(), request.method()) {
        let (known, query) = (parameters(operation), request.uri().query().unwrap_or_default());
        if let Some((name, _)) = form_urlencoded::parse(query.as_bytes()).find(|(name, _)| !known.contains(&&**name)) {
            let known = if known.is_empty() { "none".into() } else { known.join(", ") };
            return Err(Refusal::invalid(format_args!("unknown parameter {name:?}; this route takes {known}")));
        }
        // Some clients send `{}` with every POST.
        if operation.get("requestBody").is_none() && request.body().size_hint().lower() > "{}".len() as u64 {
            return Err(Refusal::invalid("this route takes no body"));
        }
    }
    Ok(next.run(request).await)
}

fn operation(route: &str, method: &Method) -> Option<&'static Value> {
    let method = if method == Method::HEAD { "get".into() } else { method.as_str().to_ascii_lowercase() };
    DOCUMENT["paths"][route.strip_prefix(ROOT)?].get(method)
}

fn parameters(operation: &'static Value) -> Vec<&'static str> {
    let resolve = |parameter: &'static Value| match parameter["$ref"].as_str() {
        Some(reference) => DOCUMENT.pointer(reference.trim_start_matches('#')),
        None => Some(parameter),
    };
    let all = operation["parameters"].as_array().into_iter().flatten().filter_map(resolve);
    all.filter(|parameter| parameter["in"] == "query").filter_map(|parameter| parameter["name"].as_str()).collect()
}
