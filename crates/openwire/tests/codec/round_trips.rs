use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use towline_message::Message;
use towline_openwire::*;

use crate::samples::{self, chosen, formats, seeded};
use crate::{assert_decodes, decode, encode, message, seeded_cases, send};

/// Small caches evict within a frame, and large ones not at all.
fn any_format() -> impl Strategy<Value = Format> {
    (1..=12u8, any::<bool>(), select(&[0, 0, 1, 2, 3, 16, 1024][..]), any::<bool>())
        .prop_map(|(version, tight, slots, stack_traces)| samples::format(version, tight, slots, stack_traces))
}

#[test]
fn every_command_survives_every_format() {
    for (seed, format) in (0..).zip(formats(16)) {
        let frames = seeded(format, seed);
        assert_decodes(format, &encode(format, &frames), &frames);
    }
}

#[test]
fn the_samples_hold_every_type_of_command() {
    let frames = seeded(samples::format(12, true, 0, true), 0);
    let kinds: std::collections::HashSet<_> =
        frames.iter().map(|frame| std::mem::discriminant(&frame.command)).collect();
    assert_eq!(kinds.len(), 30);
}

#[test]
fn bit_streams_take_each_form_of_length() {
    let format = samples::format(12, true, 0, false);
    // A broker in the path takes three bits, and the rest of the frame takes twelve.
    for (brokers, start) in [(164, &[63][..]), (165, &[0xC0, 64]), (676, &[0xC0, 255]), (677, &[0x80, 1, 0])] {
        let frames = [Frame::one_way(ProducerInfo { broker_path: vec!["b".into(); brokers], ..<_>::default() })];
        let bytes = encode(format, &frames);
        assert!(bytes[5..].starts_with(start), "{brokers}: {:?}", &bytes[5..8]);
        assert_decodes(format, &bytes, &frames);
    }
}

#[test]
fn the_longest_string_fits_both_encodings() {
    for tight in [false, true] {
        let format = samples::format(12, tight, 0, false);
        let frames = [Frame::one_way(ControlCommand { command: Some("x".repeat(limits::MAX_STRING_BYTES).into()) })];
        assert_decodes(format, &encode(format, &frames), &frames);
    }
}

#[test]
fn a_string_too_long_for_javas_ascii_reader_is_not_flagged_ascii() {
    let format = samples::format(12, true, 0, false);
    for (length, bits) in [(32767, 0b110), (32768, 0b010)] {
        let frame = Frame::one_way(ControlCommand { command: Some("x".repeat(length).into()) });
        assert_eq!(encode(format, &[frame])[6], bits);
    }
}

#[test]
fn a_lone_surrogate_is_passed_on() {
    let format = samples::format(12, true, 0, false);
    let correlation_id = Some(towline_message::Text::from_java(b"\xED\xA0\xBD"));
    let frames = [send(Message { correlation_id, ..message("q", 1) })];
    assert_decodes(format, &encode(format, &frames), &frames);
}

#[test]
fn destination_names_are_read_as_java_reads_them() {
    let format = samples::format(12, false, 0, false);
    for name in [" orders?consumer.exclusive=true\t", "orders ?consumer.exclusive=true"] {
        assert_decodes(format, &encode(format, &[send(message(name, 1))]), &[send(message("orders", 1))]);
    }
}

#[test]
fn priorities_are_clamped() {
    let format = samples::format(12, false, 0, false);
    let with = |priority| send(Message { priority, ..message("q", 0) });
    assert_eq!(encode(format, &[with(200)]), encode(format, &[with(9)]));

    let mut bytes = encode(format, &[with(0)]);
    let place = bytes.iter().zip(encode(format, &[with(1)])).position(|(zero, one)| *zero != one).unwrap();
    for (sent, read) in [(10, 9), (127, 9), (-1i8, 0)] {
        bytes[place] = sent.cast_unsigned();
        assert_decodes(format, &bytes, &[with(read)]);
    }
}

#[test]
fn the_envelope_decides_the_destination() {
    let format = samples::format(12, true, 0, false);
    let (original, moved) = (message("orders", 1), message("dead", 1).destination);
    let original_destination = Some(original.destination.clone());
    let expected = Message { destination: moved.clone(), original_destination, ..original.clone() };
    let original_destination = expected.original_destination.clone();
    let envelope = Envelope { destination: moved, original_destination, ..Envelope::new(original.into()) };
    assert_decodes(format, &encode(format, &[Frame::one_way(envelope)]), &[send(expected)]);
}

#[test]
fn debug_hides_passwords() {
    let secret = || Some(Secret("hunter2".into()));
    let login = Frame::one_way(ConnectionInfo { password: secret(), ..<_>::default() });
    let bridge = Frame::one_way(BrokerInfo { network_properties: secret(), ..<_>::default() });
    assert!(!format!("{login:?} {bridge:?}").contains("hunter2"));
}

#[test]
fn exceptions_tell_their_kind_and_xa_code() {
    let named = |class: &str| Exception { class: class.into(), ..Exception::default() }.kind();
    assert_eq!(named("jakarta.jms.InvalidSelectorException"), Some(ExceptionKind::InvalidSelector));
    assert_eq!(named("jakarta.jms.JMSSecurityException"), Some(ExceptionKind::Security));
    assert_eq!(named("java.lang.IllegalStateException"), None);

    let xa = Exception::xa(-4, "é".repeat(100_000));
    assert_eq!((xa.kind(), xa.xa_code()), (Some(ExceptionKind::Xa), Some(-4)));
    assert!(xa.message.unwrap().len() < 5000);
    assert_eq!(Exception::new(ExceptionKind::Jms, "no").to_string(), "javax.jms.JMSException: no");
}

proptest! {
    #![proptest_config(seeded_cases(96))]

    #[test]
    fn any_commands_survive(format in any_format(), choices in vec(any::<u16>(), 0..3000)) {
        let frames = chosen(format, &mut choices.into_iter());
        assert_decodes(format, &encode(format, &frames), &frames);
    }

    #[test]
    fn a_cut_stream_gives_its_whole_frames_and_no_error(format in any_format(), seed: u64, cut: Index) {
        let frames = seeded(format, seed);
        let bytes = encode(format, &frames);
        let cut = cut.index(bytes.len());
        let whole = decode(format, &bytes[..cut]).unwrap();
        prop_assert_eq!(&whole[..], &frames[..whole.len()]);
        prop_assert!(encode(format, &frames[..=whole.len()]).len() > cut);
    }

    #[test]
    fn what_is_read_from_damaged_frames_can_be_sent_on(
        format in any_format(),
        seed: u64,
        damage in vec(any::<(Index, u8)>(), 40),
    ) {
        let (mut encoder, mut decoder, mut output) = (Encoder::new(format), Decoder::new(format), Output::new());
        for frame in seeded(format, seed) {
            encoder.encode(&frame, &mut output).unwrap();
            let intact = crate::drain(&mut output);
            for (place, byte) in &damage {
                let mut bytes = intact.clone();
                bytes[4 + place.index(intact.len() - 4)] = *byte;
                if let Ok(Some((read, _))) = decoder.decode(&bytes) {
                    let again = decode(format, &encode(format, std::slice::from_ref(&read))).unwrap();
                    prop_assert_eq!(again[0].command.name(), read.command.name());
                }
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded_cases(4096))]

    /// Zeros and ones get past presence flags and lengths far more often than other bytes do.
    #[test]
    fn arbitrary_bytes_give_a_frame_or_an_error(
        format in any_format(),
        code in 0..35u8,
        fields in vec(prop_oneof![0..2u8, 100..125u8, any::<u8>()], 0..80),
    ) {
        let bytes = [&(fields.len() as i32 + 1).to_be_bytes()[..], &[code], &fields].concat();
        prop_assert_ne!(Decoder::new(format).decode(&bytes), Ok(None));
    }
}
