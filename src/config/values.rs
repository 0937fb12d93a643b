//! Parsers of single values, for flags and keys alike.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use bytesize::ByteSize;
use towline_message::{Destination, DestinationKind, Text};
use towline_transport::{Uri, UriError};

/// The broker refuses longer ones.
const MAX_NAME_BYTES: usize = 1024;
/// Keeps every deadline within what a clock can hold.
const MAX_DURATION: Duration = Duration::from_hours(100 * 365 * 24);

pub(super) fn name(text: &str) -> Result<Text, String> {
    if text.is_empty() || text.len() > MAX_NAME_BYTES || text.trim() != text || text.contains(char::is_control) {
        return Err(format!("give 1 to {MAX_NAME_BYTES} bytes, with no control character and no space at either end"));
    }
    Ok(text.into())
}

pub(super) fn boolean(text: &str) -> Result<bool, String> {
    choice(&[("true", true), ("false", false)])(text)
}

pub(super) fn choice<T: Copy>(choices: &[(&str, T)]) -> impl Fn(&str) -> Result<T, String> {
    move |text| {
        let chosen = choices.iter().find(|(word, _)| *word == text).map(|(_, value)| *value);
        chosen.ok_or_else(|| format!("give {}", Vec::from_iter(choices.iter().map(|(word, _)| *word)).join(" or ")))
    }
}

/// A number from `least` up to what a Java `int` holds.
pub(super) fn number(least: u32) -> impl Fn(&str) -> Result<u32, String> {
    move |text| {
        let number = text.parse().ok().filter(|number| (least..=i32::MAX.cast_unsigned()).contains(number));
        number.ok_or_else(|| format!("give a whole number from {least} to {}", i32::MAX))
    }
}

pub(super) fn size(text: &str) -> Result<u64, String> {
    let bytes = text.parse().map(|size: ByteSize| size.as_u64()).ok().filter(|&bytes| bytes >= 1 << 10);
    bytes.ok_or_else(|| "give at least 1KiB, with a unit, as in 64MiB".into())
}

pub(super) fn size_up_to(most: u64) -> impl Fn(&str) -> Result<u64, String> + Clone {
    move |text| Some(size(text)?).filter(|&bytes| bytes <= most).ok_or(format!("the most is {}", ByteSize(most)))
}

/// A transaction is one write to the store, and that is the largest write.
pub(super) fn transaction_size(text: &str) -> Result<u64, String> {
    size_up_to(1 << 30)(text)
}

pub(super) fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = humantime::parse_duration(text).ok().filter(|duration| *duration <= MAX_DURATION);
    duration.ok_or("give a time of under 100 years, with a unit, as in 500ms, 2s, 5m or 24h")
}

pub(super) fn positive_duration(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?).filter(|duration| duration.as_millis() > 0).ok_or("give at least 1ms")
}

pub(super) fn address(text: &str) -> io::Result<SocketAddr> {
    let addresses = text.to_socket_addrs().map_err(|error| io::Error::other(format!("give HOST:PORT ({error})")))?;
    // Java clients try IPv4 first.
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| io::Error::other("the host has no address"))
}

/// In lower case, and without the root's dot.
pub(super) fn host_name(text: &str) -> Result<String, &'static str> {
    let name = text.strip_suffix('.').unwrap_or(text);
    let is_label =
        |label: &str| !label.is_empty() && label.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it));
    let name = name.split('.').all(is_label).then(|| name.to_ascii_lowercase());
    name.ok_or("give a host's name, with no scheme, port or wildcard, as in broker.example.com")
}

pub(super) fn broker_url(text: &str) -> Result<String, UriError> {
    text.trim().parse::<Uri>()?.host_and_port()?;
    Ok(text.trim().to_owned())
}

/// One destination or a pattern of them. A bare name is a queue's.
pub(super) fn pattern(text: &str) -> Result<Destination, String> {
    pattern_of(DestinationKind::Queue, text)
}

pub(super) fn pattern_of(bare: DestinationKind, text: &str) -> Result<Destination, String> {
    let pattern = Destination::parse(text, bare);
    name(&pattern.name)?;
    let segments = Vec::from_iter(pattern.name.split('.'));
    let fault = if pattern.name.contains("://") || ["/queue/", "/topic/"].iter().any(|stomp| text.starts_with(stomp)) {
        "the prefixes are queue://, topic://, temp-queue:// and temp-topic://"
    } else if pattern.name.contains(',') {
        "name one destination here, with no comma"
    } else if segments.iter().any(|segment| segment.len() > 1 && segment.contains(['*', '>'])) {
        "a wildcard stands for whole segments, as in orders.* or orders.>"
    } else if segments[..segments.len() - 1].contains(&">") {
        "nothing can follow >"
    } else {
        return Ok(pattern);
    };
    Err(fault.into())
}

/// A pattern of queues or topics that are not temporary.
pub(super) fn lasting_pattern(text: &str) -> Result<Destination, String> {
    Some(pattern(text)?).filter(|it| !it.kind.is_temporary()).ok_or("it cannot be a temporary destination".into())
}

pub(super) fn lasting_destination(text: &str) -> Result<Destination, String> {
    Some(lasting_pattern(text)?).filter(|it| !it.is_pattern()).ok_or("it cannot have a wildcard".into())
}
