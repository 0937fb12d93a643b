//! XA as OpenWire spells it.

use std::sync::Arc;

use towline_broker::{Error, ErrorKind, Receipt, TransactionId, Xid};
use towline_openwire as wire;
use towline_openwire::{
    Command, DataArrayResponse, DataStructure, Exception, ExceptionResponse, IntegerResponse, Response, XaTransactionId,
};

/// A receipt's number has the request's id in its lower half. These mark the requests with replies of their own form.
const XA: u64 = 1 << 32;
const VOTE: u64 = 1 << 33;

const XA_OK: i32 = 0;
const XA_RDONLY: i32 = 3;
const XA_RETRY: i32 = 4;
const XA_RBROLLBACK: i32 = 100;
const XAER_RMERR: i32 = -3;
const XAER_NOTA: i32 = -4;
const XAER_PROTO: i32 = -6;
const XAER_DUPID: i32 = -8;

pub(super) fn transaction_id(id: wire::TransactionId) -> TransactionId {
    match id {
        wire::TransactionId::Local(id) => TransactionId::Local(id.value),
        wire::TransactionId::Xa(id) => {
            let (global, branch) = (id.global_transaction_id.clone(), id.branch_qualifier.clone());
            TransactionId::Xa(Arc::new(Xid { format: id.format_id, global, branch }))
        }
    }
}

/// Has a refusal come back as an `XAException`, and with `is_prepare`, success as a vote.
pub(super) fn mark(receipt: Receipt, is_prepare: bool) -> Receipt {
    match receipt {
        Receipt::Reply(number) => Receipt::Reply(number | XA | if is_prepare { VOTE } else { 0 }),
        other => other,
    }
}

pub(super) fn is_marked(number: u64) -> bool {
    number & XA != 0
}

pub(super) fn reply(number: u64, outcome: Result<(), Error>) -> Command {
    let correlation_id = number as i32;
    match outcome {
        Ok(()) if number & VOTE != 0 => IntegerResponse { correlation_id, result: XA_OK }.into(),
        Ok(()) => Response { correlation_id }.into(),
        Err(error) => ExceptionResponse { correlation_id, exception: Exception::xa(code(&error), &error) }.into(),
    }
}

pub(super) fn read_only(number: u64) -> Command {
    IntegerResponse { correlation_id: number as i32, result: XA_RDONLY }.into()
}

pub(super) fn in_doubt(number: u64, xids: Vec<Xid>) -> Command {
    let id = |xid: Xid| {
        let id =
            XaTransactionId { format_id: xid.format, global_transaction_id: xid.global, branch_qualifier: xid.branch };
        DataStructure::TransactionId(wire::TransactionId::Xa(id.into()))
    };
    // An array's length has 15 bits. The rest are listed once these are resolved.
    let data = xids.into_iter().take(i16::MAX as usize).map(id).collect();
    DataArrayResponse { correlation_id: number as i32, data }.into()
}

fn code(error: &Error) -> i32 {
    match error.kind() {
        ErrorKind::RolledBack => XA_RBROLLBACK,
        ErrorKind::UnknownBranch => XAER_NOTA,
        ErrorKind::IllegalState => XAER_PROTO,
        ErrorKind::InUse => XAER_DUPID,
        ErrorKind::NoRoom => XA_RETRY,
        _ => XAER_RMERR,
    }
}
