//! The time zone, and whether the hardware clock keeps UTC. Both are read from the files that systemd reads too.

use std::path::{Path, PathBuf};

use crate::base::{Error, Result};
use crate::host::lines::{assigned, with_assignment};
use crate::host::{Aspect, Follow, Host, Observer, Ownership, TextFile, Tool};

const LOCALTIME: &str = "/etc/localtime";
const ZONES: &str = "/usr/share/zoneinfo";
const ADJTIME: &str = "/etc/adjtime";
const SYSCONFIG: &str = "/etc/sysconfig/clock";
/// Where SysV and OpenRC say how the hardware clock runs: the file, the variable, and its words for UTC and local time.
const CLOCK_SETTINGS: [(&str, &str, [&str; 2]); 2] =
    [("/etc/default/rcS", "UTC", ["yes", "no"]), ("/etc/conf.d/hwclock", "clock", ["\"UTC\"", "\"local\""])];

/// The file of a zone that is installed.
pub fn zone_file(host: &Observer, name: &str) -> Result<PathBuf> {
    let is_name = name.split('/').all(|part| !part.is_empty() && !part.starts_with(['.', '-']));
    let file = PathBuf::from(format!("{ZONES}/{name}"));
    if is_name && host.peek(&file).is_some_and(|content| content.starts_with("TZif")) {
        return Ok(file);
    }
    Err(Error::execution(format!("Zone does not exist: {}", file.display())).hint("check the name, and install tzdata"))
}

fn linked_zone(host: &Observer) -> Option<String> {
    Some(host.link_target(LOCALTIME.as_ref())?.to_str()?.split_once("zoneinfo/")?.1.into())
}

pub fn is_zone(host: &Observer, name: &str) -> Result<bool> {
    Ok(match (linked_zone(host), zone_file(host, name)) {
        (Some(zone), _) => zone == name,
        (None, Ok(file)) if host.exists(LOCALTIME) => host.read(&file)? == host.read(LOCALTIME.as_ref())?,
        (None, _) => name == "UTC" && !host.exists(LOCALTIME),
    })
}

pub fn zone(host: &Observer) -> Result<String> {
    if let Some(zone) = linked_zone(host) {
        return Ok(zone);
    }
    // A copy of a zone's file has no name, so try the likely ones, and then all.
    let [debian, sysconfig, all] =
        ["/etc/timezone", SYSCONFIG, "/usr/share/zoneinfo/zone.tab"].map(|file| host.peek(file).unwrap_or_default());
    let likely = [Some(debian.trim()), assigned(&sysconfig, "ZONE"), assigned(&sysconfig, "TIMEZONE"), Some("UTC")];
    let mut names = likely.into_iter().flatten().chain(all.lines().filter_map(|line| line.split('\t').nth(2)));
    let found = names.find(|name| is_zone(host, name) == Ok(true));
    found.map(Into::into).ok_or_else(|| Error::execution(format!("{LOCALTIME} is not one of the zones in {ZONES}")))
}

/// `family` is the `os_family` grain.
pub fn set_zone(host: &Host, family: &str, name: &str) -> Result<()> {
    let file = zone_file(host, name)?;
    if host.runs_systemd() {
        // This tells running programs. The link below is what counts, so a host without D-Bus gets its zone too.
        host.note_file(Path::new(LOCALTIME), Follow::Folders, Aspect::Whole)?;
        host.note_file(Path::new("/etc/timezone"), Follow::Folders, Aspect::Whole)?;
        let _ = host.without_notes(|| host.perform(Tool::new("timedatectl").args(["set-timezone"]).operands([name])));
    }
    host.make_link(Path::new(LOCALTIME), &file, Ownership::default())?;
    match family {
        "Debian" | "Gentoo" => TextFile::open(host, "/etc/timezone")?.save(host, &format!("{name}\n")),
        "RedHat" => reassign(host, SYSCONFIG, "ZONE", &format!("\"{name}\"")),
        "Suse" => reassign(host, SYSCONFIG, "TIMEZONE", &format!("\"{name}\"")),
        _ => Ok(()),
    }
}

/// Changes a variable only where the file sets it.
fn reassign(host: &Host, path: &str, name: &str, value: &str) -> Result<()> {
    let file = TextFile::open(host, path)?;
    assigned(&file.text, name).map_or(Ok(()), |_| file.save(host, &with_assignment(&file.text, name, value)))
}

pub fn clock_is_utc(host: &Observer) -> bool {
    let says_local = |(path, name, [_, local]): (&str, &str, [&str; 2])| {
        host.peek(path).is_some_and(|text| assigned(&text, name) == Some(local.trim_matches('"')))
    };
    let is_adjusted = host.peek(ADJTIME).is_some_and(|text| text.lines().nth(2).map(str::trim) == Some("LOCAL"));
    !is_adjusted && (host.runs_systemd() || !CLOCK_SETTINGS.into_iter().any(says_local))
}

pub fn set_clock(host: &Host, utc: bool) -> Result<()> {
    if host.runs_systemd() {
        host.perform(Tool::new("timedatectl").args(["set-local-rtc", if utc { "false" } else { "true" }]))?
            .checked()?;
    }
    if clock_is_utc(host) == utc {
        return Ok(());
    }
    for (path, name, words) in CLOCK_SETTINGS {
        reassign(host, path, name, words[usize::from(!utc)])?;
    }
    let file = TextFile::open(host, ADJTIME)?;
    let mut lines = file.text.lines();
    let (drift, calibration) = (lines.next().unwrap_or("0.0 0 0"), lines.next().unwrap_or("0"));
    file.save(host, &format!("{drift}\n{calibration}\n{}\n", if utc { "UTC" } else { "LOCAL" }))
}
