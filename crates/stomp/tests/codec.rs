//! Frames as clients write them, and as the server must.

use towline_stomp::Version::{V1_0, V1_1, V1_2};
use towline_stomp::{Command, DecodeError, Decoder, Frame, Head, Limits, Reply, Version};

const SMALL: Limits = Limits { frame_bytes: 64, headers: 3, header_bytes: 40 };

/// The frames of a stream that arrives `step` bytes at a time, and the error that ends it.
fn read(stream: &[u8], step: usize, version: Version, limits: Limits) -> (Vec<Frame<'_>>, Option<DecodeError>) {
    let (mut decoder, mut frames, mut start) = (Decoder::new(version, limits), Vec::new(), 0);
    for end in (step..stream.len()).step_by(step).chain([stream.len()]) {
        let mut input = &stream[start..end];
        while let Some(decoded) = decoder.decode(&mut input).transpose() {
            match decoded {
                Ok(frame) => frames.push(frame),
                Err(error) => return (frames, Some(error)),
            }
        }
        start = end - input.len();
    }
    (frames, None)
}

#[track_caller]
fn check(version: Version, stream: &[u8], command: Command, headers: &[(&str, &str)], body: &[u8]) {
    let headers = headers.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    let expected = (vec![Frame { command, headers, body }], None);
    for step in 1..=stream.len() {
        assert_eq!(read(stream, step, version, Limits::default()), expected);
    }
}

fn head(reply: Reply, version: Version, name: &str, value: &str) -> String {
    let mut output = Vec::new();
    let mut head = Head::new(reply, version, |bytes| output.extend_from_slice(bytes));
    head.header(name, value);
    head.end();
    String::from_utf8(output).unwrap()
}

#[test]
fn a_body_ends_at_its_length_or_else_at_a_nul() {
    check(V1_2, b"SEND\n\n\n\nx\0", Command::Send, &[], b"\n\nx");
    check(V1_2, b"SEND\ncontent-length:3\n\na\0b\0", Command::Send, &[("content-length", "3")], b"a\0b");
    check(V1_2, b"SEND\ncontent-length:1\ncontent-length:9\n\na\0", Command::Send, &[("content-length", "1")], b"a");
}

#[test]
fn headers_follow_the_version() {
    let stream = b"SEND\r\na\\cb: x:\\c\\n\\\\n\\r\\t\\\r\n\r\n\0";
    check(V1_0, stream, Command::Send, &[("a:b", "x::\n\\n\\r\\t\\")], b"");
    check(V1_1, stream, Command::Send, &[("a:b", " x::\n\\n\\r\\t\\\r")], b"");
    check(V1_2, stream, Command::Send, &[("a:b", " x::\n\\n\r\\t\\")], b"");
}

#[test]
fn what_clients_get_wrong_is_read_as_activemq_reads_it() {
    check(V1_2, b"\0\r\n \n STOMP \n\n\0\0\n", Command::Connect, &[], b"");
    check(V1_2, b"SUB\nno colon\n \n\0", Command::Subscribe, &[("no colon", "")], b"");
    check(V1_2, b"ACK\ncontent-length:17\n\n\0", Command::Ack, &[("content-length", "17")], b"");
    check(V1_2, b"SEND\ncontent-length: 1 \n\nx\0", Command::Send, &[("content-length", " 1 ")], b"x");
    check(V1_2, b"SEND\nlatin:\xE9\n\n\0", Command::Send, &[("latin", "\u{FFFD}")], b"");
}

#[test]
fn the_first_of_a_repeated_header_counts_among_few_or_many() {
    for count in [2, 500] {
        let lines: String = (0..2 * count).map(|number| format!("h{}:{number}\n", number % count)).collect();
        let stream = format!("SEND\n{lines}\n\0");
        let (frames, _) = read(stream.as_bytes(), 7, V1_2, Limits::default());
        assert_eq!((frames[0].headers.len(), frames[0].header("h1")), (count, Some("1")));
    }
}

#[test]
fn bad_input_is_refused_without_waiting_for_its_end() {
    for (stream, error) in [
        ("GET /".to_owned(), DecodeError::UnknownCommand("GET".into())),
        ("\0\0\0\x10\x01ActiveMQ\0".into(), DecodeError::UnknownCommand("ActiveMQ".into())),
        ("CONNECTED\n".into(), DecodeError::UnknownCommand("CONNECTED".into())),
        ("x".repeat(33), DecodeError::UnknownCommand("x".repeat(32))),
        (format!("SEND\n{}", "x".repeat(41)), DecodeError::HeaderTooLarge(40)),
        ("SEND\na:\na:\na:\na:\n".into(), DecodeError::TooManyHeaders(3)),
        (format!("SEND\n\n{}", "x".repeat(59)), DecodeError::FrameTooLarge(64)),
        ("SEND\ncontent-length:40\n\n".into(), DecodeError::FrameTooLarge(64)),
        (format!("SEND\ncontent-length:{}\n\n", usize::MAX), DecodeError::FrameTooLarge(64)),
        ("SEND\ncontent-length:-1\n".into(), DecodeError::BadContentLength),
        ("SEND\ncontent-length:1\n\né".into(), DecodeError::Unterminated(1)),
    ] {
        assert_eq!(read(stream.as_bytes(), 1, V1_2, SMALL).1, Some(error), "{stream:?}");
    }
}

#[test]
fn a_refused_frame_tells_its_receipt_if_that_has_arrived() {
    let decoder = Decoder::new(V1_2, SMALL);
    assert_eq!(decoder.peek_receipt(b"FETCH\na:b\nreceipt:x\\cy\r\n").as_deref(), Some("x:y"));
    assert_eq!(decoder.peek_receipt(b"FETCH\nreceipt:cut"), None);
    assert_eq!(decoder.peek_receipt(b"FETCH\n\nreceipt:body\n"), None);
}

#[test]
fn a_frame_may_reach_every_limit() {
    let stream = format!("SEND\na:\nb:\nc:{}\n\n{}\0", "x".repeat(38), "y".repeat(10));
    assert_eq!(stream.len(), SMALL.frame_bytes);
    assert_eq!(read(stream.repeat(2).as_bytes(), 100, V1_2, SMALL).0.len(), 2);
}

#[test]
fn the_outcome_does_not_depend_on_how_bytes_arrive() {
    let pieces = ["SEND\n", "ACK\r\n", "\n", "\n", "\r", "\0", "\0", "a:b\n", "content-length:", "2", "\\", "c", "é"];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let rest: String = (0..random.usize(..40)).map(|_| random.choice(pieces).unwrap()).collect();
        let (stream, version) = (format!("SEND\n{rest}").into_bytes(), random.choice(Version::ALL).unwrap());
        assert_eq!(read(&stream, random.usize(1..9), version, SMALL), read(&stream, stream.len(), version, SMALL));
    }
}

/// A decoder that looked at bytes again would find the NUL, or the line feed, that is slipped in behind it.
#[test]
fn no_byte_is_searched_twice() {
    for (first, second) in [(&b"SEND\n\nabc"[..], &b"SEND\n\na\0cd"[..]), (b"SEND\nabcde", b"SEND\n\n\0cdef")] {
        let mut decoder = Decoder::new(V1_2, SMALL);
        assert_eq!(decoder.decode(&mut { first }), Ok(None));
        assert_eq!(decoder.decode(&mut { second }), Ok(None));
    }
}

#[test]
fn an_unfinished_frame_allocates_nothing() {
    let mut decoder = Decoder::new(V1_2, Limits::default());
    let mut input = &b"SEND\na:b\ncontent-length:90000000\n\nonly this"[..];
    assert_eq!(allocation_counter::measure(|| assert_eq!(decoder.decode(&mut input), Ok(None))).count_total, 0);
}

#[test]
fn no_text_breaks_out_of_its_header() {
    let value = ":\\\n\r\0";
    assert_eq!(head(Reply::Message, V1_0, "a:", value), "MESSAGE\na\\c::\\\\n\r\u{FFFD}\n\n");
    assert_eq!(head(Reply::Error, V1_1, "a:", value), "ERROR\na\\c:\\c\\\\\\n\r\u{FFFD}\n\n");
    assert_eq!(head(Reply::Receipt, V1_2, "a:", value), "RECEIPT\na\\c:\\c\\\\\\n\\r\u{FFFD}\n\n");
    assert_eq!(head(Reply::Connected, V1_2, "session", "ID:1"), "CONNECTED\nsession:ID:1\n\n");
}

#[test]
fn the_highest_common_version_is_chosen() {
    for (accepted, chosen) in [("1.2,1.0", Some(V1_2)), ("1.0, 1.1,9.9", Some(V1_1)), ("2.0", None), ("", None)] {
        assert_eq!(Version::negotiate(accepted), chosen);
    }
}
