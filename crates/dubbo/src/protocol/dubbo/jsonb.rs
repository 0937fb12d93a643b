//! Just enough of fastjson2's binary format. A provider writes its errors and events in the serialization that it
//! prefers, whatever the request's was, and Dubbo 3.2 prefers this one.

use bytes::Buf;

/// The string in a body, which is a length and then one value.
pub(super) fn string(body: &[u8]) -> Option<String> {
    let (&tag, mut rest) = body.get(4..)?.split_first()?;
    let length = match tag {
        73..=120 => usize::from(tag - 73),
        121..=125 => length(&mut rest)?,
        _ => return None,
    };
    let bytes = rest.get(..length)?;
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    Some(match tag {
        122 => String::from_utf8_lossy(bytes).into_owned(),
        124 => utf16(u16::from_le_bytes),
        123 | 125 => utf16(u16::from_be_bytes),
        _ => bytes.iter().copied().map(char::from).collect(),
    })
}

fn length(bytes: &mut &[u8]) -> Option<usize> {
    let (top, more_bytes) = match bytes.try_get_u8().ok()? {
        tag @ 0..=47 => return Some(tag.into()),
        tag @ 56..=63 => (tag - 56, 1),
        tag @ 68..=71 => (tag - 68, 2),
        72 => (0, 4),
        _ => return None,
    };
    (u64::from(top) << (8 * more_bytes) | bytes.try_get_uint(more_bytes).ok()?).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_form_of_string() {
        let read = |value: &[u8]| string(&[&[0; 4], value].concat());
        assert_eq!(read(b"\x4aR").as_deref(), Some("R"));
        assert_eq!(read(b"\x79\x38\x03Zo\xeb").as_deref(), Some("Zoë"));
        assert_eq!(read(b"\x7a\x44\x00\x03\xe5\xbc\xa0").as_deref(), Some("张"));
        assert_eq!(read(b"\x7c\x02\x20\x5f").as_deref(), Some("张"));
        assert_eq!(read(b"\x7d\x48\0\0\0\x02\x5f\x20").as_deref(), Some("张"));
        for no_string in [&b"\xaf"[..], b"", b"\x4b!", b"\x79\x48\xff\xff\xff\xff", b"\x79\x44"] {
            assert_eq!(read(no_string), None);
        }
    }
}
