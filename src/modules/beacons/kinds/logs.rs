//! The beacons `log` and `journald`.

use super::{Built, for_all, polled};
use crate::base::fields::{Fields, required};
use crate::base::pattern::Regex;
use crate::base::{Map, Value, map, text};
use crate::modules::beacons::system::journal::Journal;
use crate::modules::beacons::system::tail::{MOST_BYTES, Tail};

/// The fields of the journal that Salt's events have as numbers.
const NUMBERS: &str = "PRIORITY LEADER SESSION_ID ERRNO EXIT_STATUS CODE_LINE SYSLOG_FACILITY SYSLOG_PID _UID _GID _PID \
    _AUDIT_SESSION _AUDIT_LOGINUID _SYSTEMD_SESSION _SYSTEMD_OWNER_UID";

/// A line that fills a whole read is cut, or nothing after it would be seen.
fn whole_lines(bytes: &[u8]) -> usize {
    memchr::memrchr(b'\n', bytes).map_or(if bytes.len() == MOST_BYTES { MOST_BYTES } else { 0 }, |end| end + 1)
}

pub fn log(fields: &mut Fields) -> Built {
    let mut tail = Tail::new(fields.text("file")?.ok_or_else(|| required("file"))?);
    let tags = fields.each("tags", |tag, options| {
        let mut fields = Fields::of(options)?;
        let pattern = fields.text("regex")?;
        fields.finish()?;
        Ok((tag, Regex::new(&pattern.ok_or_else(|| required("regex"))?)?))
    })?;
    polled(move |cx, events| {
        let added = text::lossy(tail.read(cx.host(), whole_lines)?);
        for_all(added.lines().flat_map(|line| tags.iter().map(move |tag| (line, tag))), |(line, (tag, pattern))| {
            let event = || map! { "tag" => tag, "match" => "yes", "raw" => line, "error" => "" };
            events.extend(pattern.matches_start(line)?.then(event));
            Ok(())
        })
    })
}

pub fn journald(fields: &mut Fields) -> Built {
    let filters = fields.each("services", |name, wanted| Ok((name, Fields::of(wanted)?.rest())))?;
    let mut journal = Journal::default();
    polled(move |cx, events| {
        for mut entry in journal.read(cx.host())? {
            for key in NUMBERS.split_whitespace() {
                if let Some(value) = entry.get_mut(key) {
                    *value = value.to_string().parse::<i64>().map_or_else(|_| value.clone(), Value::from);
                }
            }
            let matches = |wanted: &Map| {
                wanted.iter().all(|(key, value)| entry.get(key).is_some_and(|it| it.to_string() == value.to_string()))
            };
            let names = filters.iter().filter(|(_, wanted)| matches(wanted));
            events.extend(names.map(|(name, _)| entry.clone().with("tag", name.into())));
        }
        Ok(())
    })
}
