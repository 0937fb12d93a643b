//! The gRPC messages in which Triple carries the values of a plain Java interface:
//!
//! ```proto
//! message Request  { string serializeType = 1; repeated bytes args = 2; repeated string argTypes = 3; }
//! message Response { string serializeType = 1; bytes data = 2; string type = 3; }
//! ```
//!
//! Every field is a length and bytes, so no more of Protocol Buffers is needed.

use bytes::{Buf, Bytes};
use towline_hessian::Encoder;

use crate::protocol::{Fault, Invocation};

/// Whether the message is compressed, and its length.
pub(super) const PREFIX_BYTES: usize = 5;

/// The keys of the fields 1, 2 and 3.
const SERIALIZATION: u8 = 0x0a;
const DATA: u8 = 0x12;
const TYPE: u8 = 0x1a;

/// Triple's name for Hessian 2.
const HESSIAN: &[u8] = b"hessian4";

pub(super) fn request(invocation: &Invocation) -> Result<Bytes, Fault> {
    let arguments = invocation.arguments();
    let mut message = Vec::with_capacity(arguments.stream().len() + 256);
    message.resize(PREFIX_BYTES, 0);
    put_field(&mut message, SERIALIZATION, HESSIAN);
    if let Some(method) = invocation.generic_method() {
        let mut name = Encoder::new();
        name.string(method);
        put_field(&mut message, DATA, name.as_bytes());
    }
    arguments.streams()?.iter().for_each(|stream| put_field(&mut message, DATA, stream));
    let types =
        invocation.generic_method().map(|_| "java.lang.String".into()).into_iter().chain(arguments.class_names());
    types.for_each(|name: String| put_field(&mut message, TYPE, name.as_bytes()));

    let bytes = message.len() - PREFIX_BYTES;
    let length = i32::try_from(bytes).map_err(|_| Fault::request_too_large(bytes, i32::MAX as usize))?;
    message[1..PREFIX_BYTES].copy_from_slice(&length.to_be_bytes());
    Ok(message.into())
}

fn put_field(message: &mut Vec<u8>, key: u8, bytes: &[u8]) {
    message.push(key);
    let mut length = bytes.len();
    while length >= 0x80 {
        message.push(length as u8 | 0x80);
        length >>= 7;
    }
    message.push(length as u8);
    message.extend_from_slice(bytes);
}

/// The Hessian stream in a response.
pub(super) fn response(mut message: Bytes) -> Result<Bytes, String> {
    match (message.try_get_u8(), message.try_get_u32()) {
        (Ok(0), Ok(length)) if length as usize == message.len() => {}
        (Ok(1), _) => return Err("it is compressed, which was not offered".into()),
        _ => return Err("it is not one gRPC message; streaming methods cannot be called".into()),
    }
    let not_wrapped = "it is not Dubbo's wrapper; services with a Protocol Buffers schema cannot be called";
    let (mut serialization, mut data) = (None, None);
    while !message.is_empty() {
        match take_field(&mut message).ok_or(not_wrapped)? {
            (SERIALIZATION, name) => serialization = Some(name),
            (DATA, stream) => data = Some(stream),
            _ => {}
        }
    }
    match serialization.zip(data).ok_or(not_wrapped)? {
        (name, stream) if name == HESSIAN || name == "hessian2" => Ok(stream),
        (name, _) => Err(format!("its serialization is {:?}, not Hessian", name.slice(..name.len().min(32)))),
    }
}

fn take_field(message: &mut Bytes) -> Option<(u8, Bytes)> {
    let key = message.try_get_u8().ok().filter(|key| key & 0x87 == 0x02)?;
    let length_bytes = 1 + message.iter().take(4).position(|byte| byte & 0x80 == 0).unwrap_or(4);
    let digits = message.get(..length_bytes)?.iter().rev();
    let length = digits.fold(0, |length: usize, byte| length << 7 | usize::from(byte & 0x7f));
    message.advance(length_bytes);
    (length <= message.len()).then(|| (key, message.split_to(length)))
}
