//! Times, in seconds since 1970, as Salt and certificates write them.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::der::{self, Item};
use crate::base::{Error, Result};

pub const DAY: i64 = 86_400;
const UTC_TIME: u8 = 0x17;
const GENERALIZED_TIME: u8 = 0x18;

pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

pub fn in_days(days: i64) -> i64 {
    now().saturating_add(days.saturating_mul(DAY))
}

fn read(format: &str, text: &str) -> Option<i64> {
    DateTime::strptime(format, text).ok()?.duration_since(jiff::civil::date(1970, 1, 1).into()).as_secs().into()
}

fn civil(seconds: i64) -> DateTime {
    let epoch = TimeZone::UTC.to_datetime(jiff::Timestamp::UNIX_EPOCH);
    epoch.saturating_add(jiff::SignedDuration::from_secs(seconds))
}

/// In UTC.
pub fn parse(text: &str) -> Result<i64> {
    read("%Y-%m-%d %H:%M:%S", text.trim())
        .ok_or_else(|| Error::invocation(format!("'{text}' is not a time such as 2030-01-31 12:00:00")))
}

pub fn show(seconds: i64) -> String {
    civil(seconds).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

pub fn generalized(seconds: i64) -> Vec<u8> {
    der::item(GENERALIZED_TIME, civil(seconds).strftime("%Y%m%d%H%M%SZ").to_string().as_bytes())
}

pub fn encode(seconds: i64) -> Vec<u8> {
    let long = generalized(seconds);
    if (1950..2050).contains(&civil(seconds).year()) { der::item(UTC_TIME, &long[4..]) } else { long }
}

pub fn decode(item: Item) -> Option<i64> {
    let century = match (item.tag, item.content.first()?) {
        (UTC_TIME, ..b'5') => "20",
        (UTC_TIME, _) => "19",
        (GENERALIZED_TIME, _) => "",
        _ => return None,
    };
    read("%Y%m%d%H%M%SZ", &format!("{century}{}", item.text()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn a_time_comes_back(seconds in prop_oneof![-700_000_000..4_000_000_000i64, Just(253_402_300_799)]) {
            prop_assert_eq!(decode(Item::parse(&encode(seconds)).unwrap()), Some(seconds));
            prop_assert_eq!(parse(&show(seconds)).unwrap(), seconds);
        }
    }
}
