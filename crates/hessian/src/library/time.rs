//! Dates and times. Their text is ISO 8601, for the years -9999 to 9999.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::temporal::{Pieces, TimeZoneAnnotationKind};
use jiff::tz::Offset;

use super::{Class, HANDLES, sql_date};
use crate::Value;

const NANOS_PER_SECOND: i128 = 1_000_000_000;
/// Instants are reckoned from this, since jiff's own end a day short of 9999-12-31, which often stands for "never".
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
/// Java has no larger offset, and its Hessian reads a value with one as null.
const MAX_OFFSET_SECONDS: i32 = 18 * 3600;

pub(super) fn date(class: Class, millis: i64) -> Value {
    if class == Class::Date {
        Value::Date(millis)
    } else {
        Value::object(class.name(), [("value", Value::Date(millis))])
    }
}

pub(super) fn parse(class: Class, text: &str) -> Option<Value> {
    let pieces = || Pieces::parse(text).ok();
    let instant = || {
        let (local, offset) = with_offset(&pieces()?)?;
        Some(local.duration_since(EPOCH).as_nanos() - i128::from(offset.seconds()) * NANOS_PER_SECOND)
    };
    // Jiff would drop the parts that a local type has no place for.
    let local = || pieces().filter(|pieces| pieces.offset().is_none() && pieces.time_zone_annotation().is_none());
    Some(match class {
        Class::Instant => seconds_handle("Instant", instant()?),
        Class::Duration => seconds_handle("Duration", text.parse::<SignedDuration>().ok()?.as_nanos()),
        Class::LocalDate => date_handle(local().filter(|pieces| pieces.time().is_none())?.date()),
        Class::LocalTime => time_handle(text.parse().ok().filter(|_| !text.contains(['+', '-', '[']))?),
        Class::LocalDateTime => date_time_handle(local().and(text.parse().ok())?),
        Class::OffsetDateTime | Class::ZonedDateTime => offset_handle(class, &pieces()?)?,
        _ => date(class, instant()?.div_euclid(1_000_000).try_into().ok()?),
    })
}

fn with_offset(pieces: &Pieces<'_>) -> Option<(DateTime, Offset)> {
    let offset = pieces.to_numeric_offset().filter(|offset| offset.seconds().abs() <= MAX_OFFSET_SECONDS)?;
    Some((pieces.date().to_datetime(pieces.time()?), offset))
}

fn handle<'a>(class: &str, fields: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    Value::object(format!("{HANDLES}java8.{class}Handle"), fields)
}

fn int_handle<const N: usize>(class: &str, fields: [(&str, i32); N]) -> Value {
    handle(class, fields.map(|(name, number)| (name, Value::Int(number))))
}

/// Java's nanoseconds are never negative.
fn seconds_handle(class: &str, nanos: i128) -> Value {
    let (seconds, nanos) = (nanos.div_euclid(NANOS_PER_SECOND), nanos.rem_euclid(NANOS_PER_SECOND));
    handle(class, [("seconds", Value::Long(seconds as i64)), ("nanos", Value::Int(nanos as i32))])
}

fn date_handle(date: Date) -> Value {
    int_handle("LocalDate", [("year", date.year().into()), ("month", date.month().into()), ("day", date.day().into())])
}

fn time_handle(time: Time) -> Value {
    let [hour, minute, second] = [time.hour(), time.minute(), time.second()].map(i32::from);
    int_handle(
        "LocalTime",
        [("hour", hour), ("minute", minute), ("second", second), ("nano", time.subsec_nanosecond())],
    )
}

fn date_time_handle(both: DateTime) -> Value {
    handle("LocalDateTime", [("date", date_handle(both.date())), ("time", time_handle(both.time()))])
}

fn offset_handle(class: Class, pieces: &Pieces<'_>) -> Option<Value> {
    let (local, offset) = with_offset(pieces)?;
    let mut fields = vec![
        ("dateTime", date_time_handle(local)),
        ("offset", int_handle("ZoneOffset", [("seconds", offset.seconds())])),
    ];
    if class == Class::OffsetDateTime {
        return Some(handle("OffsetDateTime", fields));
    }
    let zone = match pieces.time_zone_annotation().map(|zone| zone.kind()) {
        Some(TimeZoneAnnotationKind::Named(name)) => name.as_str().to_owned(),
        _ => offset.to_string(),
    };
    fields.push(("zoneId", Value::String(zone)));
    Some(handle("ZonedDateTime", fields))
}

pub(super) fn to_text(class: Class, value: &Value) -> Option<String> {
    Some(match class {
        Class::Instant => instant_text(duration(value)?)?,
        Class::Duration => duration(value)?.to_string(),
        Class::LocalDate => local_date(value)?.to_string(),
        Class::LocalTime => local_time(value)?.to_string(),
        Class::LocalDateTime => local_date_time(value)?.to_string(),
        Class::OffsetDateTime | Class::ZonedDateTime => {
            let offset = Offset::from_seconds(number(value.get("offset")?, "seconds")?).ok()?;
            // Jiff's ISO form would round off the seconds of an offset, such as Shanghai's until 1901.
            let minutes = if offset.seconds() % 3600 == 0 { ":00" } else { "" };
            let text = format!("{}{offset}{minutes}", local_date_time(value.get("dateTime")?)?);
            match value.get("zoneId").and_then(Value::as_str) {
                None => text,
                Some(zone) => format!("{text}[{}]", if zone == "Z" { "UTC" } else { zone }),
            }
        }
        _ => match sql_date(value).unwrap_or(value) {
            Value::Date(millis) => instant_text(SignedDuration::from_millis(*millis))?,
            _ => return None,
        },
    })
}

fn instant_text(since_epoch: SignedDuration) -> Option<String> {
    EPOCH.checked_add(since_epoch).ok().map(|utc| format!("{utc}Z"))
}

fn number<T: TryFrom<i64>>(object: &Value, field: &str) -> Option<T> {
    object.get(field)?.as_i64()?.try_into().ok()
}

fn duration(handle: &Value) -> Option<SignedDuration> {
    SignedDuration::from_secs(number(handle, "seconds")?)
        .checked_add(SignedDuration::from_nanos(number(handle, "nanos")?))
}

/// The one number that stands for a date or a time in the compact mode of `hessian-lite` 4.
fn compact(value: &Value) -> Option<i64> {
    value.get("value").unwrap_or(value).as_i64()
}

fn local_date(value: &Value) -> Option<Date> {
    match compact(value) {
        Some(days) => EPOCH.date().checked_add(SignedDuration::from_secs(days.checked_mul(86_400)?)).ok(),
        None => Date::new(number(value, "year")?, number(value, "month")?, number(value, "day")?).ok(),
    }
}

fn local_time(value: &Value) -> Option<Time> {
    if let Some(nanos) = compact(value) {
        return Time::midnight().checked_add(SignedDuration::from_nanos(nanos)).ok();
    }
    Time::new(number(value, "hour")?, number(value, "minute")?, number(value, "second")?, number(value, "nano")?).ok()
}

fn local_date_time(value: &Value) -> Option<DateTime> {
    Some(local_date(value.get("date")?)?.to_datetime(local_time(value.get("time")?)?))
}
