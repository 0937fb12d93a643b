use std::future::poll_fn;

use super::framed::{Framed, protocol_error};
use crate::{Error, Transport, Wire};

/// Trades offers. Ours goes first, as some peers tell protocols apart by it. What follows theirs stays unread.
pub(super) async fn negotiate<W: Wire>(framed: &mut Framed<W>) -> Result<(), Error> {
    let Some(offer) = framed.wire.offer() else { return Ok(()) };
    framed.send(&offer)?;
    poll_fn(|cx| framed.poll_flush(cx)).await?;
    let theirs = poll_fn(|cx| framed.poll_receive(cx)).await?;
    framed.wire.negotiate(theirs).map_err(protocol_error)
}
