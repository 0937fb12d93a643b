//! The web console's files, built into the binary. They tell nothing of the broker, so they need no login.

use std::sync::Arc;

use axum::Router;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};
use axum::routing::{MethodRouter, get};

use crate::admin::Shared;

/// Only the console's own files run, no other page may frame it, and no script can turn a string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($name:literal,)*) => { &[$((concat!("/console/", $name), include_str!(concat!("../console/", $name)))),*] };
}

/// The page loads all of them, so one that is missing here fails the test in the browser.
const FILES: &[(&str, &str)] = files![
    "frame.js",
    "login.js",
    "logo.svg",
    "main.js",
    "routes.js",
    "api/client.js",
    "api/history.js",
    "api/places.js",
    "api/survey.js",
    "pages/branches.js",
    "pages/clients.js",
    "pages/dead-letters.js",
    "pages/federation.js",
    "pages/message.js",
    "pages/overview.js",
    "pages/queues.js",
    "pages/scheduled.js",
    "pages/storage.js",
    "pages/subscriptions.js",
    "pages/topics.js",
    "parts/backlog.js",
    "parts/body.js",
    "parts/bulk.js",
    "parts/causes.js",
    "parts/consumers.js",
    "parts/destinations.js",
    "parts/links.js",
    "parts/listing.js",
    "parts/messages.js",
    "parts/reload.js",
    "parts/send.js",
    "styles/base.css",
    "styles/content.css",
    "styles/figures.css",
    "styles/frame.css",
    "ui/chart.js",
    "ui/dialog.js",
    "ui/documents.js",
    "ui/dom.js",
    "ui/format.js",
    "ui/icons.js",
    "ui/notices.js",
    "ui/screen.js",
    "ui/table.js",
    "ui/widgets.js",
];

pub(crate) fn routes() -> Router<Arc<Shared>> {
    let page = Router::new().route("/", serve("index.html", include_str!("../console/index.html")));
    FILES.iter().fold(page, |routes, (path, content)| routes.route(path, serve(path, content)))
}

fn serve(name: &str, content: &'static str) -> MethodRouter<Arc<Shared>> {
    let media_type = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    get(([(CONTENT_TYPE, media_type), (CONTENT_SECURITY_POLICY, POLICY), (REFERRER_POLICY, "no-referrer")], content))
}
