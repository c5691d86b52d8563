//! Times as people write them in `when`, `range`, `after` and `until`. All are local.

use jiff::civil::{Date, DateTime, Time};

use crate::base::fields::{Fields, required};
use crate::base::{Error, Result, Value};

const WEEKDAYS: [&str; 7] = ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Day {
    Every,
    /// Sunday is 0.
    Weekday(i8),
    Date(Date),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct When {
    pub day: Day,
    pub time: Time,
}

fn day(word: &str) -> Option<Day> {
    let word = word.trim_end_matches(',');
    if let Some((_, number)) = WEEKDAYS.iter().zip(0..).find(|(name, _)| word.len() >= 3 && name.starts_with(word)) {
        return Some(Day::Weekday(number));
    }
    let (year, month, day) = match word.split(['-', '/']).collect::<Vec<_>>()[..] {
        [year, month, day] if year.len() == 4 => (year, month, day),
        [month, day, year] if year.len() == 4 => (year, month, day),
        _ => return None,
    };
    Date::new(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?).ok().map(Day::Date)
}

fn time(text: &str) -> Option<Time> {
    let half = [("am", 0), ("pm", 12)].into_iter().find_map(|(end, hours)| Some((text.strip_suffix(end)?, hours)));
    let number = |part: &str| part.parse::<i8>().ok().filter(|_| part.bytes().all(|it| it.is_ascii_digit()));
    let parts: Vec<_> = half.map_or(text, |(digits, _)| digits).split(':').map(number).collect::<Option<_>>()?;
    let (hour, minute, second) = match parts[..] {
        [hour] if half.is_some() => (hour, 0, 0),
        [hour, minute] => (hour, minute, 0),
        [hour, minute, second] => (hour, minute, second),
        _ => return None,
    };
    let hour = match half {
        Some((_, added)) => (hour <= 12).then_some(hour % 12 + added)?,
        None => hour,
    };
    Time::new(hour, minute, second, 0).ok()
}

impl When {
    pub fn read(key: &str, value: &Value) -> Result<Self> {
        value.as_str().and_then(Self::parse).ok_or_else(|| {
            Error::config(format!("`{key}` has {}, which natron cannot read as a time", value.repr()))
                .hint("write one such as '5:00pm', 'Monday 17:00' or '2030-12-31 17:00', in quotes")
        })
    }

    fn parse(text: &str) -> Option<Self> {
        let text = text.trim().to_ascii_lowercase();
        let text = if text.starts_with(|it: char| it.is_ascii_digit()) { text.replacen('t', " ", 1) } else { text };
        let words: Vec<_> = text.split_whitespace().collect();
        Some(match day(words.first()?) {
            Some(day) if words.len() == 1 => Self { day, time: Time::midnight() },
            Some(day) => Self { day, time: time(&words[1..].concat())? },
            None => Self { day: Day::Every, time: time(&words.concat())? },
        })
    }

    /// What it means on that day. A weekday is the next such, or the day itself.
    pub fn on(&self, today: Date) -> DateTime {
        let mut days = std::iter::successors(Some(today), |day| day.tomorrow().ok());
        let day = match self.day {
            Day::Every => today,
            Day::Weekday(wanted) => days.find(|day| day.weekday().to_sunday_zero_offset() == wanted).unwrap_or(today),
            Day::Date(date) => date,
        };
        day.to_datetime(self.time)
    }
}

/// `{start, end, invert}`.
#[derive(Clone, Debug, PartialEq)]
pub struct Range {
    start: When,
    end: When,
    is_inverted: bool,
}

impl Range {
    pub fn read(value: &Value) -> Result<Self> {
        let mut fields = Fields::of(value)?;
        let mut time = |key| When::read(key, &fields.take(key).ok_or_else(|| required(key))?);
        let (start, end) = (time("start")?, time("end")?);
        let is_inverted = fields.flag("invert")?.unwrap_or(false);
        fields.finish()?;
        let is_in_order = match (start.day, end.day) {
            (Day::Date(first), Day::Date(last)) => (first, start.time) < (last, end.time),
            (first, last) => first == last && start.time < end.time,
        };
        if !is_in_order {
            return Err(Error::config("`end` must be later than `start`, on the same day unless both have a date")
                .hint("for a night, give the day's hours and `invert: true`"));
        }
        Ok(Self { start, end, is_inverted })
    }

    pub fn contains(&self, time: DateTime) -> bool {
        let (start, end) = (self.start.on(time.date()), self.end.on(time.date()));
        if self.is_inverted { time <= start || time >= end } else { (start..=end).contains(&time) }
    }
}
