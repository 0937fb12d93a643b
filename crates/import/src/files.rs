//! Reads files, within a limit.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::Unreadable;

const MAX_FILE_BYTES: u64 = 4 << 20;

/// The bytes of a text file, without a byte-order mark and with `\n` for each line's end.
fn read(path: &Path) -> Result<Vec<u8>, Unreadable> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    let checked = read.and_then(|length| {
        if length as u64 > MAX_FILE_BYTES {
            Err(io::Error::other(format!("it is over the limit of {} MiB", MAX_FILE_BYTES >> 20)))
        } else if bytes.contains(&0) {
            Err(io::Error::other("it has zero bytes, as UTF-16 has; save it as UTF-8"))
        } else {
            Ok(())
        }
    });
    checked.map_err(|error| Unreadable(format!("cannot read {}: {error}", path.display())))?;
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let kept = bytes.iter().enumerate().filter(|&(at, _)| !bytes[at..].starts_with(b"\r\n"));
    Ok(kept.map(|(_, &byte)| if byte == b'\r' { b'\n' } else { byte }).collect())
}

pub(crate) fn read_utf8(path: &Path) -> Result<String, Unreadable> {
    String::from_utf8(read(path)?).map_err(|error| {
        let line = error.as_bytes()[..error.utf8_error().valid_up_to()].split(|&byte| byte == b'\n').count();
        Unreadable(format!("{}:{line}: this is not UTF-8; save the file as UTF-8", path.display()))
    })
}

pub(crate) fn read_latin1(path: &Path) -> Result<String, Unreadable> {
    Ok(read(path)?.into_iter().map(char::from).collect())
}
