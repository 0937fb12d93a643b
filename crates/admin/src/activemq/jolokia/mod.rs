//! `/api/jolokia`: JMX over HTTP, on the MBeans that ActiveMQ would have.

mod beans;
mod fault;
mod name;
mod operations;
mod queries;
mod request;

use std::sync::Arc;
use std::time::SystemTime;

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use serde_json::{Value, json};

use self::beans::Registry;
use self::fault::Fault;
use self::operations::Invocation;
use self::request::{Call, Options, Request};
use super::parameters::{Parameters, decode_path};
use crate::admin::Shared;
use crate::answer::{Refusal, aside, wrong_method};
use crate::visit::Visit;

const ROOT: &str = "/api/jolokia";
/// Once the answers of a bulk request take this much, its other requests are refused. Five lists of 5,000 queues fit.
const MAX_BULK_BYTES: usize = 64 << 20;

pub(super) fn routes() -> Router<Arc<Shared>> {
    // A HEAD would be taken for a GET, which may change something.
    let methods = get(serve).post(serve).head(wrong_method);
    let paths = ["", "/", "/{*request}"];
    paths.iter().fold(Router::new(), |routes, path| routes.route(&format!("{ROOT}{path}"), methods.clone()))
}

async fn serve(
    State(shared): State<Arc<Shared>>,
    visit: Result<Visit, Refusal>,
    method: Method,
    uri: Uri,
    body: Bytes,
) -> Response {
    let (status, text) = match receive(&method, &uri, &body) {
        Ok((requests, options)) => {
            let mut exchange = Exchange { shared, visit, options, registry: None };
            (StatusCode::OK, exchange.answer_all(requests).await)
        }
        Err(refusal) => (refusal.status(), Fault::from(refusal).as_answer().to_string()),
    };
    (status, [(CONTENT_TYPE, "application/json;charset=utf-8")], text).into_response()
}

fn receive(method: &Method, uri: &Uri, body: &[u8]) -> Result<(Value, Options), Refusal> {
    let mut parameters = Parameters::of(uri.query())?;
    let requests = if method == Method::POST {
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        serde_json::from_slice(body).map_err(|error| Refusal::invalid(format_args!("the body is not JSON: {error}")))?
    } else {
        request::from_path(&parameters.take("p").map_or_else(|| decode_path(&uri.path()[ROOT.len()..]), Ok)?)
    };
    Ok((requests, Options::DEFAULT.with(parameters)?))
}

/// The requests of one HTTP request, which are answered in order.
struct Exchange {
    shared: Arc<Shared>,
    /// An error on a standby.
    visit: Result<Visit, Refusal>,
    options: Options,
    /// Kept from one request to the next, until one changes something.
    registry: Option<Arc<Registry>>,
}

impl Exchange {
    async fn answer_all(&mut self, requests: Value) -> String {
        let Value::Array(requests) = requests else { return self.answer(requests, 0).await };
        let mut text = String::from("[");
        for (index, request) in requests.into_iter().enumerate() {
            let answer = self.answer(request, text.len()).await;
            text.extend([if index > 0 { "," } else { "" }, &answer]);
        }
        text + "]"
    }

    async fn answer(&mut self, mut fields: Value, answered_bytes: usize) -> String {
        let request = Request::parse(&mut fields, self.options);
        let includes_request = request.as_ref().map_or(self.options, |it| it.options).includes_request;
        let outcome = match request {
            Ok(_) if answered_bytes > MAX_BULK_BYTES => {
                Err(Fault::invalid(format_args!("the earlier answers are over {} MiB", MAX_BULK_BYTES >> 20)))
            }
            Ok(request) => self.perform(request).await,
            Err(fault) => Err(fault),
        };
        let seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let mut envelope =
            outcome.as_ref().map_or_else(Fault::as_answer, |_| json!({ "status": 200, "timestamp": seconds }));
        if includes_request && fields.is_object() {
            envelope["request"] = fields;
        }
        match (outcome, envelope.to_string()) {
            (Ok(value), envelope) => format!(r#"{{"value":{value},{}"#, &envelope[1..]),
            (Err(_), envelope) => envelope,
        }
    }

    /// Returns the value as JSON.
    async fn perform(&mut self, Request { call, options }: Request) -> Result<String, Fault> {
        let registry = self.registry().await?;
        match call {
            Call::Query(query) => aside(move || queries::answer(&registry, &query, &options)).await?,
            Call::Exec { name, operation, arguments } => {
                let visit = self.visit.clone()?;
                let resolve = move || Invocation::resolve(&name, &registry.find(&name), &operation, arguments);
                let invocation = aside(resolve).await??;
                self.registry = None;
                // As in ActiveMQ, a long purge or move goes on when its caller has stopped waiting.
                let outcome = tokio::spawn(invocation.run(visit)).await;
                Ok(outcome.map_err(|error| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, error))??.to_string())
            }
        }
    }

    async fn registry(&mut self) -> Result<Arc<Registry>, Refusal> {
        let registry = match (&self.registry, &self.visit) {
            (Some(registry), _) => return Ok(registry.clone()),
            (None, Ok(visit)) => {
                let operator = visit.operator.clone();
                aside(move || Registry::serving(operator)).await?
            }
            (None, Err(_)) => Registry::standing_by(&self.shared.name),
        };
        Ok(self.registry.insert(Arc::new(registry)).clone())
    }
}
