use towline_openwire::{Frame, RemoveInfo, SessionId, SessionInfo};

use crate::samples::format;
use crate::{assert_decodes, encode, message, send};

fn mentions(bytes: &[u8], name: &str) -> usize {
    bytes.windows(name.len()).filter(|window| *window == name.as_bytes()).count()
}

#[test]
fn names_and_ids_are_sent_once() {
    let bytes = encode(format(12, true, 1024, false), &vec![send(message("orders", 0)); 5]);
    assert_eq!((mentions(&bytes, "orders"), mentions(&bytes, "ID:host")), (1, 1));
}

#[test]
fn an_id_is_found_again_as_the_object_to_remove() {
    let format = format(12, true, 1024, false);
    let session_id = SessionId { connection: "ID:host".into(), value: 1 };
    let remove = RemoveInfo { object_id: session_id.clone().into(), last_delivered_sequence_id: 0 };
    let frames = [Frame::one_way(SessionInfo { session_id }), Frame::one_way(remove)];
    let bytes = encode(format, &frames);
    assert_eq!(mentions(&bytes, "ID:host"), 1);
    assert_decodes(format, &bytes, &frames);
}

#[test]
fn more_destinations_than_slots_take_turns() {
    let frames: Vec<_> = (0..1500).map(|n| send(message(&format!("q{}", n % 700), 0))).collect();
    for format in [format(12, true, 101, false), format(12, false, 1024, false)] {
        assert_decodes(format, &encode(format, &frames), &frames);
    }
}

#[test]
fn a_long_name_is_sent_each_time() {
    let format = format(12, true, 1024, false);
    let frames = vec![send(message(&format!("orders{}", ".x".repeat(1000)), 0)); 3];
    let bytes = encode(format, &frames);
    assert_eq!(mentions(&bytes, "orders"), 3);
    assert_decodes(format, &bytes, &frames);
}
