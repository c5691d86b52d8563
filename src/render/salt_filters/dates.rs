//! Dates as text.

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

use super::call::{expected, fault};
use super::{Table, table};
use crate::base::{Result, Value};

pub const FILTERS: Table = table! {
    "strftime" | "date_format"("format") => |call| format(moment(call.value)?, call.text_or("format", "%Y-%m-%d")?),
};

pub fn format_now(pattern: &str) -> Result<Value> {
    format(TimeZone::system().to_datetime(Timestamp::now()), pattern)
}

/// A date, or a number of seconds since 1970, as local time.
pub fn format_time(time: &Value, pattern: &str) -> Result<Value> {
    format(moment(time)?, pattern)
}

/// Salt's moments have no time zone, so `%z` and `%Z` give nothing.
fn format(moment: DateTime, pattern: &str) -> Result<Value> {
    let seconds = TimeZone::system().to_timestamp(moment).map_or(0, Timestamp::as_second);
    let translate =
        |part: &str| part.replace("%f", "%6f").replace("%z", "").replace("%Z", "").replace("%s", &seconds.to_string());
    let pattern = pattern.split("%%").map(translate).collect::<Vec<_>>().join("%%");
    let config = Config::new().custom(PosixCustom::new()).lenient(true);
    let text = BrokenDownTime::from(moment).to_string_with_config(&config, pattern);
    text.map(Value::Str).map_err(|cause| fault(cause.to_string()))
}

fn moment(value: &Value) -> Result<DateTime> {
    let found = match value {
        Value::Null => Some(TimeZone::system().to_datetime(Timestamp::now())),
        Value::Int(seconds) => since_1970(*seconds as f64, TimeZone::system()),
        Value::Float(seconds) => since_1970(*seconds, TimeZone::system()),
        Value::Str(text) => written_date(text.trim()).or_else(|| relative(&text.to_lowercase())).or_else(|| {
            let zone = if text.starts_with('@') { TimeZone::UTC } else { TimeZone::system() };
            since_1970(text.trim_start_matches('@').trim().parse().ok()?, zone)
        }),
        _ => return Err(expected("a date or a number of seconds", value)),
    };
    found.ok_or_else(|| {
        fault(format!("cannot read {} as a date", value.repr()))
            .hint("write it like '2030-12-25 18:00', 'now', '+3 days' or '2 weeks ago', or as seconds since 1970")
    })
}

fn since_1970(seconds: f64, zone: TimeZone) -> Option<DateTime> {
    let microseconds = seconds.is_finite().then(|| (seconds * 1e6).round() as i64)?;
    Some(zone.to_datetime(Timestamp::from_microsecond(microseconds).ok()?))
}

/// An offset from UTC is passed over, as in Salt.
fn written_date(text: &str) -> Option<DateTime> {
    const DAYS: [&str; 8] =
        ["%m/%d/%Y", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y"];

    text.trim_end_matches('Z').parse().ok().or_else(|| {
        let (day, time) = match text.rsplit_once(' ').filter(|(_, time)| time.contains(':')) {
            Some((day, time)) => (day, time.parse().ok()?),
            None => (text, Time::midnight()),
        };
        Some(DAYS.iter().find_map(|pattern| Date::strptime(pattern, day).ok())?.to_datetime(time))
    })
}

/// Salt counts these from the time in UTC.
fn relative(text: &str) -> Option<DateTime> {
    let now = TimeZone::UTC.to_datetime(Timestamp::from_second(Timestamp::now().as_second()).ok()?);
    let day = match text.trim() {
        "now" => return Some(now),
        "today" | "midnight" => now.date(),
        "yesterday" => now.date().yesterday().ok()?,
        "tomorrow" => now.date().tomorrow().ok()?,
        other => {
            let span = other.trim_start_matches("now ").replace("next ", "+1 ").replace("last ", "-1 ");
            return now.checked_add(span.parse::<Span>().ok()?).ok();
        }
    };
    Some(day.into())
}
