//! `file.retention_schedule`.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::{fail, require_name};
use crate::base::pattern::Regex;
use crate::base::{Error, Map, Result, Value, map};
use crate::engine::{Check, Ctx, Outcome, Probe, State, Unsupported, states};
use crate::host::Follow;
use crate::modules::file::functions::paths::{Name, basename, text};

const MONTHS: &str = "january february march april may june july august september october november december";
const RULES: &str = "most_recent, first_of_hour, first_of_day, first_of_week, first_of_month and first_of_year";

states! {
    /// Keep some of the backups in a directory, by their times, and remove the others.
    pub struct Retention as "file.retention_schedule", Reads {
        /// The directory.
        name: Name,
        /// A count, or `all`, for any of most_recent, first_of_hour, first_of_day, first_of_week, first_of_month and
        /// first_of_year.
        retain: Map,
        /// Take the time from each name, which has this form, and spare other names. Otherwise it is the mtime.
        strptime_format: Option<String> = None,
        _timezone: Unsupported = None,
    }
}

/// A format of Python's `strptime`. It is as strict, since a name that it reads may be deleted.
struct NameFormat {
    regex: Regex,
    /// The directive of each group.
    letters: Vec<char>,
}

impl NameFormat {
    fn new(format: &str) -> Result<Self> {
        let (mut pattern, mut letters, mut rest) = (String::from("(?i)"), Vec::new(), format.chars());
        while let Some(c) = rest.next() {
            let directive =
                if c == '%' { Some(rest.next().unwrap_or(' ')).filter(|letter| *letter != '%') } else { None };
            let Some(letter) = directive else {
                pattern.extend((c.is_ascii_punctuation() && !"<>".contains(c)).then_some('\\').into_iter().chain([c]));
                continue;
            };
            let group = match letter {
                'Y' => "[0-9]{4}".into(),
                'y' => "[0-9]{2}".into(),
                'm' | 'I' => "1[0-2]|0?[1-9]".into(),
                'd' => "3[01]|[12][0-9]|[0 ]?[1-9]".into(),
                'H' => "2[0-3]|[01]?[0-9]".into(),
                'M' | 'S' => "[0-5]?[0-9]".into(),
                'f' => "[0-9]{1,6}".into(),
                'p' => "am|pm".into(),
                'B' => MONTHS.replace(' ', "|"),
                'b' => MONTHS.split(' ').map(|month| &month[..3]).collect::<Vec<_>>().join("|"),
                'a' => "mon|tue|wed|thu|fri|sat|sun".into(),
                'A' => "(?:mon|tues|wednes|thurs|fri|satur|sun)day".into(),
                'Z' => String::from("utc|gmt"),
                _ => return Err(Error::unsupported(format!("natron does not support %{letter} in strptime_format"))),
            };
            pattern += &format!("({group})");
            letters.push(letter);
        }
        Ok(Self { regex: Regex::new(&(pattern + r"\Z"))?, letters })
    }

    fn read(&self, name: &str) -> Option<DateTime> {
        let groups = self.regex.groups(name, true).ok()??;
        let text =
            |wanted| groups[1 + self.letters.iter().position(|letter| *letter == wanted)?].map(str::to_lowercase);
        let number = |letter| text(letter)?.trim().parse::<i16>().ok();
        let year = number('Y').or(number('y').map(|year| year + if year < 69 { 2000 } else { 1900 }));
        let month_name =
            text('B').or(text('b')).and_then(|name| MONTHS.split(' ').position(|it| it.starts_with(&name)));
        let month = number('m').or(month_name.map(|place| place as i16 + 1));
        let hour =
            number('H').or(number('I').map(|hour| hour % 12 + if text('p').as_deref() == Some("pm") { 12 } else { 0 }));
        let nanoseconds = text('f').and_then(|digits| format!("{digits:0<9}").parse().ok()).unwrap_or(0);
        let [month, day] = [month, number('d')].map(|it| it.unwrap_or(1) as i8);
        let [hour, minute, second] = [hour, number('M'), number('S')].map(|it| it.unwrap_or(0) as i8);
        DateTime::new(year.unwrap_or(1900), month, day, hour, minute, second, nanoseconds).ok()
    }
}

/// The times that a rule keeps: the first of each of its latest periods.
fn kept(times: &[DateTime], rule: &str, count: &Value) -> Result<Vec<DateTime>> {
    let count = if count.as_str() == Some("all") { Some(usize::MAX) } else { count.to_string().parse().ok() };
    let count = count.ok_or_else(|| Error::execution(format!("{rule} must be a whole number, or all")))?;
    let depth = ["first_of_year", "first_of_month", "first_of_day", "first_of_hour", "most_recent"]
        .iter()
        .position(|it| *it == rule);
    if depth.is_none() && rule != "first_of_week" {
        return fail(format!("There is no rule {rule}, only {RULES}"));
    }
    let mut firsts = BTreeMap::new();
    for time in times {
        let within_hour = (i64::from(time.minute()) * 60 + i64::from(time.second())) * 1_000_000_000
            + i64::from(time.subsec_nanosecond());
        let parts = [time.year().into(), time.month().into(), time.day().into(), time.hour().into(), within_hour];
        let period = depth.map_or_else(
            || vec![parts[0], time.date().iso_week_date().week().into()],
            |depth| parts[..=depth].to_vec(),
        );
        firsts.entry(period).and_modify(|first: &mut DateTime| *first = *time.min(first)).or_insert(*time);
    }
    // The new year splits a week in two, so Salt keeps one more.
    Ok(firsts.into_values().rev().take(count.saturating_add(depth.is_none().into())).collect())
}

impl State for Retention {
    /// What to remove, and the changes.
    type Plan = (Vec<PathBuf>, Map);

    fn check(&self, probe: &Probe) -> Result<Check<Self::Plan>> {
        let (name, host) = (&self.name, probe.host());
        require_name(name, "retention_schedule")?;
        if !host.is_dir(name) {
            return fail("Name provided to file.retention must be a directory");
        }
        super::require_absolute(name, "retention_schedule")?;
        if self.retain.is_empty() || host.real_path(name).parent().is_none() {
            return fail(format!(
                "Refusing to thin out {name}: retain must have a rule, and the name must not be \"/\""
            ));
        }
        host.refuse_planted(name, Follow::Trusted)?;
        let (format, zone) = (self.strptime_format.as_deref().filter(|it| !it.is_empty()), TimeZone::system());
        let format = format.map(NameFormat::new).transpose()?;
        let date = |(path, info): (PathBuf, std::fs::Metadata)| {
            let changed = || Some(zone.to_datetime(Timestamp::new(info.mtime(), info.mtime_nsec() as i32).ok()?));
            (format.as_ref().map_or_else(changed, |format| format.read(basename(&text(&path)))), path)
        };
        let files: Vec<_> = host.children(name)?.into_iter().rev().map(date).collect();
        let (times, mut keep): (Vec<_>, _) =
            (files.iter().filter_map(|(time, _)| *time).collect(), std::collections::BTreeSet::new());
        for (rule, count) in &self.retain {
            keep.extend(kept(&times, &rule.to_string(), count)?);
        }
        let with_fate = |fate| {
            files
                .iter()
                .filter(|(time, _)| time.map(|time| keep.contains(&time)) == fate)
                .map(|(_, path)| path.clone())
                .collect::<Vec<_>>()
        };
        let names = |fate| with_fate(fate).iter().map(|path| basename(&text(path)).to_owned()).collect::<Vec<_>>();
        let (doomed, mut ignored) = (with_fate(Some(false)), names(None));
        ignored.extend([".".into(), "..".into()]);
        ignored.sort_by(|a, b| b.cmp(a));
        let changes = map! { "retained" => names(Some(true)), "deleted" => names(Some(false)), "ignored" => ignored };
        let changes = if doomed.is_empty() { Map::new() } else { changes };
        let comment = format!("{} backups would have been removed from {name}.\n", doomed.len());
        let preview =
            Outcome { result: doomed.is_empty().then_some(true), ..Outcome::pending(comment, changes.clone()) };
        Ok(Check::Change((doomed, changes), preview))
    }

    fn apply(&self, (doomed, planned): Self::Plan, cx: &Ctx, changes: &mut Map) -> Result<String> {
        *changes = planned;
        for (done, path) in doomed.iter().enumerate() {
            cx.host().remove(path).inspect_err(|_| {
                if let Some(Value::List(deleted)) = changes.get_mut("deleted") {
                    deleted.truncate(done);
                }
            })?;
        }
        Ok(format!("{} backups were removed from {}.\n", doomed.len(), self.name))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::{any_text, seeded};

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn reads_back_its_own_names_and_no_others(seconds in 0..3_000_000_000_i64, around in any_text()) {
            let time = TimeZone::UTC.to_datetime(Timestamp::from_second(seconds).unwrap());
            for form in ["%Y%m%d%H%M%S", "%a %d.%b.%y %I:%M:%S%p"] {
                let format = NameFormat::new(&format!("{}_{form}.tgz", around.replace('%', "%%"))).unwrap();
                let name = format!("{around}_{}.tgz", time.strftime(form));
                prop_assert_eq!(format.read(&name), Some(time));
                prop_assert_eq!(format.read(&(name + "\n")), None);
            }
        }
    }
}
