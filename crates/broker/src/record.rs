//! The encoding of the broker's keyed records. `docs/architecture.md` lists them.

use bytes::{Buf, BufMut, Bytes};
use towline_message::Text;

use crate::branches::Xid;

/// The first byte of a key.
#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub(crate) enum Table {
    Connection = b'c',
    Site = b'i',
    Note = b'n',
    Producer = b'p',
    Queue = b'q',
    Resolved = b'r',
    Subscription = b's',
    Branch = b'x',
}

/// A record that its checksum vouches for, but that this version cannot read.
#[derive(Debug, thiserror::Error)]
#[error("the store holds a record that this version of Towline cannot read")]
pub(crate) struct Unreadable;

impl From<Unreadable> for towline_store::Error {
    fn from(error: Unreadable) -> Self {
        Self::Failed(error.into())
    }
}

#[derive(Default)]
pub(crate) struct Writer(Vec<u8>);

impl Writer {
    pub(crate) fn key(table: Table) -> Self {
        Self(vec![table as u8])
    }

    pub(crate) fn number(mut self, number: i64) -> Self {
        self.0.put_i64(number);
        self
    }

    pub(crate) fn unsigned(self, number: u64) -> Self {
        self.number(number.cast_signed())
    }

    pub(crate) fn flag(mut self, flag: bool) -> Self {
        self.0.put_u8(flag.into());
        self
    }

    fn bytes(mut self, bytes: &[u8]) -> Self {
        self.0.put_u32(bytes.len() as u32);
        self.0.put_slice(bytes);
        self
    }

    pub(crate) fn text(self, text: &Text) -> Self {
        self.bytes(text.java_bytes())
    }

    pub(crate) fn xid(self, xid: &Xid) -> Self {
        self.number(xid.format.into()).bytes(&xid.global).bytes(&xid.branch)
    }

    pub(crate) fn finish(self) -> Bytes {
        self.0.into()
    }
}

pub(crate) struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    pub(crate) fn key(key: &'a [u8]) -> Self {
        Self(key.get(1..).unwrap_or_default())
    }

    pub(crate) fn value(value: &'a [u8]) -> Self {
        Self(value)
    }

    pub(crate) fn is_done(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn number(&mut self) -> Result<i64, Unreadable> {
        self.0.try_get_i64().map_err(|_| Unreadable)
    }

    pub(crate) fn unsigned(&mut self) -> Result<u64, Unreadable> {
        self.number().map(i64::cast_unsigned)
    }

    pub(crate) fn flag(&mut self) -> Result<bool, Unreadable> {
        self.0.try_get_u8().map(|byte| byte != 0).map_err(|_| Unreadable)
    }

    fn bytes(&mut self) -> Result<&'a [u8], Unreadable> {
        let length = self.0.try_get_u32().map_err(|_| Unreadable)?;
        self.0.split_off(..length as usize).ok_or(Unreadable)
    }

    pub(crate) fn text(&mut self) -> Result<Text, Unreadable> {
        self.bytes().map(Text::from_java)
    }

    pub(crate) fn xid(&mut self) -> Result<Xid, Unreadable> {
        let format = self.number()?.try_into().map_err(|_| Unreadable)?;
        Ok(Xid { format, global: self.bytes()?.to_vec().into(), branch: self.bytes()?.to_vec().into() })
    }
}
