//! OpenWire with no session on top, for Towline's own links. It is not public API.

use towline_openwire as openwire;
use towline_transport::{Options, Registry, UriError, Wire};

use crate::wire::OpenWire;
use crate::{ConnectOptions, Frame};

/// The schemes that a client knows.
pub fn schemes() -> Registry {
    ConnectOptions::new().into_registry()
}

/// The wire format for one link.
pub fn wire(options: &mut Options) -> Result<impl Wire<Frame = Frame> + use<>, UriError> {
    OpenWire::new(options)
}

/// Makes a frame fit for [`wire`].
pub fn wrap(frame: openwire::Frame) -> Frame {
    Frame(frame)
}

/// Undoes [`wrap`].
pub fn unwrap(frame: Frame) -> openwire::Frame {
    frame.0
}
