//! A cron line of five fields.

use jiff::civil::{Date, DateTime, date};

use crate::base::{Error, Result};

const MONTHS: &str = "jan feb mar apr may jun jul aug sep oct nov dec";
const WEEKDAYS: &str = "sun mon tue wed thu fri sat";
/// From one 29 February to the next can be eight years.
const LONGEST_GAP_DAYS: usize = 8 * 366;

/// Each field has a bit for each value that it matches.
#[derive(Clone, Debug, PartialEq)]
pub struct Cron {
    minutes: u64,
    hours: u64,
    days: u64,
    months: u64,
    weekdays: u64,
    /// If both the day and the weekday are given, either is enough.
    either_day: bool,
}

fn field(text: &str, (low, high): (u32, u32), names: &str) -> Option<u64> {
    let value = |word: &str| {
        let named = || names.split_whitespace().zip(low..).find(|(name, _)| word.eq_ignore_ascii_case(name));
        word.parse().ok().or_else(|| Some(named()?.1)).filter(|value| (low..=high).contains(value))
    };
    text.split(',').try_fold(0, |bits, part| {
        let (span, step) = part.split_once('/').map_or((part, None), |(span, step)| (span, Some(step)));
        let (first, last) = match span.split_once('-') {
            // Sunday ends a week too.
            Some((first, last)) if names == WEEKDAYS && value(last)? == 0 && value(first)? > 0 => (value(first)?, 7),
            Some((first, last)) => (value(first)?, value(last)?),
            None if span == "*" => (low, high),
            None => (value(span)?, if step.is_some() { high } else { value(span)? }),
        };
        let step = step.unwrap_or("1").parse().ok().filter(|step| *step > 0 && first <= last)?;
        Some((first..=last).step_by(step).fold(bits, |bits, value| bits | 1 << value))
    })
}

fn has(bits: u64, value: i8) -> bool {
    bits >> value & 1 == 1
}

impl Cron {
    pub fn parse(line: &str) -> Result<Self> {
        let fault = |what: &str| Error::config(format!("`cron` has {line:?}, which {what}"));
        let cron = Self::read(line).ok_or_else(|| {
            fault("natron cannot read").hint("write five fields of numbers, names, `*`, lists, ranges and steps")
        })?;
        let ever = cron.times_after(date(2000, 1, 1).at(0, 0, 0, 0)).next();
        ever.map(|_| cron).ok_or_else(|| fault("matches no day"))
    }

    fn read(line: &str) -> Option<Self> {
        let line = match line.trim() {
            "@hourly" => "0 * * * *",
            "@daily" | "@midnight" => "0 0 * * *",
            "@weekly" => "0 0 * * 0",
            "@monthly" => "0 0 1 * *",
            "@yearly" | "@annually" => "0 0 1 1 *",
            fields => fields,
        };
        let [minute, hour, day, month, weekday] = line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
        let weekdays = field(weekday, (0, 7), WEEKDAYS)?;
        Some(Self {
            minutes: field(minute, (0, 59), "")?,
            hours: field(hour, (0, 23), "")?,
            days: field(day, (1, 31), "")?,
            months: field(month, (1, 12), MONTHS)?,
            weekdays: weekdays | weekdays >> 7,
            either_day: day != "*" && weekday != "*",
        })
    }

    fn matches(&self, day: Date) -> bool {
        let (by_date, by_week) = (has(self.days, day.day()), has(self.weekdays, day.weekday().to_sunday_zero_offset()));
        has(self.months, day.month()) && if self.either_day { by_date || by_week } else { by_date && by_week }
    }

    /// In order.
    pub fn times_after(&self, start: DateTime) -> impl Iterator<Item = DateTime> {
        let days = std::iter::successors(Some(start.date()), |day| day.tomorrow().ok()).take(LONGEST_GAP_DAYS);
        let of_day = move |day: Date| {
            let all = (0..24).filter(|hour| has(self.hours, *hour)).flat_map(|hour| (0..60).map(move |it| (hour, it)));
            all.filter(|(_, minute)| has(self.minutes, *minute)).map(move |(hour, minute)| day.at(hour, minute, 0, 0))
        };
        days.filter(|day| self.matches(*day)).flat_map(of_day).filter(move |time| *time > start)
    }
}
