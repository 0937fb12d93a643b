//! Why a request failed. Jolokia tells it in the body, under the name of a Java exception.

use std::fmt::Display;

use axum::http::StatusCode;
use serde_json::{Value, json};

use crate::answer::Refusal;

pub(super) struct Fault {
    status: StatusCode,
    class: &'static str,
    cause: String,
}

impl Fault {
    pub(super) fn invalid(cause: impl Display) -> Self {
        Refusal::invalid(cause).into()
    }

    pub(super) fn no_bean(name: impl Display) -> Self {
        Refusal::new(StatusCode::NOT_FOUND, name).into()
    }

    pub(super) fn no_attribute(name: impl Display) -> Self {
        let class = "javax.management.AttributeNotFoundException";
        Self { status: StatusCode::NOT_FOUND, class, cause: format!("No such attribute: {name}") }
    }

    /// In the place of an answer.
    pub(super) fn as_answer(&self) -> Value {
        let Self { status, class, cause } = self;
        json!({ "status": status.as_u16(), "error_type": class, "error": format!("{class} : {cause}") })
    }

    /// In the place of one attribute among others.
    pub(super) fn as_attribute(&self) -> Value {
        json!({ ".error": true, "error_type": self.class, "error": self.cause })
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        let class = match refusal.status() {
            StatusCode::BAD_REQUEST => "java.lang.IllegalArgumentException",
            StatusCode::FORBIDDEN => "java.lang.SecurityException",
            StatusCode::NOT_FOUND => "javax.management.InstanceNotFoundException",
            _ => "java.lang.IllegalStateException",
        };
        Self { status: refusal.status(), class, cause: refusal.cause().to_owned() }
    }
}
