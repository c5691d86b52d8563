//! `timezone.*`: the time zone and the hardware clock.

use super::system;
use crate::base::{Error, Result};
use crate::engine::{Ctx, Probe, functions};
use crate::host::Tool;
use crate::modules::common::text_grain;

functions! {
    /// Return the time zone, such as `Europe/Berlin`.
    struct GetZone as "timezone.get_zone", Reads => get_zone {}

    /// Return the time zone's present abbreviation, such as `CEST`.
    struct GetZonecode as "timezone.get_zonecode", Reads => get_zonecode {}

    /// Return the present offset from UTC, such as `+0200`.
    struct GetOffset as "timezone.get_offset", Reads => get_offset {}

    /// Set the time zone.
    struct SetZone as "timezone.set_zone" => set_zone {
        /// Its name.
        timezone: String,
    }

    /// Tell whether the system is in a time zone.
    struct ZoneCompare as "timezone.zone_compare", Reads => zone_compare {
        /// Its name.
        timezone: String,
    }

    /// Return what the hardware clock keeps: `UTC` or `localtime`.
    struct GetHwclock as "timezone.get_hwclock", Reads => get_hwclock {}

    /// Say what the hardware clock keeps.
    struct SetHwclock as "timezone.set_hwclock" => set_hwclock {
        /// `UTC` or `localtime`.
        clock: String,
    }
}

fn get_zone(_: GetZone, cx: &Ctx) -> Result<String> {
    system::zone(cx.host())
}

fn get_zonecode(_: GetZonecode, cx: &Ctx) -> Result<String> {
    date(cx, "+%Z")
}

fn get_offset(_: GetOffset, cx: &Ctx) -> Result<String> {
    date(cx, "+%z")
}

fn set_zone(args: SetZone, cx: &Ctx) -> Result<bool> {
    system::set_zone(cx.host(), &text_grain(&Probe::new(cx), "os_family")?, &args.timezone).map(|()| true)
}

fn zone_compare(args: ZoneCompare, cx: &Ctx) -> Result<bool> {
    system::is_zone(cx.host(), &args.timezone)
}

fn get_hwclock(_: GetHwclock, cx: &Ctx) -> Result<&'static str> {
    Ok(if system::clock_is_utc(cx.host()) { "UTC" } else { "localtime" })
}

fn set_hwclock(args: SetHwclock, cx: &Ctx) -> Result<bool> {
    Ok(match args.clock.to_lowercase().as_str() {
        clock @ ("utc" | "localtime") => system::set_clock(cx.host(), clock == "utc").map(|()| true)?,
        _ => return Err(Error::invocation("Only 'UTC' and 'localtime' are allowed")),
    })
}

/// A new process sees a zone that this job has changed.
fn date(cx: &Ctx, format: &str) -> Result<String> {
    Ok(cx.host().query(Tool::new("date").args([format]))?.checked()?.trim_end().into())
}
