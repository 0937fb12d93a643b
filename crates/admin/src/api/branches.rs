//! XA branches in doubt.

use axum::Router;
use axum::http::StatusCode;
use axum::routing::{get, post};
use serde::Serialize;
use towline_broker::{BranchStatus, Xid};

use super::input::{Parameters, Segments};
use super::listing::{Listing, Page};
use super::{Answer, Routes};
use crate::answer::{Json, Refusal};
use crate::visit::Visit;

#[derive(Serialize)]
struct Branch {
    xid: String,
    client_id: String,
    sends: u64,
    send_bytes: u64,
    acknowledgements: u64,
}

pub(super) fn routes() -> Routes {
    Router::new()
        .route("/branches", get(list))
        .route("/branches/{xid}/commit", post(|visit, xid| resolve(visit, xid, true)))
        .route("/branches/{xid}/rollback", post(|visit, xid| resolve(visit, xid, false)))
}

async fn list(visit: Visit, Parameters(listing): Parameters<Listing>) -> Answer<Page<Branch>> {
    let branches = visit.operator.branches().await?.into_iter().map(Branch::from);
    let found = branches.filter(|branch| listing.finds([&*branch.xid, &branch.client_id]));
    Ok(Json(listing.page(found, |one, other| one.xid.cmp(&other.xid))))
}

async fn resolve(visit: Visit, Segments(text): Segments<String>, commit: bool) -> Result<StatusCode, Refusal> {
    let malformed = || Refusal::invalid(format_args!("{text:?} is not an xid, as in 1:6162:63"));
    let (xid, action) = (xid(&text).ok_or_else(malformed)?, if commit { "commit-branch" } else { "roll-back-branch" });
    visit.change(action, &text, visit.operator.resolve(xid, commit)).await.map(|()| StatusCode::NO_CONTENT)
}

fn xid(text: &str) -> Option<Xid> {
    let [format, global, branch] = Vec::from_iter(text.split(':'))[..] else { return None };
    Some(Xid { format: format.parse().ok()?, global: from_hex(global)?.into(), branch: from_hex(branch)?.into() })
}

fn from_hex(text: &str) -> Option<Vec<u8>> {
    let digit = |digit: &u8| char::from(*digit).to_digit(16).map(|value| value as u8);
    text.as_bytes().chunks(2).map(|pair| Some(digit(pair.first()?)? << 4 | digit(pair.get(1)?)?)).collect()
}

impl From<BranchStatus> for Branch {
    fn from(BranchStatus { xid, client_id, sends, acknowledgements }: BranchStatus) -> Self {
        let (xid, client_id) = (xid.to_string(), client_id.to_string());
        Self { xid, client_id, sends: sends.messages, send_bytes: sends.bytes, acknowledgements }
    }
}
