//! Answers and refusals, all in JSON.

use std::fmt::Display;

use axum::Extension;
use axum::extract::rejection::PathRejection;
use axum::http::header::CONTENT_TYPE;
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use towline_broker::OperatorError;

pub(crate) struct Json<T>(pub(crate) T);

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        match serde_json::to_string(&self.0) {
            Ok(text) => ([(CONTENT_TYPE, "application/json")], text + "\n").into_response(),
            Err(error) => Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error).into_response(),
        }
    }
}

/// A status, and `{"error": CAUSE}`.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Refusal {
    #[serde(skip)]
    status: StatusCode,
    #[serde(skip)]
    lacks_right: bool,
    error: String,
}

/// Marks a refusal that a login might have avoided. The guard makes it a 401 for an anonymous caller.
#[derive(Clone, Copy)]
pub(crate) struct LacksRight;

impl Refusal {
    pub(crate) fn new(status: StatusCode, cause: impl Display) -> Self {
        Self { status, lacks_right: false, error: cause.to_string() }
    }

    pub(crate) fn invalid(cause: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, cause)
    }

    pub(crate) fn status(&self) -> StatusCode {
        self.status
    }

    pub(crate) fn cause(&self) -> &str {
        &self.error
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, self.lacks_right.then_some(Extension(LacksRight)), Json(self)).into_response()
    }
}

impl From<OperatorError> for Refusal {
    fn from(error: OperatorError) -> Self {
        let status = match error {
            OperatorError::Denied(_) => StatusCode::FORBIDDEN,
            OperatorError::NotFound(_) => StatusCode::NOT_FOUND,
            OperatorError::Invalid(_) => StatusCode::BAD_REQUEST,
            OperatorError::InUse(_) | OperatorError::NoRoom(_) => StatusCode::CONFLICT,
            OperatorError::Stopped => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self { lacks_right: status == StatusCode::FORBIDDEN, ..Self::new(status, error) }
    }
}

impl From<PathRejection> for Refusal {
    fn from(rejection: PathRejection) -> Self {
        Self::new(rejection.status(), rejection.body_text())
    }
}

/// Does work that grows with the broker on a thread of its own, so that clients which share this one do not wait.
pub(crate) async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Refusal> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, error))
}

pub(crate) async fn no_route(uri: Uri) -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, format_args!("there is nothing at {}", uri.path()))
}

pub(crate) async fn wrong_method(method: Method, uri: Uri) -> Refusal {
    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, format_args!("{} does not take {method}", uri.path()))
}
