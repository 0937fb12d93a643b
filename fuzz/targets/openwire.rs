//! OpenWire frames, and the properties and bodies in them. What is read must be written, and read back the same.
//!
//! The first byte holds the version in its low four bits, then flags for tight encoding, the cache and stack traces,
//! and frames follow. If its top bit is set, the rest is instead taken for properties and for each kind of body.

#![no_main]

use bytes::{Buf, Bytes};
use towline_fuzz::within_memory;
use towline_message::{Body, BodyKind, Properties, Value};
use towline_openwire::{Command, Decoder, Encoder, Format, Frame, MessageDispatch, Options, Output, WireFormatInfo};

const MAX_INFLATED_BYTES: usize = 64 << 10;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, rest)) = input.split_first() else { return };
    within_memory((8 << 20) + 256 * input.len(), || match choice {
        ..0x80 => check_frames(format(choice), rest),
        _ => check_payload(choice, Bytes::copy_from_slice(rest)),
    });
});

fn format(choice: u8) -> Format {
    let offer = Options {
        version: (choice & 0x0F).max(1),
        tight: choice & 0x10 != 0,
        cache_size: (choice & 0x20 != 0).then_some(1024),
        stack_traces: choice & 0x40 != 0,
        ..Options::default()
    };
    Options::default().negotiate(&offer)
}

fn check_frames(format: Format, mut unread: &[u8]) {
    let mut decoder = Decoder::new(format);
    let (mut encoder, mut output, mut peer) = (Encoder::new(format), Output::new(), Decoder::new(format));
    while let Some(frame) = next_frame(&mut decoder, &mut unread) {
        check_contents(&frame.command);
        encoder.encode(&frame, &mut output).expect("what was read can be written");
        let written = output.copy_to_bytes(output.remaining());
        assert_eq!(peer.decode(&written), Ok(Some((frame, written.len()))), "{format:?}");
    }
}

/// A frame that claims more than is left takes what is left, so that most mutations of its length still get it read.
fn next_frame(decoder: &mut Decoder, unread: &mut &[u8]) -> Option<Frame> {
    match decoder.decode(unread) {
        Ok(Some((frame, used))) => {
            unread.advance(used);
            Some(frame)
        }
        Ok(None) => {
            let rest = std::mem::take(unread).get(size_of::<u32>()..)?;
            let restated = [&(rest.len() as u32).to_be_bytes(), rest].concat();
            Some(decoder.decode(&restated).ok()?.expect("the frame is whole").0)
        }
        Err(error) => {
            assert!(!error.to_string().is_empty());
            None
        }
    }
}

fn check_contents(command: &Command) {
    match command {
        Command::Message(envelope) | Command::MessageDispatch(MessageDispatch { message: Some(envelope), .. }) => {
            check_properties(&envelope.message.properties);
            check_body(&envelope.message.body);
            assert!(envelope.destination.members().iter().all(|member| member.covers(member)));
        }
        Command::WireFormatInfo(info) => check_offer(info),
        _ => {}
    }
}

fn check_offer(info: &WireFormatInfo) {
    let Ok(theirs) = Options::try_from(info) else { return };
    let ours = Options::default();
    let format = ours.negotiate(&theirs);
    assert!((1..=ours.version).contains(&format.version));
    assert!(Some(format.max_frame_bytes) <= ours.max_frame_bytes);
    assert!(format.keep_alive_period().is_none_or(|period| !period.is_zero()));
}

fn check_payload(choice: u8, payload: Bytes) {
    const KINDS: [BodyKind; 5] = [BodyKind::Bytes, BodyKind::Map, BodyKind::Object, BodyKind::Stream, BodyKind::Text];
    check_properties(&Properties::from_encoded(Some(payload.clone())));
    let kind = KINDS[usize::from(choice & 0x0F) % KINDS.len()].clone();
    let body = Body { kind, compressed: choice & 0x10 != 0, content: Some(payload) };
    check_body(&body);
    // Deflating is slow, so few inputs ask for it.
    if choice & 0x70 == 0x60 {
        let plain = |body: &Body| body.open(usize::MAX).expect("it was just deflated").into_bytes();
        assert_eq!(plain(&body.compress().expect("it is small")), plain(&body));
    }
}

fn check_properties(properties: &Properties) {
    let (mut readable, mut last) = (0, None);
    for (name, value) in properties.iter().map_while(Result::ok) {
        check_value(&value);
        (readable, last) = (readable + usize::from(name != "added"), Some((name, value)));
    }
    // A name that is not ASCII may have been malformed, and then cannot be asked for.
    if let Some((name, value)) = last.filter(|(name, _)| name.is_ascii()) {
        assert_eq!(properties.get(&name).as_ref().map(written), Some(written(&value)), "the last of a name counts");
    }
    let extended = properties.with("added", Value::Int(1));
    assert_eq!(extended.get("added"), Some(Value::Int(1)));
    assert_eq!(extended.iter().map(Result::unwrap).count(), readable + 1);
}

fn check_body(body: &Body) {
    let Ok(content) = body.open(MAX_INFLATED_BYTES) else { return };
    match body.kind {
        BodyKind::Map => content.entries().flatten().for_each(|(_, value)| check_value(&value)),
        BodyKind::Stream => content.items().flatten().for_each(|value| check_value(&value)),
        BodyKind::Text => {
            let Ok(Some(text)) = content.into_text() else { return };
            let rewritten = Body::text(&text).expect("it is small");
            assert_eq!(rewritten.open(0).expect("it is plain").into_text(), Ok(Some(text)));
        }
        _ => assert!(!body.compressed || content.into_bytes().len() <= MAX_INFLATED_BYTES),
    }
}

/// Values are compared as bytes, since a NaN equals nothing.
fn written(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    value.write(&mut bytes);
    bytes
}

fn check_value(value: &Value) {
    let bytes = written(value);
    let mut unread = &bytes[..];
    assert_eq!(Value::read(&mut unread).as_ref().map(written).as_ref(), Ok(&bytes));
    assert!(unread.is_empty());
    match value {
        Value::Map(map) => map.iter().for_each(|entry| check_value(&entry.expect("it was checked whole").1)),
        Value::List(list) => list.iter().for_each(|item| check_value(&item.expect("it was checked whole"))),
        _ => {}
    }
}
