use std::time::Duration;

use towline_message::{Properties, Value};
use towline_openwire::{Command, Format, Frame, Options, WireFormatInfo};

use crate::{decode, encode, java};

fn read_offer(bytes: &[u8]) -> Options {
    let frames = decode(Format::HANDSHAKE, bytes).unwrap();
    let [Frame { command: Command::WireFormatInfo(info), .. }] = &frames[..] else { panic!("{frames:?}") };
    info.try_into().unwrap()
}

fn as_the_peer_sees(options: &Options) -> Options {
    read_offer(&encode(Format::HANDSHAKE, &[Frame::one_way(WireFormatInfo::from(options))]))
}

fn info<const N: usize>(version: i32, options: [(&str, Value); N]) -> WireFormatInfo {
    WireFormatInfo { version, properties: options.into_iter().collect() }
}

fn negotiate(theirs: &WireFormatInfo) -> Format {
    Options::default().negotiate(&theirs.try_into().unwrap())
}

#[test]
fn the_java_clients_offer_gives_its_defaults() {
    let theirs = read_offer(&java::golden("handshake"));
    assert_eq!(theirs.provider_name.as_deref(), Some("ActiveMQ"));
    let format = Options::default().negotiate(&theirs);
    let expected = Format {
        version: 12,
        tight: true,
        cache_slots: 1024,
        stack_traces: true,
        tcp_no_delay: true,
        max_frame_bytes: 100 << 20,
        max_inactivity: Some(Duration::from_secs(30)),
        initial_delay: Duration::from_secs(10),
    };
    assert_eq!(format, expected);
    assert_eq!(format.keep_alive_period(), Some(Duration::from_secs(10)));
}

#[test]
fn an_absent_option_is_off() {
    let format = negotiate(&info(99, []));
    assert_eq!(format, Format { version: 12, max_frame_bytes: 100 << 20, ..Format::HANDSHAKE });
    assert_eq!(format.keep_alive_period(), None);
}

#[test]
fn the_smaller_cache_counts_and_zero_is_javas_largest() {
    for (theirs, slots) in [(0, 16383), (200, 200), (100_000, 1024)] {
        let offer = info(12, [("CacheEnabled", Value::Bool(true)), ("CacheSize", Value::Int(theirs))]);
        assert_eq!(negotiate(&offer).cache_slots, slots);
    }
}

#[test]
fn the_smaller_positive_frame_limit_counts() {
    for (theirs, bytes) in [(-1, 100 << 20), (0, 100 << 20), (500, 500), (i64::MAX, 100 << 20)] {
        assert_eq!(negotiate(&info(12, [("MaxFrameSize", Value::Long(theirs))])).max_frame_bytes, bytes);
    }
}

#[test]
fn both_sides_reach_the_same_format() {
    let offers = [
        Options::default(),
        Options { version: 3, tight: false, cache_size: None, max_frame_bytes: None, ..Options::default() },
        Options { version: 200, cache_size: Some(7), max_inactivity: Duration::ZERO, ..Options::default() },
        Options { version: 0, cache_size: Some(0), stack_traces: false, tcp_no_delay: false, ..Options::default() },
        Options { cache_size: Some(u16::MAX), max_frame_bytes: Some(9), provider_name: None, ..Options::default() },
    ];
    for ours in &offers {
        for theirs in &offers {
            assert_eq!(ours.negotiate(&as_the_peer_sees(theirs)), theirs.negotiate(&as_the_peer_sees(ours)));
        }
    }
    assert_eq!(as_the_peer_sees(&offers[0]), offers[0]);
}

#[test]
fn our_offer_has_the_types_that_java_casts_to() {
    let info = WireFormatInfo::from(&Options { cache_size: Some(7), ..Options::default() });
    for (key, value) in [
        ("CacheSize", Value::Int(101)),
        ("MaxFrameSize", Value::Long(100 << 20)),
        ("MaxInactivityDuration", Value::Long(30_000)),
        ("MaxInactivityDurationInitalDelay", Value::Long(10_000)),
        ("SizePrefixDisabled", Value::Bool(false)),
    ] {
        assert_eq!(info.properties.get(key), Some(value));
    }
}

#[test]
fn a_bad_offer_names_its_fault() {
    let cut = Properties::from_encoded(Some([0, 0, 0, 1, 0][..].into()));
    for (offer, expected) in [
        (info(0, []), "there is no OpenWire version 0"),
        (info(12, [("MaxFrameSize", Value::Bool(true))]), "the handshake's MaxFrameSize is not a whole number"),
        (
            info(12, [("CacheEnabled", Value::Bool(true)), ("CacheSize", Value::Int(-1))]),
            "the handshake's CacheSize -1 is negative",
        ),
        (
            WireFormatInfo { version: 12, properties: cut },
            "the handshake's options are malformed: a value runs past the end of its bytes",
        ),
    ] {
        assert_eq!(Options::try_from(&offer).unwrap_err().to_string(), expected);
    }
}
