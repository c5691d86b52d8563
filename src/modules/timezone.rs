//! `timezone.*`: the time zone and the hardware clock.

use super::system::text_grain;
use crate::engine::{Ctx, Entry, Probe, args};
use crate::host::Tool;
use crate::host::settings::timezone;
use crate::value::{Error, Result};

pub const FUNCTIONS: &[Entry] = &[
    Entry::of::<GetZone>(),
    Entry::of::<GetZonecode>(),
    Entry::of::<GetOffset>(),
    Entry::of::<SetZone>(),
    Entry::of::<ZoneCompare>(),
    Entry::of::<GetHwclock>(),
    Entry::of::<SetHwclock>(),
];

args! {
    /// Return the time zone, such as `Europe/Berlin`.
    struct GetZone as "timezone.get_zone", Reads {}

    /// Return the time zone's present abbreviation, such as `CEST`.
    struct GetZonecode as "timezone.get_zonecode", Reads {}

    /// Return the present offset from UTC, such as `+0200`.
    struct GetOffset as "timezone.get_offset", Reads {}

    /// Set the time zone.
    struct SetZone as "timezone.set_zone" {
        /// Its name.
        timezone: String,
    }

    /// Tell whether the system is in a time zone.
    struct ZoneCompare as "timezone.zone_compare", Reads {
        /// Its name.
        timezone: String,
    }

    /// Return what the hardware clock keeps: `UTC` or `localtime`.
    struct GetHwclock as "timezone.get_hwclock", Reads {}

    /// Say what the hardware clock keeps.
    struct SetHwclock as "timezone.set_hwclock" {
        /// `UTC` or `localtime`.
        clock: String,
    }
}

functions! {
    GetZone(_it, cx) => timezone::zone(cx.host())?,
    GetZonecode(_it, cx) => date(cx, "+%Z")?,
    GetOffset(_it, cx) => date(cx, "+%z")?,
    SetZone(it, cx) => {
        timezone::set_zone(cx.host(), &text_grain(&Probe::new(cx), "os_family")?, &it.timezone).map(|()| true)?
    },
    ZoneCompare(it, cx) => timezone::is_zone(cx.host(), &it.timezone)?,
    GetHwclock(_it, cx) => if timezone::clock_is_utc(cx.host()) { "UTC" } else { "localtime" },
    SetHwclock(it, cx) => match it.clock.to_lowercase().as_str() {
        clock @ ("utc" | "localtime") => timezone::set_clock(cx.host(), clock == "utc").map(|()| true)?,
        _ => return Err(Error::invocation("Only 'UTC' and 'localtime' are allowed")),
    },
}

/// A new process sees a zone that this job has changed.
fn date(cx: &Ctx, format: &str) -> Result<String> {
    Ok(cx.host().query(Tool::new("date").args([format]))?.checked()?.trim_end().into())
}
