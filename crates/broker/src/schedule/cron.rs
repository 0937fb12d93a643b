//! Cron expressions as ActiveMQ reads them: minute, hour, day of the month, month and day of the week, in numbers.

use std::ops::RangeInclusive;
use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use towline_message::Millis;

/// The longest wait between two 29ths of February.
const HORIZON_DAYS: usize = 8 * 366;

#[derive(Clone, Copy, Debug)]
pub(super) struct Cron {
    minutes: Field,
    hours: Field,
    days: Field,
    months: Field,
    weekdays: Field,
}

impl FromStr for Cron {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let &[minutes, hours, days, months, weekdays] = &*Vec::from_iter(text.split_whitespace().take(6)) else {
            return Err("it needs five fields: minute, hour, day of the month, month and day of the week".into());
        };
        let mut weekdays = Field::parse(weekdays, "day of the week", 0..=7)?;
        // Both 0 and 7 are Sunday.
        weekdays.values |= weekdays.values >> 7;
        Ok(Self {
            minutes: Field::parse(minutes, "minute", 0..=59)?,
            hours: Field::parse(hours, "hour", 0..=23)?,
            days: Field::parse(days, "day of the month", 1..=31)?,
            months: Field::parse(months, "month", 1..=12)?,
            weekdays,
        })
    }
}

impl Cron {
    /// The first time after `now`. One that a change of the clocks skips comes that much later; one that it doubles,
    /// once.
    pub(super) fn next(&self, now: Millis, zone: &TimeZone) -> Option<Millis> {
        let start = zone.to_datetime(Timestamp::from_millisecond(now).ok()?);
        let dates = std::iter::successors(Some(start.date()), |date| date.tomorrow().ok()).take(HORIZON_DAYS);
        dates
            .filter(|date| self.falls_on(*date))
            .flat_map(|date| self.hours.iter().map(move |hour| (date, hour)))
            .flat_map(|(date, hour)| self.minutes.iter().map(move |minute| date.at(hour, minute, 0, 0)))
            .filter(|time| *time > start)
            .filter_map(|time| Some(zone.to_timestamp(time).ok()?.as_millisecond()))
            .find(|time| *time > now)
    }

    fn falls_on(&self, date: Date) -> bool {
        let by_day = self.days.has(date.day());
        let by_weekday = self.weekdays.has(date.weekday().to_sunday_zero_offset());
        let are_both_named = !self.days.is_any && !self.weekdays.is_any;
        self.months.has(date.month()) && if are_both_named { by_day || by_weekday } else { by_day && by_weekday }
    }
}

#[derive(Clone, Copy, Debug)]
struct Field {
    /// A bit for each value.
    values: u64,
    is_any: bool,
}

impl Field {
    /// A step picks the multiples from the whole list before it, so `*/2` is the even days too.
    fn parse(text: &str, name: &str, allowed: RangeInclusive<u8>) -> Result<Self, String> {
        let wrong = || format!("{text:?} is no {name}: use numbers from {} to {}", allowed.start(), allowed.end());
        let number = |text: &str| text.parse().ok().filter(|number| allowed.contains(number)).ok_or_else(wrong);
        let (list, step) = text.split_once('/').unwrap_or((text, "1"));
        let step: u8 = step.parse().ok().filter(|step| *step > 0).ok_or_else(wrong)?;
        let mut values = 0;
        for item in list.split(',') {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let range = if matches!(item, "*" | "?") { allowed.clone() } else { number(first)?..=number(last)? };
            values = range.filter(|value| value % step == 0).fold(values, |values, value| values | 1 << value);
        }
        if values == 0 {
            return Err(format!("{text:?} matches no {name}"));
        }
        Ok(Self { values, is_any: matches!(text, "*" | "?") })
    }

    fn has(self, value: i8) -> bool {
        self.values >> value & 1 == 1
    }

    fn iter(self) -> impl Iterator<Item = i8> {
        (0..60).filter(move |value| self.has(*value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn next(expression: &str, now: &str) -> Option<Timestamp> {
        let berlin = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let next =
            expression.parse::<Cron>().unwrap().next(now.parse::<Timestamp>().unwrap().as_millisecond(), &berlin);
        next.map(|time| Timestamp::from_millisecond(time).unwrap())
    }

    #[test]
    fn finds_the_next_time() {
        for (expression, now, expected) in [
            ("* * * * *", "2027-01-01 10:00:30+01:00", "2027-01-01 10:01+01:00"),
            ("0 * * * *", "2027-01-01 10:00:00+01:00", "2027-01-01 11:00+01:00"),
            (" 10-20/15  9,17 ? * * ", "2027-01-01 10:00+01:00", "2027-01-01 17:15+01:00"),
            ("0 0 */2 * *", "2027-01-02 10:00+01:00", "2027-01-04 00:00+01:00"),
            ("0 8 * * 1-5", "2027-01-01 10:00+01:00", "2027-01-04 08:00+01:00"),
            ("0 8 * * 7", "2027-01-01 10:00+01:00", "2027-01-03 08:00+01:00"),
            ("0 8 15 * 2", "2027-01-01 10:00+01:00", "2027-01-05 08:00+01:00"),
            ("0 0 29 2 *", "2096-03-01 00:00+01:00", "2104-02-29 00:00+01:00"),
            ("30 2 * * *", "2027-03-28 00:00+01:00", "2027-03-28 03:30+02:00"),
            ("30 2 * * *", "2027-10-31 02:30+02:00", "2027-11-01 02:30+01:00"),
            ("30 2 * * *", "2027-10-31 02:10+01:00", "2027-11-01 02:30+01:00"),
        ] {
            assert_eq!(next(expression, now), Some(expected.parse().unwrap()), "{expression} at {now}");
        }
        assert_eq!(next("0 0 30 2 *", "2027-01-01 00:00Z"), None);
    }

    #[test]
    fn names_the_field_at_fault() {
        for (expression, cause) in [
            ("* * * *", "five fields"),
            ("0 * * * * *", "five fields"),
            ("60 * * * *", "minute"),
            ("* */0 * * *", "hour"),
            ("* * 0 * *", "day of the month"),
            ("* * * JAN *", "month"),
            ("* * * * 5-1", "day of the week"),
        ] {
            assert!(expression.parse::<Cron>().unwrap_err().contains(cause), "{expression}");
        }
    }
}
